"""This module notices the annotations of kube-downscaler, which Ebbtide does not follow."""

from collections.abc import Mapping

from ebbtide.reconcilers.framework.formats.numbers import parse_int32

PREFIX = "downscaler/"
#: A downscaler keeps the count to wake with in this annotation.
RECORD = PREFIX + "original-replicas"
EXCLUDE = PREFIX + "exclude"


def remark(annotations: Mapping[str, str], replicas: int) -> str:
    """Return the rest of a sentence about a workload that has such an annotation, or else ""."""
    # The record can be stale on a workload that runs.
    if RECORD in annotations and replicas < max(1, parse_int32(annotations[RECORD]) or 0):
        return (
            "was put to sleep by a downscaler, and wakes only after `ebbtide migrate --take-over`"
        )
    if annotations.get(EXCLUDE, "false").lower() != "false":
        return f"has {EXCLUDE}, which Ebbtide ignores. Run `ebbtide migrate` to keep it awake"
    return ""
