"""This module works out which namespace depends on which, and when each one is needed.

It reads only the caches, which every shard has whole. So shards agree without talking.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from ebbtide.reconcilers.framework.api.metadata import is_true
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.schedules.timetable.periods import Span, Timetable
from ebbtide.reconcilers.schedules.timetable.wallclock import NEVER, TICK, unless_never
from ebbtide.reconcilers.schedules.timetable.windows import DueState, Reason, Window, Windows
from ebbtide.watchers.resources import Key

if TYPE_CHECKING:
    from ebbtide.reconcilers.schedules.planning.coverage import Coverage, Scope

#: A namespaced schedule may depend only on namespaces where this label is "true".
SHARED = "ebbtide.io/shared"
#: Each dependant's hours are read this far ahead, for at most `MOST_SPANS` changes of state.
HORIZON = timedelta(days=8)
MOST_SPANS = 200

_NO_DEMAND = Windows()


class _Demand(NamedTuple):
    #: The windows were worked out during the hour that starts at this time.
    hour: datetime
    windows: Windows
    #: These dependants have `autoWake: false`, so their need also rests on what runs in them.
    woken_by_hand: list[tuple[str, "Scope"]]


class Dependencies:
    """This caches the dependencies between namespaces. The coverage resets it."""

    def __init__(self, coverage: "Coverage") -> None:
        self._coverage = coverage
        self._inventory = coverage.inventory
        self._required: dict[str, frozenset[str]] = {}
        self._dependants: dict[str, Mapping[str, timedelta]] = {}
        self._demands: dict[str, _Demand] = {}

    def reset(self) -> None:
        self._required.clear()
        self._dependants.clear()
        self._demands.clear()

    def forget_demand_of(self, dependant: str) -> None:
        for name in self.required_by(dependant) if self._demands else ():
            self._demands.pop(name, None)

    def required_by(self, namespace: str) -> frozenset[str]:
        """Return the namespaces that one depends on, directly or through others."""
        if namespace not in self._required:
            found, queue = set[str](), [namespace]
            while queue:
                new = self._named_by(queue.pop()) - found
                found |= new
                queue += new
            self._required[namespace] = frozenset(found - {namespace})
        return self._required[namespace]

    def dependants_of(self, namespace: str) -> Mapping[str, timedelta]:
        """Return the namespaces that depend on one, directly or through others.

        Each has the time by which it needs that namespace ahead of its own hours, which is the sum
        of the lead times along the chain.
        """
        if namespace not in self._dependants:
            leads, queue = {namespace: timedelta()}, [namespace]
            while queue:
                name = queue.pop()
                for dependant, lead_time in self._direct_dependants(name):
                    # Lead times would add up for ever around a cycle.
                    step = timedelta() if dependant in self.required_by(name) else lead_time
                    lead = min(leads[name] + step, HORIZON)
                    if dependant not in leads or lead > leads[dependant]:
                        leads[dependant] = lead
                        queue.append(dependant)
            self._dependants[namespace] = {n: leads[n] for n in sorted(leads) if n != namespace}
        return self._dependants[namespace]

    def starts_after(self, namespace: str) -> list[str]:
        """Return the dependencies that a namespace waits for. None in a cycle with it is one."""
        required = self.required_by(namespace)
        return sorted(name for name in required if namespace not in self.required_by(name))

    def sleeps_after(self, namespace: str) -> list[str]:
        """Return the dependants that a namespace waits for. None in a cycle with it is one."""
        required = self.required_by(namespace)
        return [name for name in self.dependants_of(namespace) if name not in required]

    def why_not_ready(self, namespace: str) -> str:
        """Return a clause about one object that keeps a namespace from being Ready, or else ""."""
        targets = self._inventory.all_targets_in(namespace)
        return next((f"{each}: {why}" for each in targets if (why := each.why_not_ready)), "")

    def demand(self, namespace: str, now: datetime) -> Windows:
        """Return the windows around `now` in which a dependant needs a namespace awake."""
        if not self.dependants_of(namespace):
            return _NO_DEMAND
        hour = now.replace(minute=0, second=0, microsecond=0)
        if (demand := self._demands.get(namespace)) is None or demand.hour != hour:
            demand = self._demands[namespace] = self._demand(namespace, hour)
        running = [
            window
            for dependant, scope in demand.woken_by_hand
            if (window := self._while_running(dependant, scope, now))
        ]
        return Windows((*demand.windows.ranked, *running)) if running else demand.windows

    def problems(self, scope: "Scope") -> Iterator[tuple[str, str]]:
        """Yield the reason and the message of each mistake in a schedule's dependencies."""
        for name in scope.rules.options.depends_on:
            if self._inventory.namespaces.get(Key("", name)) is None:
                yield "DependencyNotFound", f"It depends on {name}, but there is no such namespace."
            elif name != scope.claim.namespace and not self._may_name(scope.claim.key, name):
                yield (
                    "DependencyNotShared",
                    f"Its dependency on {name} has no effect until an administrator gives that "
                    f"namespace the label {SHARED}=true.",
                )
        cycles = (self._cycle(each) for each in scope.namespaces if self.required_by(each))
        for names in sorted({tuple(cycle) for cycle in cycles if len(cycle) > 1}):
            members = listing(names, limit=10, separator=", ")
            yield (
                "DependencyCycle",
                f"These namespaces depend on each other: {members}."
                " They are awake together, but start and stop in no order.",
            )

    def _cycle(self, namespace: str) -> list[str]:
        others = (n for n in self.required_by(namespace) if namespace in self.required_by(n))
        return sorted([namespace, *others])

    def _may_name(self, key: Key, dependency: str) -> bool:
        namespace = self._inventory.namespaces.get(Key("", dependency))
        if namespace is None:
            return False
        return not key.namespace or is_true(namespace.labels.get(SHARED))

    def _named_by(self, namespace: str) -> set[str]:
        return {
            name
            for schedule in self._coverage.governing(namespace)
            for name in schedule.depends_on
            if self._may_name(schedule.key, name)
        }

    def _direct_dependants(self, namespace: str) -> Iterator[tuple[str, timedelta]]:
        for schedule in self._inventory.schedules_depending_on(namespace):
            scope = self._coverage.scope(schedule.id)
            if scope and self._may_name(schedule.key, namespace):
                for name in scope.namespaces:
                    if self._inventory.namespaces.get(Key("", name)):
                        yield name, scope.rules.options.lead_time

    def _demand(self, namespace: str, hour: datetime) -> _Demand:
        # A thousand dependants have few different hours, and each of those is read only once.
        first_with: dict[tuple[Timetable, timedelta], str] = {}
        woken_by_hand = []
        for dependant, lead in self.dependants_of(namespace).items():
            for scope in self._coverage.scopes_in(dependant):
                if scope.is_acting:
                    own = scope.timetable.under(scope.overrides_in(dependant))
                    first_with.setdefault((scope.waking(own), lead), dependant)
                    if not scope.rules.options.wakes_by_hours:
                        woken_by_hand.append((dependant, scope))
        windows = (
            Window(DueState.UP, span.start - lead, span.end, Reason.DEPENDANT, dependant)
            for (timetable, lead), dependant in first_with.items()
            for span in _awake_spans(timetable, hour)
        )
        return _Demand(hour, Windows(tuple(sorted(windows))), woken_by_hand)

    def _while_running(self, dependant: str, scope: "Scope", now: datetime) -> Window | None:
        """Return the present window of a dependant in which somebody has scaled a workload up."""
        timetable = scope.timetable.under(scope.overrides_in(dependant))
        targets = self._inventory.all_targets_in(dependant)
        if timetable.state(now) is DueState.DOWN or not any(
            each.is_yet_to_sleep and each.is_covered_by(scope) for each in targets
        ):
            return None
        end = timetable.next_change_from(DueState.UP, now)
        return Window(DueState.UP, timetable.since(now), end, Reason.DEPENDANT, dependant)


@lru_cache(maxsize=2048)
def _awake_spans(timetable: Timetable, hour: datetime) -> tuple[Span, ...]:
    """Return the spans that are Up, from the last one before `hour` to one past the horizon."""
    start, spans = timetable.since(hour), []
    if timetable.state(hour) is DueState.DOWN and unless_never(start):
        spans.append(Span(DueState.UP, timetable.since(start - TICK), start))
    for span in islice(timetable.spans(hour, NEVER), MOST_SPANS):
        if span.state is DueState.UP:
            spans.append(span._replace(start=start) if span.start == hour else span)
            if span.start > hour + HORIZON:
                break
    return tuple(spans)
