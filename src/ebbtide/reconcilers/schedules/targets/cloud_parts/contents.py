"""This module reads from a cloud object's status which resources it stands for."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Self

from ebbtide.reconcilers.power.kinds import SleepingKind
from ebbtide.reconcilers.power.machines import NO_MACHINES, Machines, count_machines
from ebbtide.reconcilers.power.stages import CloudStage, Stages
from ebbtide.reconcilers.schedules.api.sleepstatus import MOST_BLOCKERS
from ebbtide.watchers.resources import Json

#: A schedule compares at most this many of a target's windows with its hours.
MOST_WINDOWS = 20

_STAGES = {stage.value: stage for stage in CloudStage}
#: A resource that is skipped for one of these reasons is as its owner wants it.
_UNREMARKABLE = ("AlreadyStopped", "OptedOut", "BuiltByEbbtide", "NoMinimum")


class ServiceWindow(NamedTuple):
    """The cloud does some work on a resource in this window, but only if the resource runs."""

    resource: str
    #: This is "maintenance" or "backup".
    work: str
    hours: str


class Contents(NamedTuple):
    """This sums up the resources of one cloud object."""

    #: Its resources stop and start in these stages.
    stages: Stages
    total: int = 1
    asleep: int = 0
    skipped: int = 0
    #: Each pair is a unit, such as "database", and how many of those are asleep.
    savings: tuple[tuple[str, int], ...] = ()
    #: These machines stop at night, and those of `stopped` have stopped.
    machines: Machines = NO_MACHINES
    stopped: Machines = NO_MACHINES
    #: These stages have resources that are not asleep yet, and those of `not_awake` the opposite.
    not_asleep: Stages = frozenset()
    not_awake: Stages = frozenset()
    warnings: tuple[str, ...] = ()
    windows: tuple[ServiceWindow, ...] = ()

    @classmethod
    def of_one_stage(
        cls, stage: CloudStage, unit: str, size: int, machines: Machines, *, is_asleep: bool
    ) -> Self:
        """Return the contents of an object whose resources all sleep and wake together."""
        awake = cls(frozenset([stage]), size, machines=machines)
        if is_asleep:
            return awake._replace(asleep=size, savings=((unit, size),), stopped=machines)
        return awake

    @classmethod
    def read(cls, kind: SleepingKind, raw: Json, *, is_asleep: bool) -> Self:
        status = raw.get("status", {})
        if kind.stage:
            size = len(status.get(kind.listed_in, ())) if kind.listed_in else 1
            machines = count_machines(kind.unit, kind.instance_types(raw))
            return cls.of_one_stage(kind.stage, kind.unit, size, machines, is_asleep=is_asleep)
        resources = status.get("resources", ())

        def stages_with(*states: str) -> Stages:
            found = (_STAGES.get(each["stage"]) for each in resources if each["state"] in states)
            return frozenset(filter(None, found))

        not_asleep, not_awake = stages_with("Awake", "Stopping"), stages_with("Asleep", "Starting")
        warnings = [
            f"{each['type']} {each['id']} is skipped: {each.get('message', '').rstrip('.')}"
            for each in resources
            if each["state"] == "Skipped" and each.get("reason") not in _UNREMARKABLE
        ]
        return cls(
            # A target that has yet to list its resources keeps their order by itself.
            stages=not_asleep | not_awake or frozenset([CloudStage.SERVERS]),
            total=len(resources),
            asleep=status.get("asleep", 0),
            skipped=status.get("skipped", 0),
            savings=tuple(status.get("savings", {}).items()),
            machines=_machines(resources),
            stopped=_machines([each for each in resources if each["state"] == "Asleep"]),
            not_asleep=not_asleep,
            not_awake=not_awake,
            warnings=tuple(warnings[:MOST_BLOCKERS]),
            windows=tuple(_windows(resources))[:MOST_WINDOWS],
        )


def _machines(resources: list[Json]) -> Machines:
    found = Counter[str]()
    for each in resources:
        found.update(each.get("machines", {}))
    return found


def _windows(resources: list[Json]) -> Iterator[ServiceWindow]:
    for each in resources:
        for work in "maintenance", "backup":
            if hours := each.get(f"{work}Window"):
                yield ServiceWindow(f"{each['type']} {each['id']}", work, hours)
