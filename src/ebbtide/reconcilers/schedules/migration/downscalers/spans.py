"""This module reads a downscaler's lists of times, such as `Mon-Fri 08:00-19:00 Europe/Berlin`."""

import re
from datetime import datetime

from ebbtide.reconcilers.framework.formats.times import parse_time
from ebbtide.reconcilers.schedules.migration.conversion import Unconvertible
from ebbtide.reconcilers.schedules.migration.downscalers.installation import Installation
from ebbtide.reconcilers.schedules.timetable.weekly import ALWAYS, DAY, DAYS, Week, parse_days

LONGEST_VALUE = 4096
_DAY = f"(?i:{'|'.join(DAYS)})"
_CLOCK = "[0-9]{2}:[0-9]{2}"
_PY_SPAN = (
    rf"(?:(?P<days>{_DAY}-{_DAY}) )?"
    rf"(?P<start>{_CLOCK})-(?P<end>{_CLOCK})(?: (?P<zone>[A-Za-z/_]+))?"
)
_GO_SPAN = (
    rf"(?:(?P<days>{_DAY} ?- ?{_DAY}) ?)?"
    rf"(?P<start>{_CLOCK}) ?- ?(?P<end>{_CLOCK}) ?(?P<zone>\S+)?"
)
_INSTANT = r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+(?:Z|[+-][0-9]{2}:[0-9]{2})"
_DATES = rf"(?:{_INSTANT} ?- ?|until[ -])(?P<end>{_INSTANT})|from[ -]{_INSTANT}"


class SpanReader:
    """This reads the lists that decide about one workload, which must all be in one time zone."""

    def __init__(self, installation: Installation, now: datetime) -> None:
        self._installation = installation
        self._now = now
        self.zones: set[str] = set()
        #: py-kube-downscaler accepts these spans, but they never match as they end before they
        #: start.
        self.dead: list[str] = []

    def read(self, key: str, text: str, *, takes_booleans: bool = False) -> Week:
        """Return the minutes that a list matches, or raise `Unconvertible`."""
        is_go = self._installation.is_go
        if len(text) > LONGEST_VALUE:
            raise Unconvertible(f"its {key} is longer than {LONGEST_VALUE:,} characters")
        words = {"always": ALWAYS, "never": Week()}
        words |= {"true": ALWAYS, "false": Week()} if is_go or takes_booleans else {}
        items = [" ".join(each.split()) if is_go else each.strip() for each in text.split(",")]
        return Week.union(
            words[item.lower()]
            if item.lower() in words and (is_go or len(items) == 1)
            else self._span(key, item)
            for item in items
        )

    def _span(self, key: str, text: str) -> Week:
        is_go, environment = self._installation.is_go, self._installation.environment
        unreadable = Unconvertible(f"the downscaler cannot read {text[:80]!r} in its {key} either")
        if dates := re.fullmatch(_DATES, text):
            if not is_go and re.search("[ Zu]|^from", text):
                raise unreadable
            if (end := parse_time(dates["end"])) and end <= self._now:
                return Week()
            raise Unconvertible(
                f"its {key} has the dates {text}, which are not weekly. Write those as a "
                "SleepOverride or a HolidayCalendar, and remove them there"
            )
        if not (match := re.fullmatch(_GO_SPAN if is_go else _PY_SPAN, text, re.ASCII)):
            raise unreadable
        days = match["days"] or environment.get("DEFAULT_WEEKFRAME", "")
        zone = match["zone"] or environment.get("DEFAULT_TIMEZONE")
        clocks = [(int(match[name][:2]), int(match[name][3:])) for name in ("start", "end")]
        is_off_the_clock = is_go and any(hour > 24 or minute > 59 for hour, minute in clocks)
        if is_off_the_clock or not (zone and re.fullmatch(f"{_DAY}-{_DAY}", days.replace(" ", ""))):
            raise unreadable
        self.zones.add(zone)
        start, end_minute = (min(hour * 60 + minute, DAY) for hour, minute in clocks)
        pieces = [(start, end_minute)]
        if end_minute < start:
            # GoKubeDownscaler applies both ends of the night to each listed day.
            pieces = [(0, end_minute), (start, DAY)] if is_go else []
            self.dead += [] if is_go else [text]
        return Week.union(
            Week.between(day * DAY + first, day * DAY + last)
            for day in parse_days(days.replace(" ", ""))
            for first, last in pieces
        )
