"""This module lists the models of the area's kinds."""

from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.openstack.kinds.catalog import KINDS

MODELS: list[type[CustomResource]] = [kind.model for kind in KINDS]
