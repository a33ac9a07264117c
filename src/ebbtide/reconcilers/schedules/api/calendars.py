"""This module defines the kind HolidayCalendar."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    Like,
    Model,
    ObjectName,
    StatusModel,
    cel,
    matches,
)
from ebbtide.reconcilers.framework.api.objects import CachedObject
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.schedules.timetable.windows import DueState, Reason, Window
from ebbtide.watchers.resources import Resource

CALENDARS = Resource("ebbtide.io", "v1alpha1", "holidaycalendars", "HolidayCalendar", False)

LARGEST_FILE = 2**20
MOST_HOLIDAYS = 1000
#: This condition is present while a source of the calendar has only holidays that are over.
RAN_OUT = "RanOut"

_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_LIKE_A_DATE = "[0-9./-]+"
_NOT_A_DAY = "must be a date like 2027-02-12, or the name of a holiday"
_BACKWARDS = "to must not be before from"
_NO_COUNTRY = "subdivision and categories need a country"
_NO_SOURCE = "give at least one of country, dates and iCalendar"


def _written_out(value: object) -> object:
    """Accept only a date in text, because pydantic would read a number as a Unix time."""
    if not (isinstance(value, str) and re.fullmatch(_DATE, value)):
        raise ValueError("must be a date like 2026-12-24")
    return value


def _check_moment(text: str) -> str:
    datetime.fromisoformat(text)
    return text


Day = Annotated[date, BeforeValidator(_written_out)]
Moment = Annotated[str, AfterValidator(_check_moment)]


def as_day(text: str) -> date | None:
    """Return the date that a working day gives, or None if it is a name."""
    if not re.fullmatch(_LIKE_A_DATE, text):
        return None
    with suppress(ValueError):
        if re.fullmatch(_DATE, text):
            return date.fromisoformat(text)
    raise ValueError(_NOT_A_DAY)


def _check_working_day(text: str) -> str:
    as_day(text)
    return text


_IS_NAME_OR_DAY = (
    f"!{matches(_LIKE_A_DATE)}"
    " || timestamp(self + 'T00:00:00Z') > timestamp('0001-01-01T00:00:00Z')"
)
WorkingDay = Annotated[
    str,
    Field(min_length=1, max_length=200, json_schema_extra=cel((_IS_NAME_OR_DAY, _NOT_A_DAY))),
    AfterValidator(_check_working_day),
]


class DateRange(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(("!has(self.to) || self.to >= self.from", _BACKWARDS))
    )

    first: Day = Field(alias="from")
    """The holiday starts on this day, such as `2026-12-24`."""
    last: Day | None = Field(None, alias="to")
    """The holiday lasts until the end of this day. By default it lasts for one day."""
    name: str = Field("", max_length=200)
    """The holiday has this name in statuses and in `ebbtide plan`."""

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.last and self.last < self.first:
            raise ValueError(_BACKWARDS)
        return self


class ConfigMapKey(Model):
    name: ObjectName
    """The file is in the ConfigMap of this name, in the operator's namespace."""
    key: str = Field(min_length=1, max_length=253)
    """The file is under this key in the ConfigMap's `data` or `binaryData`."""


class ICalendar(Model):
    exactly_one = (("inline", "config_map_key_ref"),)

    inline: str | None = Field(None, max_length=LARGEST_FILE)
    """This is the text of the iCalendar file."""
    config_map_key_ref: ConfigMapKey | None = None
    """The iCalendar file is in this ConfigMap, which is read again about once a minute."""


class CalendarSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(
            ("has(self.country) || has(self.dates) || has(self.iCalendar)", _NO_SOURCE),
            ("has(self.country) || !has(self.subdivision) && !has(self.categories)", _NO_COUNTRY),
        )
    )

    country: (
        Annotated[
            str, Field(max_length=64), Like("[A-Z]{2,3}", "an ISO 3166-1 code, like IN for India")
        ]
        | None
    ) = None
    """The public holidays of this country count. It is an ISO 3166-1 code, such as `DE`."""
    subdivision: str | None = Field(None, min_length=1, max_length=64)
    """The holidays of this part of the country count too. It is what follows the hyphen in the ISO
    3166-2 code, such as `BE` for Berlin."""
    categories: list[Annotated[str, Field(max_length=64)]] | None = Field(None, max_length=16)
    """These categories of the country's holidays count, such as `public` and `bank`. By default the
    country's usual category counts."""
    dates: list[DateRange] | None = Field(None, max_length=MOST_HOLIDAYS)
    """These additional days count as holidays."""
    icalendar: ICalendar | None = Field(None, alias="iCalendar")
    """Every event in this iCalendar (.ics) file counts as a holiday, unless it is cancelled."""

    working_days: list[WorkingDay] = Field(default_factory=list, max_length=400)
    """These are not holidays after all. Each is a date such as `2027-02-12`, or a holiday's name as
    `status.holidays` has it, in any case."""

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.country is None and self.dates is None and self.icalendar is None:
            raise ValueError(_NO_SOURCE)
        if self.country is None and (self.subdivision or self.categories is not None):
            raise ValueError(_NO_COUNTRY)
        return self


class Holiday(StatusModel):
    name: str
    """The holiday has this name in its source."""
    start: Moment
    """The holiday starts at this date or time. A value without an offset is read in the time zone
    of each schedule."""
    end: Moment
    """The holiday ends just before this date or time."""

    @classmethod
    def of_days(cls, name: str, first: date, last: date) -> Self:
        return cls(name=name, start=str(first), end=str(last + timedelta(days=1)))


def holiday_windows(holidays: Iterable[Holiday], zone: tzinfo) -> Iterator[Window]:
    """Yield a Down window for each holiday. A time without an offset is read in `zone`."""

    def instant(text: str) -> datetime:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)

    for each in holidays:
        yield Window(
            DueState.DOWN, instant(each.start), instant(each.end), Reason.HOLIDAY, each.name
        )


class CalendarStatus(Status):
    holidays: list[Holiday] = Field(default_factory=list)
    """This list has the holidays in the fourteen months that begin with last month. Schedules
    follow this list."""


class HolidayCalendar(CustomResource):
    """A HolidayCalendar lists days on which schedules stay Down.

    A policy follows it by naming it in `holidays`, and lightsout's kinds by naming it in the
    annotation `ebbtide.io/holidays`.
    """

    resource = CALENDARS
    columns = (
        Column("Country", ".spec.country"),
        Column("Subdivision", ".spec.subdivision"),
        *READY_COLUMNS,
        *LAST_COLUMNS,
    )

    spec: CalendarSpec
    """The spec says where the holidays come from. The holidays of all sources count."""
    status: CalendarStatus = Field(default_factory=CalendarStatus)
    """The status lists the holidays that the operator has found."""


class Calendar(CachedObject[CalendarSpec, CalendarStatus]):
    """This is a HolidayCalendar as an informer keeps it."""
