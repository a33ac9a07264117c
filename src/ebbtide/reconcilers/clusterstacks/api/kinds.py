"""This module lists the models of the area's kinds."""

from ebbtide.reconcilers.clusterstacks.api import provider_models, stack_models
from ebbtide.reconcilers.framework.api.models import CustomResource

KINDS: list[type[CustomResource]] = [
    stack_models.ClusterStack,
    stack_models.ClusterStackRelease,
    provider_models.OpenStackClusterStackReleaseTemplate,
    provider_models.OpenStackClusterStackRelease,
    provider_models.OpenStackNodeImageRelease,
]
