"""This module works out the options that a HelmOp gives to one cluster."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any, TypeVar

from ebbtide.reconcilers.addons.api.helmop import HelmOpSpec
from ebbtide.reconcilers.addons.api.options import AddonOptions, ComparePatch
from ebbtide.reconcilers.addons.targeting.targets import Candidate, listed
from ebbtide.reconcilers.framework.api.models import Model
from ebbtide.reconcilers.helm.releases.names import LONGEST_RELEASE_NAME, ReleaseRef
from ebbtide.reconcilers.helm.releases.values import merged
from ebbtide.watchers.resources import Json

M = TypeVar("M", bound=Model)


def options_for(spec: HelmOpSpec, candidate: Candidate) -> AddonOptions | None:
    """Return the options for a cluster, or None if it is not to have the add-on."""
    target = next(filter(candidate.meets, listed(spec)), None)
    if target is None or target.do_not_deploy:
        return None
    return _overridden(spec, target, AddonOptions.model_fields)


def _overridden(base: M, entry: Model, names: Iterable[str]) -> M:
    """Return `base` with the fields that a target sets, merged by Fleet's rules."""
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


def release_ref(helm_op: str, options: AddonOptions) -> ReleaseRef:
    """Return the namespace and the name of the Helm release that these options ask for."""
    namespace = options.namespace or options.default_namespace or "default"
    return ReleaseRef(namespace=namespace, name=options.helm.release_name or _release_name(helm_op))


def _release_name(name: str) -> str:
    """Derive a release's name exactly as Fleet does, so that Fleet's releases are found."""

    def md5(text: str) -> str:
        return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()

    name = re.sub("[-.]+", "-", f"{name}-{md5(name)[:8]}" if "." in name else name)
    if len(name) <= LONGEST_RELEASE_NAME:
        return name
    return f"{name[: LONGEST_RELEASE_NAME - 6].removesuffix('-')}-{md5(name)[:5]}"
