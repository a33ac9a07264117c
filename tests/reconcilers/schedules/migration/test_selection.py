"""Which workloads sleep after a conversion, and what is said about the records."""

import pytest

from ebbtide.reconcilers.framework.commands.failure import Failure
from tests.support import objects as o
from tests.support.schedules.conversions import Converted
from tests.support.schedules.old_tools import (
    GO,
    PY,
    RECORD,
    installed,
    record,
    settings,
    sleep_info,
)

OFFICE = "Mon-Fri 08:00-19:00 UTC"
OWNED = o.deployment("a", "owned")
OWNED["metadata"]["ownerReferences"] = [{"kind": "Broker", "controller": True, "uid": "x"}]
WORKLOADS = [
    o.deployment("a", "web", labels={"tier": "web", "team": "x"}),
    o.deployment("a", "api", labels={"tier": "api", "team": "x"}),
    o.stateful_set("a", "db", labels={"tier": "db"}),
    o.cron_job("a", "report"),
    o.rollout("a", "canary"),
    o.daemon_set("a", "agent"),
    OWNED,
]


def named(name, kind="Deployment", version="apps/v1"):
    return {"apiVersion": version, "kind": kind, "name": name}


@pytest.mark.parametrize(
    ("spec", "sleeping", "labelled"),
    [
        ({}, "web api db", "canary"),
        ({"suspendCronJobs": True, "suspendDeployments": False}, "db report", ""),
        ({"excludeRef": [named("web"), named("db")]}, "api db", "web canary"),
        ({"excludeRef": [named("web", version="v1")]}, "web api db", "canary"),
        ({"excludeRef": [{"matchLabels": {"tier": "db", "team": "x"}}]}, "", "web api db canary"),
        ({"includeRef": [{"matchLabels": {"team": "x"}}]}, "web api", ""),
        (
            {"includeRef": [{"matchLabels": {"team": "x"}}, {"matchLabels": {"tier": "web"}}]},
            "web",
            "web",
        ),
        ({"includeRef": [named("web")]}, "web db", "web db"),
        ({"includeRef": [named("web"), named("api")]}, "db", "db"),
        (
            {"patches": [{"target": {"group": "apps", "kind": "StatefulSet"}}]},
            "web api",
            "db canary",
        ),
    ],
)
def test_kube_green(spec, sleeping, labelled):
    converted = Converted("kube-green", sleep_info(**spec), *WORKLOADS)
    assert converted.sleeping(*WORKLOADS) == sleeping.split()
    assert [each.key.name for each in converted.result.metadata] == labelled.split()


def test_several_sleep_infos_become_the_one_policy_that_most_workloads_follow():
    most = sleep_info("a", "most", excludeRef=[{"matchLabels": {"tier": "db"}}])
    own = sleep_info("a", "own", sleepAt="22:00", includeRef=[{"matchLabels": {"tier": "db"}}])
    converted = Converted("kube-green", most, own, *WORKLOADS)
    assert converted.sleeping(*WORKLOADS) == ["web", "api"]
    assert "StatefulSet a/db: It stays awake" in converted.said
    assert "Mon-Fri 08:00-22:00 in UTC" in converted.said
    assert [each.key.name for each in converted.result.obsolete] == ["most"]

    clashing = Converted(
        "kube-green", most, sleep_info("a", "all", sleepAt="22:00"), *WORKLOADS[:2]
    )
    assert (clashing.result.manifests, "several SleepInfos" in clashing.said) == ([], True)


def test_only_a_count_of_what_is_still_asleep_is_taken_from_kube_green():
    converted = Converted(
        "kube-green",
        sleep_info(),
        record(
            StatefulSet={"db": {"replicas": 9}},
            Deployment={"old": {"replicas": 7}},
            Broker={"queue": {"paused": False}},
            older={
                "deployment-replicas": [{"name": n, "replicas": 4} for n in ("old", "up", "gone")]
            },
        ),
        o.stateful_set("a", "db", 0),
        *(o.deployment("a", name, count) for name, count in (("old", 0), ("up", 1), ("lost", 0))),
    )
    saved = {each.found.key.name: each.saved for each in converted.result.sleepers}
    assert saved == {"db": "by scaling it to 9", "old": "by scaling it to 4"}
    assert [subject for subject, _ in converted.result.remarks] == [
        "Deployment a/up",
        "Broker a/queue",
        "Deployment a/lost",
    ]
    assert converted.result.obsolete == [], "its Secret still has the Broker's record"


def test_a_count_that_no_policy_would_use_is_printed_and_kept():
    asleep = o.deployment("a", "web", 0), record(Deployment={"web": {"replicas": 4}})
    converted = Converted("kube-green", sleep_info(wakeUpAt=None), *asleep)
    assert "no policy will wake it. Wake it by scaling it to 4." in converted.said
    assert (converted.result.sleepers, converted.result.obsolete) == ([], [])


def with_settings(workload, **values):
    return workload | {"metadata": workload["metadata"] | settings(**values)}


