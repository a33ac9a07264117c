"""This module guards every request that the SDK makes, because a tenant chooses where they go.

It sits below the SDK, so it also sees the catalog's addresses and redirects.
"""

import socket
import time
from collections.abc import Collection
from contextlib import suppress
from io import BytesIO
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from ebbtide.reconcilers.clients.hosts import is_among, is_metadata
from ebbtide.reconcilers.clients.openstack.errors import BadLogin, Unavailable

LARGEST_REPLY = 32 * 2**20


def guarded_session(hosts: Collection[str], timeout: float) -> requests.Session:
    """Return a session that calls only allowed hosts, and limits each reply's size and time."""
    session = requests.Session()
    session.auth = lambda request: request  # This keeps the operator's .netrc from being read.
    for scheme in "http://", "https://":
        session.mount(scheme, _Guard(hosts, timeout))
    return session


def check_host(url: str, hosts: Collection[str]) -> None:
    """Raise `BadLogin` if the URL's host may not be called.

    An empty `hosts` allows any host but a link-local or metadata address.
    """
    host = (parse_url(url).host or "").strip("[]").lower()
    if hosts and not is_among(host, hosts):
        raise BadLogin(f"the host {host} is not among those of --openstack-hosts")
    with suppress(OSError, UnicodeError):  # Behind a proxy, names may not resolve here.
        for *_, (text, *_) in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM):
            if is_metadata(str(text)):
                raise BadLogin(f"the host {host} is a link-local or metadata address")


class _Guard(HTTPAdapter):
    def __init__(self, hosts: Collection[str], timeout: float) -> None:
        super().__init__()
        self._hosts = hosts
        self._timeout = timeout

    def send(self, request: requests.PreparedRequest, *_: Any, **options: Any) -> requests.Response:
        check_host(request.url or "", self._hosts)
        is_streamed = options.get("stream")
        options.update(stream=True, timeout=self._timeout)
        response = super().send(request, **options)
        if is_streamed and response.status_code == 200:
            return response
        deadline = time.monotonic() + self._timeout
        # The socket's timeout is for each read, so a reply that drips would never exceed it.
        body = bytearray()
        with response:
            try:
                while chunk := response.raw.read1(2**16, decode_content=True):
                    body += chunk
                    if len(body) > LARGEST_REPLY or time.monotonic() > deadline:
                        raise Unavailable("a reply was too large or too slow")
            except HTTPError as error:
                raise requests.ConnectionError(type(error).__name__) from None
            _set_content(response, bytes(body))
        return response


def _set_content(response: requests.Response, body: bytes) -> None:
    """Make requests take this as the reply's content, which it reads once from `raw` and keeps."""
    original, response.raw = response.raw, BytesIO(body)
    _ = response.content
    response.raw = original  # The session reads the reply's cookies from here.
