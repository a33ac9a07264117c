"""This builds the SleepStatus of a namespace that has been sleeping and waking for weeks."""

from datetime import UTC, datetime, timedelta

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.schedules.api.sleepstatus import (
    MOST_BLOCKERS,
    MOST_TRANSITIONS,
    NAME,
    SLEEP_STATUSES,
)
from tests.support.objects import manifest

NEWEST = datetime(2026, 1, 16, 8, tzinfo=UTC)
POLICY = {"kind": "LightsOutSchedule", "name": "office"}


def with_full_history(namespace):
    """Return a SleepStatus that has as many transitions and waits as one can have."""
    history = [_transition(age) for age in range(MOST_TRANSITIONS)]
    status = {"state": "Awake", "policy": POLICY, "history": history}
    return manifest(SLEEP_STATUSES.api_version, SLEEP_STATUSES.kind, namespace, NAME, status=status)


def _transition(age):
    start, seconds = NEWEST - age * timedelta(hours=12), 40 + age * 7 % 50
    names = [f"app-{(age + n * 11) % 50}" for n in range(MOST_BLOCKERS)]
    what = "is not asleep yet" if age % 2 else "is still asleep"
    return {
        "state": "Asleep" if age % 2 else "Awake",
        "policy": POLICY,
        "cause": {"reason": "Schedule"},
        "dueTime": format_time(start),
        "startTime": format_time(start),
        "endTime": format_time(start + timedelta(seconds=seconds)),
        "durationSeconds": seconds,
        "heldUpBy": [
            {
                "stage": "Workloads",
                "kind": "Deployment",
                "name": name,
                "message": f"Deployment team/{name} {what}",
                "since": format_time(start),
                "durationSeconds": seconds - n,
            }
            for n, name in enumerate(names)
        ],
    }
