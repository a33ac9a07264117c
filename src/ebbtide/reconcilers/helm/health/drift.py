"""This module finds how a live object differs from its manifest.

The API server rewrites what it stores: 0.5 becomes 500m, defaults appear, and webhooks change
fields. So a comparison here only raises a suspicion, and a dry run of the manifest settles it.
"""

import base64
import copy
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from jsonpointer import JsonPointer, JsonPointerException

from ebbtide.reconcilers.framework.api.status import merge_patch
from ebbtide.reconcilers.framework.formats.subsets import is_subset
from ebbtide.reconcilers.helm.releases.redaction import HIDDEN
from ebbtide.watchers.resources import Json

LONGEST_PATCH = 300


def comparable(obj: Json, hidden: Sequence[str]) -> Json:
    """Return the part of an object that counts for drift, without the hidden fields."""
    metadata = {key: obj["metadata"].get(key) or {} for key in ("labels", "annotations")}
    result = {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}
    if obj["kind"] == "Secret" and isinstance(plain := result.pop("stringData", None), dict):
        encoded = {k: base64.b64encode(str(v).encode()).decode() for k, v in plain.items()}
        result["data"] = (result.get("data") or {}) | encoded
    if obj.get("aggregationRule"):  # Its rules are a controller's to write.
        result.pop("rules", None)
    if hidden:
        result = copy.deepcopy(result)
    for pointer in hidden:
        with suppress(JsonPointerException, LookupError, TypeError):
            parent, last = JsonPointer(pointer).to_last(result)
            parent[last] = None  # To delete from a list would shift what later pointers mean.
    return result


def is_in_sync(live: Any, wanted: Any) -> bool:
    """Return whether `live` has every value that the manifest gives."""
    # An empty caBundle is a chart's way to leave the value to an injector.
    return is_subset(wanted, live, ignoring=[("caBundle", "")])


def repair_patch(live: Json, repaired: Json, *, is_secret: bool) -> str:
    """Return the merge patch from `live` to `repaired` as a short text, which may be empty."""
    if not (patch := merge_patch(live, repaired)):
        return ""
    text = json.dumps(_masked(patch) if is_secret else patch, separators=(",", ":"), sort_keys=True)
    return text if len(text) <= LONGEST_PATCH else f"{text[:LONGEST_PATCH]}..."


def overlay(live: Any, wanted: Any) -> Any:
    """Return `live` with the manifest laid over it, in place of a dry run that was refused."""
    if is_in_sync(live, wanted):
        return live
    if isinstance(wanted, dict) and isinstance(live, dict):
        return live | {key: overlay(live.get(key), value) for key, value in wanted.items()}
    return wanted


def _masked(value: Any) -> Any:
    return {k: _masked(v) for k, v in value.items()} if isinstance(value, dict) else HIDDEN
