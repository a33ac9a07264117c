"""This program lists an iCalendar file's events. It reads JSON and writes JSON.

The libraries follow a rule, of an event or of a zone, for as long as it takes, and remember zones
from one file to the next. So each file gets a process, which imports little else of ours.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import icalendar
import recurring_ical_events

from ebbtide.reconcilers.schedules.calendars import rules
from ebbtide.reconcilers.schedules.calendars.contentlines import ALL_DAY, BadFile, essential_lines

_DAY = timedelta(days=1)

#: A holiday is a name, a start and an end.
_Holiday = tuple[str, str, str]
_Horizon = tuple[date, date]


def main() -> None:
    asked = json.load(sys.stdin.buffer)
    _limit(asked["seconds"], asked["memory"])
    horizon = date.fromisoformat(asked["start"]), date.fromisoformat(asked["end"])
    try:
        print(json.dumps({"holidays": _holidays(asked["text"], horizon)}))
    except BadFile as error:
        print(json.dumps({"error": str(error)[:400]}))


def _limit(seconds: int, memory: int) -> None:
    with suppress(ImportError, ValueError):  # Windows has no limits, and macOS none on memory.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))


@contextmanager
def _blaming(message: str) -> Iterator[None]:
    """Raise `BadFile` for any error of the libraries, which promise none of their own."""
    try:
        yield
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        AssertionError,
        RecursionError,
        OSError,  # A TZID is looked up as a path, which may be a folder or too long.
    ):
        raise BadFile(message) from None


def _holidays(text: str, horizon: _Horizon) -> list[_Holiday]:
    # As bytes, which the library never takes for the path of a file.
    data = "\r\n".join(essential_lines(text)).encode(errors="replace")
    with _blaming("a TZID or a VTIMEZONE is not valid"):
        calendars = icalendar.Calendar.from_ical(data, multiple=True)
    found = set[_Holiday | None]()
    for calendar in calendars:
        if (scale := calendar.pop("CALSCALE", "GREGORIAN")) != "GREGORIAN":
            raise BadFile(f"CALSCALE must be GREGORIAN, not {str(scale)[:40]}")
        for events in _series(calendar.walk("VEVENT"), horizon):
            calendar.subcomponents = events
            with _blaming(_unclear(events[0])):
                occurrences = recurring_ical_events.of(calendar).between(*horizon)
                kept = _not_excluded(occurrences, events, horizon)
                found.update(_holiday(each, horizon) for each in kept)
    return [holiday for holiday in found if holiday]


def _series(events: list[Any], horizon: _Horizon) -> list[list[Any]]:
    """Check and prepare the events, and put each together with its exceptions."""
    series, versions = defaultdict[object, list[Any]](list), set()
    for number, event in enumerate(events):
        with _blaming(_unclear(event)):
            if _is_cancelled(event) and "DTSTART" not in event:
                _give_a_start(event, horizon)
            if fault := _fault_of_event(event) or _prepare(event, horizon):
                raise BadFile(f"the event {_name(event)!r} {fault}")
        version = tuple(str(event.get(name)) for name in ("UID", "SEQUENCE", "RECURRENCE-ID"))
        # If somebody has copied an event, only one of the two would count.
        is_alone = version in versions or "UID" not in event
        series[number if is_alone else version[0]].append(event)
        versions.add(version)
    return list(series.values())


def _is_cancelled(event: Any) -> bool:
    return not {"CANCELLED", "CANCELED"}.isdisjoint(map(str, _all(event, "STATUS")))


def _give_a_start(cancelled: Any, horizon: _Horizon) -> None:
    """Give a cancellation a start. It is not dropped, as it may cancel an event with its UID."""
    for name in "DTEND", "DURATION", "RRULE":
        cancelled.pop(name, None)
    cancelled.add("DTSTART", getattr(cancelled.get("RECURRENCE-ID"), "dt", horizon[0]))


def _not_excluded(occurrences: list[Any], series: list[Any], horizon: _Horizon) -> list[Any]:
    """Return the occurrences that no EXRULE takes out. The library ignores such a rule."""
    originals = [event for event in series if "RECURRENCE-ID" not in event]
    if not (originals and any("EXRULE" in each for each in occurrences)):
        return occurrences
    event, excluded = max(originals, key=lambda each: each.get("SEQUENCE", -1)), set[date]()
    for rule in _all(event, "EXRULE"):
        if fault := rules.fault_of("EXRULE", rule):
            raise BadFile(f"the event {_name(event)!r} {fault}")
        if rules.matches_a_day(rule):
            excluded.update(rules.matches(rule, event.start, horizon[1] + _DAY))
    return [each for each in occurrences if not ("EXRULE" in each and each.start in excluded)]


def _unclear(event: Any) -> str:
    return f"the event {_name(event)!r} has dates or rules that do not fit together"


def _fault_of_event(event: Any) -> str | None:
    """Describe what the library would fail on, or would skip or misread in silence."""
    for name, _ in event.errors:
        if name != "EXRULE":  # It is read only if its event occurs within the horizon.
            return f"has an invalid {name or 'line'}"
    if "DTSTART" not in event:
        return "has no DTSTART"
    for name in "DTSTART", "DTEND", "DURATION":
        if isinstance(event.get(name), list):
            return f"has more than one {name}"
    for name in filter(event.__contains__, ("DTSTART", "DTEND")):
        if not isinstance(at := event[name].dt, date):
            return f"has a {name} that is not like 20270113 or 20270113T090000"
        # The library would leave the time in the zone of each schedule.
        zone = event[name].params.get("TZID")
        if zone and isinstance(at, datetime) and not (at.tzinfo or _is_all_day(event)):
            return f"has a {name} whose time zone {zone} is not known"
    for rule in _all(event, "RRULE"):
        if fault := rules.fault_of("RRULE", rule):
            return fault
        if not rules.matches_a_day(rule):
            return "has an RRULE that matches no day"
    return None


def _all(event: Any, name: str) -> list[Any]:
    found = event.get(name, [])
    return found if isinstance(found, list) else [found]


def _is_all_day(event: Any) -> bool:
    return not isinstance(event["DTSTART"].dt, datetime) or event.get(ALL_DAY) == "TRUE"


def _prepare(event: Any, horizon: _Horizon) -> str | None:
    """Give an event one end, in whole days if it starts on a date. Return its fault, if any."""
    start = event["DTSTART"].dt
    end, duration = (getattr(event.pop(name, None), "dt", None) for name in ("DTEND", "DURATION"))
    # People write "for ever" as the year 9999, and the library subtracts an event's length.
    if end and end.year > (last := max(start.year, horizon[1].year) + 2):
        end = end.replace(year=last, month=1, day=1)
    earliest = start - _DAY  # The end may be in another zone.
    if not isinstance(start, datetime):
        earliest, end = start, end and _end_date(end)
        duration = duration and -(-duration // _DAY) * _DAY
        if days := [*map(_nearest_date, event.exdates)]:
            event["EXDATE"] = icalendar.vDDDLists(days)
    # The library would swap the two, and a slip in the year would close the office for a year.
    if f"{end:%F}" < f"{earliest:%F}" if end else duration and duration < timedelta():
        return "ends before it starts"
    if end or duration:
        event.add("DTEND" if end else "DURATION", end or duration)
    return None


def _nearest_date(at: date) -> date:
    """Return the date that a time stands for. One in UTC is likely to be midnight elsewhere."""
    if not isinstance(at, datetime):
        return at
    return (at + timedelta(hours=12, seconds=-1) if at.tzname() == "UTC" else at).date()


def _end_date(at: date) -> date:
    """Return the first date after an event of whole days.

    A local time is rounded up to midnight, and a time in UTC to the nearest midnight.
    """
    if isinstance(at, datetime) and at.tzname() != "UTC" and at.time() != time():
        return at.date() + _DAY
    return _nearest_date(at)


def _holiday(event: Any, horizon: _Horizon) -> _Holiday | None:
    if _is_cancelled(event):
        return None
    start, end = event.start, event.end
    # Outlook writes some all-day events as midnight to midnight in its owner's zone or in UTC.
    if isinstance(start, datetime) and _is_all_day(event):
        start, end = ((at + timedelta(hours=12)).date() for at in (start, end))
    if not isinstance(start, datetime):
        end = max(end, start + _DAY)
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
    summary = next(iter(_all(event, "SUMMARY")), "")
    return " ".join(str(summary).split())[:200] or "Holiday"


if __name__ == "__main__":
    main()
