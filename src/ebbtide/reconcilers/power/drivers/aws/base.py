"""This module holds what the drivers for AWS share."""

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar, TypeVar

from ebbtide.reconcilers.clients.aws import AwsClient, AwsError
from ebbtide.reconcilers.framework.runtime.errors import ClientError
from ebbtide.reconcilers.power.drivers.base import NO_CAPACITY, REFUSED, WRONG_STATE, Driver, Remark

T = TypeVar("T")

TERMINATES = (
    "Its instances are terminated at night. That erases their instance stores, and their volumes "
    "that have DeleteOnTermination."
)

_NO_CAPACITY = re.compile(
    "Insufficient\\w*Capacity|sufficient .*capacity|UnfulfillableCapacity|no Spot capacity"
    "|capacity is unavailable|unable to place",
    re.IGNORECASE,
)


class AwsDriver(Driver):
    """This driver calls one region of one account."""

    #: These errors mean that the resource has changed since it was read.
    state_errors: ClassVar[tuple[str, ...]] = ()

    def __init__(self, aws: AwsClient) -> None:
        self._aws = aws

    def reason_of(self, error: ClientError) -> str:
        code = error.code if isinstance(error, AwsError) else ""
        if _NO_CAPACITY.search(code):
            return NO_CAPACITY
        return WRONG_STATE if code in self.state_errors else super().reason_of(error)


def failed_launch(message: str) -> Remark:
    """Return the remark for a start that AWS accepted, and later explained in this message."""
    return Remark(NO_CAPACITY if _NO_CAPACITY.search(message) else REFUSED, message)


def batches(items: Sequence[T], size: int) -> Iterator[list[T]]:
    return (list(items[start : start + size]) for start in range(0, len(items), size))
