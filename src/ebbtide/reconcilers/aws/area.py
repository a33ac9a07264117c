"""This module declares the area. It stays quick to import, as every command loads it."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from ebbtide.reconcilers.areas import Area
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.framework.api.permissions import Roles
from ebbtide.reconcilers.power.kinds import SleepingKind
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.watchers.resources import Json, Resource

if TYPE_CHECKING:
    from ebbtide.reconcilers.framework.api.models import CustomResource
    from ebbtide.reconcilers.framework.commands.manifests import Manifests
    from ebbtide.reconcilers.framework.commands.sections import PlanSection
    from ebbtide.reconcilers.framework.runtime.controller import Controller
    from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
    from ebbtide.reconcilers.power.targets.cloud import TargetKinds


def _instance_classes(postgres: Json) -> list[str | None]:
    spec = postgres["spec"]
    return [spec.get("instanceClass")] * int(spec.get("instanceCount", 1))


class AwsArea(Area[AwsSettings]):
    """This area builds AWS services as CloudFormation stacks, and puts existing ones to sleep."""

    name = "aws"
    settings = AwsSettings
    sleeping_kinds = (
        SleepingKind(
            Resource("aws.ebbtide.io", "v1alpha1", "postgreses", "Postgres"),
            CloudStage.DATABASES,
            "database",
            instance_types=_instance_classes,
        ),
        SleepingKind(Resource("aws.ebbtide.io", "v1alpha1", "awssleeptargets", "AWSSleepTarget")),
    )
    can_dry_run = True

    def kinds(self) -> Sequence[type[CustomResource]]:
        from ebbtide.reconcilers.aws.grants.models import NamespaceGrant
        from ebbtide.reconcilers.aws.kinds import KINDS

        targets = self.sleep_targets()
        return [*(kind.model for kind in KINDS), targets.target, targets.record, NamespaceGrant]

    def roles(self) -> Roles:
        from ebbtide.reconcilers.aws.rbac import ROLES

        return ROLES

    def controllers(self, manager: ManagerContext, settings: AwsSettings) -> Sequence[Controller]:
        from ebbtide.reconcilers.aws.controllers.setup import controllers

        return controllers(manager, settings)

    def sleep_targets(self) -> TargetKinds:
        from ebbtide.reconcilers.aws.sleep_targets.kinds import TARGET_KINDS

        return TARGET_KINDS

    def validate(self, manifests: Manifests) -> None:
        from ebbtide.reconcilers.aws.commands.validate import validate

        validate(manifests)

    def plan(self, manifests: Manifests, now: datetime) -> PlanSection | None:
        from ebbtide.reconcilers.aws.commands.plan import section

        return section(manifests)


AREA = AwsArea()
