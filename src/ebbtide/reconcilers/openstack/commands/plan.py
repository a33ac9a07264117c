"""This module shows the area's objects in `ebbtide plan`."""

from ebbtide.reconcilers.framework.commands.manifests import Manifests
from ebbtide.reconcilers.framework.commands.sections import PlanSection
from ebbtide.reconcilers.openstack.api.common import OpenStackResource
from ebbtide.reconcilers.openstack.api.sleep_targets import OpenStackSleepTarget
from ebbtide.reconcilers.openstack.kinds.catalog import KINDS
from ebbtide.reconcilers.power.targets import plan as target_plan
from ebbtide.watchers.resources import Json


def section(manifests: Manifests) -> PlanSection | None:
    """Return the area's part of `ebbtide plan`."""
    objects = [obj for obj in manifests.objects if isinstance(obj, OpenStackResource)]
    targets = [obj for obj in manifests.objects if isinstance(obj, OpenStackSleepTarget)]
    return PlanSection.of([*map(summary, objects), *map(target_plan.summary, targets)], as_text)


def summary(obj: OpenStackResource) -> Json:
    """Return the object's identity, and the names of the resources that it stands for."""
    kind = next(kind for kind in KINDS if isinstance(obj, kind.model))
    return {
        "kind": obj.kind,
        "namespace": obj.metadata.namespace or "default",
        "name": obj.metadata.name,
        "resources": kind.outline(obj.metadata.name, obj.spec),
    }


def as_text(summary: Json) -> str:
    if summary["kind"] == OpenStackSleepTarget.resource.kind:
        return target_plan.as_text(summary)
    lines = [
        f"  {type_}: {name}\n" for type_, names in summary["resources"].items() for name in names
    ]
    return "{kind} {namespace}/{name}\n".format_map(summary) + "".join(lines)
