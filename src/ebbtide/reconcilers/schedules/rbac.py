"""This module lists what the area's operator and its users may do."""

from ebbtide.reconcilers.framework.api.permissions import (
    READ,
    WATCH,
    WATCH_AND_PATCH,
    Permission,
    Roles,
)
from ebbtide.reconcilers.framework.reconcile.predecessor import lease_permission
from ebbtide.reconcilers.framework.runtime.events import EVENT_PERMISSION
from ebbtide.reconcilers.power.nodes import NODE_PERMISSIONS
from ebbtide.reconcilers.schedules.api.ledgers import LEDGERS
from ebbtide.reconcilers.schedules.api.overrides import ON_REQUEST, OVERRIDES, WHEN_IDLE
from ebbtide.reconcilers.schedules.api.policies import POLICIES
from ebbtide.reconcilers.schedules.api.prices import PRICE_LISTS
from ebbtide.reconcilers.schedules.api.schedules import (
    LIGHTSOUT_LEASE,
    NAMESPACE_SCHEDULES,
)
from ebbtide.reconcilers.schedules.api.sleepstatus import SLEEP_STATUSES
from ebbtide.reconcilers.schedules.api.slices import SLICES
from ebbtide.reconcilers.schedules.ondemand.services import (
    HTTP_ROUTES,
    INGRESSES,
    REFERENCE_GRANTS,
    SERVICES,
)
from ebbtide.reconcilers.schedules.ondemand.work import JOBS
from ebbtide.reconcilers.schedules.planning.budgets import BUDGETS
from ebbtide.reconcilers.schedules.targets.registry import target_kinds
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import CRON_JOBS
from ebbtide.watchers import kinds
from ebbtide.watchers.namespaces import NAMESPACES

_EXPOSURE = [
    Permission(each, WATCH) for each in (SERVICES, INGRESSES, HTTP_ROUTES, REFERENCE_GRANTS)
]

ROLES = Roles(
    operator=[
        Permission(NAMESPACES, WATCH),
        *NODE_PERMISSIONS,
        Permission(BUDGETS, WATCH),
        Permission(CRON_JOBS, ("patch",), "status"),
        *(Permission(kind.resource, WATCH_AND_PATCH) for kind in target_kinds()),
        Permission(OVERRIDES, ("delete",)),
        Permission(SLEEP_STATUSES, (*WATCH_AND_PATCH, "create", "delete")),
        Permission(LEDGERS, (*WATCH_AND_PATCH, "create", "delete")),
        lease_permission(LIGHTSOUT_LEASE),
        EVENT_PERMISSION,
    ],
    optional={
        # Whoever can write EndpointSlices can redirect any Service, so the waker only reads them.
        "operatorWithWaker": [
            *_EXPOSURE,
            Permission(SLICES, (*WATCH_AND_PATCH, "create", "delete")),
        ],
        "operatorWithIdleness": [
            *_EXPOSURE,
            Permission(JOBS, ("list",)),
            Permission(OVERRIDES, ("create",), names=(WHEN_IDLE,)),
        ],
        "waker": [
            Permission(SLICES, WATCH),
            Permission(SLEEP_STATUSES, WATCH),
            Permission(OVERRIDES, ("create", "patch"), names=(ON_REQUEST,)),
        ],
        # The portal reads RBAC only to choose the namespaces for which it reviews a user's access.
        "web": [
            *(
                Permission(each, WATCH)
                for each in (SLEEP_STATUSES, LEDGERS, PRICE_LISTS, NAMESPACES)
            ),
            *(
                Permission(each, WATCH)
                for each in (kinds.ROLES, kinds.CLUSTER_ROLES, kinds.ROLE_BINDINGS)
            ),
            Permission(OVERRIDES, ("get", "list", "create", "delete")),
            Permission(kinds.TOKEN_REVIEWS, ("create",)),
            Permission(kinds.ACCESS_REVIEWS, ("create",)),
        ],
        "savings": [Permission(LEDGERS, READ), Permission(PRICE_LISTS, READ)],
        "prices": [Permission(PRICE_LISTS, READ)],
    },
    operator_in_own_namespace=[Permission(kinds.CONFIG_MAPS, ("get",))],
    editors=[OVERRIDES],
    # A namespace schedule takes its namespace out of every cluster schedule.
    trusted_editors=[POLICIES, NAMESPACE_SCHEDULES],
)
