"""This module lists what the area's operator and its users may do."""

from ebbtide.reconcilers.framework.api.permissions import Roles
from ebbtide.reconcilers.framework.reconcile.credentials import CREDENTIALS_PERMISSION
from ebbtide.reconcilers.framework.runtime.events import EVENT_PERMISSION
from ebbtide.reconcilers.openstack.kinds.catalog import MODELS
from ebbtide.reconcilers.openstack.sleep_targets.kinds import TARGET_KINDS
from ebbtide.reconcilers.power.targets.setup import permissions

ROLES = Roles(
    operator=[CREDENTIALS_PERMISSION, EVENT_PERMISSION, *permissions(TARGET_KINDS)],
    # These kinds act with the namespace's own credentials, which its editors can read anyway.
    editors=[model.resource for model in (*MODELS, TARGET_KINDS.target)],
)
