"""The areas that exist. One that is not asked for is never imported."""

from collections.abc import Iterable
from importlib import import_module

from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.framework.runtime.controller import Area, SleepingKind
from ebbtide.watchers.resources import Resource

AREAS = ("schedules", "aws", "openstack", "clusterstacks", "addons")

#: Spelt out, so that schedules can put them to sleep without importing their areas.
SLEEPING_KINDS = (
    SleepingKind(Resource("aws.ebbtide.io", "v1alpha1", "postgreses", "Postgres"), "database"),
    SleepingKind(
        Resource("openstack.ebbtide.io", "v1alpha1", "instancesets", "InstanceSet"),
        "server",
        listed_in="instances",
    ),
)


def parse_names(text: str) -> tuple[str, ...]:
    """Read a comma-separated list of areas."""
    names = tuple(dict.fromkeys(name.strip() for name in text.split(",")))
    for name in names:
        if name not in AREAS:
            raise ValueError(f"there is no controller {name!r}: choose from {', '.join(AREAS)}")
    return names


def load(name: str) -> Area:
    area: Area = import_module(f"ebbtide.reconcilers.{name}.area").AREA
    return area


def kinds(names: Iterable[str] = AREAS) -> list[type[CustomResource]]:
    return [kind for name in names for kind in load(name).kinds]
