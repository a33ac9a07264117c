"""This module says what a night would keep awake, block or run late, for `ebbtide plan`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from ebbtide.reconcilers.framework.commands.manifests import Manifests, as_stored
from ebbtide.reconcilers.schedules.api.options import MISSED_JOBS
from ebbtide.reconcilers.schedules.api.rules import ScheduleRules
from ebbtide.reconcilers.schedules.commands.plan.stages import Covers
from ebbtide.reconcilers.schedules.planning.budgets import BUDGETS, DisruptionBudget
from ebbtide.reconcilers.schedules.targets.autoscalers import AUTOSCALERS, Autoscaler
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import CRON_JOBS
from ebbtide.reconcilers.schedules.targets.workloads import (
    DATA_LOSS_CURE,
    Workload,
    blocked_evictions,
)
from ebbtide.reconcilers.schedules.timetable.cron import parse_cron
from ebbtide.reconcilers.schedules.timetable.periods import Span
from ebbtide.reconcilers.schedules.timetable.wallclock import TICK, parse_zone
from ebbtide.watchers.resources import Json, Key, Resource, key_of

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
#: A manifest of a kind that `validate` does not check can raise these.
_MISTYPED = (LookupError, TypeError, ValueError, AttributeError)


def warnings(
    rules: ScheduleRules,
    manifests: Manifests,
    workloads: list[Workload],
    covers: Covers,
    nights: list[Span],
) -> list[str]:
    here = [workload for workload in workloads if covers(workload.key.namespace)]
    covered = [workload for workload in here if workload.is_selected_by(rules)]
    minimums = _hpa_minimums(manifests)

    def floor(workload: Workload) -> int:
        return workload.floor_under(minimums.get((workload.resource.kind, workload.key), 0))

    found = [f"{w}: {w.mistake}" for w in covered if w.mistake]
    found += (f"{w} {w.unmigrated}" for w in covered if w.unmigrated)
    at_risk = (w for w in covered if w.would_lose_data and w.replicas > floor(w))
    found += (f"{w.describe_data_loss()}. {DATA_LOSS_CURE}" for w in at_risk)
    found += _evictions(
        manifests, [_at_night(w, floor(w)) if w.is_selected_by(rules) else w for w in here]
    )
    running = {w.key: w for w in covered if w.resource == CRON_JOBS and w.daytime_replicas}
    for raw in _of_kind(manifests, CRON_JOBS):
        if cron_job := running.get(key_of(raw)):
            found += _missed_job(cron_job, raw["spec"], rules, nights)
    return [f"{text}." for text in found]


def _of_kind(manifests: Manifests, kind: Resource) -> Iterator[Json]:
    for raw in manifests.others:
        is_named = isinstance(raw.get("metadata"), dict) and raw["metadata"].get("name")
        if (raw["apiVersion"], raw["kind"]) == (kind.api_version, kind.kind) and is_named:
            yield as_stored(raw)


def _hpa_minimums(manifests: Manifests) -> dict[tuple[str, Key], int]:
    """Return each HPA's `minReplicas`, by the kind and the key of its target."""
    found = {}
    for raw in _of_kind(manifests, AUTOSCALERS):
        with suppress(*_MISTYPED):
            if not (hpa := Autoscaler.from_json(AUTOSCALERS, raw)).belongs_to_keda:
                target = Key(hpa.key.namespace, hpa.workload_name)
                found[hpa.workload_kind, target] = int(hpa.min_replicas)
    return found


def _at_night(workload: Workload, floor: int) -> Workload:
    if workload.would_lose_data or workload.replicas <= floor:
        return workload
    return replace(workload, replicas=floor, slept_at=floor, saved=workload.replicas)


def _evictions(manifests: Manifests, workloads: list[Workload]) -> Iterator[str]:
    for raw in _of_kind(manifests, BUDGETS):
        try:
            budget = DisruptionBudget.from_json(BUDGETS, raw)
            beside = [each for each in workloads if each.key.namespace == budget.key.namespace]
            for text in blocked_evictions([budget], beside):
                yield f"No Pod can be evicted at night: {text}"
        except _MISTYPED:
            yield f"{BUDGETS.kind} {key_of(raw)} has a mistyped field, and was not checked"


def _missed_job(
    cron_job: Workload, spec: Json, rules: ScheduleRules, nights: list[Span]
) -> Iterator[str]:
    try:
        text, zone = spec["schedule"].strip(), parse_zone(spec.get("timeZone") or "UTC")
        cron = parse_cron(_MACROS.get(text, text), zone)
        deadline = timedelta(seconds=spec.get("startingDeadlineSeconds", 2**31))
    except (*_MISTYPED, OverflowError):
        yield f"{cron_job} has a schedule that cannot be read here, so it may miss Jobs at night"
        return

    def local(instant: datetime) -> str:
        return f"{instant.astimezone(rules.zone):%a %H:%M}"

    for night in nights:
        if (missed := cron.latest(night.end - TICK).at) < night.start:
            continue
        due = f"{cron_job} is due at {local(missed)}, while it is suspended"
        if rules.options.skips_missed_jobs or night.end - missed > deadline:
            yield f"{due}. That Job is skipped"
        else:
            yield (
                f"{due}. That Job starts at {local(night.end)} instead, unless the schedule has "
                f"{'missedJobs' if rules.is_policy else f'the annotation {MISSED_JOBS}'}: Skip"
            )
        return
