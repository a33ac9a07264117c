"""This module lists what the area's operator and its users may do."""

from ebbtide.reconcilers.clients.clusterapi import CLASSES, CLUSTERS
from ebbtide.reconcilers.clusterstacks.api.provider_models import (
    NODE_IMAGES,
    PROVIDER_RELEASES,
    TEMPLATES,
)
from ebbtide.reconcilers.clusterstacks.api.stack_models import RELEASES, STACKS
from ebbtide.reconcilers.clusterstacks.classes.allowed import ALLOWED
from ebbtide.reconcilers.clusterstacks.controllers.caches import OPERATOR_LEASE, PROVIDER_LEASE
from ebbtide.reconcilers.framework.api.permissions import WATCH, Permission, Roles, to_reconcile
from ebbtide.reconcilers.framework.reconcile.credentials import TO_HOLD
from ebbtide.reconcilers.framework.reconcile.predecessor import to_notice
from ebbtide.reconcilers.framework.runtime.events import TO_RECORD

#: The operator needs these with or without --provider-only.
_AS_PROVIDER = [
    Permission(NODE_IMAGES, ("create", "delete")),
    TO_HOLD,
    TO_RECORD,
    to_notice(PROVIDER_LEASE),
]

ROLES = Roles(
    operator=[
        *_AS_PROVIDER,
        *(Permission(each, ("create", "delete")) for each in (RELEASES, PROVIDER_RELEASES)),
        *(Permission(each, WATCH) for each in (TEMPLATES, CLUSTERS, CLASSES)),
        *(Permission(each, ("get", "create", "patch", "delete")) for each in ALLOWED.values()),
        to_notice(OPERATOR_LEASE),
    ],
    operator_if={
        "providerOnly": [
            *to_reconcile(PROVIDER_RELEASES),
            *to_reconcile(NODE_IMAGES),
            *_AS_PROVIDER,
        ]
    },
    # These kinds make the operator write ClusterClasses, which an editor's own role may forbid.
    trusted_editors=[STACKS, RELEASES, TEMPLATES, PROVIDER_RELEASES, NODE_IMAGES],
)
