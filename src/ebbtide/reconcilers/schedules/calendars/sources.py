"""This module lists a calendar's holidays. It imports the large `holidays` library only on use."""

import base64
import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from datetime import date, datetime
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.formats.documents import Unreadable, decode
from ebbtide.reconcilers.framework.formats.wording import listing, size
from ebbtide.reconcilers.schedules.api.calendars import (
    LARGEST_FILE,
    MOST_HOLIDAYS,
    CalendarSpec,
    ConfigMapKey,
    Holiday,
)
from ebbtide.watchers.resources import Json

MONTHS = 14
#: One file gets this many seconds of CPU. A full file of ordinary events takes about four.
LONGEST_READING = 10
LARGEST_MEMORY = 256 * 2**20
_OUT_OF_TIME = -getattr(signal, "SIGXCPU", 0)
_UNNAMED = "Holiday"
_TOO_MANY = f"has more than {MOST_HOLIDAYS:,} holidays in {MONTHS} months"


class BadCalendar(Exception):
    """A calendar's source cannot be read. The message begins with the field at fault."""


class Horizon(NamedTuple):
    """Holidays are listed between these dates. They move once a month, and so does the status."""

    start: date
    end: date

    @classmethod
    def around(cls, now: datetime) -> Self:
        months = now.year * 12 + now.month - 2
        start, end = (date(n // 12, n % 12 + 1, 1) for n in (months, months + MONTHS))
        return cls(start, end)


def file_in(config_map: Json, reference: ConfigMapKey) -> str:
    """Return the text of the iCalendar file in a ConfigMap, or raise `BadCalendar`."""
    match config_map.get("data"):
        case {reference.key: text}:
            return str(text)
    where = f"spec.iCalendar: the ConfigMap {reference.name}"
    # That is where kubectl puts a file that is not in UTF-8.
    match config_map.get("binaryData"):
        case {reference.key: str(encoded)}:
            try:
                return decode(base64.b64decode(encoded))
            except (Unreadable, ValueError) as error:
                raise BadCalendar(f"{where}: {reference.key} {error}") from None
    raise BadCalendar(f"{where} has no key {reference.key}")


class Sources(NamedTuple):
    """This has the holidays of a calendar's sources."""

    public: list[Holiday]
    dates: list[Holiday]
    #: This is None if no iCalendar file was read.
    events: list[Holiday] | None

    @property
    def holidays(self) -> list[Holiday]:
        found = {*self.public, *self.dates, *(self.events or ())}
        return sorted(found, key=lambda each: (each.start, each.end, each.name))


def read_sources(spec: CalendarSpec, horizon: Horizon, file: str | None = None) -> Sources:
    """Return the holidays of all sources. `file` is the text that `configMapKeyRef` leads to."""
    inline = spec.icalendar.inline if spec.icalendar else None
    text = file if inline is None else inline
    sources = Sources(
        list(_public(spec, horizon)),
        list(_ranges(spec, horizon)),
        None if text is None else _events(text, horizon),
    )
    if sum(len(each or ()) for each in sources) > MOST_HOLIDAYS:
        raise BadCalendar(f"spec: {_TOO_MANY}")
    return sources


def _ranges(spec: CalendarSpec, horizon: Horizon) -> Iterator[Holiday]:
    for each in spec.dates or ():
        first, last = max(each.first, horizon.start), min(each.last or each.first, horizon.end)
        if first <= last:
            yield Holiday.of_days(each.name or _UNNAMED, first, last)


def _public(spec: CalendarSpec, horizon: Horizon) -> Iterator[Holiday]:
    if spec.country is None:
        return
    import holidays

    try:
        country = holidays.country_holidays(spec.country)
    except NotImplementedError:
        raise BadCalendar(f"spec.country: no holidays are known for {spec.country}") from None
    subdivisions = [*country.subdivisions, *country.subdivisions_aliases]
    if spec.subdivision and spec.subdivision not in subdivisions:
        known = listing(country.subdivisions, limit=60, separator=", ") or "none"
        raise BadCalendar(f"spec.subdivision: {spec.country} has {known}, not {spec.subdivision}")
    if unknown := set(spec.categories or ()) - set(country.supported_categories):
        known = ", ".join(country.supported_categories)
        raise BadCalendar(f"spec.categories: {spec.country} has {known}, not {min(unknown)}")
    days = holidays.country_holidays(
        spec.country,
        subdiv=spec.subdivision,
        years=range(horizon.start.year, horizon.end.year + 1),
        categories=tuple(spec.categories or ()) or None,
        # Otherwise the names would follow the locale of the process.
        language="en_US" if "en_US" in country.supported_languages else country.default_language,
    )
    for day, name in days.items():
        if horizon.start <= day < horizon.end:
            yield Holiday.of_days(name[:200], day, day)


def _events(text: str, horizon: Horizon) -> list[Holiday]:
    if len(text.encode(errors="replace")) > LARGEST_FILE:
        raise BadCalendar(f"spec.iCalendar: is larger than {size(LARGEST_FILE)}")
    asked = {"text": text, "seconds": LONGEST_READING, "memory": LARGEST_MEMORY}
    run = subprocess.run(
        [sys.executable, "-P", "-m", f"{__package__}.events"],
        input=json.dumps(asked | horizon._asdict(), default=str).encode(),
        capture_output=True,
        check=False,
    )
    if run.returncode and (b"MemoryError" in run.stderr or run.returncode == _OUT_OF_TIME):
        raise BadCalendar(
            f"spec.iCalendar: needs more than {LONGEST_READING} s or {size(LARGEST_MEMORY)} to "
            "read: remove old repeating events, and check the RRULEs of events and time zones"
        )
    if run.returncode:  # The file is not at fault, so this is tried again.
        said = run.stderr[-500:].decode(errors="replace")
        raise RuntimeError(f"the calendar's reader ended with {run.returncode}: {said}")
    if "error" in (answer := json.loads(run.stdout)):
        raise BadCalendar(f"spec.iCalendar: cannot be read: {answer['error']}")
    return [Holiday(name=name, start=start, end=end) for name, start, end in answer["holidays"]]
