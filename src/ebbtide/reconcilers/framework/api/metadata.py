"""The labels and annotations that mean the same on every kind."""

PAUSED = "ebbtide.io/paused"
RECONCILE_AT = "ebbtide.io/reconcile-at"
APPROVE = "ebbtide.io/approve"
ADOPT = "ebbtide.io/adopt"
POWER = "ebbtide.io/power"
ALLOW_DATA_LOSS = "ebbtide.io/allow-data-loss"

SHARD = "ebbtide.io/shard"
#: Of an object without that label.
DEFAULT_SHARD = "default"


def is_true(value: str | None) -> bool:
    """In any case, as `paused: True` must not go unheeded."""
    return value is not None and value.lower() == "true"
