"""This module fetches a calendar's file and lists its holidays, off the event loop."""

import asyncio
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.calendars import CalendarSpec, Holiday
from ebbtide.reconcilers.schedules.calendars.sources import (
    BadCalendar,
    Horizon,
    Sources,
    file_in,
    read_sources,
)
from ebbtide.reconcilers.schedules.calendars.workingdays import without_working_days
from ebbtide.watchers.errors import Forbidden, NotFound
from ebbtide.watchers.kinds import CONFIG_MAPS
from ebbtide.watchers.resources import Key


class Listing(NamedTuple):
    """A Listing has the holidays that count, and what their calendar's author should know."""

    holidays: list[Holiday]
    #: These sentences name the working days that match no holiday, and so may be misspelt.
    remarks: list[str]
    #: This sentence names the source that has no holiday left, if there is one.
    ran_out: str = ""

    @classmethod
    def of(cls, spec: CalendarSpec, sources: Sources, now: datetime) -> Self:
        def is_over(holidays: list[Holiday]) -> bool:
            return all(each.end <= f"{now:%F}" for each in holidays)  # ISO dates sort as text.

        holidays, remarks = without_working_days(sources.holidays, spec.working_days)
        # Past `dates` beside another source are usual, but a file is expected to be renewed.
        if sources.events is not None and is_over(sources.events):
            field, advice = "iCalendar", "give it a newer file"
        elif not (spec.country or spec.icalendar) and is_over(sources.dates):
            field, advice = "dates", "add the coming ones"
        else:
            return cls(holidays, remarks)
        until = Horizon.around(now).end
        return cls(
            holidays, remarks, f"spec.{field}: has no holiday from today until {until}: {advice}."
        )


async def list_holidays(manager: ManagerContext, spec: CalendarSpec, now: datetime) -> Listing:
    """Return a calendar's holidays, or raise `BadCalendar`."""
    given = spec.model_dump_json(by_alias=True, exclude_none=True)
    found = await asyncio.to_thread(_listed, given, Horizon.around(now), await _file(manager, spec))
    if isinstance(found, str):
        raise BadCalendar(found)
    return Listing.of(spec, found, now)


async def _file(manager: ManagerContext, spec: CalendarSpec) -> str | None:
    if not (spec.icalendar and (reference := spec.icalendar.config_map_key_ref)):
        return None
    key = Key(manager.operator_namespace or "default", reference.name)
    try:
        return file_in(await manager.client.get(CONFIG_MAPS, key), reference)
    except NotFound:
        raise BadCalendar(f"spec.iCalendar: there is no ConfigMap {key}") from None
    except Forbidden as error:
        raise BadCalendar(f"spec.iCalendar: {error}") from None


@lru_cache(maxsize=32)
def _listed(spec: str, horizon: Horizon, file: str | None) -> Sources | str:
    """Return the holidays or the error's text, which is cached as a large file takes seconds."""
    try:
        return read_sources(CalendarSpec.model_validate_json(spec), horizon, file)
    except BadCalendar as error:
        return str(error)  # The cache keeps no exceptions.