@pytest.mark.parametrize(
    ("args", "namespace", "web", "by_py", "by_go"),
    [
        ([], {}, {}, "web api owned", "web api"),
        (
            ["--include-resources", "statefulsets,cronjobs,daemonsets"],
            {},
            {},
            "db report agent",
            "db report agent",
        ),
        (["--include-resources=rollouts"], {}, {}, "canary", "canary"),
        ([], {}, {"exclude": "true"}, "api owned", "api"),
        ([], {"exclude": "true"}, {"exclude": "false"}, "", "web"),
        (["--exclude-deployments=e"], {}, {}, "web api owned", "api"),
        (["--exclude-namespaces=tool,a?b*c*"], {}, {}, "", ""),
        (["--exclude-namespaces=tool,x?"], {}, {}, "web api owned", ""),
        (["--namespace=a", "--exclude-namespaces=a"], {}, {}, "web api owned", ""),
        (["--matching-labels=tier=w"], {}, {}, "", "web"),
        (["-explicit-include", "--debug"], {}, {"exclude": "false"}, "web api owned", "web"),
        ([], {}, {"uptime": "always"}, "api owned", "api"),
        ([], {}, {"force_uptime": "true"}, "web api owned", "api"),
        ([], {"force_uptime": "true"}, {}, "", ""),
        ([], {}, {"exclude_until": "2027-03-01"}, "api owned", "web api"),
        ([], {}, {"exclude_until": "2026-03-01T00:00:00Z"}, "web api owned", "web api"),
        (
            ["--include-resources=cronjobs,statefulsets", "--downtime-replicas=1"],
            {},
            {},
            "db",
            "db report",
        ),
    ],
)
def test_the_downscalers(args, namespace, web, by_py, by_go):
    for tool, sleeping in (PY, by_py), (GO, by_go):
        converted = Converted(
            tool,
            installed(tool, *args, env={"DEFAULT_UPTIME": OFFICE}),
            o.namespace("a", **settings(**namespace)),
            with_settings(WORKLOADS[0], **web),
            *WORKLOADS[1:],
        )
        windows = {each["metadata"]["name"]: converted.hours_of(each) for each in WORKLOADS}
        found = [
            name for name, hours in windows.items() if hours == (["Mon-Fri 08:00-19:00"], "UTC")
        ]
        assert found == sleeping.split(), tool


def test_the_default_becomes_one_cluster_policy_and_only_other_hours_get_their_own():
    variables = {
        "DEFAULT_UPTIME": "08:00-19:00",
        "DEFAULT_TIMEZONE": "Europe/Rome",
        "DEFAULT_WEEKFRAME": "Mon-Fri",
    }
    converted = Converted(
        PY,
        installed(
            PY,
            "--exclude-namespaces=$(OWN),prod-.*",
            "--grace-period=60",
            env={"OWN": "tool"},
            envFrom=[{"configMapRef": {"name": "settings"}}],
        ),
        o.manifest("v1", "ConfigMap", "tool", "settings", data=variables),
        *map(o.namespace, ["a", "prod-1"]),
        o.namespace("late", **settings(uptime="10:00-22:00")),
        o.namespace("busy", **settings(exclude_until="2027-03-01 09:00")),
        o.deployment("a", **settings(downtime_replicas="2")),
    )
    cluster_wide, override, own = converted.result.manifests
    assert cluster_wide["spec"] == {
        "namespaceSelector": {},
        "excludeNamespaces": ["prod-1", "tool"],
        "timezone": "Europe/Rome",
        "awake": ["Mon-Fri 08:00-19:00"],
        "workloadTypes": ["Deployment"],
        "includeOwnedWorkloads": True,
        "gracePeriod": "60s",
        "excludeLabels": {"matchLabels": {"ebbtide.io/sleep": "false"}},
    }
    assert (own["metadata"]["namespace"], own["spec"]["awake"]) == ("late", ["Mon-Fri 10:00-22:00"])
    assert override["spec"] == {"state": "Up", "until": "2027-03-01T09:00:00Z"}
    assert converted.world.trimmed(o.deployment("a")).floor == 2
    assert "match prod-.* today" in converted.said


def test_records_that_are_stale_missing_or_of_another_kind_are_named():
    converted = Converted(
        GO,
        installed(GO, "--include-resources=deployments,services", f"--default-uptime={OFFICE}"),
        *map(o.namespace, ["a", "tool"]),
        o.deployment("a", "stale", 2, annotations={RECORD: "4"}),
        o.deployment("a", "spoilt", 0, annotations={RECORD: "many"}),
        o.deployment("a", "lost", 0),
        o.deployment("a", "excluded", 0, **settings(exclude="true", original_replicas="3")),
        o.manifest("v1", "Service", "a", "front", annotations={RECORD: "LoadBalancer"}),
        o.deployment("tool", "other"),
    )
    subjects = {subject.split("/")[-1] for subject, _ in converted.result.remarks}
    assert subjects == {GO, "stale", "spoilt", "lost", "excluded", "front"}
    assert converted.result.sleepers == []


def test_an_installation_that_is_missing_is_named_and_two_are_refused():
    assert "defaults are assumed" in Converted(PY, o.deployment("a")).said
    with pytest.raises(Failure, match="installed more than once"):
        Converted(PY, installed(PY), installed(PY, namespace="other"))
