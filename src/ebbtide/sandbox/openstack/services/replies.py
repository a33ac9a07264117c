# mypy: disable-error-code="import-not-found, import-untyped"
"""This module repeats a service's reply to a GET for as long as its databases do not change.

Clients poll, and so do the services among themselves. The cache sits behind the middleware that
validates tokens, so every request is still authenticated. A reply is only repeated for the same
URL and headers, which include the token and the roles that it grants.
"""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from keystonemiddleware.auth_token import BaseAuthProtocol
from webob import Request

#: This lists, for each program whose replies are cached, the programs whose data they show.
SOURCES = {
    "cinder": ("cinder",),
    "neutron": ("neutron",),
    "nova": ("nova", "cinder", "glance", "neutron"),
    "octavia": ("octavia",),
}
#: The cache is emptied after this many seconds, as a few replies depend on the time.
MAX_AGE = 10.0

_Reply = tuple[str, list[tuple[str, str]], bytes]


def cache_replies(program: str) -> None:
    """Put a cache behind each token middleware that the program will create."""
    initialize = BaseAuthProtocol.__init__

    def initialize_with_cache(middleware: object, app: object, *more: object, **named: Any) -> None:
        initialize(middleware, ReplyCache(app, SOURCES[program]), *more, **named)

    BaseAuthProtocol.__init__ = initialize_with_cache


class ReplyCache:
    """This WSGI middleware keeps successful replies to GETs until the next commit."""

    def __init__(self, application: Any, programs: Iterable[str]) -> None:
        self._application = application
        self._programs = programs
        self._lock = threading.Lock()
        self._version: object = None
        self._replies: dict[object, _Reply] = {}

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., object]) -> Any:
        if environ["REQUEST_METHOD"] != "GET":
            return self._application(environ, start_response)
        # A commit during the request starts a new cache, so a stale reply lands in the old one.
        replies, key = self._current_replies(), _cache_key(environ)
        if (reply := replies.get(key)) is None:
            response = Request(environ).get_response(self._application)
            body = response.body
            reply = response.status, response.headerlist, body
            if response.status_code == 200:
                replies[key] = reply
        status, headers, body = reply
        start_response(status, list(headers))
        return [body]

    def _current_replies(self) -> dict[object, _Reply]:
        with self._lock:
            commits = [each.execute("PRAGMA data_version").fetchall() for each in self._databases]
            version = commits, time.monotonic() // MAX_AGE
            if version != self._version:
                self._version, self._replies = version, {}
            return self._replies

    @cached_property
    def _databases(self) -> list[sqlite3.Connection]:
        paths = [path for program in self._programs for path in Path().glob(f"{program}*.db")]
        return [sqlite3.connect(path, timeout=300, check_same_thread=False) for path in paths]


def _cache_key(environ: dict[str, Any]) -> object:
    headers = frozenset(
        (name, value)
        for name, value in environ.items()
        if name.startswith("HTTP_") and name != "HTTP_X_OPENSTACK_REQUEST_ID"
    )
    return environ["SCRIPT_NAME"], environ["PATH_INFO"], environ.get("QUERY_STRING"), headers
