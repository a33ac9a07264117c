"""This module shows each schedule's week, and the order of its stages, for `ebbtide plan`."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from rich.console import Console
from rich.text import Text

from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.manifests import Manifests
from ebbtide.reconcilers.framework.commands.sections import PlanSection
from ebbtide.reconcilers.framework.commands.terminal import escaped, warn
from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.schedules.api.calendars import Holiday, HolidayCalendar, holiday_windows
from ebbtide.reconcilers.schedules.api.overrides import SleepOverride, ranked
from ebbtide.reconcilers.schedules.api.rules import ScheduleRules
from ebbtide.reconcilers.schedules.api.schedules import ScheduleResource
from ebbtide.reconcilers.schedules.calendars.sources import (
    BadCalendar,
    Horizon,
    file_in,
    holidays_of,
)
from ebbtide.reconcilers.schedules.commands import plan_stages, plan_warnings
from ebbtide.reconcilers.schedules.targets.workloads import Workload
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.reconcilers.schedules.timetable.windows import DueState, Reason, Window
from ebbtide.watchers.resources import Json

WEEK = timedelta(days=7)
CELL = timedelta(minutes=30)


def section(manifests: Manifests, now: datetime) -> PlanSection | None:
    """Return the area's part of `ebbtide plan`."""
    if not (found := weeks(manifests, now)):
        return None
    entries = [summary(week) for week in found]
    return PlanSection(entries=entries, print_text=lambda: draw(found), is_overview=True)


def holidays(manifests: Manifests, now: datetime) -> dict[str, list[Holiday]]:
    """Return the holidays of each calendar among the manifests, by the calendar's name."""
    config_maps = {
        raw["metadata"].get("name"): raw
        for raw in manifests.others
        if raw["kind"] == "ConfigMap" and isinstance(raw.get("metadata"), dict)
    }
    found = {}
    for calendar in (obj for obj in manifests.objects if isinstance(obj, HolidayCalendar)):
        name, source, file = calendar.metadata.name, calendar.spec.icalendar, None
        try:
            if source and (reference := source.config_map_key_ref):
                if reference.name in config_maps:
                    file = file_in(config_maps[reference.name], reference)
                else:
                    _warn(f"HolidayCalendar {name}", f"ConfigMap {reference.name}")
            found[name] = holidays_of(calendar.spec, Horizon.around(now), file)
        except BadCalendar as error:
            raise Failure(f"HolidayCalendar {name}: {error}") from None
    return found


@dataclass(frozen=True)
class Week:
    """This is what one schedule would do in the seven days from `now`."""

    schedule: ScheduleResource
    rules: ScheduleRules
    #: This includes the holidays and, for a namespace schedule, that namespace's overrides.
    timetable: Timetable
    #: These are the overrides in a cluster schedule's namespaces, which its chart does not show.
    overrides: list[tuple[str, Window]]
    stages: plan_stages.Stages
    #: These say what its nights would keep awake, block or run late.
    warnings: list[str]
    now: datetime

    def exceptions(self) -> list[tuple[str, Window]]:
        """Return this week's holidays and overrides, each with its namespace if it is for one."""
        every = [*(("", window) for window in self.timetable.windows), *self.overrides]
        coming = (
            each for each in every if self.now < each[1].end and each[1].start < self.now + WEEK
        )
        return sorted(coming, key=lambda each: each[1].start)


def weeks(manifests: Manifests, now: datetime) -> list[Week]:
    calendars = holidays(manifests, now)
    schedules = [obj for obj in manifests.objects if isinstance(obj, ScheduleResource)]
    workloads = list(plan_stages.workloads(manifests)) if schedules else []
    found = [_week(schedule, manifests, workloads, calendars, now) for schedule in schedules]
    _warn_of_uncovered(found, manifests, workloads)
    return found


def _warn_of_uncovered(found: list[Week], manifests: Manifests, workloads: list[Workload]) -> None:
    """Say which workloads were not checked, or a plan without warnings would pass them as safe."""
    coverages = [plan_stages.coverage(week.schedule, week.rules, manifests) for week in found]
    namespaces = {workload.key.namespace for workload in workloads}
    if names := sorted(n for n in namespaces if not any(covers(n) for covers in coverages)):
        warn(
            f"No schedule in the files covers the workloads in {listing(names, separator=', ')}, "
            "so they are left out. A manifest without a namespace counts as being in default, and "
            "a namespaceSelector needs the Namespace among the files"
        )


def _week(
    schedule: ScheduleResource,
    manifests: Manifests,
    workloads: list[Workload],
    calendars: dict[str, list[Holiday]],
    now: datetime,
) -> Week:
    rules = ScheduleRules.of(schedule)
    timetable = rules.timetable
    for name in rules.options.calendars:
        if name not in calendars:
            _warn(_title(schedule), f"HolidayCalendar {name}")
        timetable = timetable.under(holiday_windows(calendars.get(name, ()), rules.zone))
    covers = plan_stages.coverage(schedule, rules, manifests)
    overrides = [
        (obj.metadata.namespace or "default", obj.spec.window(obj.metadata.name, now))
        for obj in manifests.objects
        if isinstance(obj, SleepOverride) and covers(obj.metadata.namespace)
    ]
    if schedule.resource.namespaced:
        timetable, overrides = timetable.under(ranked(w for _, w in overrides)), []
    stages = plan_stages.stages(rules, manifests, workloads, covers)
    # Three days more, so that even the last weekend is seen to its end.
    spans = timetable.spans(now, now + WEEK + timedelta(days=3))
    nights = [span for span in spans if span.state is DueState.DOWN and span.start < now + WEEK]
    warnings = plan_warnings.warnings(rules, manifests, workloads, covers, nights)
    return Week(schedule, rules, timetable, overrides, stages, warnings, now)


