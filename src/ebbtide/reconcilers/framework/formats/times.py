"""This module reads and writes instants and durations as Kubernetes does."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Clock = Callable[[], datetime]

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})"
DURATION = rf"\+?(0|({_TERM})+)"
_UTC_TIME = re.compile(r"\b[2-8][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z")
LONGEST_DURATION = timedelta(microseconds=2**63 // 1000)


def wall_clock() -> datetime:
    return datetime.now(UTC)


def format_time(instant: datetime, *, timespec: str = "seconds") -> str:
    return instant.astimezone(UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


def parse_time(text: str | None) -> datetime | None:
    """Return the instant in a text, or None unless it is a valid time with an offset."""
    if not text:
        return None
    try:
        instant = datetime.fromisoformat(text)
        return instant.astimezone(UTC) if instant.tzinfo else None
    except (ValueError, OverflowError):
        return None


def parse_duration(text: str) -> timedelta:
    """Read a duration in Go's syntax, or raise `ValueError`. Negative durations are refused."""
    if len(text) > 64 or not re.fullmatch(DURATION, text):
        raise ValueError(
            f"{text[:64]!r} is not a duration: write it like 30s, 15m or 1h30m "
            "(no days, nothing negative)"
        )
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_TERM, text))
    if seconds > LONGEST_DURATION.total_seconds():
        raise ValueError(f"{text!r} is longer than a duration can be")
    return timedelta(seconds=seconds)


def with_times_as(show: Callable[[datetime], str], message: str) -> str:
    """Return a message of the operator's, with each of its times in UTC rewritten by `show`."""
    return _UTC_TIME.sub(lambda m: show(t) if (t := parse_time(m[0])) else m[0], message)


def parse_long_duration(text: str) -> timedelta:
    """Read a duration that a person has typed. Unlike one in a manifest, it may begin with days."""
    match = re.fullmatch(r"([0-9]{1,4})d(.*)", text)
    days, rest = (int(match[1]), match[2] or "0") if match else (0, text)
    try:
        return timedelta(days=days) + parse_duration(rest)
    except ValueError:
        raise ValueError(
            f"{text[:64]!r} is not a duration: write it like 90m, 2h or 1d12h"
        ) from None
