"""This module creates the area's informers and controllers."""

from ebbtide.reconcilers.aws.controllers.grants import GrantReconciler
from ebbtide.reconcilers.aws.controllers.stacks import AwsReconciler
from ebbtide.reconcilers.aws.engine.caches import AwsCaches
from ebbtide.reconcilers.aws.kinds import KINDS
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.clients.aws import AwsClient
from ebbtide.reconcilers.framework.runtime.controller import Controller
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.backoff import Backoff


def controllers(manager: ManagerContext, settings: AwsSettings) -> list[Controller]:
    rates = {"cloudformation": settings.aws_rate_limit}
    aws = AwsClient(region=settings.aws_region, rates=rates, registry=manager.registry)
    manager.exit_stack.push_async_callback(aws.close)
    caches = AwsCaches(manager, [kind.model for kind in KINDS])
    grants = Controller(
        name="aws-namespacegrants",
        reconciler=GrantReconciler(manager, caches),
        primary=[caches.grants],
        needs=[caches.grants, caches.namespaces],
        watches=caches.grant_watches(),
        workers=1,
        backoff=Backoff(0.05, 30),
    )
    stacks = [
        Controller(
            name=f"aws-{kind.model.resource.plural}",
            reconciler=AwsReconciler(manager, settings, caches, aws, kind),
            primary=[caches.objects[kind.model.resource.kind]],
            watches=caches.watches(kind.model.resource.kind, kind.follows),
            needs=manager.informers,
            workers=4,
            backoff=Backoff(0.25, 30),
        )
        for kind in KINDS
    ]
    return [*stacks, grants]
