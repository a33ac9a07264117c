"""This module names those of Kubernetes' own kinds that several areas use."""

from ebbtide.watchers.resources import Resource

CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
PODS = Resource("", "v1", "pods", "Pod")
SECRETS = Resource("", "v1", "secrets", "Secret")
