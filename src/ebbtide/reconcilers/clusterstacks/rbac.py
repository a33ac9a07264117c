"""This module lists what the area's operator and its users may do."""

from ebbtide.reconcilers.clients.clusterapi import CLASSES, CLUSTERS, REFERENCE_PERMISSIONS
from ebbtide.reconcilers.clusterstacks.api.addon_models import ADDONS
from ebbtide.reconcilers.clusterstacks.api.provider_models import (
    NODE_IMAGES,
    PROVIDER_RELEASES,
    TEMPLATES,
)
from ebbtide.reconcilers.clusterstacks.api.stack_models import RELEASES, STACKS
from ebbtide.reconcilers.clusterstacks.classes.allowed import ALLOWED
from ebbtide.reconcilers.clusterstacks.controllers.caches import OPERATOR_LEASE, PROVIDER_LEASE
from ebbtide.reconcilers.framework.api.permissions import (
    WATCH,
    Permission,
    Roles,
    reconcile_permissions,
)
from ebbtide.reconcilers.framework.reconcile.credentials import CREDENTIALS_PERMISSION
from ebbtide.reconcilers.framework.reconcile.predecessor import lease_permission
from ebbtide.reconcilers.framework.runtime.events import EVENT_PERMISSION

#: The operator needs these with or without --provider-only.
_AS_PROVIDER = [
    Permission(NODE_IMAGES, ("create", "delete")),
    CREDENTIALS_PERMISSION,
    EVENT_PERMISSION,
    lease_permission(PROVIDER_LEASE),
]

ROLES = Roles(
    operator=[
        *_AS_PROVIDER,
        *(Permission(each, ("create", "delete")) for each in (RELEASES, PROVIDER_RELEASES)),
        *(Permission(each, WATCH) for each in (TEMPLATES, CLUSTERS, CLASSES)),
        *(Permission(each, ("get", "create", "patch", "delete")) for each in ALLOWED.values()),
        lease_permission(OPERATOR_LEASE),
    ],
    operator_if={
        "providerOnly": [
            *reconcile_permissions(PROVIDER_RELEASES),
            *reconcile_permissions(NODE_IMAGES),
            *_AS_PROVIDER,
        ]
    },
    operator_also_if={
        "clusterAddons": [
            Permission(ADDONS, ("create",)),
            # It may patch them without holdUpgrades too, so that it can remove its holds.
            Permission(CLUSTERS, ("get", "patch")),
            *REFERENCE_PERMISSIONS,
        ]
    },
    # These kinds make the operator write ClusterClasses, which an editor's own role may forbid.
    trusted_editors=[STACKS, RELEASES, ADDONS, TEMPLATES, PROVIDER_RELEASES, NODE_IMAGES],
)
