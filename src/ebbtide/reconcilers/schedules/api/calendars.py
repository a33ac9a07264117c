"""The kind, and how it is cached."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    Model,
    ObjectName,
    StatusModel,
    cel,
)
from ebbtide.reconcilers.framework.api.objects import CachedObject
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.schedules.timetable.windows import DueState, Reason, Window
from ebbtide.watchers.resources import Resource

CALENDARS = Resource("ebbtide.io", "v1alpha1", "holidaycalendars", "HolidayCalendar", False)

LARGEST_FILE = 2**20
MOST_HOLIDAYS = 1000

_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_BACKWARDS = "to must not be before from"
_NO_COUNTRY = "subdivision and categories need a country"
_NO_SOURCE = "give at least one of country, dates and iCalendar"


def _written_out(value: object) -> object:
    """Or pydantic would take a number for seconds since 1970."""
    if not (isinstance(value, str) and re.fullmatch(_DATE, value)):
        raise ValueError("must be a date like 2026-12-24")
    return value


def _check_moment(text: str) -> str:
    datetime.fromisoformat(text)
    return text


Day = Annotated[date, BeforeValidator(_written_out)]
Moment = Annotated[str, AfterValidator(_check_moment)]


class DateRange(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(("!has(self.to) || self.to >= self.from", _BACKWARDS))
    )

    first: Day = Field(alias="from")
    """The first day, such as `2026-12-24`."""
    last: Day | None = Field(None, alias="to")
    """The last day, which is included. By default the first."""
    name: str = Field("", max_length=200)
    """What to call it."""

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.last and self.last < self.first:
            raise ValueError(_BACKWARDS)
        return self


class ConfigMapKey(Model):
    name: ObjectName
    """A ConfigMap in the operator's namespace."""
    key: str = Field(min_length=1, max_length=253)
    """The key of the file, in its `data` or `binaryData`."""


class ICalendar(Model):
    exactly_one = (("inline", "config_map_key_ref"),)

    inline: str | None = Field(None, max_length=LARGEST_FILE)
    """The text of the file."""
    config_map_key_ref: ConfigMapKey | None = None
    """Where the file is. It is read again every minute."""


class CalendarSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(
            ("has(self.country) || has(self.dates) || has(self.iCalendar)", _NO_SOURCE),
            ("has(self.country) || !has(self.subdivision) && !has(self.categories)", _NO_COUNTRY),
        )
    )

    country: str | None = Field(None, pattern="^[A-Z]{2,3}$")
    """The ISO 3166-1 code of the country whose public holidays count, such as `DE`."""
    subdivision: str | None = Field(None, min_length=1, max_length=64)
    """The part of its ISO 3166-2 code after the hyphen, such as `BE` for Berlin."""
    categories: list[Annotated[str, Field(max_length=64)]] | None = Field(None, max_length=16)
    """The kinds of holiday that count, such as `public` and `bank`. By default the usual."""
    dates: list[DateRange] | None = Field(None, max_length=MOST_HOLIDAYS)
    """Days of your own."""
    icalendar: ICalendar | None = Field(None, alias="iCalendar")
    """An .ics file, in which every event that is not cancelled counts."""

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.country is None and self.dates is None and self.icalendar is None:
            raise ValueError(_NO_SOURCE)
        if self.country is None and (self.subdivision or self.categories is not None):
            raise ValueError(_NO_COUNTRY)
        return self


class Holiday(StatusModel):
    name: str
    """What its source calls it."""
    start: Moment
    """A date, or a time. Without an offset it is in the time zone of each schedule."""
    end: Moment
    """The first date or time that is no longer a part of it."""

    @classmethod
    def of_days(cls, name: str, first: date, last: date) -> Self:
        return cls(name=name, start=str(first), end=str(last + timedelta(days=1)))


def holiday_windows(holidays: Iterable[Holiday], zone: tzinfo) -> Iterator[Window]:
    def instant(text: str) -> datetime:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)

    for each in holidays:
        yield Window(
            DueState.DOWN, instant(each.start), instant(each.end), Reason.HOLIDAY, each.name
        )


class CalendarStatus(Status):
    holidays: list[Holiday] = Field(default_factory=list)
    """From the start of last month, for fourteen months. Schedules follow this list."""


class HolidayCalendar(CustomResource):
    """Days on which the schedules that name it in `ebbtide.io/holidays` stay Down."""

    resource = CALENDARS
    columns = (
        Column("Country", ".spec.country"),
        Column("Subdivision", ".spec.subdivision"),
        *READY_COLUMNS,
        *LAST_COLUMNS,
    )

    spec: CalendarSpec
    """Where the holidays come from. The sources add up."""
    status: CalendarStatus = Field(default_factory=CalendarStatus)
    """What the operator last saw."""


class Calendar(CachedObject[CalendarSpec, CalendarStatus]):
    """This is a HolidayCalendar as an informer keeps it."""
