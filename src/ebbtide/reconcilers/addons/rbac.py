"""This module lists what the area's operator and its users may do."""

from ebbtide.reconcilers.addons.api.addonrelease import ADDON_RELEASES
from ebbtide.reconcilers.addons.api.clustergroup import CLUSTER_GROUPS
from ebbtide.reconcilers.addons.api.helmop import HELM_OPS
from ebbtide.reconcilers.addons.cache.caches import FLEET_LEASE
from ebbtide.reconcilers.clients.clusterapi import CLASSES, CLUSTERS, REFERENCE_PERMISSIONS
from ebbtide.reconcilers.framework.api.permissions import WATCH, Permission, Roles
from ebbtide.reconcilers.framework.reconcile.predecessor import lease_permission
from ebbtide.reconcilers.framework.runtime.events import EVENT_PERMISSION
from ebbtide.watchers.kinds import CONFIG_MAPS, SECRETS

ROLES = Roles(
    operator=[
        Permission(ADDON_RELEASES, ("create", "delete")),
        *(Permission(each, WATCH) for each in (CLUSTERS, CLASSES)),
        *(Permission(each, ("get",)) for each in (SECRETS, CONFIG_MAPS)),
        *REFERENCE_PERMISSIONS,
        EVENT_PERMISSION,
        lease_permission(FLEET_LEASE),
    ],
    # Whoever writes these is the administrator of every Cluster in the namespace.
    trusted_editors=[HELM_OPS, CLUSTER_GROUPS],
)
