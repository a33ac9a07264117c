"""This module lists the area's kinds. CRDs and reference pages are generated from this list."""

from ebbtide.reconcilers.clusterstacks.api import addon_models, provider_models, stack_models
from ebbtide.reconcilers.framework.api.models import CustomResource

KINDS: list[type[CustomResource]] = [
    stack_models.ClusterStack,
    stack_models.ClusterStackRelease,
    addon_models.ClusterAddon,
    provider_models.OpenStackClusterStackReleaseTemplate,
    provider_models.OpenStackClusterStackRelease,
    provider_models.OpenStackNodeImageRelease,
]
