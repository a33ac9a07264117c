"""This module notices the annotations of kube-downscaler, which Ebbtide does not follow."""

from collections.abc import Mapping

PREFIX = "downscaler/"
#: A downscaler keeps the count to wake with in this annotation.
RECORD = PREFIX + "original-replicas"
EXCLUDE = PREFIX + "exclude"


def remark(annotations: Mapping[str, str]) -> str:
    """Return the rest of a sentence about a workload that has such an annotation, or else ""."""
    if RECORD in annotations:
        return (
            "was put to sleep by a downscaler, and wakes only after `ebbtide migrate --take-over`"
        )
    if annotations.get(EXCLUDE, "false").lower() != "false":
        return f"has {EXCLUDE}, but sleeps until `ebbtide migrate` carries that over"
    return ""
