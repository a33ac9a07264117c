"""This module renders the templates, and gives them the words and the times that a viewer reads."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from importlib.resources import files
from typing import Any, NamedTuple

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from ebbtide.reconcilers.framework.formats.times import format_time, with_times_as
from ebbtide.reconcilers.framework.formats.wording import counted, length
from ebbtide.reconcilers.power.machines import split_machine
from ebbtide.reconcilers.schedules.api.sleepstatus import Cause
from ebbtide.reconcilers.schedules.timetable.wallclock import zone_or_utc
from ebbtide.web.portal.requests import SERVICES, USER
from ebbtide.web.wording import STAGES

#: The page's script puts the browser's time zone into this cookie.
ZONE_COOKIE = "ebbtide-zone"
STATES = {
    "Awake": "Awake",
    "Waking": "Waking",
    "GoingToSleep": "Going to sleep",
    "Asleep": "Asleep",
}
#: A transition that takes longer than this, or a change that is this far behind, is pointed out.
LATE = timedelta(minutes=5)

_TYPES = {"portal.css": "text/css", "portal.js": "text/javascript", "icon.svg": "image/svg+xml"}


class Asset(NamedTuple):
    body: bytes
    type: str
    #: This changes with the file, so a browser may keep each version for good.
    url: str


def _asset(name: str) -> Asset:
    body = files(__package__).joinpath(f"static/{name}").read_bytes()
    return Asset(body, _TYPES[name], f"/static/{name}?v={hashlib.sha256(body).hexdigest()[:12]}")


ASSETS = {name: _asset(name) for name in _TYPES}


@dataclass(frozen=True)
class Viewer:
    """This shows times in the zone of one viewer."""

    zone: tzinfo
    now: datetime

    @classmethod
    def of(cls, request: web.Request) -> "Viewer":
        name = request.cookies.get(ZONE_COOKIE, "")
        zone = UTC if name == "Local" else zone_or_utc(name)
        return cls(zone, request.app[SERVICES].clock())

    def when(self, instant: datetime) -> str:
        """Return a time such as "today 19:00" or "Mon 4 Jan 08:00"."""
        local, today = instant.astimezone(self.zone), self.now.astimezone(self.zone).date()
        near = {-1: "yesterday", 0: "today", 1: "tomorrow"}.get((local.date() - today).days)
        year = f" {local.year}" if abs(instant - self.now) > timedelta(days=180) else ""
        return f"{near or f'{local:%a} {local.day} {local:%b}{year}'} {local:%H:%M}"

    def within(self, instant: datetime) -> str:
        """Return how soon a time comes, such as "in 12 min", or nothing if that is days away."""
        hours, minutes = divmod(-int((self.now - instant).total_seconds() // 60), 60)
        if not 0 <= hours < 24 or instant <= self.now:
            return ""
        return "in " + " ".join(f"{n} {unit}" for n, unit in [(hours, "h"), (minutes, "min")] if n)

    def text(self, message: str) -> str:
        """Return a message of the operator's, with its times in the viewer's zone."""
        return with_times_as(self.when, message)


def describe_cause(cause: Cause | None) -> str:
    if cause is None:
        return ""
    return {
        "Schedule": "Usual hours",
        "Holiday": f"Holiday: {cause.name}",
        "Override": f"Asked for by {cause.user}" if cause.user else f"Override {cause.name}",
        "Dependant": f"Needed by {cause.name}",
        "Request": "Woken by a visitor",
        "Idleness": "Nobody was using it",
        "Manual": "Scaled by hand",
    }[cause.reason]


def _machine(key: str) -> str:
    unit, instance_type = split_machine(key)
    return instance_type or unit.replace("_", " ")


def _number(value: float | Decimal) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:,.1f}"


def _compact(value: float | Decimal) -> str:
    """Return a number in at most four characters, for a chart's column."""
    for unit, size in ("M", 10**6), ("k", 10**3):
        if value >= size:
            return f"{value / size:.{int(value < 10 * size)}f}{unit}"
    return f"{value:.0f}"


_TEMPLATES = Environment(
    loader=PackageLoader(str(__package__), "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"assets": ASSETS, "STATES": STATES, "STAGES": STAGES, "LATE": LATE}
_TEMPLATES.filters |= {
    "cause": describe_cause,
    "counted": counted,
    "duration": length,
    "instant": format_time,
    "machine": _machine,
    "number": _number,
    "compact": _compact,
    "rough": lambda seconds: seconds if seconds < 120 else round(seconds / 60) * 60,
    "amount": "{:,}".format,
}


def page(request: web.Request, template: str, status: int = 200, /, **values: Any) -> web.Response:
    text = _TEMPLATES.get_template(f"{template}.html").render(
        viewer=Viewer.of(request),
        user=request.get(USER),
        is_out_of_date=request.app[SERVICES].caches.is_out_of_date,
        **values,
    )
    return web.Response(status=status, text=text, content_type="text/html")
