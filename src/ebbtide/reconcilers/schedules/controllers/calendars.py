"""This module reconciles HolidayCalendars."""

from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate, find_condition
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.reconcile.reconciler import ObjectReconciler
from ebbtide.reconcilers.schedules.api.calendars import (
    RAN_OUT,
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
            found, remarks, ran_out = await list_holidays(self.manager, ctx.spec, ctx.now)
        except BadCalendar as error:
            kept = " The holidays that were listed still count." if ctx.status.holidays else ""
            raise Stalled("InvalidCalendar", f"{str(error).rstrip('.')}.{kept}") from None
        ctx.status.holidays = found
        if not ran_out:
            ctx.remove_condition(RAN_OUT)
        else:
            if not find_condition(ctx.status.conditions, RAN_OUT):
                ctx.record_event("NoComingHolidays", ran_out, warning=True)
            ctx.set_condition(ConditionUpdate(RAN_OUT, True, "NoComingHolidays", ran_out))
        summary = f"{counted(len(found), 'holiday')} from {horizon.start} until {horizon.end}."
        return " ".join(filter(None, [summary, ran_out, *remarks[:5]]))
