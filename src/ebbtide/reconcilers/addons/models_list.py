"""This module lists the models of the area's kinds."""

from ebbtide.reconcilers.addons.api import helmop as models
from ebbtide.reconcilers.addons.api.addonrelease import AddonRelease
from ebbtide.reconcilers.framework.api.models import CustomResource

MODELS: list[type[CustomResource]] = [models.HelmOp, models.ClusterGroup, AddonRelease]
