"""This module declares the area. It stays quick to import, as every command loads it."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from ebbtide.reconcilers.addons.settings import AddonSettings
from ebbtide.reconcilers.areas import Area
from ebbtide.reconcilers.framework.api.permissions import Roles

if TYPE_CHECKING:
    from ebbtide.reconcilers.framework.api.models import CustomResource
    from ebbtide.reconcilers.framework.commands.manifests import Manifests
    from ebbtide.reconcilers.framework.commands.sections import PlanSection
    from ebbtide.reconcilers.framework.runtime.controller import Controller
    from ebbtide.reconcilers.framework.runtime.manager import ManagerContext


class AddonsArea(Area[AddonSettings]):
    """This area installs Helm charts on Cluster API's workload clusters."""

    name = "addons"
    settings = AddonSettings

    def kinds(self) -> Sequence[type[CustomResource]]:
        from ebbtide.reconcilers.addons.api.addonrelease import AddonRelease
        from ebbtide.reconcilers.addons.api.clustergroup import ClusterGroup
        from ebbtide.reconcilers.addons.api.helmop import HelmOp

        return [HelmOp, ClusterGroup, AddonRelease]

    def roles(self) -> Roles:
        from ebbtide.reconcilers.addons.rbac import ROLES

        return ROLES

    def controllers(self, manager: ManagerContext, settings: AddonSettings) -> Sequence[Controller]:
        from ebbtide.reconcilers.addons.controllers.setup import controllers

        return controllers(manager, settings)

    def plan(self, manifests: Manifests, now: datetime) -> PlanSection | None:
        from ebbtide.reconcilers.addons.commands.plan import section

        return section(manifests)


AREA = AddonsArea()
