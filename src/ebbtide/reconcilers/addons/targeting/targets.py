"""Which clusters a HelmOp is for, and the options that each of them gets."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ebbtide.reconcilers.addons.api.addonrelease import ReleaseRef
from ebbtide.reconcilers.addons.api.helmop import ClusterCriteria, HelmOpSpec, HelmOpTarget
from ebbtide.reconcilers.addons.api.objects import (
    CLASS_NAME,
    CLASS_NAMESPACE,
    CachedClusterGroup,
    Cluster,
)
from ebbtide.reconcilers.addons.api.options import AddonOptions, ComparePatch
from ebbtide.reconcilers.framework.api.models import Model
from ebbtide.watchers.resources import Json

DISPLAY_NAME = "management.cattle.io/cluster-display-name"
LONGEST_RELEASE_NAME = 53

_DEFAULT_TARGETS = [HelmOpTarget.model_validate({"clusterGroup": "default"})]

M = TypeVar("M", bound=Model)


class Membership(NamedTuple):
    group: str
    #: The group's.
    labels: Mapping[str, str]


class Candidate(NamedTuple):
    cluster: Cluster
    memberships: Sequence[Membership]

    def meets(self, criteria: ClusterCriteria) -> bool:
        cluster, selector = self.cluster, criteria.cluster_selector
        names = "", cluster.key.name, cluster.labels.get(DISPLAY_NAME)
        if criteria.cluster_name not in names or criteria.is_blank:
            return False
        if selector and not selector.compile().matches(cluster.labels):
            return False
        on_groups = criteria.cluster_group_selector
        return any(
            criteria.cluster_group in ("", name)
            and (on_groups is None or on_groups.compile().matches(labels))
            for name, labels in self.memberships or [Membership("", {})]
        )


def is_member(cluster: Cluster, group: CachedClusterGroup) -> bool:
    selector = group.spec.selector if group.spec else None
    return selector is not None and selector.compile().matches(cluster.labels)


def candidate(
    cluster: Cluster, groups: Iterable[CachedClusterGroup], class_labels: Mapping[str, str]
) -> Candidate:
    """`groups` are those of its namespace. Its ClusterClass puts it into up to two more."""
    found = [Membership(each.key.name, each.labels) for each in groups if is_member(cluster, each)]
    if key := cluster.cluster_class:
        labels = {CLASS_NAME: key.name, CLASS_NAMESPACE: key.namespace}
        if key.namespace == cluster.key.namespace:
            found.append(Membership(key.name, {**class_labels, **labels}))
        if cluster.names_class_namespace:
            found.append(Membership(f"{key.name}.{key.namespace}", labels))
    return Candidate(cluster, found)


def listed(spec: HelmOpSpec) -> Sequence[HelmOpTarget]:
    """Return a HelmOp's targets, or the default ones if it has none."""
    return spec.targets or _DEFAULT_TARGETS


def options_for(spec: HelmOpSpec, candidate: Candidate) -> AddonOptions | None:
    """None if the cluster is not to have the add-on."""
    target = next(filter(candidate.meets, listed(spec)), None)
    if target is None or target.do_not_deploy:
        return None
    return _overridden(spec, target, AddonOptions.model_fields)


def _overridden(base: M, entry: Model, names: Iterable[str]) -> M:
    changes: Json = {}
    for name in entry.model_fields_set.intersection(names):
        old, new = getattr(base, name), getattr(entry, name)
        if name in ("helm", "diff", "ignore"):
            changes[name] = _overridden(old, new, type(new).model_fields)
        elif isinstance(new, dict):
            changes[name] = merged(old, new) if name == "values" else old | new
        elif isinstance(new, list):
            replaced = list(map(_identity, new))
            changes[name] = [*(item for item in old if _identity(item) not in replaced), *new]
        elif new or name == "create_namespace":
            changes[name] = new
    return base.model_copy(update=changes)


def _identity(item: Any) -> object:
    if isinstance(item, ComparePatch):
        return item.api_version, item.kind, item.namespace, item.name
    return item


def merged(base: Json, over: Json) -> Json:
    """As Helm merges values: mappings deeply, and anything else as a whole."""
    result = dict(base)
    for key, value in over.items():
        is_deep = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if is_deep else value
    return result


def place(helm_op: str, options: AddonOptions) -> ReleaseRef:
    namespace = options.namespace or options.default_namespace or "default"
    return ReleaseRef(namespace=namespace, name=options.helm.release_name or _release_name(helm_op))


def _release_name(name: str) -> str:
    """The very name that Fleet derives, so that its releases are found."""

    def md5(text: str) -> str:
        return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()

    name = re.sub("[-.]+", "-", f"{name}-{md5(name)[:8]}" if "." in name else name)
    if len(name) <= LONGEST_RELEASE_NAME:
        return name
    return f"{name[: LONGEST_RELEASE_NAME - 6].removesuffix('-')}-{md5(name)[:5]}"
