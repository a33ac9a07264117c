"""This module applies `diff.comparePatches`, which lists the differences that are not drift."""

from collections.abc import Sequence

import re2

from ebbtide.reconcilers.addons.api.options import ComparePatch
from ebbtide.reconcilers.helm.health.report import ReleaseObject


def hidden_fields(obj: ReleaseObject, patches: Sequence[ComparePatch]) -> list[str] | None:
    """Return the JSON Pointers of an object's hidden fields, or None if all of it is hidden."""
    pointers = []
    for patch in patches:
        pairs = [(patch.api_version, obj.api_version), (patch.kind, obj.kind)]
        pairs.append((patch.namespace, obj.namespace))
        if any(wanted not in ("", actual) for wanted, actual in pairs):
            continue
        if patch.ignores and re2.search(patch.name, obj.name):
            return None
        if patch.name in ("", obj.name):
            pointers += [*patch.json_pointers, *(each.path for each in patch.operations)]
    return list(filter(None, pointers))
