"""How long to wait after a failure."""

import random
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Backoff:
    """Doubles from `first` seconds up to `limit`."""

    first: float
    limit: float

    def delay(self, failures: int) -> float:
        # The exponent is clamped because a float overflows at 2.0 ** 1024.
        return min(self.first * 2.0 ** min(failures - 1, 64), self.limit)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply asks for. None of our servers uses the form that gives a date."""
    header = headers.get("Retry-After", "")
    return float(header) if header.isdecimal() else None


def jittered(seconds: float, spread: float = 0.5) -> float:
    """A little longer, so that processes which started together do not stay in step."""
    return seconds * random.uniform(1, 1 + spread)
