"""`ebbtide plan` for the objects of the OpenStack area."""

from ebbtide.reconcilers.openstack.area import KINDS
from ebbtide.reconcilers.openstack.models import OpenStackResource
from ebbtide.watchers.resources import Json


def summary(obj: OpenStackResource) -> Json:
    kind = next(kind for kind in KINDS if isinstance(obj, kind.model))
    return {
        "kind": obj.kind,
        "namespace": obj.metadata.namespace or "default",
        "name": obj.metadata.name,
        "resources": kind.outline(obj.metadata.name, obj.spec),
    }


def as_text(summary: Json) -> str:
    lines = [
        f"  {type_}: {name}\n" for type_, names in summary["resources"].items() for name in names
    ]
    return "{kind} {namespace}/{name}\n".format_map(summary) + "".join(lines)
