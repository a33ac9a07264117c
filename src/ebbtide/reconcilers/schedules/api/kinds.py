"""This module lists the area's kinds. A new kind adds one line here."""

from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.schedules.api.calendars import HolidayCalendar
from ebbtide.reconcilers.schedules.api.overrides import SleepOverride
from ebbtide.reconcilers.schedules.api.schedules import (
    LightsOutNamespaceSchedule,
    LightsOutSchedule,
)

KINDS: list[type[CustomResource]] = [
    LightsOutSchedule,
    LightsOutNamespaceSchedule,
    SleepOverride,
    HolidayCalendar,
]
