"""This module compares what a chart asks for with what the API server has stored."""

from collections.abc import Sequence
from typing import Any


def is_subset(wanted: Any, live: Any, *, ignoring: Sequence[tuple[str, object]] = ()) -> bool:
    """Return whether `live` has every value of `wanted`, whatever fields have been added to it.

    Lists must have the same length and order. A field of `wanted` whose name and value are in
    `ignoring` is not compared, at any depth.
    """
    # The API server and webhooks that are written in Go leave out a value that is empty.
    if wanted is None or (live is None and not wanted):
        return True
    if isinstance(wanted, dict) and isinstance(live, dict):
        pairs = [(v, live.get(name)) for name, v in wanted.items() if (name, v) not in ignoring]
    elif isinstance(wanted, list) and isinstance(live, list) and len(wanted) == len(live):
        pairs = list(zip(wanted, live, strict=True))
    else:
        return bool(wanted == live)
    return all(is_subset(*pair, ignoring=ignoring) for pair in pairs)
