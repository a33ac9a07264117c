"""This module declares the area. It stays quick to import, as every command loads it."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ebbtide.reconcilers.areas import Area
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.api.permissions import Roles

if TYPE_CHECKING:
    from ebbtide.reconcilers.framework.api.models import CustomResource
    from ebbtide.reconcilers.framework.commands.manifests import Manifests
    from ebbtide.reconcilers.framework.commands.sections import PlanSection
    from ebbtide.reconcilers.framework.runtime.controller import Controller
    from ebbtide.reconcilers.framework.runtime.manager import ManagerContext


class ClusterStacksArea(Area[ClusterStackSettings]):
    """This area turns the releases of cluster stacks into ClusterClasses, images and add-ons."""

    name = "clusterstacks"
    settings = ClusterStackSettings

    def kinds(self) -> Sequence[type[CustomResource]]:
        from ebbtide.reconcilers.clusterstacks.api.kinds import KINDS

        return KINDS

    def roles(self) -> Roles:
        from ebbtide.reconcilers.clusterstacks.rbac import ROLES

        return ROLES

    def controllers(
        self, manager: ManagerContext, settings: ClusterStackSettings
    ) -> Sequence[Controller]:
        from ebbtide.reconcilers.clusterstacks.controllers.setup import controllers

        return controllers(manager, settings)

    def find_folders(self, path: Path) -> Sequence[Path]:
        from ebbtide.reconcilers.clusterstacks.commands.folders import release_folders

        return release_folders(path)

    def validate_folders(self, folders: Sequence[Path]) -> None:
        from ebbtide.reconcilers.clusterstacks.commands.validate import validate_releases

        validate_releases(folders)

    def plan(self, manifests: Manifests, now: datetime) -> PlanSection | None:
        from ebbtide.reconcilers.clusterstacks.commands.plan import section

        return section(manifests)


AREA = ClusterStacksArea()
