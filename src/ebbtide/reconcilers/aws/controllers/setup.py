"""This module creates the area's client, informers and controllers."""

from typing import Any

from ebbtide.reconcilers.aws.controllers.grants import GrantReconciler
from ebbtide.reconcilers.aws.controllers.reconciler import AwsReconciler
from ebbtide.reconcilers.aws.controllers.watches import grant_watches, watches_for
from ebbtide.reconcilers.aws.engine.caches import AwsCaches
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.grants.admission import GrantAdmission
from ebbtide.reconcilers.aws.kinds import KINDS
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.aws.sleep_targets.cloud import AwsTargetCloud, NamespaceRights
from ebbtide.reconcilers.aws.sleep_targets.kinds import TARGET_KINDS
from ebbtide.reconcilers.clients.aws import AwsClient
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Controller
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.power.targets.setup import TargetCaches
from ebbtide.watchers.backoff import Backoff

#: Each kind has its own watch. These seconds let objects that were applied together all arrive.
NEIGHBOUR_DELAY = 0.5
BACKOFF = Backoff(0.25, 30)


def controllers(manager: ManagerContext, settings: AwsSettings) -> list[Controller]:
    """Return the controllers of the sleep targets, of the grants, and of each kind with a stack."""
    rates = {"cloudformation": settings.aws_rate_limit}
    aws = AwsClient(region=settings.aws_region, rates=rates, registry=manager.registry)
    manager.exit_stack.push_async_callback(aws.close)
    admission = GrantAdmission(manager)
    if manager.dry_run:
        return [_sleep_targets(manager, settings, aws, admission)]
    stacks = [] if settings.aws_sleep_targets_only else _stacks(manager, settings, aws, admission)
    grants = GrantReconciler(manager, admission).controller(
        handlers.for_all(admission.namespaces, admission.grants, delay=NEIGHBOUR_DELAY),
        needs=[admission.grants, admission.namespaces],
    )
    return [*stacks, grants, _sleep_targets(manager, settings, aws, admission)]


def _sleep_targets(
    manager: ManagerContext, settings: AwsSettings, aws: AwsClient, admission: GrantAdmission
) -> Controller:
    caches = TargetCaches(manager, TARGET_KINDS)

    async def rights_of(namespace: str) -> NamespaceRights:
        targets = caches.targets.store.in_namespace(namespace)
        return NamespaceRights(admission.covering(namespace), targets)

    return caches.controller(
        AwsTargetCloud(aws, settings, rights_of),
        *grant_watches(admission, caches.targets),
        needs=[admission.grants, admission.namespaces],
        poll_period=settings.aws_poll_period,
        resync_period=settings.aws_resync_period,
    )


def _stacks(
    manager: ManagerContext, settings: AwsSettings, aws: AwsClient, admission: GrantAdmission
) -> list[Controller]:
    caches = AwsCaches(manager, [kind.model for kind in KINDS])
    needs = list(manager.informers)

    def controller_of(kind: AwsKind[Any]) -> Controller:
        reconciler = AwsReconciler(
            manager, kind, aws=aws, settings=settings, caches=caches, admission=admission
        )
        return reconciler.controller(
            *watches_for(kind, caches, admission, delay=NEIGHBOUR_DELAY),
            needs=needs,
            workers=4,
            limits=[reconciler.creation_limit],
            backoff=BACKOFF,
            # A new Principal waits for the resources that name it, and so needs only one creation.
            edit_delay=NEIGHBOUR_DELAY if kind.name == "Principal" else 0,
        )

    return [*map(controller_of, KINDS)]
