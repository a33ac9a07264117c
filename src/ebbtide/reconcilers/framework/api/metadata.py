"""This module names the labels and annotations that mean the same on every kind."""

PAUSED = "ebbtide.io/paused"
RECONCILE_AT = "ebbtide.io/reconcile-at"
APPROVE = "ebbtide.io/approve"
ADOPT = "ebbtide.io/adopt"

SHARD = "ebbtide.io/shard"
#: An object without that label is in this shard.
DEFAULT_SHARD = "default"


def is_true(value: str | None) -> bool:
    """Return whether an annotation says "true" in any case, so that `paused: True` counts."""
    return value is not None and value.lower() == "true"


def lease_name(area: str, shard: str) -> str:
    """Return the name of the Lease of an area and a shard. The chart's Role has it too."""
    return f"ebbtide-{area}-{shard}"
