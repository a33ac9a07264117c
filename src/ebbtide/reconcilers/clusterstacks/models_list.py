"""This module lists the models of the area's kinds."""

from ebbtide.reconcilers.clusterstacks import models, provider_models
from ebbtide.reconcilers.framework.api.models import CustomResource

MODELS: list[type[CustomResource]] = [
    models.ClusterStack,
    models.ClusterStackRelease,
    provider_models.OpenStackClusterStackReleaseTemplate,
    provider_models.OpenStackClusterStackRelease,
    provider_models.OpenStackNodeImageRelease,
]
