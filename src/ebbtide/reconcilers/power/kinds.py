"""This module defines how an area declares that one of its kinds can sleep."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.watchers.resources import Json, Resource


class SleepingKind(NamedTuple):
    """This kind follows the power annotation."""

    resource: Resource
    #: An object sleeps in this stage if it has `spec.sleep`. A sleep target has no such field, and
    #: no stage here: its status gives the stage of each of its resources.
    stage: CloudStage | None = None
    #: Its savings are counted in this unit, such as "database".
    unit: str = ""
    #: This names the status field that lists the units, such as `instances`. Without it, an object
    #: is one unit.
    listed_in: str = ""
    #: This returns the instance type of each machine that a stored object stops at night.
    instance_types: Callable[[Json], Iterable[str | None]] = lambda _: ()

    @property
    def is_sleep_target(self) -> bool:
        return self.stage is None
