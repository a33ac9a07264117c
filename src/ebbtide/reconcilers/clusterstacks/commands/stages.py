"""This module tries a release's add-on charts without a cluster, for `validate` and `plan`."""

from collections.abc import Iterator

from ebbtide.reconcilers.clusterstacks.clusteraddons.rendering import (
    NAMESPACE,
    BadChart,
    foreign_namespace,
    render_chart,
    title,
)
from ebbtide.reconcilers.clusterstacks.releases.addons import Addons
from ebbtide.reconcilers.clusterstacks.releases.assets import BadRelease
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.watchers.resources import Json


async def check_deletions(helm: Helm, addons: Addons) -> None:
    """Raise `BadRelease` for a `delete` stage that cannot be rendered, whatever the Cluster."""
    stages = *addons.hooks.install, *addons.hooks.upgrade
    for name in dict.fromkeys(stage.name for stage in stages if stage.action == "delete"):
        try:
            await render_chart(helm, addons, name, {})
        except BadChart as error:
            message = f"{title(name)} cannot be rendered for its deletion, which has no values"
            raise BadRelease(f"{message}: {error}") from None


def misplaced(objects: list[Json]) -> Iterator[str]:
    """Yield a warning for each object that names another namespace than that of the add-ons."""
    for obj in objects:
        if namespace := foreign_namespace(obj):
            yield (
                f"the {obj['kind']} {obj['metadata']['name']} names the namespace {namespace}, "
                f"and will be refused if its kind has namespaces, as add-ons go to {NAMESPACE}"
            )
