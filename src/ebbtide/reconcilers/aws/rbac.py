"""This module lists what the area's operator and its users may do."""

from ebbtide.reconcilers.aws.api.sleep_targets import AWSSleepTarget
from ebbtide.reconcilers.aws.engine.caches import CHILDREN
from ebbtide.reconcilers.aws.grants.models import NamespaceGrant
from ebbtide.reconcilers.aws.kinds import KINDS
from ebbtide.reconcilers.aws.kinds.stack import Stack
from ebbtide.reconcilers.aws.sleep_targets.kinds import TARGET_KINDS
from ebbtide.reconcilers.framework.api.permissions import (
    WATCH,
    Permission,
    Roles,
    reconcile_permissions,
)
from ebbtide.reconcilers.framework.reconcile.children import child_permission
from ebbtide.reconcilers.framework.runtime.events import EVENT_PERMISSION
from ebbtide.reconcilers.power.targets.setup import permissions
from ebbtide.watchers.kinds import CONFIG_MAPS
from ebbtide.watchers.namespaces import NAMESPACES

ROLES = Roles(
    operator=[
        *map(child_permission, CHILDREN),
        Permission(CONFIG_MAPS, ("get",)),
        Permission(NAMESPACES, WATCH),
        EVENT_PERMISSION,
        *permissions(TARGET_KINDS),
    ],
    operator_if={
        "sleepTargetsOnly": [
            *reconcile_permissions(AWSSleepTarget.resource),
            *reconcile_permissions(NamespaceGrant.resource),
            *permissions(TARGET_KINDS),
            Permission(NAMESPACES, WATCH),
            EVENT_PERMISSION,
        ]
    },
    editors=[
        *(kind.model.resource for kind in KINDS if kind.model is not Stack),
        AWSSleepTarget.resource,
    ],
    # Whoever writes a Stack has all the rights of the role that runs it.
    trusted_editors=[Stack.resource],
)
