"""This module defines what an area declares, and lists the areas that exist.

Every command loads each area's `area.py`, so that file must import nothing slow. It imports the
area's models, controllers and commands inside the methods that need them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from ebbtide.reconcilers.framework.api.permissions import Roles
from ebbtide.reconcilers.framework.api.settings import Settings
from ebbtide.reconcilers.power.kinds import SleepingKind
from ebbtide.reconcilers.power.names import ASLEEP

if TYPE_CHECKING:
    import typer

    from ebbtide.reconcilers.framework.api.models import CustomResource
    from ebbtide.reconcilers.framework.commands.manifests import Manifests
    from ebbtide.reconcilers.framework.commands.sections import PlanSection, StatusSection
    from ebbtide.reconcilers.framework.runtime.controller import Controller
    from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
    from ebbtide.reconcilers.power.targets.cloud import TargetKinds
    from ebbtide.watchers.client import Client

#: Each name is a package beside this module, whose `area.py` defines `AREA`.
NAMES = ("schedules", "aws", "openstack", "clusterstacks", "addons")
#: `ebbtide run` runs this area unless it is told otherwise.
DEFAULT = "schedules"

SettingsT = TypeVar("SettingsT", bound=Settings)


class Area(ABC, Generic[SettingsT]):
    """This declares an area's settings, kinds, RBAC, controllers, commands and sleeping kinds."""

    name: ClassVar[str]
    #: Each field of this model becomes a flag of `ebbtide run`, and a variable.
    settings: type[SettingsT]
    #: Schedules put these kinds to sleep, even when another process runs this area.
    sleeping_kinds: ClassVar[Sequence[SleepingKind]] = ()
    can_dry_run: ClassVar[bool] = False

    @abstractmethod
    def kinds(self) -> "Sequence[type[CustomResource]]":
        """Return the models from which the area's CRDs and reference pages are generated."""

    @abstractmethod
    def roles(self) -> Roles:
        """Return the permissions from which the chart's roles are generated."""

    @abstractmethod
    def controllers(self, manager: "ManagerContext", settings: SettingsT) -> "Sequence[Controller]":
        """Create the area's informers, and return its controllers."""

    def sleep_targets(self) -> "TargetKinds | None":
        """Return the area's kinds of sleep target and sleep record, if it has them."""
        return None

    def add_commands(self, app: "typer.Typer") -> None:
        """Add the area's own commands to the command line."""

    def find_folders(self, path: Path) -> Sequence[Path]:
        """Return the folders in a format of the area's own that a command's path is or holds."""
        return ()

    def validate_folders(self, folders: Sequence[Path]) -> None:
        """Check the folders that `find_folders` has returned, or raise `Failure`."""

    def validate(self, manifests: "Manifests") -> None:
        """Raise `Failure` for a mistake in the manifests that no single model can see."""

    def plan(self, manifests: "Manifests", now: datetime) -> "PlanSection | None":
        """Return the area's part of `ebbtide plan`, or None if it has nothing to show."""
        return None

    async def status(self, client: "Client", namespace: str) -> "StatusSection":
        """Return the area's part of `ebbtide status`. By default it sums up the conditions."""
        from ebbtide.reconcilers.framework.commands.status import summarize_area

        return await summarize_area(
            client, self.name, self.kinds(), namespace, also_count={ASLEEP: "asleep"}
        )


def parse_names(text: str) -> tuple[str, ...]:
    """Read a comma-separated list of areas."""
    names = tuple(dict.fromkeys(name.strip() for name in text.split(",")))
    for name in names:
        if name not in NAMES:
            raise ValueError(f"there is no area {name!r}: choose from {', '.join(NAMES)}")
    return names


def load(name: str) -> Area[Any]:
    area: Area[Any] = import_module(f"{__package__}.{name}.area").AREA
    return area


def load_all() -> list[Area[Any]]:
    return [load(name) for name in NAMES]


def kinds(names: Iterable[str] = NAMES) -> "list[type[CustomResource]]":
    return [kind for name in names for kind in load(name).kinds()]


def sleeping_kinds() -> list[SleepingKind]:
    """Return the kinds of all areas that can sleep."""
    return [kind for area in load_all() for kind in area.sleeping_kinds]


def sleep_targets() -> "list[TargetKinds]":
    """Return the kinds of sleep target of all areas that have one."""
    return [kinds for area in load_all() if (kinds := area.sleep_targets())]
