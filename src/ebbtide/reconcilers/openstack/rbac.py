"""This module lists what the area's operator and its users may do."""

from ebbtide.reconcilers.framework.api.permissions import Roles
from ebbtide.reconcilers.framework.reconcile.credentials import CREDENTIALS_PERMISSION
from ebbtide.reconcilers.framework.runtime.events import EVENT_PERMISSION
from ebbtide.reconcilers.openstack.kinds.catalog import MODELS

ROLES = Roles(
    operator=[CREDENTIALS_PERMISSION, EVENT_PERMISSION],
    # These kinds act with the namespace's own credentials, which its editors can read anyway.
    editors=[model.resource for model in MODELS],
)
