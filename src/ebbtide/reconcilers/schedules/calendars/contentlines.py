"""This module reduces an iCalendar file to the lines that say when its events are.

The libraries refuse a whole file for an oddity in any line, so they get no other line.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from icalendar import vRecur
from icalendar.parser import Contentline, Contentlines, Parameters

ALL_DAY = "X-MICROSOFT-CDO-ALLDAYEVENT"
_TIMES = "DTSTART", "DTEND", "RECURRENCE-ID", "RDATE", "EXDATE"
#: Without its TZNAME, a zone would give way to the calendar's X-WR-TIMEZONE.
_OBSERVANCE = "DTSTART", "RRULE", "RDATE", "TZOFFSETFROM", "TZOFFSETTO", "TZNAME"
#: These components are kept, each with these properties.
_PROPERTIES = {
    "VCALENDAR": ("CALSCALE", "X-WR-TIMEZONE"),
    "VEVENT": (
        *_TIMES,
        "DURATION",
        "RRULE",
        "EXRULE",
        "STATUS",
        ALL_DAY,
        "SEQUENCE",
        "UID",
        "SUMMARY",
    ),
    "VTIMEZONE": ("TZID",),
    "STANDARD": _OBSERVANCE,
    "DAYLIGHT": _OBSERVANCE,
}
#: The case and the spaces of these values matter.
_TEXTS = "UID", "SUMMARY", "TZID", "X-WR-TIMEZONE"
DEEPEST_NESTING = 16


class BadFile(Exception):
    """The file leaves its dates unclear. The message says where."""


class _Line(NamedTuple):
    name: str
    parameters: Parameters
    value: str

    def __str__(self) -> str:
        return f"{self.name};{self.parameters.to_ical().decode()}".rstrip(";") + f":{self.value}"


@dataclass
class _Component:
    name: str
    lines: list[_Line] = field(default_factory=list)
    components: list["_Component"] = field(default_factory=list)


def essential_lines(text: str) -> Iterator[str]:
    """Yield the lines that the dates depend on, in the standard's spelling, or raise `BadFile`."""
    for calendar in _calendars(text):
        events = [each for each in calendar.components if each.name == "VEVENT"]
        used = {_zone(line.parameters.get("TZID")) for event in events for line in event.lines}
        zones = [
            each
            for each in calendar.components
            if each.name == "VTIMEZONE" and any(_zone(line.value) in used for line in each.lines)
        ]
        yield from _written(_Component(calendar.name, calendar.lines, zones + events))


def _zone(name: object) -> str:
    return str(name).replace("\\", "").strip("/")


def _written(component: _Component) -> Iterator[str]:
    yield f"BEGIN:{component.name}"
    yield from dict.fromkeys(map(str, component.lines))
    for each in component.components:
        yield from _written(each)
    yield f"END:{component.name}"


def _calendars(text: str) -> list[_Component]:
    stack = [file := _Component("")]
    # Files that were joined with `cat` have a byte-order mark in the middle too.
    text = re.sub(r"\r\n?", "\n", text.replace("\ufeff", "").strip())
    for raw in Contentlines.from_ical(text):  # type: ignore[no-untyped-call]
        name = re.split(r"[^\w-]", raw, maxsplit=1)[0].upper()
        if name not in ("BEGIN", "END", *_PROPERTIES.get(stack[-1].name, ())):
            continue
        if (line := _parsed(name, raw)) is None:
            continue
        if name == "BEGIN":
            _begin(stack, _Component(line.value))
        elif name != "END":
            stack[-1].lines.append(line)
        elif stack.pop() is file:
            raise BadFile(f"END:{line.value[:40]} has no BEGIN, or a BEGIN before it is missing")
    if stack[1:] or {each.name for each in file.components} != {"VCALENDAR"}:
        raise BadFile(
            "it must go from BEGIN:VCALENDAR to END:VCALENDAR, with an END for each BEGIN"
        )
    return file.components


def _begin(stack: list[_Component], component: _Component) -> None:
    if len(stack) > DEEPEST_NESTING:
        raise BadFile(f"it is nested more than {DEEPEST_NESTING} levels deep: an END is missing")
    if component.name == "VEVENT" and stack[-1].name != "VCALENDAR":
        raise BadFile("an event is outside BEGIN:VCALENDAR and END:VCALENDAR, or an END is missing")
    if component.name in _PROPERTIES:
        stack[-1].components.append(component)
    stack.append(component)


def _parsed(name: str, raw: Contentline) -> _Line | None:
    """Return a line in the standard's spelling, or None if it says nothing."""
    try:
        parsed_name, parameters, value = raw.raw_parts()
    except ValueError:
        parsed_name = ""
    if parsed_name.upper() != name:
        # A sentence in a description that was not folded may begin with "End" or "Status".
        is_prose = name in ("BEGIN", "END", "STATUS", "DURATION") and not raw.startswith(name)
        if is_prose or name in ("SUMMARY", "SEQUENCE"):
            return None
        raise BadFile(f"the line {raw[:80]!r} is not like NAME:VALUE")
    value = value.strip() if name in _TEXTS else "".join(value.split()).upper()
    kept = Parameters({key: parameters[key] for key in ("TZID", "RANGE") if parameters.get(key)})
    if name in _TIMES:
        value = _times(value, is_date=str(parameters.get("VALUE")).upper() == "DATE")
        if "T" not in value:  # A date is in no zone, but the library would put it in this one.
            kept.pop("TZID", None)
    elif name in ("RRULE", "EXRULE"):
        value = _rule(name, value)
    elif name == "SEQUENCE" and not re.fullmatch("[0-9]{1,18}", value):
        return None
    return _Line(name, kept, value) if value else None


def _times(value: str, *, is_date: bool) -> str:
    value = re.sub(r"([0-9]{4})-([0-9]{2})-([0-9]{2})", r"\1\2\3", value).replace(":", "")
    return (re.sub("T000000Z?", "", value) if is_date else value).strip(",")


def _rule(name: str, value: str) -> str:
    """Return a rule without its parts that are empty, private, or only say what is the default."""
    parts = [part.rstrip(",") for part in value.split(";") if part not in vRecur.canonical_order]
    kept = [p for p in parts if not re.fullmatch("|.*=|X-.*|RSCALE=GREGORIAN|SKIP=OMIT", p)]
    # The library would pass over such a part, and repeat the event on other days.
    if odd := [part for part in kept if part.count("=") != 1]:
        raise BadFile(
            f"the {name} {value[:80]!r} has {odd[0][:40]!r}, which is not like NAME=VALUE"
        )
    return ";".join(_times(p, is_date=False) if p.startswith("UNTIL=") else p for p in kept)
