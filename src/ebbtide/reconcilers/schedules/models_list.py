"""This module lists the models of the area's kinds."""

from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.schedules.calendars.models import HolidayCalendar
from ebbtide.reconcilers.schedules.models import (
    LightsOutNamespaceSchedule,
    LightsOutSchedule,
)
from ebbtide.reconcilers.schedules.overrides.models import SleepOverride

MODELS: list[type[CustomResource]] = [
    LightsOutSchedule,
    LightsOutNamespaceSchedule,
    SleepOverride,
    HolidayCalendar,
]
