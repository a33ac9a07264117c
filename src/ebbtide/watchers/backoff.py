"""This module works out how long to wait after a failure."""

import random
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Backoff:
    """This delay starts at `first` seconds, and doubles with each failure up to `limit`."""

    first: float
    limit: float

    def delay(self, failures: int) -> float:
        # The exponent is clamped because a float overflows at 2.0 ** 1024.
        return min(self.first * 2.0 ** min(failures - 1, 64), self.limit)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds in a reply's Retry-After. No server that Ebbtide calls sends a date."""
    header = headers.get("Retry-After", "")
    return float(header) if header.isdecimal() else None


def jittered(seconds: float, spread: float = 0.5) -> float:
    """Return a slightly longer time, so that processes which started together drift apart."""
    return seconds * random.uniform(1, 1 + spread)
