"""Turns what an area declares into RBAC rules."""

from collections.abc import Iterable

from ebbtide.reconcilers.areas import SLEEPING_KINDS
from ebbtide.reconcilers.framework.api.permissions import CHANGE, READ, Permission
from ebbtide.reconcilers.framework.runtime.controller import Area
from ebbtide.watchers.resources import Json


def roles(area: Area) -> dict[str, list[Json]]:
    """The operator's own rules, and those that it adds to Kubernetes' `view` and `edit`."""
    verbs = area.verbs_on_sleeping_kinds
    on_others = [Permission(kind.resource, verbs) for kind in SLEEPING_KINDS if verbs]
    return {
        "operator": rules([*area.permissions, *on_others]),
        "home": rules(area.permissions_at_home),
        **{f"operator.{value}": rules(fewer) for value, fewer in area.permissions_if.items()},
        "view": rules(Permission(kind.resource, READ) for kind in area.kinds),
        "edit": rules(Permission(resource, CHANGE) for resource in area.for_editors),
        "trustedEdit": rules(Permission(resource, CHANGE) for resource in area.for_trusted_editors),
    }


def rules(permissions: Iterable[Permission]) -> list[Json]:
    """One rule for the resources of a group that need the same."""
    grouped: dict[tuple[str, tuple[str, ...], tuple[str, ...]], list[str]] = {}
    for resource, verbs, subresource, names in permissions:
        path = f"{resource.plural}/{subresource}" if subresource else resource.plural
        grouped.setdefault((resource.group, verbs, names), []).append(path)
    return [
        {"apiGroups": [group], "resources": paths, "verbs": list(verbs)}
        | ({"resourceNames": list(names)} if names else {})
        for (group, verbs, names), paths in grouped.items()
    ]
