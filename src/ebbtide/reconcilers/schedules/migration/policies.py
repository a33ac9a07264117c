"""This module finds the policy and the labels that do what the old tool does in a namespace."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime, time, timedelta
from functools import lru_cache

from ebbtide.reconcilers.framework.api.models import LabelSelector
from ebbtide.reconcilers.schedules.api.policies import CLUSTER_POLICIES, MOST_WINDOWS, POLICIES
from ebbtide.reconcilers.schedules.migration.conversion import (
    Behaviour,
    Conversion,
    Hours,
    Unconvertible,
)
from ebbtide.reconcilers.schedules.migration.objects import WORKLOAD_TYPES, Found
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import DAEMON_SETS
from ebbtide.reconcilers.schedules.timetable.wallclock import parse_zone
from ebbtide.reconcilers.schedules.timetable.weekly import ALWAYS, WEEK, Week
from ebbtide.watchers.resources import Json, Key

#: The converted policies choose workloads by this label. It means nothing else to Ebbtide.
LABEL = "ebbtide.io/sleep"
_ALL_BUT_LABELLED = {"matchLabels": {LABEL: "false"}}
_ONLY_LABELLED = {"matchExpressions": [{"key": LABEL, "operator": "NotIn", "values": ["true"]}]}


def hours_of(awake: Week, zone: str) -> Hours:
    """Return the hours, or raise `Unconvertible` if a policy cannot have them."""
    try:
        parse_zone(zone)
    except ValueError as error:
        raise Unconvertible(str(error)) from None
    if len(awake.starts()) > 7 * MOST_WINDOWS or len(awake.windows()) > MOST_WINDOWS:
        raise Unconvertible(f"its hours need more than {MOST_WINDOWS} windows")
    return Hours(awake, zone)


def held(up: Week, down: Week) -> Week:
    """Return the minutes from each one of `up` until the next one of `down`."""
    changes = sorted([*((m, True) for m in up.starts()), *((m, False) for m in down.starts())])
    ends = [*(minute for minute, _ in changes[1:]), changes[0][0] + WEEK]
    return Week.union(
        Week.between(m, end) for (m, is_up), end in zip(changes, ends, strict=True) if is_up
    )


def manifest(key: Key, spec: Json) -> Json:
    resource = POLICIES if key.namespace else CLUSTER_POLICIES
    metadata = {"name": key.name} | ({"namespace": key.namespace} if key.namespace else {})
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": metadata,
        "spec": spec,
    }


def spec_for(
    conversion: Conversion,
    usual: Behaviour,
    behaviours: Mapping[Found, Behaviour],
    settings: Json,
    *,
    selector: Json | None = None,
) -> Json | None:
    """Return the spec of a namespace's policy, or None if it needs none. Note the labels it needs.

    `usual` is what the old tool would do with a new workload. `settings` has the fields besides the
    hours. `selector` is used as `excludeLabels` if it excludes just the right workloads.
    """
    counts = Counter(each for each in behaviours.values() if isinstance(each, Hours))
    is_usual = isinstance(usual, Hours) and (usual in counts or not counts)
    hours = (
        usual
        if is_usual
        else max(counts, key=lambda h: (h.awake != ALWAYS, counts[h]), default=None)
    )
    for workload, behaviour in behaviours.items():
        if isinstance(behaviour, Unconvertible) and str(behaviour) != str(usual):
            conversion.remark(workload, not_converted(behaviour))
        elif isinstance(behaviour, Hours) and behaviour != hours and behaviour.awake != ALWAYS:
            conversion.remark(
                workload,
                "It stays awake, because a namespace has one policy and this workload has "
                "hours of "
                f"its own: {behaviour}. Move it to a namespace of its own to keep them.",
            )
    if not isinstance(hours, Hours):
        return None

    sleeps = {
        w: each == hours
        for w, each in behaviours.items()
        if _could_cover(settings, w, each == hours)
    }
    compiled = LabelSelector.model_validate(selector or {}).compile()
    if selector is None or any(compiled.matches(w.labels) == s for w, s in sleeps.items()):
        selector = _ALL_BUT_LABELLED if is_usual else _ONLY_LABELLED
        for workload in (w for w, is_sleeping in sleeps.items() if is_sleeping != is_usual):
            conversion.needs(workload, "labels", LABEL, "false" if is_usual else "true")
    spec = {"timezone": hours.zone, "awake": hours.awake.windows()}
    # Every one of the old tools lets a CronJob start the Job that it has missed.
    jobs = {"missedJobs": "Run"} if "CronJob" in settings["workloadTypes"] else {}
    return spec | settings | jobs | {"excludeLabels": selector}


def is_opt_in(spec: Json) -> bool:
    return bool(spec["excludeLabels"] == _ONLY_LABELLED)


def not_converted(reason: Unconvertible) -> str:
    return f"It is not converted, and so will not sleep, because {reason}."


def _could_cover(settings: Json, workload: Found, is_sleeping: bool) -> bool:
    """Return whether only its labels can keep a workload out of a policy with these settings."""
    return (
        WORKLOAD_TYPES[workload.resource] in settings["workloadTypes"]
        and (settings.get("includeOwnedWorkloads") or not workload.is_controlled)
        and (is_sleeping or workload.resource != DAEMON_SETS)
    )


@lru_cache(maxsize=256)
def clock_changes(hours: Hours, now: datetime) -> tuple[bool, bool]:
    """Return whether the clocks skip one of these times within a year, and if they repeat one."""
    zone, is_skipped, is_repeated = parse_zone(hours.zone), False, False
    monday = datetime.combine(now.date() - timedelta(days=now.weekday()), time(), zone)

    def shift(wall: datetime) -> float:
        return wall.replace(fold=1).timestamp() - wall.timestamp()

    for minute in (*hours.awake.starts(), *(~hours.awake).starts()):
        for wall in (monday + timedelta(weeks=n, minutes=minute) for n in range(54)):
            is_skipped |= shift(wall) < 0
            is_repeated |= shift(wall) > 0 and shift(wall - timedelta(minutes=1)) > 0
    return is_skipped, is_repeated
