"""This module builds parts of messages."""

from collections.abc import Sequence


def listing(items: Sequence[object], *, limit: int = 5, separator: str = "; ") -> str:
    """Join the first few items, and count the rest, so that a message stays readable."""
    more = [f"and {len(items) - limit} more"] if len(items) > limit else []
    return separator.join([*map(str, items[:limit]), *more])


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def size(limit: int) -> str:
    """Return a number of bytes in the largest unit that fits, such as "4 MiB"."""
    for unit, power in ("GiB", 30), ("MiB", 20), ("KiB", 10):
        if limit >= 2**power:
            return f"{limit / 2**power:.4g} {unit}"
    return counted(limit, "byte")


def joined(words: Sequence[str]) -> str:
    """Return the words as a list in a sentence, such as "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def length(seconds: int) -> str:
    """Return a duration in words, such as "4 minutes 10 seconds" or "1 hour"."""
    hours, minutes = divmod(seconds // 60, 60)
    parts = [(hours, "hour"), (minutes, "minute"), (0 if hours else seconds % 60, "second")]
    return " ".join(counted(*part) for part in parts if part[0]) or "less than a second"
