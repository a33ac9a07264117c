"""This module turns a view into the page, into JSON, or into a line of text."""

import base64
import hashlib
import zlib
from datetime import datetime
from enum import Enum, auto
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.formats.wording import length
from ebbtide.reconcilers.schedules.timetable.wallclock import zone_or_utc
from ebbtide.web.waker.views import View
from ebbtide.web.wording import STAGES

#: Every reply has this header, so that the page can tell the waker from the application. Its value
#: changes whenever the page does, other than by the passing of time.
MARK = "X-Ebbtide-Waker"

_STYLE, _SCRIPT = (files(__package__).joinpath(f"page/page.{e}").read_text() for e in ("css", "js"))
_TEMPLATE = Environment(
    loader=PackageLoader(str(__package__), "page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
).get_template("page.html")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_ALWAYS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_OF_THE_PAGE = {
    "Content-Type": "text/html; charset=utf-8",
    # The page has the application's origin, and must not become a way to run scripts there.
    "Content-Security-Policy": f"default-src 'none'; style-src {_digest(_STYLE)}; "
    f"script-src {_digest(_SCRIPT)}; connect-src 'self'; img-src data:; base-uri 'none'",
    "Referrer-Policy": "same-origin",
}


class Format(Enum):
    PAGE = auto()
    #: The browser has sent a form, and must be told that nothing has received it.
    PAGE_AFTER_POST = auto()
    JSON = auto()
    TEXT = auto()


class Reply(NamedTuple):
    headers: dict[str, str]
    body: bytes


@lru_cache(maxsize=256)
def reply(view: View, format_: Format) -> Reply:
    """Return a reply's headers and body. The caller must not change them."""
    # `hash` would differ between replicas.
    version = f"{zlib.crc32(repr(view._replace(elapsed_seconds=None)).encode()):x}"
    headers = _ALWAYS | {MARK: version, "Retry-After": str(view.retry_after)}
    if format_ is Format.JSON:
        body = msgspec.json.encode(view.to_json()) + b"\n"
        return Reply(headers | {"Content-Type": "application/json"}, body)
    if format_ is Format.TEXT:
        body = view.to_text().encode()
        return Reply(headers | {"Content-Type": "text/plain; charset=utf-8"}, body)
    environment = view.environment
    page = _TEMPLATE.render(
        view=view,
        environment=environment,
        version=version,
        was_posted=format_ is Format.PAGE_AFTER_POST,
        stages=[(STAGES.get(name, name), state) for name, state in environment.stages],
        style=Markup(_STYLE),
        script=Markup(_SCRIPT),
        length=length,
        instant=format_time,
        local=lambda time: _local(time, environment.timezone),
    )
    return Reply(headers | _OF_THE_PAGE, page.encode())


def _local(time: datetime, zone_name: str) -> str:
    return f"{time.astimezone(zone_or_utc(zone_name)):%A %d %B, %H:%M %Z}"
