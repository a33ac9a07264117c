"""This module reconciles HolidayCalendars."""

from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.reconcile.reconciler import ObjectReconciler
from ebbtide.reconcilers.schedules.api.calendars import (
    Calendar,
)
from ebbtide.reconcilers.schedules.calendars.listing import list_holidays
from ebbtide.reconcilers.schedules.calendars.sources import (
    BadCalendar,
    Horizon,
)

#: A ConfigMap is read this often. A watch would bring in every ConfigMap of its namespace.
RESYNC_SECONDS = 60.0


class CalendarReconciler(ObjectReconciler[ReconcileContext[Calendar]]):
    """This lists a calendar's coming holidays in its status, where schedules read them."""

    async def apply(self, ctx: ReconcileContext[Calendar]) -> str:
        horizon = Horizon.around(ctx.now)
        try:
            found, remarks = await list_holidays(self.manager, ctx.spec, horizon)
        except BadCalendar as error:
            kept = " The holidays that were listed still count." if ctx.status.holidays else ""
            raise Stalled("InvalidCalendar", f"{str(error).rstrip('.')}.{kept}") from None
        ctx.status.holidays = found
        summary = f"{counted(len(found), 'holiday')} from {horizon.start} until {horizon.end}."
        return " ".join([summary, *remarks[:5]])
