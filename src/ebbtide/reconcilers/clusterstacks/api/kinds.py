"""This module lists the models of the area's kinds."""

from ebbtide.reconcilers.clusterstacks.api import provider_models
from ebbtide.reconcilers.clusterstacks.api import stack_models as models
from ebbtide.reconcilers.framework.api.models import CustomResource

MODELS: list[type[CustomResource]] = [
    models.ClusterStack,
    models.ClusterStackRelease,
    provider_models.OpenStackClusterStackReleaseTemplate,
    provider_models.OpenStackClusterStackRelease,
    provider_models.OpenStackNodeImageRelease,
]
