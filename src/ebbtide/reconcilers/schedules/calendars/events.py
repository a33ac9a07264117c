"""This program lists an iCalendar file's events. It reads JSON and writes JSON.

The libraries follow a rule, of an event or of a zone, for as long as it takes, and remember zones
from one file to the next. So each file gets a process, which imports nothing else of ours.
"""

import json
import re
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

import icalendar
import recurring_ical_events
from dateutil.rrule import rrulestr  # type: ignore[import-untyped]

_WITHIN_A_DAY = {"HOURLY", "MINUTELY", "SECONDLY"}
_TIMES_OF_DAY = "BYHOUR", "BYMINUTE", "BYSECOND"

#: A holiday is a name, a start and an end.
_Holiday = tuple[str, str, str]
_Horizon = tuple[date, date]


def main() -> None:
    asked = json.load(sys.stdin.buffer)
    _limit(asked["seconds"], asked["memory"])
    horizon = date.fromisoformat(asked["start"]), date.fromisoformat(asked["end"])
    try:
        print(json.dumps({"holidays": _holidays(asked["text"], horizon)}))
    # The libraries promise no error of their own for a file that is wrong.
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
        OSError,  # A TZID is looked up as a path, which may be a folder or too long.
    ) as error:
        print(json.dumps({"error": str(error)[:300]}))


def _limit(seconds: int, memory: int) -> None:
    with suppress(ImportError, ValueError):  # Windows has no limits, and macOS none on memory.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))


def _holidays(text: str, horizon: _Horizon) -> list[_Holiday]:
    found = set()
    for calendar in _calendars(text):
        _prepare(calendar, horizon)
        for event in recurring_ical_events.of(calendar).between(*horizon):
            found.add(_holiday(event, horizon))
    return [holiday for holiday in found if holiday]


def _calendars(text: str) -> list[Any]:
    lines = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff").strip())
    # Unfolded first, as a space before a fold is a part of the value.
    text = "\n".join(line.rstrip() for line in re.sub(r"\n[ \t]", "", lines).split("\n"))
    if not (text.upper().startswith("BEGIN:VCALENDAR") and text.upper().endswith("END:VCALENDAR")):
        raise ValueError("it must go from BEGIN:VCALENDAR to END:VCALENDAR")
    # As bytes, which the library never takes for the path of a file.
    return list(icalendar.Calendar.from_ical(text.encode(), multiple=True))


def _prepare(calendar: Any, horizon: _Horizon) -> None:
    versions = set()
    for number, event in enumerate(calendar.walk("VEVENT")):
        _check(event)
        # People write "for ever" as the year 9999, and the library subtracts an event's length.
        if "DTEND" in event and event.DTEND.year > (
            last := max(event.DTSTART.year, horizon[1].year) + 2
        ):
            event.DTEND = event.DTEND.replace(year=last, month=1, day=1)
        version = tuple(str(event.get(name)) for name in ("UID", "SEQUENCE", "RECURRENCE-ID"))
        if version in versions:  # Somebody has copied an event, and only one would count.
            event["UID"] = f"copy-{number}"
        versions.add(version)


def _check(event: Any) -> None:
    """Raise `ValueError` for an event that the library would skip or misread in silence."""
    subject = f"the event {_name(event)!r}"
    for name, problem in event.errors:
        if name in (None, "DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE"):
            raise ValueError(f"{subject}: {name or 'a line'}: {problem}")
    if "DTSTART" not in event:
        raise ValueError(f"{subject} has no DTSTART")
    for name in "DTSTART", "DTEND":
        # The library would leave the time in the zone of each schedule.
        zone = event[name].params.get("TZID") if name in event else None
        if zone and isinstance(at := event[name].dt, datetime) and at.tzinfo is None:
            raise ValueError(f"{subject}: {name}: the time zone {zone} is not known")
    # The library would swap the two, and a slip in the year would close the office for a year.
    if "DTEND" in event and f"{event.DTEND:%F}" < f"{event.DTSTART - timedelta(days=1):%F}":
        raise ValueError(f"{subject} ends before it starts")
    rules = event.get("RRULE", [])
    for rule in rules if isinstance(rules, list) else [rules]:
        if fault := _fault_of(rule):
            raise ValueError(f"{subject} {fault}")


def _fault_of(rule: Any) -> str | None:
    if "FREQ" not in rule:
        return "has an RRULE without FREQ"
    is_often = any(len(rule.get(part, ())) > 1 for part in _TIMES_OF_DAY)
    if is_often or not _WITHIN_A_DAY.isdisjoint(rule["FREQ"]):
        return "may repeat more often than daily"
    if min(rule.get("INTERVAL", [1])) < 1:
        return "has an RRULE whose INTERVAL is less than 1"
    # dateutil looks for a match until the year 9999, whatever UNTIL says. From here that is
    # 28 years, which begin on each weekday as a leap year and as a common one.
    days = type(rule)({part: rule[part] for part in rule if part.startswith(("FREQ", "BY"))})
    if not any(rrulestr(days.to_ical().decode(), dtstart=date(9972, 1, 1))):
        return "has an RRULE that matches no day"
    return None


def _holiday(event: Any, horizon: _Horizon) -> _Holiday | None:
    if str(event.get("STATUS", "")).upper() == "CANCELLED":
        return None
    start, end = event.start, event.end
    # Outlook writes some all-day events as midnight to midnight in its owner's zone or in UTC.
    if isinstance(start, datetime) and event.get("X-MICROSOFT-CDO-ALLDAYEVENT") == "TRUE":
        start, end = ((at + timedelta(hours=12)).date() for at in (start, end))
    if not isinstance(start, datetime):
        end = max(end, start + timedelta(days=1))
    if start >= end:
        return None
    return _name(event), _moment(start, horizon), _moment(end, horizon)


def _moment(value: date, horizon: _Horizon) -> str:
    day = date(value.year, value.month, value.day)
    start, end = horizon
    if not start <= day <= end:
        return str(min(max(day, start), end))
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC)
    return value.isoformat()


def _name(event: Any) -> str:
    return " ".join(str(event.get("SUMMARY", "")).split())[:200] or "Holiday"


if __name__ == "__main__":
    main()
