"""This module declares the area. It stays quick to import, as every command loads it."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from ebbtide.reconcilers.areas import Area
from ebbtide.reconcilers.framework.api.permissions import Roles
from ebbtide.reconcilers.openstack.settings import OpenStackSettings
from ebbtide.reconcilers.power.kinds import SleepingKind
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.watchers.resources import Json, Resource

if TYPE_CHECKING:
    import typer

    from ebbtide.reconcilers.framework.api.models import CustomResource
    from ebbtide.reconcilers.framework.commands.manifests import Manifests
    from ebbtide.reconcilers.framework.commands.sections import PlanSection
    from ebbtide.reconcilers.framework.runtime.controller import Controller
    from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
    from ebbtide.reconcilers.power.targets.cloud import TargetKinds


def _flavors(instance_set: Json) -> list[str | None]:
    """Return the flavor of each server, without those that the spec keeps off by day too."""
    spec = instance_set["spec"]
    shared = spec.get("sharedConfig", {}).get("powerState", "active")
    states = {e["name"]: e.get("powerState", shared) for e in spec.get("instanceConfig", ())}
    servers = (e for e in instance_set.get("status", {}).get("instances", ()) if e.get("id"))
    return [each.get("flavor") for each in servers if states.get(each["name"]) == "active"]


class OpenStackArea(Area[OpenStackSettings]):
    """This area builds networks, servers, volumes and load balancers in OpenStack."""

    name = "openstack"
    settings = OpenStackSettings
    sleeping_kinds = (
        SleepingKind(
            Resource("openstack.ebbtide.io", "v1alpha1", "instancesets", "InstanceSet"),
            CloudStage.SERVERS,
            "server",
            listed_in="instances",
            instance_types=_flavors,
        ),
        SleepingKind(
            Resource(
                "openstack.ebbtide.io", "v1alpha1", "openstacksleeptargets", "OpenStackSleepTarget"
            )
        ),
    )
    can_dry_run = True

    def kinds(self) -> Sequence[type[CustomResource]]:
        from ebbtide.reconcilers.openstack.kinds.catalog import MODELS

        targets = self.sleep_targets()
        return [*MODELS, targets.target, targets.record]

    def roles(self) -> Roles:
        from ebbtide.reconcilers.openstack.rbac import ROLES

        return ROLES

    def controllers(
        self, manager: ManagerContext, settings: OpenStackSettings
    ) -> Sequence[Controller]:
        from ebbtide.reconcilers.openstack.controllers.setup import controllers

        return controllers(manager, settings)

    def sleep_targets(self) -> TargetKinds:
        from ebbtide.reconcilers.openstack.sleep_targets.kinds import TARGET_KINDS

        return TARGET_KINDS

    def add_commands(self, app: typer.Typer) -> None:
        from ebbtide.reconcilers.openstack.commands.app import add_commands

        add_commands(app)

    def plan(self, manifests: Manifests, now: datetime) -> PlanSection | None:
        from ebbtide.reconcilers.openstack.commands.plan import section

        return section(manifests)


AREA = OpenStackArea()
