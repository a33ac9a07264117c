"""This module fetches a calendar's file and lists its holidays, off the event loop."""

import asyncio
from functools import lru_cache

from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.calendars import CalendarSpec, Holiday
from ebbtide.reconcilers.schedules.calendars.sources import (
    BadCalendar,
    Horizon,
    file_in,
    holidays_of,
)
from ebbtide.reconcilers.schedules.calendars.workingdays import Listing, without_working_days
from ebbtide.watchers.errors import Forbidden, NotFound
from ebbtide.watchers.kinds import CONFIG_MAPS
from ebbtide.watchers.resources import Key


async def list_holidays(manager: ManagerContext, spec: CalendarSpec, horizon: Horizon) -> Listing:
    """Return a calendar's holidays, or raise `BadCalendar`."""
    given = spec.model_dump_json(by_alias=True, exclude_none=True)
    found = await asyncio.to_thread(_listed, given, horizon, await _file(manager, spec))
    if isinstance(found, str):
        raise BadCalendar(found)
    return without_working_days(found, spec.working_days)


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
def _listed(spec: str, horizon: Horizon, file: str | None) -> list[Holiday] | str:
    """Return the holidays or the error's text, which is cached as a large file takes seconds."""
    try:
        return holidays_of(CalendarSpec.model_validate_json(spec), horizon, file)
    except BadCalendar as error:
        return str(error)  # The cache keeps no exceptions.
