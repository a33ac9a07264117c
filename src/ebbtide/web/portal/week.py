"""This module lays out a namespace's coming week, day by day in the viewer's time zone."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import pairwise
from typing import NamedTuple

from ebbtide.reconcilers.schedules.api.sleepstatus import MOST_LATER_CHANGES, NamespaceStatus
from ebbtide.reconcilers.schedules.timetable.wallclock import NEVER

DAYS = 7


class Bar(NamedTuple):
    #: This is Awake, Waking or Asleep.
    state: str
    #: These are percentages of the day on the wall clock, so that the hours of all days line up.
    left: float
    width: float


class Day(NamedTuple):
    date: date
    #: Where nothing is known, there is no bar.
    bars: list[Bar]
    #: This says in words what the bars show.
    summary: str
    #: This is the present time's place as a percentage. Only today has one.
    now: float | None


def week(status: NamespaceStatus, now: datetime, zone: tzinfo) -> list[Day]:
    spans, today = list(_spans(status, now)), now.astimezone(zone).date()
    days = []
    for day in (today + timedelta(days=number) for number in range(DAYS)):
        start, end = (_midnight(each, zone) for each in (day, day + timedelta(days=1)))
        own = [
            (
                state,
                _minutes(max(since, start), zone),
                _minutes(until, zone) if until < end else 1440,
            )
            for state, since, until in spans
            if since < end and until > start
        ]
        bars = [
            Bar(state, round(a / 14.4, 2), round(max(0, b - a) / 14.4, 2)) for state, a, b in own
        ]
        place = round(_minutes(now, zone) / 14.4, 2) if day == today else None
        days.append(Day(day, bars, _summary(own), place))
    return days


def _spans(status: NamespaceStatus, now: datetime) -> Iterator[tuple[str, datetime, datetime]]:
    """Yield each known state with its start and its end, from the history and from the plan."""
    edges: list[tuple[datetime, str]] = []
    for each in reversed(status.history):
        edges.append((each.start_time, "Waking" if each.state == "Awake" else "Asleep"))
        if each.state == "Awake" and each.end_time and not each.interrupted:
            edges.append((each.end_time, "Awake"))
    edges = [edge for edge in edges if edge[0] < now]
    if status.goal:
        edges.append((now, status.goal))
    edges += [(max(each.time, now), each.state) for each in status.planned_changes]
    if len(status.later_changes) < MOST_LATER_CHANGES:
        edges.append((NEVER, ""))
    for (since, state), (until, _) in pairwise(edges):
        if since < until:
            yield state, since, until


def _summary(spans: list[tuple[str, float, float]]) -> str:
    awake: list[tuple[float, float]] = []
    for state, start, end in spans:
        if state != "Asleep":
            awake.append((awake.pop()[0] if awake and awake[-1][1] == start else start, end))
    if not spans:
        return "Not known"
    if not awake:
        return "Asleep"
    if awake == [(0, 1440)]:
        return "Awake all day"
    return ", ".join(f"{_clock(start)}\N{EN DASH}{_clock(end)}" for start, end in awake)


def _midnight(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(UTC)


def _minutes(instant: datetime, zone: tzinfo) -> float:
    local = instant.astimezone(zone)
    return 60 * local.hour + local.minute


def _clock(minutes: float) -> str:
    return "{:02}:{:02}".format(*divmod(int(minutes), 60))
