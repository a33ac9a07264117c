"""This module declares the area. It stays quick to import, as every command loads it."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from ebbtide.reconcilers.areas import Area
from ebbtide.reconcilers.framework.api.permissions import Roles
from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.reconcilers.schedules.settings import ScheduleSettings

if TYPE_CHECKING:
    import typer

    from ebbtide.reconcilers.framework.api.models import CustomResource
    from ebbtide.reconcilers.framework.commands.manifests import Manifests
    from ebbtide.reconcilers.framework.commands.sections import PlanSection, StatusSection
    from ebbtide.reconcilers.framework.runtime.controller import Controller
    from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
    from ebbtide.watchers.client import Client


class SchedulesArea(Area[ScheduleSettings]):
    """This area puts namespaces to sleep out of hours, and wakes them."""

    name = "schedules"
    settings = ScheduleSettings
    can_dry_run = True

    def kinds(self) -> Sequence[type[CustomResource]]:
        from ebbtide.reconcilers.schedules.api.kinds import KINDS

        return KINDS

    def roles(self) -> Roles:
        from ebbtide.reconcilers.schedules.rbac import ROLES

        return ROLES

    def controllers(
        self, manager: ManagerContext, settings: ScheduleSettings
    ) -> Sequence[Controller]:
        from ebbtide.reconcilers.schedules.controllers.setup import controllers

        return controllers(manager, settings)

    def add_commands(self, app: typer.Typer) -> None:
        from ebbtide.reconcilers.schedules.commands.app import add_commands

        add_commands(app)

    def validate(self, manifests: Manifests) -> None:
        from ebbtide.reconcilers.schedules.commands.plan.files import ClusterInFiles

        ClusterInFiles(manifests, wall_clock()).print_remarks()

    def plan(self, manifests: Manifests, now: datetime) -> PlanSection | None:
        from ebbtide.reconcilers.schedules.commands.plan.section import section

        return section(manifests, now)

    async def status(self, client: Client, namespace: str) -> StatusSection:
        from ebbtide.reconcilers.schedules.commands.status.section import section

        return await section(client, namespace)


AREA = SchedulesArea()
