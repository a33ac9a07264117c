"""This module lists the models of the area's kinds."""

from ebbtide.reconcilers.addons.api.addonrelease import AddonRelease
from ebbtide.reconcilers.addons.api.clustergroup import ClusterGroup
from ebbtide.reconcilers.addons.api.helmop import HelmOp
from ebbtide.reconcilers.framework.api.models import CustomResource

MODELS: list[type[CustomResource]] = [HelmOp, ClusterGroup, AddonRelease]
