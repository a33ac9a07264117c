"""Puts the area together."""

from ebbtide.reconcilers.aws.caches import CHILDREN, Caches
from ebbtide.reconcilers.aws.grant_reconciler import GrantReconciler
from ebbtide.reconcilers.aws.grants import NamespaceGrant
from ebbtide.reconcilers.aws.kinds import KINDS
from ebbtide.reconcilers.aws.kinds.stack import Stack
from ebbtide.reconcilers.aws.reconciler import AwsReconciler
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.clients.aws import Aws
from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.framework.api.permissions import WATCH, Permission, to_reconcile
from ebbtide.reconcilers.framework.reconcile.children import to_keep
from ebbtide.reconcilers.framework.runtime.controller import Area, Controller, ManagerContext
from ebbtide.reconcilers.framework.runtime.events import TO_RECORD
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.kinds import CONFIG_MAPS
from ebbtide.watchers.namespaces import NAMESPACES

_MODELS: list[type[CustomResource]] = [*(kind.model for kind in KINDS), NamespaceGrant]


def _controllers(manager: ManagerContext, settings: AwsSettings) -> list[Controller]:
    rates = {"cloudformation": settings.aws_rate_limit}
    aws = Aws(region=settings.aws_region, rates=rates, registry=manager.registry)
    manager.exit_stack.push_async_callback(aws.close)
    caches = Caches(manager, [kind.model for kind in KINDS])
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


AREA = Area(
    name="aws",
    kinds=_MODELS,
    settings=AwsSettings,
    controllers=_controllers,
    permissions=[
        *(each for model in _MODELS for each in to_reconcile(model.resource)),
        *map(to_keep, CHILDREN),
        Permission(CONFIG_MAPS, ("get",)),
        Permission(NAMESPACES, WATCH),
        TO_RECORD,
    ],
    for_editors=[kind.model.resource for kind in KINDS if kind.model is not Stack],
    # It has all the rights of the role that runs it.
    for_trusted_editors=[Stack.resource],
)
