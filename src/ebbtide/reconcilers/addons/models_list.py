"""This module lists the models of the area's kinds."""

from ebbtide.reconcilers.addons import models
from ebbtide.reconcilers.addons.release_models import AddonRelease
from ebbtide.reconcilers.framework.api.models import CustomResource

MODELS: list[type[CustomResource]] = [models.HelmOp, models.ClusterGroup, AddonRelease]
