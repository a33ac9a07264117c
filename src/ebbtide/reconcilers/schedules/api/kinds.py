"""This module lists the area's kinds. A new kind adds one line here."""

from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.schedules.api.calendars import HolidayCalendar
from ebbtide.reconcilers.schedules.api.channels import NotificationChannel
from ebbtide.reconcilers.schedules.api.common import ScheduleResource
from ebbtide.reconcilers.schedules.api.ledgers import SleepLedger
from ebbtide.reconcilers.schedules.api.overrides import SleepOverride
from ebbtide.reconcilers.schedules.api.policies import ClusterSleepPolicy, SleepPolicy
from ebbtide.reconcilers.schedules.api.prices import PriceList
from ebbtide.reconcilers.schedules.api.schedules import (
    LightsOutNamespaceSchedule,
    LightsOutSchedule,
)
from ebbtide.reconcilers.schedules.api.sleepstatus import SleepStatus

SCHEDULE_KINDS: list[type[ScheduleResource]] = [
    ClusterSleepPolicy,
    SleepPolicy,
    LightsOutSchedule,
    LightsOutNamespaceSchedule,
]
KINDS: list[type[CustomResource]] = [
    *SCHEDULE_KINDS,
    SleepOverride,
    SleepStatus,
    HolidayCalendar,
    NotificationChannel,
    PriceList,
    SleepLedger,
]
