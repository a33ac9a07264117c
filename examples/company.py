"""This module makes up a company for `make demo-web`: its teams, its policies and its past."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.schedules.api.ledgers import LedgerStatus
from ebbtide.reconcilers.schedules.api.policies import ClusterSleepPolicy
from ebbtide.reconcilers.schedules.savings.ledger import Reading, recorded, sleeping_of
from ebbtide.reconcilers.schedules.timetable.periods import Span
from ebbtide.reconcilers.schedules.timetable.windows import DueState
from ebbtide.watchers.resources import Json


class Environment(NamedTuple):
    name: str
    team: str
    policy: str
    replicas: int
    #: It has slept for this many days.
    age: int
    machines: tuple[tuple[str, int], ...] = ()


DATABASE = "database/db.r6g.large", 2
ENVIRONMENTS = [
    Environment("checkout-staging", "payments", "staging", 6, 420, (DATABASE,)),
    Environment("checkout-dev", "payments", "berlin", 3, 420),
    Environment(
        "billing-dev",
        "payments",
        "berlin",
        2,
        300,
        (("server/t3.micro", 1), ("database/db.t3.medium", 1)),
    ),
    Environment("mobile-staging", "mobile", "staging", 4, 330),
    Environment("mobile-dev", "mobile", "new-york", 3, 240),
    Environment("mobile-preview-418", "mobile", "previews", 1, 3),
    Environment("search-staging", "search", "staging", 5, 180),
    Environment("search-load-test", "search", "previews", 8, 90, (DATABASE,)),
    Environment("ranking-dev", "search", "singapore", 4, 150),
    Environment("identity", "platform", "shared", 2, 420),
]
#: This namespace's Pods never start, to show what a stuck wake looks like.
STUCK = "search-staging"


def _object(api_version: str, kind: str, name: str, namespace: str = "", **rest: object) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}


def _ours(kind: str, name: str, namespace: str = "", **rest: object) -> Json:
    return _object("ebbtide.io/v1alpha1", kind, name, namespace, **rest)


def evening_zone(now: datetime) -> str:
    """Return a time zone in which 19:00 is from five minutes to an hour and five minutes away."""
    soon = now + timedelta(minutes=5)
    zones = sorted(available_timezones(), key=lambda name: ("/" not in name or "Etc" in name, name))
    return next(name for name in zones if soon.astimezone(ZoneInfo(name)).hour == 18)


def policies(now: datetime) -> dict[str, Json]:
    """Return the policies by name. Staging is about to sleep, whenever the demo runs."""
    zone = evening_zone(now)
    specs = {
        "staging": {"awake": ["Daily 08:00-19:00"], "timezone": zone, "dependsOn": ["identity"]},
        "berlin": {"awake": ["Mon-Fri 08:00-19:00"], "timezone": "Europe/Berlin"},
        "new-york": {"awake": ["Mon-Fri 08:00-19:00"], "timezone": "America/New_York"},
        "singapore": {"awake": ["Mon-Fri 09:00-20:00"], "timezone": "Asia/Singapore"},
        "previews": {"awake": []},
        "shared": {"awake": []},
    }
    return {
        name: _ours(
            "ClusterSleepPolicy",
            name,
            spec=spec
            | {"namespaceSelector": {"matchLabels": {"hours": name}}, "gracePeriod": "0s"},
        )
        for name, spec in specs.items()
    }


def contents() -> Iterator[Json]:
    """Yield the namespaces and all that is in them, and the prices."""
    for each in ENVIRONMENTS:
        namespace = _object("v1", "Namespace", each.name)
        namespace["metadata"]["labels"] = {"team": each.team, "hours": each.policy}
        yield namespace
        yield _deployment(each)
        if DATABASE in each.machines:
            spec = {"sleep": "Stop", "instanceClass": "db.r6g.large", "instanceCount": 2}
            yield _object("aws.ebbtide.io/v1alpha1", "Postgres", "orders", each.name, spec=spec)
    spec = {"types": ["DBInstance", "EC2Instance"]}
    yield _object("aws.ebbtide.io/v1alpha1", "AWSSleepTarget", "legacy", "billing-dev", spec=spec)
    prices = {"cpuHour": "0.035", "memoryGiBHour": "0.004", "currency": "EUR"}
    machines = {"db.r6g.*": "0.29", "db.t3.medium": "0.08"}
    yield _ours("PriceList", "default", spec=prices | {"resourceHour": machines})


def _deployment(environment: Environment) -> Json:
    resources = {"requests": {"cpu": "1", "memory": "2Gi"}}
    container = {"name": "app", "image": "example.invalid/app", "resources": resources}
    held = {"sandbox.ebbtide.io/hold": "true"} if environment.name == STUCK else {}
    spec = {
        "replicas": environment.replicas,
        "selector": {"matchLabels": {"app": "app"}},
        "template": {
            "metadata": {"labels": {"app": "app"}, "annotations": held},
            "spec": {"containers": [container]},
        },
    }
    return _object("apps/v1", "Deployment", "app", environment.name, spec=spec)


def overrides(now: datetime) -> Iterator[Json]:
    for name, hours, reason in [
        ("mobile-preview-418", 3, "Trying the new sign-up flow"),
        ("checkout-dev", 5, "Release rehearsal"),
    ]:
        until = format_time(now + timedelta(hours=hours))
        override = _ours(
            "SleepOverride",
            "wake-demo",
            name,
            spec={"state": "Up", "until": until, "reason": reason},
        )
        override["metadata"]["annotations"] = {"ebbtide.io/created-by": "tester@example.com"}
        yield override


def _spans(environment: Environment, now: datetime) -> list[Span]:
    name = "staging" if environment.policy == "shared" else environment.policy
    timetable = ClusterSleepPolicy.model_validate(policies(now)[name]).spec.timetable
    return list(timetable.spans(now - timedelta(days=environment.age), now))


def past_months(environment: Environment, now: datetime) -> Json:
    """Return a ledger with the months that the environment's hours would have given."""
    ledger, labels = LedgerStatus(), {"team": environment.team, "hours": environment.policy}
    cores, millibytes = 1000 * environment.replicas, environment.replicas * 2 * 2**30 * 1000
    asleep = sleeping_of(cores, millibytes, dict(environment.machines))
    for span in _spans(environment, now):
        sleeping = asleep if span.state is DueState.DOWN else None
        ledger = recorded(ledger, Reading(span.start, sleeping, labels))
    months = recorded(ledger, Reading(now, None)).to_json()["months"]
    return _ours("SleepLedger", environment.name, status={"months": months})


def past_transitions(environment: Environment, now: datetime) -> list[Json]:
    """Return a history with the newest first. Where there is a database, the last wake was late."""
    random, found = Random(environment.name), list[Json]()
    for span in reversed(_spans(environment, now)[1:][-12:]):
        is_wake, due = span.state is DueState.UP, format_time(span.start)
        is_late = is_wake and DATABASE in environment.machines and len(found) < 2
        seconds = 1380 if is_late else random.randint(20, 110)
        entry = {
            "state": "Awake" if is_wake else "Asleep",
            "policy": {"kind": "ClusterSleepPolicy", "name": environment.policy},
            "cause": {"reason": "Schedule"},
            "dueTime": due,
            "startTime": due,
            "endTime": format_time(span.start + timedelta(seconds=seconds)),
            "durationSeconds": seconds,
        }
        message = f"Postgres {environment.name}/orders is still starting"
        wait = {"stage": "Databases", "message": message, "since": due, "durationSeconds": 1320}
        found.append(entry | {"heldUpBy": [wait] * is_late})
    if environment.name == STUCK:
        del found[0]["endTime"], found[0]["durationSeconds"]
    return found
