"""This module works out what a downscaler does with one workload, from all levels of settings."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property

from ebbtide.reconcilers.framework.formats.times import parse_duration, parse_time
from ebbtide.reconcilers.schedules.migration import policies
from ebbtide.reconcilers.schedules.migration.conversion import Behaviour, Hours, Unconvertible
from ebbtide.reconcilers.schedules.migration.downscalers.installation import Installation
from ebbtide.reconcilers.schedules.migration.downscalers.spans import SpanReader
from ebbtide.reconcilers.schedules.targets.workload_parts.downscalers import PREFIX
from ebbtide.reconcilers.schedules.timetable.weekly import ALWAYS, Week

_TIME_KEYS = ("uptime", "downtime", "upscale-period", "downscale-period")
_FORCE_KEYS = ("force-uptime", "force-downtime")
#: These annotations have a flag of another name. The others' flags have their own names.
_FLAGS = {
    "uptime": "default-uptime",
    "downtime": "default-downtime",
    "downscale-replicas": "downtime-replicas",
}
_WITH_FLAGS = (*_TIME_KEYS, "downtime-replicas", "downscale-replicas", "grace-period")

Level = Mapping[str, str]


def level_of(annotations: Mapping[str, str]) -> Level:
    return {k.removeprefix(PREFIX): v for k, v in annotations.items() if k.startswith(PREFIX)}


@dataclass
class Rules:
    """These are the settings that apply to one workload."""

    installation: Installation
    namespace: Level
    workload: Level
    now: datetime
    #: These say how a policy with the hours of `behaviour` differs from the downscaler.
    remarks: list[str] = field(default_factory=list)

    @cached_property
    def behaviour(self) -> Behaviour:
        try:
            _ = self.floor
            return None if self._is_excluded() else self._hours()
        except Unconvertible as reason:
            return reason

    @property
    def floor(self) -> int:
        """Return the count at which the workload sleeps, or raise `Unconvertible`."""
        key = "downscale-replicas" if self.installation.is_go else "downtime-replicas"
        if not re.fullmatch("[0-9]{1,9}", text := self.value(key, "0")):
            raise Unconvertible(f"its {key} is {text[:20]!r}, which is not a count")
        return int(text)

    @property
    def grace_period(self) -> timedelta:
        if (usual := _duration(self.installation.value("grace-period"))) is None:
            usual = timedelta(minutes=15)
        if self.installation.is_go:
            own = _duration(self.value("grace-period"))
            return usual if own is None else own
        return min(_duration(self.workload.get("grace-period", "")) or usual, usual)

    def excluded_until(self, level: Level) -> datetime | None:
        """Return the end of one level's `exclude-until`, if that is still to come."""
        text = level.get("exclude-until", "")
        end = parse_time(text)
        if not (end or self.installation.is_go):
            with suppress(ValueError):
                end = datetime.fromisoformat(text).replace(tzinfo=UTC)
        return end if end and self.now < end else None

    def value(self, key: str, default: str = "") -> str:
        return next((level[key] for level in self._levels if key in level), default)

    @cached_property
    def _levels(self) -> list[Level]:
        keys = (*_WITH_FLAGS, *(_FORCE_KEYS if self.installation.is_go else ()))
        cluster_wide = (
            {key: given[flag] for key in keys if (flag := _FLAGS.get(key, key)) in given}
            for given in (self.installation.flags, self.installation.variables)
        )
        return [self.workload, self.namespace, *cluster_wide]

    def _is_excluded(self) -> bool:
        if not self.installation.is_go:
            return any(each.get("exclude", "false").lower() != "false" for each in self._levels[:2])
        text = self.value("exclude", self.installation.value("explicit-include", "false"))
        minutes = SpanReader(self.installation, self.now).read("exclude", text)
        if minutes and minutes != ALWAYS:
            raise Unconvertible("it is excluded at some times only, and is then left as it is")
        return bool(minutes)

    def _hours(self) -> Hours | None:
        reader = SpanReader(self.installation, self.now)
        up, down = self._by_time_keys(reader)
        level = self._first_with(_FORCE_KEYS) if self.installation.is_go else self.namespace
        forced_up, forced_down = (
            reader.read(key, level.get(key, "never"), takes_booleans=True) for key in _FORCE_KEYS
        )
        if self.installation.is_go and forced_up & forced_down:
            raise Unconvertible("its force-uptime and force-downtime overlap, which is an error")
        if ALWAYS in (forced_up, forced_down):
            self.remarks.append(
                "A force-uptime or force-downtime hides its usual hours, so those are not "
                "converted."
            )
        up, down = (
            Week.union([forced_up, up & ~forced_down]),
            Week.union([forced_down, down]) & ~forced_up,
        )

        if len(reader.zones) > 1:
            zones = " and ".join(sorted(reader.zones))
            raise Unconvertible(f"its hours are in {zones}, and a policy has one time zone")
        if reader.dead and not up:
            raise Unconvertible(
                f"{reader.dead[0]} ends before it starts and so never matches, which leaves "
                "no window"
            )
        self.remarks += [
            f"{text} ends before it starts, so py-kube-downscaler never matched it. The policy "
            "leaves it out too."
            for text in reader.dead
        ]
        if not down and not (reader.zones and up == ALWAYS):
            return None
        if Week.union([up, down]) != ALWAYS:
            if not up:
                raise Unconvertible(
                    "nothing says when to wake it. A policy with autoWake: false comes closest"
                )
            up = policies.held(up, down)
            self.remarks.append(
                "Its periods are converted from start to start. Between two periods the downscaler "
                "lets a change by hand stand, and a policy does not."
            )
        hours = policies.hours_of(up, min(reader.zones, default="UTC"))
        if policies.clock_changes(hours, self.now)[1]:
            self.remarks.append(
                "Once a year the clocks repeat one of its times. The downscaler then acts "
                "twice, and the policy once."
            )
        return hours

    def _by_time_keys(self, reader: SpanReader) -> tuple[Week, Week]:
        """Return the minutes in which the tool wakes the workload, and those when it stops it."""
        if self.installation.is_go:
            given = {k: v for k, v in self._first_with(_TIME_KEYS).items() if k in _TIME_KEYS}
            if len(given) > 1 and given.keys() & {"uptime", "downtime"}:
                raise Unconvertible(f"it has both {' and '.join(given)}, which is an error")
            has_periods = not given.keys() & {"uptime", "downtime"}
        else:
            given = {key: value for key in _TIME_KEYS if (value := self.value(key))}
            has_periods = any(given.get(key, "never") != "never" for key in _TIME_KEYS[2:])
        if has_periods:
            up, down = (reader.read(key, given.get(key, "never")) for key in _TIME_KEYS[2:])
            return up & ~down, down & ~up
        awake = reader.read("uptime", given.get("uptime", "always"))
        awake &= ~reader.read("downtime", given.get("downtime", "never"))
        return awake, ~awake

    def _first_with(self, keys: tuple[str, ...]) -> Level:
        """Return the first level that has any of the keys. In GoKubeDownscaler it decides alone."""
        return next((level for level in self._levels if level.keys() & keys), {})


def _duration(text: str) -> timedelta | None:
    try:
        return parse_duration(f"{text}s" if text.isdigit() else text)
    except ValueError:
        return None