def summary(week: Week) -> Json:
    """Return one schedule's entry in the JSON output."""
    schedule, period = week.schedule, week.timetable.period(week.now)
    return {
        "kind": schedule.kind,
        "namespace": schedule.metadata.namespace if schedule.resource.namespaced else None,
        "name": schedule.metadata.name,
        "state": period.state.value,
        "reason": period.reason.value,
        "nextUpscaleTime": format_time(period.next_upscale),
        "nextDownscaleTime": format_time(period.next_downscale),
        "suspended": schedule.spec.suspend,
        "shareAsleep": round(_asleep(week.timetable, week.now, week.now + WEEK) / WEEK, 4),
        "exceptions": [
            {
                "reason": window.reason.value,
                "name": window.name,
                "namespace": namespace or None,
                "state": window.state.value,
                "from": format_time(window.start),
                "until": format_time(window.end),
            }
            for namespace, window in week.exceptions()
        ],
        "stages": week.stages._asdict(),
        "warnings": week.warnings,
    }


def draw(all_weeks: list[Week]) -> None:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    glyphs = "█▒·" if (sys.stdout.encoding or "").lower().startswith("utf") else "#+."
    for week in all_weeks:
        console.print(*_chart(week, glyphs), *_notes(week), "", sep="\n")
    console.print("{} awake   {} partly   {} asleep".format(*glyphs), style="dim")


def _warn(subject: str, missing: str) -> None:
    warn(f"{subject}: the {missing} is not among the files, and is left out")


def _title(schedule: ScheduleResource) -> str:
    namespace = schedule.metadata.namespace if schedule.resource.namespaced else None
    return f"{schedule.kind} {f'{namespace}/' if namespace else ''}{schedule.metadata.name}"


def _asleep(timetable: Timetable, start: datetime, end: datetime) -> timedelta:
    spans = timetable.spans(start, end)
    return sum(
        (span.end - span.start for span in spans if span.state is DueState.DOWN), timedelta()
    )


def _chart(week: Week, glyphs: str) -> list[Text | str]:
    spec, timetable, zone, now = week.schedule.spec, week.timetable, week.rules.zone, week.now
    period, today = timetable.period(now), now.astimezone(zone).date()
    share = _asleep(timetable, now, now + WEEK) / WEEK
    events = sorted([(period.next_upscale, "upscale"), (period.next_downscale, "downscale")])
    coming = ", ".join(f"{name} {at.astimezone(zone):%a %d %b %Y %H:%M}" for at, name in events)
    days = [today + timedelta(days=offset) for offset in range(WEEK.days)]
    return [
        Text.assemble((escaped(_title(week.schedule)), "bold"), f" ({spec.timezone or 'UTC'})"),
        " " * 12 + "".join(f"{hour:02}    " for hour in range(0, 24, 3)) + "24",
        *(
            Text.assemble(f"{d:%a %d %b}  ", (_row(timetable, d, zone, glyphs), "cyan"))
            for d in days
        ),
        f"{period.state} at {now.astimezone(zone):%a %H:%M}. Next: {coming}.",
        f"Asleep for {168 * share:.4g} of the next 168 hours ({share:.0%}).",
    ]


def _notes(week: Week) -> Iterator[Text | str]:
    if week.schedule.spec.suspend:
        yield Text("It is suspended: none of this happens until that ends.", "yellow")
    for namespace, window in week.exceptions():
        start, end = (
            f"{at.astimezone(week.rules.zone):%a %d %b %H:%M}" for at in (window.start, window.end)
        )
        what = f"{namespace} is {window.state}, " if namespace else ""
        if not what and window.reason is Reason.OVERRIDE:
            what = f"{window.state}, "
        yield escaped(f"{window.reason} {window.name}: {what}{start} to {end}.")
    for heading, stages in ("To sleep:", week.stages.sleep), ("To wake:", week.stages.wake):
        yield heading
        yield from (f"  {number}. {escaped(stage)}" for number, stage in enumerate(stages, start=1))
    yield from (Text(f"Warning: {escaped(text)}", "yellow") for text in week.warnings)


def _row(timetable: Timetable, day: date, zone: tzinfo, glyphs: str) -> str:
    """Return one day's cells.

    They follow the wall clock, so that the hours line up on a day when it changes.
    """
    awake, partly, asleep = tuple(glyphs)
    midnight, cells = datetime.combine(day, time(), zone), []
    for index in range(timedelta(days=1) // CELL):
        wall = midnight + index * CELL
        start = wall.astimezone(UTC)
        if start.astimezone(zone) != wall:
            cells.append(" ")  # The clocks skip it.
            continue
        slept = _asleep(timetable, start, start + CELL)
        cells.append(asleep if slept == CELL else partly if slept else awake)
    return "".join(cells)
