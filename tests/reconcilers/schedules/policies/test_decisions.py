"""Which schedule governs a namespace, what a policy's fields do, and `autoWake: false`."""

from dataclasses import replace

import pytest

from ebbtide.reconcilers.schedules.api.options import ANNOTATIONS
from ebbtide.reconcilers.schedules.planning.plan import Topic
from ebbtide.reconcilers.schedules.settings import AllowedKind
from tests.support import objects as o
from tests.support.clock import at, stamp
from tests.support.schedules.world import BROKERS, World, id_of

WEB = o.deployment("a")


def replicas(world, obj=WEB):
    return world[obj]["spec"]["replicas"]


def cluster_policy(name, **spec):
    return o.policy(name, namespaces=["a"], **spec)


@pytest.mark.parametrize(
    ("older", "newer", "winner"),
    [
        (cluster_policy("x", priority=9), o.schedule("y", namespace="a"), "y"),
        (o.schedule("x", namespace="a"), o.policy("y", namespace="a", priority=-5), "y"),
        (o.schedule("x", namespaces=["a"]), cluster_policy("y", priority=-5), "y"),
        (cluster_policy("x"), cluster_policy("y", priority=1), "y"),
        (cluster_policy("y"), cluster_policy("x"), "y"),
        (o.policy("x", namespace="a"), o.policy("y", namespace="a", priority=1), "y"),
        (o.policy("y", namespace="a"), o.policy("x", namespace="a"), "y"),
        (cluster_policy("x", priority=9, excludeNamespaces=["a"]), cluster_policy("y"), "y"),
        (cluster_policy("x"), cluster_policy("y", priority=1, suspend=True), "y"),
    ],
)
def test_one_schedule_governs_a_namespace(older, newer, winner):
    world = World(o.namespace("a"), older, newer)
    assert [scope.claim.name for scope in world.coverage.scopes_in("a")] == [winner]
    loser = next(each for each in (older, newer) if each["metadata"]["name"] != winner)
    assert world.plan(loser, "Mon 22:00").down == set()


RIVALS = {
    "cluster policy": cluster_policy("office", priority=1),
    "policy": o.policy("office", namespace="a"),
    "namespace schedule": o.schedule("office", namespace="a"),
}


@pytest.mark.parametrize("first", [o.schedule(namespaces=["a"]), cluster_policy("first")])
@pytest.mark.parametrize("rival", RIVALS)
@pytest.mark.parametrize("order", [1, -1])
def test_changing_hands_at_night_starts_nothing(first, rival, order):
    things = WEB, o.cron_job("a"), o.hpa("a"), o.postgres("a")
    world, both = World(o.namespace("a"), first, *things), [first, RIVALS[rival]][::order]
    world.settle([first], "Mon 22:00")
    world.add(RIVALS[rival])
    taken = world.settle(both, "Mon 22:30")
    assert len(taken) == len(things)
    uid = world[RIVALS[rival]]["metadata"]["uid"]
    assert all(o.marks_of(world[each])[o.OWNER].endswith(uid) for each in things)

    world.patch(RIVALS[rival], metadata={"deletionTimestamp": stamp("Mon 23:00")})
    taken += world.settle(both, "Mon 23:00")
    assert {text.split(" of ")[0] for text in taken} == {"record the owner"}
    assert replicas(world) == 0


def test_each_annotation_of_a_schedule_is_a_field_of_a_policy():
    annotations = {
        "grace-period": "1m",
        "lead-time": "2m",
        "wake-timeout": "3m",
        "holidays": "x,y",
        "depends-on": "p,q",
        "ignore-remaining-pods": "true",
        "pause-self-heal": "true",
        "missed-jobs": "Run",
    }
    shared = {
        "namespaceSelector": {"matchLabels": {"a": "b"}},
        "excludeNamespaces": ["c"],
        "timezone": "Asia/Kolkata",
        "suspend": True,
        "workloadTypes": ["CronJob"],
        "excludeLabels": {"matchLabels": {"c": "d"}},
        "includeOwnedWorkloads": True,
        "upscaleRateLimit": {"batchSize": 2},
        "downscaleRateLimit": {"batchSize": 3, "delayBetweenBatches": "1s"},
        "fluxCD": {},
        "customResources": [o.brokers()],
        "customResourceWarmupTimeout": "4m",
    }
    annotations = {f"ebbtide.io/{key}": value for key, value in annotations.items()}
    schedule = o.schedule(annotations=annotations, argoCD={"syncWaves": True}, **shared)
    policy = o.policy(
        gracePeriod="1m",
        leadTime="2m",
        wakeTimeout="3m",
        holidays=["x", "y"],
        dependsOn=["p", "q"],
        ignoreRemainingPods=True,
        missedJobs="Run",
        argoCD={"syncWaves": True, "pauseSelfHeal": True},
        **shared,
    )
    world = World(schedule, policy)
    theirs, ours = world.trimmed(schedule).rules, world.trimmed(policy).rules
    assert replace(theirs, timetable=ours.timetable, is_policy=True) == ours
    assert set(annotations) == set(ANNOTATIONS)


