"""This module shows a sleep target in `ebbtide plan`, which cannot ask a cloud what it matches."""

from ebbtide.reconcilers.framework.api.settings import CloudSettings
from ebbtide.reconcilers.framework.commands.settings import read_settings
from ebbtide.reconcilers.power.names import OPT_IN_TAG
from ebbtide.reconcilers.power.targets.models import TargetResource
from ebbtide.watchers.resources import Json


def summary(target: TargetResource) -> Json:
    cluster_name = read_settings(CloudSettings, {}).cluster_name
    namespace = target.metadata.namespace or "default"
    return {
        "kind": target.kind,
        "namespace": namespace,
        "name": target.metadata.name,
        "optInTag": f"{OPT_IN_TAG}={cluster_name or '<--cluster-name>'}/{namespace}",
    }


def as_text(summary: Json) -> str:
    """Return a summary as comments, so that the YAML of other objects around it stays valid."""
    return (
        "# {kind} {namespace}/{name} chooses among the resources with the tag {optInTag}.\n"
        "# To see which it would stop, run `ebbtide preview`.\n"
    ).format_map(summary)
