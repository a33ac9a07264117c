"""This module holds the options that Ebbtide has beyond lightsout's.

A policy has them as fields. lightsout's kinds keep their spec, and so take them as annotations.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple, Self

from ebbtide.reconcilers.framework.api.settings import words
from ebbtide.reconcilers.framework.formats.times import parse_duration
from ebbtide.reconcilers.schedules.api.channels import Notify
from ebbtide.reconcilers.schedules.api.ondemand import SleepWhenIdle, WakeOnRequest
from ebbtide.watchers.formats.selectors import is_namespace_name

GRACE_PERIOD = "ebbtide.io/grace-period"
LEAD_TIME = "ebbtide.io/lead-time"
WAKE_TIMEOUT = "ebbtide.io/wake-timeout"
HOLIDAYS = "ebbtide.io/holidays"
DEPENDS_ON = "ebbtide.io/depends-on"
IGNORE_PODS = "ebbtide.io/ignore-remaining-pods"
PAUSE_SELF_HEAL = "ebbtide.io/pause-self-heal"
MISSED_JOBS = "ebbtide.io/missed-jobs"

MOST_CALENDARS = 16
MOST_DEPENDENCIES = 32


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError(f'must be "true" or "false", not {text[:64]!r}')
    return text.lower() == "true"


def _is_skip(text: str) -> bool:
    if text.lower() not in ("run", "skip"):
        raise ValueError(f"must be Run or Skip, not {text[:64]!r}")
    return text.lower() == "skip"


def _names(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(words(text)))
    if len(names) > MOST_CALENDARS or any(len(name) > 253 for name in names):
        raise ValueError(f"must name at most {MOST_CALENDARS} HolidayCalendars")
    return names


def _namespaces(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(words(text)))
    if len(names) > MOST_DEPENDENCIES:
        raise ValueError(f"must name at most {MOST_DEPENDENCIES} namespaces")
    for name in names:
        if not is_namespace_name(name):
            raise ValueError(f"{name[:64]!r} is not a namespace name: write it like platform,mail")
    return names


class _Option(NamedTuple):
    field: str
    parse: Callable[[str], Any]
    default: str


_OPTIONS = {
    GRACE_PERIOD: _Option("grace_period", parse_duration, "15m"),
    LEAD_TIME: _Option("lead_time", parse_duration, "0s"),
    WAKE_TIMEOUT: _Option("wake_timeout", parse_duration, "20m"),
    HOLIDAYS: _Option("calendars", _names, ""),
    DEPENDS_ON: _Option("depends_on", _namespaces, ""),
    IGNORE_PODS: _Option("ignores_pods", _switch, "false"),
    PAUSE_SELF_HEAL: _Option("pauses_self_heal", _switch, "false"),
    MISSED_JOBS: _Option("skips_missed_jobs", _is_skip, "Run"),
}
ANNOTATIONS = tuple(_OPTIONS)


class Mistake(NamedTuple):
    """This describes an annotation whose value cannot be read."""

    text: str
    #: This value applies in its place.
    default: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ScheduleOptions:
    """This holds the value of each option, or its default."""

    grace_period: timedelta
    lead_time: timedelta
    wake_timeout: timedelta
    calendars: tuple[str, ...]
    depends_on: tuple[str, ...]
    ignores_pods: bool
    pauses_self_heal: bool
    skips_missed_jobs: bool
    #: Only a policy can set these five.
    wakes_by_hours: bool = True
    priority: int = 0
    wake_on_request: WakeOnRequest | None = None
    sleep_when_idle: SleepWhenIdle | None = None
    notify: Notify | None = None
    mistakes: tuple[Mistake, ...] = ()

    @property
    def is_on_demand(self) -> bool:
        """Return whether requests, or the lack of them, can change a namespace's state."""
        return bool(self.wake_on_request or self.sleep_when_idle)

    @classmethod
    def read(cls, annotations: Mapping[str, str]) -> Self:
        """Read the options, with the default in place of each one that is invalid.

        No CRD can check an annotation, and a typo in one must not keep a namespace asleep.
        """
        values, mistakes = {}, []
        for key, (field, parse, default) in _OPTIONS.items():
            try:
                values[field] = parse(annotations.get(key, default))
            except ValueError as error:
                values[field] = parse(default)
                mistakes.append(Mistake(f"metadata.annotations[{key}]: {error}", default or "none"))
        return cls(**values, mistakes=tuple(mistakes))