def test_by_default_a_policy_skips_missed_jobs_and_waits_half_an_hour_for_a_database():
    policy, database, job = cluster_policy("office"), o.postgres("a"), o.cron_job("a")
    world = World(o.namespace("a"), policy, database, job)
    world.settle([policy], "Mon 22:00")
    assert world.settle([policy], "Tue 08:00") == ["wake Postgres a/db"]
    assert world.settle([policy], "Tue 08:29") == []
    assert world.settle([policy], "Tue 08:30") == [
        "skip the missed Jobs of CronJob a/report",
        "wake CronJob a/report",
    ]


def test_a_downscalers_annotations_are_pointed_out():
    policy = cluster_policy("office", excludeLabels={"matchLabels": {"done": "true"}})
    excluded = {"downscaler/exclude": "true"}
    world = World(
        policy,
        o.deployment("a", "kept", annotations=excluded),
        o.deployment("a", "moved", annotations=excluded, labels={"done": "true"}),
        o.deployment("a", "included", annotations={"downscaler/exclude": "false"}),
        o.deployment("a", "left", 0, annotations={"downscaler/original-replicas": "4"}),
    )
    texts = world.plan(policy, "Mon 12:00").texts(Topic.UNMIGRATED)
    assert [text.split()[1] for text in texts] == ["a/kept", "a/left"]


class TestStopOnly:
    POLICY = o.policy(
        namespace="a", autoWake=False, leadTime="30m", fluxCD={}, customResources=[o.brokers()]
    )

    @pytest.fixture
    def world(self):
        things = o.hpa("a"), o.cron_job("a"), o.broker("a"), o.kustomization("a", "app")
        idle = o.deployment("a", "idle", 0), o.scaled_object("a", "idle")
        allowed = [AllowedKind(BROKERS)]
        world = World(self.POLICY, WEB, o.postgres("a"), *things, *idle, allowed_kinds=allowed)
        assert world.settle([self.POLICY], "Mon 12:00") == []
        assert len(world.settle([self.POLICY], "Mon 20:00")) == 7
        return world

    @pytest.mark.parametrize("when", ["Tue 07:45", "Tue 08:00", "Tue 19:59", "Tue 20:00"])
    def test_the_start_of_a_window_wakes_nothing(self, world, when):
        assert world.settle([self.POLICY], when) == []

    def test_what_is_scaled_up_stays_up_with_its_database_until_the_window_ends(self, world):
        world.patch(WEB, spec={"replicas": 2})
        taken = world.settle([self.POLICY], "Tue 09:00") + world.settle([self.POLICY], "Tue 19:59")
        assert taken == [
            "remove the marks from Deployment a/web",
            "wake Postgres a/db",
            "wake HorizontalPodAutoscaler a/web",
        ]
        world.settle([self.POLICY], "Tue 20:00")
        assert (replicas(world), o.marks_of(world[WEB])[o.ORIGINAL_REPLICAS]) == (0, "2")

    @pytest.mark.parametrize(
        ("overrides", "states"),
        [
            ([("Up", "Tue 09:00", "Tue 09:05")], {"Tue 19:59": "Up", "Tue 20:00": "Down"}),
            ([("Up", "Tue 07:00", "Tue 08:30")], {"Tue 19:59": "Up", "Wed 09:00": "Down"}),
            ([("Up", "Tue 06:00", "Tue 07:00")], {"Tue 07:00": "Down", "Tue 09:00": "Down"}),
            ([("Up", "Tue 19:00", "Tue 22:00")], {"Tue 21:59": "Up", "Tue 22:00": "Down"}),
            (
                [("Up", "Tue 09:00", "Tue 09:05"), ("Down", "Tue 10:00", "Tue 11:00")],
                {"Tue 09:59": "Up", "Tue 10:00": "Down", "Tue 11:00": "Down"},
            ),
        ],
    )
    def test_an_override_that_wakes_it_lasts_until_the_window_ends(self, world, overrides, states):
        for state, since, until in overrides:
            world.add(o.override("a", state, stamp(until), since=stamp(since), name=state.lower()))
        scope = world.coverage.scope(id_of(self.POLICY))
        assert {when: "Down" if scope.is_down(at(when), "a") else "Up" for when in states} == states
