"""This module works out whether a schedule is Up or Down at an instant.

The latest firing decides, so no history is needed. Holidays, overrides and the needs of
dependants are windows, inside which the regular hours have no effect.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple, Self

from ebbtide.reconcilers.schedules.timetable.wallclock import LONG_AGO, TICK, Firings, unless_never
from ebbtide.reconcilers.schedules.timetable.weekly import Week, starts_of
from ebbtide.reconcilers.schedules.timetable.windows import DueState, Reason, Window, Windows


@dataclass(frozen=True, slots=True, kw_only=True)
class Period:
    """This is the state at one instant, with the firings around that instant.

    The edge of a window counts as a firing if it changes the state.
    """

    state: DueState
    last_upscale: datetime
    last_downscale: datetime
    next_upscale: datetime
    next_downscale: datetime
    #: This window decides the state, if any does.
    window: Window | None = None

    @property
    def next_firing(self) -> datetime:
        return min(self.next_upscale, self.next_downscale)

    @property
    def next_opposite(self) -> datetime:
        """Return when the state next changes."""
        return self.next_downscale if self.state is DueState.UP else self.next_upscale

    @property
    def reason(self) -> Reason:
        return self.window.reason if self.window else Reason.SCHEDULE


class Span(NamedTuple):
    """The state stays the same from `start` until `end`."""

    state: DueState
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Timetable:
    """This holds a schedule's regular hours, and the windows that win over them."""

    upscale: Firings
    downscale: Firings
    #: Where two layers overlap, the earlier one wins.
    layers: tuple[Windows, ...] = ()
    #: This caches the latest span in which nothing fires, to save asking at every edge.
    _quiet: list[Span] = field(default_factory=list, compare=False, repr=False)

    @classmethod
    def weekly(cls, awake: Week, zone: tzinfo) -> Self:
        return cls(starts_of(awake, zone), starts_of(~awake, zone))

    def without_hours(self) -> Self:
        """Return a copy that is Up only where one of its windows says so."""
        return replace(self.weekly(Week(), UTC), layers=self.layers)

    def under(self, windows: Windows | Iterable[Window]) -> Self:
        """Return a copy in which these windows win over those that it has."""
        layer = windows if isinstance(windows, Windows) else Windows(tuple(windows))
        return replace(self, layers=(layer, *self.layers)) if layer else self

    @property
    def windows(self) -> list[Window]:
        return [window for layer in self.layers for window in layer.ranked]

    def period(self, now: datetime) -> Period:
        return Period(
            state=self.state(now),
            last_upscale=self._last(DueState.UP, self.upscale, now),
            last_downscale=self._last(DueState.DOWN, self.downscale, now),
            next_upscale=self._next(DueState.UP, self.upscale, now),
            next_downscale=self._next(DueState.DOWN, self.downscale, now),
            window=self._window(now),
        )

    def state(self, at: datetime) -> DueState:
        if window := self._window(at):
            return window.state
        if not (self._quiet and self._quiet[0].start <= at < self._quiet[0].end):
            up, down = self.upscale.latest(at), self.downscale.latest(at)
            end = min(self.upscale.next(at).at, self.downscale.next(at).at)
            self._quiet[:] = [
                Span(DueState.UP if up > down else DueState.DOWN, max(up, down).at, end)
            ]
        return self._quiet[0].state

    def spans(self, start: datetime, end: datetime) -> Iterator[Span]:
        """Yield the spans from `start` to `end`. Two in a row share a state only after a tie."""
        while start < end:
            state = self.state(start)
            change = self.next_change_from(state, start)
            yield Span(state, start, min(change, end))
            start = change

    def next_change_from(self, state: DueState, now: datetime) -> datetime:
        """Return the first time after `now` at which the other state is due."""
        if state is DueState.UP:
            return self._next(DueState.DOWN, self.downscale, now)
        return self._next(DueState.UP, self.upscale, now)

    def since(self, now: datetime) -> datetime:
        """Return when the present state began. A later firing of the same state does not count."""
        if self.state(now) is DueState.UP:
            before = self._last(DueState.DOWN, self.downscale, now)
            began = self.next_change_from(DueState.DOWN, before)
        else:
            began = self.next_change_from(DueState.UP, self._last(DueState.UP, self.upscale, now))
        # Two firings at one instant, or none at all, lead past the start.
        return began if began <= now else LONG_AGO

    def _next(self, state: DueState, hours: Firings, now: datetime) -> datetime:
        at = hours.next(now).at
        while unless_never(at) and (window := self._window(at)) and window.state is not state:
            at = hours.next(window.end - TICK).at
        return next((e for e in self._edges_in(now, at) if self._turns(e, state)), at)

    def _last(self, state: DueState, hours: Firings, now: datetime) -> datetime:
        at = hours.latest(now).at
        while unless_never(at) and (window := self._window(at)) and window.state is not state:
            at = hours.latest(window.start - TICK).at
        return next((e for e in reversed(self._edges_in(at, now)) if self._turns(e, state)), at)

    def _window(self, at: datetime) -> Window | None:
        return next((window for layer in self.layers if (window := layer.at(at))), None)

    def _turns(self, edge: datetime, state: DueState) -> bool:
        return self.state(edge) is state and self.state(edge - TICK) is not state

    def _edges_in(self, after: datetime, until: datetime) -> list[datetime]:
        return sorted(edge for layer in self.layers for edge in layer.edges_in(after, until))
