"""This module checks and follows an iCalendar event's RRULE or EXRULE, through dateutil."""

from collections.abc import Iterator
from datetime import date, datetime, time
from typing import Any

from dateutil.rrule import rrulestr  # type: ignore[import-untyped]

_WITHIN_A_DAY = {"HOURLY", "MINUTELY", "SECONDLY"}
_TIMES_OF_DAY = "BYHOUR", "BYMINUTE", "BYSECOND"


def fault_of(name: str, rule: Any) -> str | None:
    """Return a phrase that says why an event with this rule cannot be read, or None if it can."""
    if "FREQ" not in rule:
        return f"has an {name} without FREQ"
    for part in rule.to_ical().decode().split(";"):
        try:
            rrulestr(f"FREQ=YEARLY;{part}", ignoretz=True)
        except ValueError:
            return f"has an {name} with {part[:40]}, which is not supported"
    is_often = any(len(rule.get(part, ())) > 1 for part in _TIMES_OF_DAY)
    if is_often or not _WITHIN_A_DAY.isdisjoint(rule["FREQ"]):
        return f"has an {name} that may repeat more often than daily"
    if min(rule.get("INTERVAL", [1])) < 1:
        return f"has an {name} whose INTERVAL is less than 1"
    return None


def matches_a_day(rule: Any) -> bool:
    """Return whether a rule can ever match, which is quicker than following one that cannot."""
    # dateutil looks for a match until the year 9999, whatever UNTIL says. From here that is
    # 28 years, which begin on each weekday as a leap year and as a common one.
    days = type(rule)({part: rule[part] for part in rule if part.startswith(("FREQ", "BY"))})
    return any(rrulestr(days.to_ical().decode(), dtstart=date(9972, 1, 1)))


def matches(rule: Any, start: date, last: date) -> Iterator[date]:
    """Yield what a rule matches from `start` to the day `last`, as dates or times like `start`."""
    # dateutil refuses an UNTIL that has a zone if the start has none, and the other way round.
    until = rule.get("UNTIL", [last])[0]
    endless = type(rule)({part: rule[part] for part in rule if part != "UNTIL"})
    first = start if isinstance(start, datetime) else datetime.combine(start, time())
    if not isinstance(until, datetime):
        until = datetime.combine(until, time.max)
    if not (until.tzinfo and first.tzinfo):
        until = until.replace(tzinfo=first.tzinfo)
    for at in rrulestr(endless.to_ical().decode(), dtstart=first):
        if at > until or at.date() > last:
            return
        yield at if isinstance(start, datetime) else at.date()
