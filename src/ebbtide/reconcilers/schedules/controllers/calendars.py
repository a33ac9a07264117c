"""Keeps the list of holidays in a HolidayCalendar's status."""

import asyncio
from functools import lru_cache

from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.legacy import Visit
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.calendars import (
    Calendar,
    CalendarSpec,
    CalendarStatus,
    Holiday,
)
from ebbtide.reconcilers.schedules.calendars.sources import (
    BadCalendar,
    Horizon,
    file_in,
    holidays_of,
)
from ebbtide.watchers.errors import Forbidden, NotFound
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.kinds import CONFIG_MAPS
from ebbtide.watchers.resources import Key

#: A ConfigMap is read and not watched, as a watch would bring all that the namespace has.
RESYNC_SECONDS = 60.0


class CalendarReconciler:
    def __init__(self, manager: ManagerContext, calendars: Informer[Calendar]) -> None:
        self._manager = manager
        self._calendars = calendars

    async def reconcile(self, key: Key) -> Requeue | None:
        if (calendar := self._calendars.store.get(key)) is None:
            return None
        ctx = Visit(self._manager, self._calendars, calendar, calendar.status)
        ctx.requeue_after(RESYNC_SECONDS)
        return await ctx.run(lambda: self._list(ctx))

    async def _list(self, ctx: Visit[Calendar, CalendarStatus]) -> str:
        if (spec := ctx.obj.spec) is None:
            raise Stalled("InvalidSpec", ctx.obj.problem)
        horizon = Horizon.around(ctx.now)
        try:
            found = await list_holidays(self._manager, spec, horizon)
        except BadCalendar as error:
            kept = " The holidays that were listed still count." if ctx.status.holidays else ""
            raise Stalled("InvalidCalendar", f"{str(error).rstrip('.')}.{kept}") from None
        ctx.note(holidays=found)
        return f"{counted(len(found), 'holiday')} from {horizon.start} until {horizon.end}."


async def list_holidays(
    manager: ManagerContext, spec: CalendarSpec, horizon: Horizon
) -> list[Holiday]:
    """Return the holidays of all of a calendar's sources, or raise `BadCalendar`."""
    given = spec.model_dump_json(by_alias=True, exclude_none=True)
    found = await asyncio.to_thread(_listed, given, horizon, await _file(manager, spec))
    if isinstance(found, str):
        raise BadCalendar(found)
    return found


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
    """A large file takes seconds to read or to refuse, and seldom changes."""
    try:
        return holidays_of(CalendarSpec.model_validate_json(spec), horizon, file)
    except BadCalendar as error:
        return str(error)  # The cache keeps no exceptions.
