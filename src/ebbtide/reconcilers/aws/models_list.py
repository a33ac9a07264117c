"""This module lists the models of the area's kinds."""

from ebbtide.reconcilers.aws.grants.models import NamespaceGrant
from ebbtide.reconcilers.aws.kinds import KINDS
from ebbtide.reconcilers.framework.api.models import CustomResource

MODELS: list[type[CustomResource]] = [*(kind.model for kind in KINDS), NamespaceGrant]
