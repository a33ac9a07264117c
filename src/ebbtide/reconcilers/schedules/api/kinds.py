"""This module lists the models of the area's kinds."""

from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.schedules.api.calendars import HolidayCalendar
from ebbtide.reconcilers.schedules.api.overrides import SleepOverride
from ebbtide.reconcilers.schedules.api.schedules import (
    LightsOutNamespaceSchedule,
    LightsOutSchedule,
)

MODELS: list[type[CustomResource]] = [
    LightsOutSchedule,
    LightsOutNamespaceSchedule,
    SleepOverride,
    HolidayCalendar,
]
