"""This module reads the flags that say when a command's override ends."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Self

from ebbtide.reconcilers.framework.commands.cluster import duration
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.terminal import local_time
from ebbtide.reconcilers.framework.formats.times import wall_clock


@dataclass(frozen=True)
class Ending:
    """An override ends at an instant, or some time after now or after the next planned change."""

    until: datetime | None = None
    length: timedelta = timedelta()
    is_extension: bool = False

    @classmethod
    def read(cls, *, length: str | None, until: str | None, extend: str | None) -> Self:
        """Read the one of `--for`, `--until` and `--extend` that was given."""
        if until is not None:
            return cls(_instant(until, wall_clock()))
        flag, text = ("--for", length) if length is not None else ("--extend", extend or "")
        if (lasts := duration(flag, text)) < timedelta(seconds=1):
            raise Failure(f"{flag}: must be at least 1s.")
        return cls(length=lasts, is_extension=length is None)

    def instant(self, now: datetime, planned: datetime | None) -> datetime | None:
        """Return the end, or None for an extension when no change is `planned`."""
        if self.is_extension:
            return planned + self.length if planned else None
        return self.until or now + self.length


def _instant(text: str, now: datetime) -> datetime:
    """Read a time in the user's time zone. A time of day stands for its next occurrence."""
    try:
        if match := re.fullmatch(r"([0-9]{1,2}):([0-9]{2})", text):
            clock = time() if text == "24:00" else time(int(match[1]), int(match[2]))
            today = datetime.combine(now.astimezone().date(), clock)
            return (
                today.astimezone()
                if today.astimezone() > now
                else (today + timedelta(days=1)).astimezone()
            )
        # A date alone could mean the start of that day or its end.
        instant = datetime.fromisoformat(text).astimezone() if ":" in text else None
    except (ValueError, OverflowError):
        instant = None
    if instant is None or instant.year >= 9000:
        raise Failure(
            f"--until: {text[:64]!r} is not a time: write it like 22:00 or '2027-01-14 22:00'."
        )
    if instant <= now:
        raise Failure(f"--until: {local_time(instant)} has passed.")
    return instant
