"""This module reads from a cloud object's status which resources it stands for."""

from collections.abc import Iterator
from typing import NamedTuple, Self

from ebbtide.reconcilers.power.kinds import SleepingKind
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
    #: These stages have resources that are not asleep yet, and those of `not_awake` the opposite.
    not_asleep: Stages = frozenset()
    not_awake: Stages = frozenset()
    warnings: tuple[str, ...] = ()
    windows: tuple[ServiceWindow, ...] = ()

    @classmethod
    def of_one_stage(cls, stage: CloudStage, unit: str, size: int, *, is_asleep: bool) -> Self:
        """Return the contents of an object whose resources all sleep and wake together."""
        savings = ((unit, size),) if is_asleep else ()
        return cls(frozenset([stage]), size, asleep=size * is_asleep, savings=savings)

    @classmethod
    def read(cls, kind: SleepingKind, status: Json, *, is_asleep: bool) -> Self:
        if kind.stage:
            size = len(status.get(kind.listed_in, ())) if kind.listed_in else 1
            return cls.of_one_stage(kind.stage, kind.unit, size, is_asleep=is_asleep)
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
            not_asleep=not_asleep,
            not_awake=not_awake,
            warnings=tuple(warnings[:MOST_BLOCKERS]),
            windows=tuple(_windows(resources))[:MOST_WINDOWS],
        )


def _windows(resources: list[Json]) -> Iterator[ServiceWindow]:
    for each in resources:
        for work in "maintenance", "backup":
            if hours := each.get(f"{work}Window"):
                yield ServiceWindow(f"{each['type']} {each['id']}", work, hours)
