"""The stages of a namespace, decided with no server. The tests play the other controllers."""

import pytest

from ebbtide.reconcilers.schedules.execution.ratelimiter import RateLimiter
from ebbtide.reconcilers.schedules.planning.plan import Topic
from ebbtide.reconcilers.schedules.planning.pods import PodSummary
from ebbtide.reconcilers.schedules.settings import AllowedKind
from ebbtide.watchers.resources import Key
from tests.support import objects as o
from tests.support.clock import at, stamp
from tests.support.schedules.world import BROKERS, World

NIGHT, MORNING = "Mon 20:00", "Tue 08:00"
WEB, DB = o.deployment("a"), o.postgres("a")
STOP_DB, START_DB = "put Postgres a/db to sleep", "wake Postgres a/db"
STOP_WEB, START_WEB = "put Deployment a/web to sleep", "wake Deployment a/web"


def office(*, namespaces=("a",), **given):
    options = {name: given.pop(name) for name in list(given) if "_" in name}
    annotations = {f"ebbtide.io/{name.replace('_', '-')}": text for name, text in options.items()}
    return o.schedule(namespaces=list(namespaces), grace="0s", annotations=annotations, **given)


def echo(world, resource=DB):
    world.patch(resource, status={"power": world[resource]["metadata"]["annotations"][o.POWER]})


def asleep(*others, schedule=None, **options):
    world = World(schedule := schedule or office(), WEB, DB, *others, **options)
    world.settle([schedule], NIGHT)
    echo(world)
    return world, schedule


def replicas(world, workload):
    return world[workload]["spec"]["replicas"]


def test_the_database_is_the_last_to_sleep_and_the_first_to_wake():
    schedule = office(fluxCD={})
    world = World(schedule, WEB, DB, o.kustomization("a", "apps"))
    world.patch(WEB, status={"replicas": 3})
    assert world.settle([schedule], NIGHT) == ["put Kustomization a/apps to sleep", STOP_WEB]
    world.patch(WEB, status={"replicas": 0})
    world.pods["a"] = PodSummary(ending=(("web-1", at("Mon 20:05")),))
    assert world.settle([schedule], NIGHT) == []
    world.pods["a"] = PodSummary()
    assert world.settle([schedule], NIGHT) == [STOP_DB]
    assert o.marks_of(world[DB])[o.POWER] == f"asleep office {stamp(NIGHT)}"
    echo(world)

    assert world.settle([schedule], MORNING) == [START_DB]
    echo(world)
    assert world.settle([schedule], MORNING) == [
        START_WEB,
        "start the warm-up of Kustomization a/apps",
    ]
    assert o.marks_of(world[DB]) == {o.POWER: f"awake office {stamp(MORNING)}"}
    assert o.marks_of(world[WEB]) == {}


def test_only_its_own_namespace_waits_and_only_until_the_timeout():
    world, schedule = asleep(o.deployment("b"), schedule=office(namespaces="ab"))
    assert world.settle([schedule], MORNING) == [START_DB, "wake Deployment b/web"]
    assert world.plan(schedule, "Tue 08:19").deadlines == [at("Tue 08:20")]
    assert world.settle([schedule], "Tue 08:19") == []
    assert world.settle([schedule], "Tue 08:20") == [START_WEB]
    assert world.plan(schedule, "Tue 09:00").texts(Topic.OVERDUE) == [
        "Postgres a/db is still starting"
    ]


def test_a_late_operator_still_wakes_the_database_first():
    world, schedule = asleep()
    assert world.settle([schedule], "Tue 11:00") == [START_DB]


def test_a_request_that_cannot_be_written_holds_the_workloads_for_the_timeout():
    world, schedule = asleep()
    steps, limiter = world.plan(schedule, MORNING).steps, RateLimiter()
    [request] = limiter.startable(steps, 0)
    for now in 0, 600, 1199:
        limiter.attempts.failed(request, "denied", tried_at=now, not_before=0)
        assert limiter.startable(steps, now) == []
    assert list(map(str, limiter.startable(steps, 1200))) == [START_WEB]


def test_the_lead_time_starts_the_cloud_early_and_comes_on_top_of_the_timeout():
    world, schedule = asleep(schedule=office(lead_time="30m", wake_timeout="10m"))
    assert at("Tue 07:30") in world.plan(schedule, "Tue 07:29").deadlines
    assert world.settle([schedule], "Tue 07:29") == []
    assert world.settle([schedule], "Tue 07:30") == [START_DB]
    assert world.settle([schedule], "Tue 08:09") == []
    assert world.settle([schedule], "Tue 08:10") == [START_WEB]


def test_an_old_echo_does_not_pass_for_a_new_one():
    world, schedule = asleep()
    world.settle([schedule], MORNING)
    echo(world)
    world.settle([schedule], MORNING)
    assert world.settle([schedule], "Tue 20:00") == [STOP_WEB, STOP_DB]
    assert world.settle([schedule], "Wed 08:00") == [START_DB]


@pytest.mark.parametrize(
    ("extra", "summary", "named"),
    [
        ([], PodSummary(running=("job-1",)), "Pod a/job-1"),
        ([o.deployment("a", "vpn", labels={"on": "x"})], PodSummary(), "Deployment a/vpn"),
        (
            [o.deployment("a", "api", annotations={o.SLEEP_REPLICAS: "1"})],
            PodSummary(),
            "Deployment a/api",
        ),
    ],
)
@pytest.mark.parametrize("opts_out", [False, True])
def test_pods_that_remain_keep_the_cloud_awake(extra, summary, named, opts_out):
    schedule = office(
        excludeLabels={"matchLabels": {"on": "x"}}, ignore_remaining_pods=str(opts_out)
    )
    world = World(schedule, WEB, DB, *extra)
    world.pods["a"] = summary
    assert (STOP_DB in world.settle([schedule], NIGHT)) == opts_out
    said = world.plan(schedule, NIGHT).texts(Topic.KEPT_AWAKE)
    assert said == ([] if opts_out else [f"Postgres a/db is kept awake by {named}"])


def test_pods_that_cannot_be_listed_count_as_there():
    world = World(schedule := office(), WEB, DB)
    world.pods["a"] = PodSummary(error="forbidden")
    assert world.settle([schedule], NIGHT) == [STOP_WEB]


def test_a_pod_at_night_brings_the_cloud_back_for_at_least_the_grace_period():
    world, schedule = asleep(schedule=o.schedule(namespaces=["a"]))
    world.settle([schedule], "Mon 20:15")
    echo(world)
    world.pods["a"] = PodSummary(running=("job-1",))
    assert world.settle([schedule], "Tue 02:00") == [START_DB]
    world.pods["a"] = PodSummary()
    assert world.settle([schedule], "Tue 02:14") == []
    assert world.settle([schedule], "Tue 02:15") == [STOP_DB]


@pytest.mark.parametrize(
    "resource",
    [
        o.postgres("a", sleep=None),
        o.postgres("a", labels={"on": "x"}),
        o.postgres("a", annotations={"ebbtide.io/paused": "true"}),
        o.postgres("a", annotations={o.POWER: "asleep"}),
    ],
    ids=["no spec.sleep", "excluded", "paused", "put to sleep by hand"],
)
def test_what_is_not_ours_to_stop_is_neither_touched_nor_awaited(resource):
    world = World(schedule := office(excludeLabels={"matchLabels": {"on": "x"}}), WEB, resource)
    assert world.settle([schedule], NIGHT) + world.settle([schedule], MORNING) == [
        STOP_WEB,
        START_WEB,
    ]


def test_a_database_that_a_person_woke_stays_up_for_that_night():
    world, schedule = asleep()
    world.patch(DB, metadata={"annotations": {o.POWER: "awake"}})
    assert world.settle([schedule], "Mon 23:00") == []
    world.settle([schedule], MORNING)
    assert world.settle([schedule], "Tue 20:00") == [STOP_WEB, STOP_DB]


@pytest.mark.parametrize(
    "patch",
    [{"spec": {"namespaces": ["b"]}}, {"metadata": {"deletionTimestamp": stamp(NIGHT)}}],
    ids=["it leaves the scope", "the schedule is deleted"],
)
def test_letting_go_wakes_in_order_too(patch):
    world, schedule = asleep()
    world.patch(schedule, **patch)
    assert world.settle([schedule], "Mon 23:00") == [START_DB]
    echo(world)
    assert world.settle([schedule], "Mon 23:00") == [START_WEB]


def test_a_namespace_schedule_takes_over_a_sleeping_database_without_waking_it():
    world, schedule = asleep()
    world.add(own := o.schedule("own", namespace="a"))
    assert not any("wake" in step for step in world.settle([schedule, own], "Mon 23:00"))
    assert o.marks_of(world[DB])[o.OWNER].startswith("LightsOutNamespaceSchedule/a/own/")
    assert world.settle([schedule, own], MORNING) == [START_DB]


def test_an_override_wakes_one_namespace_in_order_and_it_sleeps_again_with_no_grace():
    schedule = o.schedule(namespaces=["a", "b"])
    old = {"metadata": {"creationTimestamp": "2099-01-01T00:00:00Z"}}
    world, _ = asleep(o.deployment("b"), schedule=schedule)
    world.patch(WEB, **old)
    world.add(o.override("a", "Up", stamp("Mon 23:00"), since=stamp("Mon 22:00")))
    assert at("Mon 22:00") in world.plan(schedule, "Mon 21:00").deadlines
    assert world.settle([schedule], "Mon 22:00", already_slept="ab") == [START_DB]
    echo(world)
    assert world.settle([schedule], "Mon 22:00", already_slept="ab") == [START_WEB]
    assert world.settle([schedule], "Mon 23:00", already_slept="ab") == [STOP_WEB, STOP_DB]


def test_flux_stays_suspended_while_any_namespace_that_it_serves_sleeps():
    labels = {
        f"kustomize.toolkit.fluxcd.io/{k}": v
        for k, v in (("name", "all"), ("namespace", "flux-system"))
    }
    source, schedule = o.kustomization("flux-system", "all"), office(namespaces="ab", fluxCD={})
    world = World(schedule, source, *(o.deployment(name, labels=labels) for name in "ab"))
    world.settle([schedule], NIGHT)
    world.add(o.override("a", "Up", stamp("Mon 23:00")))
    assert world.settle([schedule], "Mon 22:00") == [START_WEB]


@pytest.mark.parametrize(
    ("key", "spec", "limit"),
    [
        (o.WAKE_ORDER, {}, "Tue 08:20"),
        ("argocd.argoproj.io/sync-wave", {"argoCD": {"syncWaves": True}}, "Tue 08:10"),
    ],
)
def test_each_wave_waits_for_the_one_before_it(key, spec, limit):
    first, last = (
        o.deployment("a", name, annotations={key: n})
        for name, n in (("cache", "-1"), ("edge", "5"))
    )
    world = World(schedule := office(**spec), first, WEB, last, o.cron_job("a"))
    world.patch(last, status={"replicas": 3})
    assert world.settle([schedule], NIGHT) == ["put Deployment a/edge to sleep"]
    world.patch(last, status={"replicas": 0})
    assert world.settle([schedule], NIGHT) == [
        STOP_WEB,
        "put CronJob a/report to sleep",
        "put Deployment a/cache to sleep",
    ]

    assert world.settle([schedule], MORNING) == ["wake Deployment a/cache"]
    assert world.plan(schedule, MORNING).waves == [(-1, at(MORNING))]
    world.patch(first, status={"readyReplicas": 3})
    assert START_WEB in world.settle([schedule], MORNING)
    assert replicas(world, last) == 0
    [warning] = [step.warning for step in world.plan(schedule, limit).steps if step.warning]
    assert warning[1].startswith("Deployment a/web: 0 of 3 replicas are ready")
    world.settle([schedule], limit)
    assert replicas(world, last) == 3
    assert [set(o.marks_of(world[each])) - {key} for each in (first, WEB, last)] == [set()] * 3


def test_sync_waves_count_only_when_asked_for():
    late = o.deployment("a", "edge", annotations={"argocd.argoproj.io/sync-wave": "5"})
    world = World(schedule := office(argoCD={}), WEB, late)
    assert len(world.step(schedule, NIGHT)) == len(world.step(schedule, MORNING)) == 2


def test_the_evening_in_mid_waking_leaves_no_wait_behind():
    late = o.deployment("a", "edge", annotations={o.WAKE_ORDER: "1"})
    world = World(schedule := office(), WEB, late)
    world.settle([schedule], NIGHT)
    assert world.settle([schedule], "Tue 19:59") == [START_WEB]
    assert world.settle([schedule], "Tue 20:00") == [STOP_WEB]
    assert world.settle([schedule], "Wed 08:00") == [START_WEB]
    assert replicas(world, WEB) == 3


def test_a_floor_keeps_the_saved_count_whatever_becomes_of_it():
    world = World(
        schedule := office(),
        web := o.deployment("a", replicas=5, annotations={o.SLEEP_REPLICAS: "2"}),
    )
    for floor, left in ("2", 2), ("2", 2), ("1", 1), ("9", 5), (None, 0), ("3", 3):
        world.patch(web, metadata={"annotations": {o.SLEEP_REPLICAS: floor}})
        world.settle([schedule], NIGHT)
        assert (replicas(world, web), o.marks_of(world[web])[o.ORIGINAL_REPLICAS]) == (left, "5")
    world.patch(web, metadata={"annotations": {o.SLEEP_REPLICAS: None}})
    world.settle([schedule], MORNING)
    assert (replicas(world, web), o.marks_of(world[web])) == (5, {})


@pytest.mark.parametrize(
    ("floor", "minimum", "left"), [("1", 2, 2), ("0", 2, 0), ("4", 1, 3), ("two", 1, 3)]
)
def test_a_floor_yields_to_an_hpa_and_never_scales_up(floor, minimum, left):
    world = World(
        schedule := office(),
        web := o.deployment("a", annotations={o.SLEEP_REPLICAS: floor}),
        o.hpa("a"),
    )
    world.patch(o.hpa("a"), spec={"minReplicas": minimum})
    world.settle([schedule], NIGHT)
    assert replicas(world, web) == left
    assert bool(world.plan(schedule, NIGHT).texts(Topic.MISTAKE)) == (floor == "two")


def test_rollouts_sleep_as_deployments_and_machines_only_if_they_ask():
    asking = o.machine_deployment("a", "spare", annotations={o.SLEEP_REPLICAS: "0"})
    things = o.rollout("a"), o.machine_deployment("a"), asking
    world = World(schedule := office(workloadTypes=["Deployment"]), *things)
    world.patch(things[0], status={"observedGeneration": "2", "readyReplicas": 4})
    world.settle([schedule], NIGHT)
    assert [replicas(world, each) for each in things] == [0, 3, 0]
    world.settle([schedule], MORNING)
    assert [replicas(world, each) for each in things] == [4, 3, 3]


@pytest.mark.parametrize("paused", [None, "2", ""])
@pytest.mark.parametrize("count", [0, 3])
def test_keda_is_paused_after_the_count_is_saved_and_resumed_after_the_database(paused, count):
    scaler = o.scaled_object("a")
    scaler["metadata"]["annotations"] = before = (
        {} if paused is None else {o.PAUSED_REPLICAS: paused}
    )
    world = World(schedule := office(), o.deployment("a", replicas=count), DB, scaler, o.hpa("a"))
    world.patch(o.hpa("a"), metadata={"ownerReferences": [{"kind": "ScaledObject"}]})
    assert world.settle([schedule], NIGHT) == [STOP_WEB] * bool(count) + [
        "put ScaledObject a/web to sleep",
        STOP_DB,
    ]
    assert world[scaler]["metadata"]["annotations"][o.PAUSED_REPLICAS] == "0"
    assert world.settle([schedule], MORNING) == [START_DB]
    echo(world)
    assert world.settle([schedule], MORNING) == [START_WEB] * bool(count) + [
        "wake ScaledObject a/web"
    ]
    assert world[scaler]["metadata"]["annotations"] == before


def test_custom_resources_stop_in_their_order_and_are_awaited_in_the_morning():
    queue, pods = o.broker("a"), o.broker("a", "pods")
    ready = [{"path": "/status/phase", "value": "Running"}]
    entries = [o.brokers(name="queue", readyWhen=ready), o.brokers(name="pods", delete=True)]
    world = World(
        schedule := office(customResources=entries),
        WEB,
        pods,
        queue,
        allowed_kinds=[AllowedKind(BROKERS, True)],
    )
    assert world.settle([schedule], NIGHT) == [
        "put Broker a/queue to sleep",
        "delete Broker a/pods",
        STOP_WEB,
    ]
    assert world[queue]["spec"] == {"pools": [{"count": 0}, {"count": 0}]}
    assert world.settle([schedule], MORNING) == ["start the warm-up of Broker a/queue"]
    assert world[queue]["spec"] == queue["spec"]
    assert any(step.warning for step in world.plan(schedule, "Tue 08:10").steps)
    world.patch(queue, status={"phase": "Running"})
    assert START_WEB in world.settle([schedule], MORNING)
    assert o.marks_of(world[queue]) == {}


@pytest.mark.parametrize(
    ("status", "is_ready"),
    [
        ({}, True),
        ({"observedGeneration": 1}, False),
        ({"conditions": [{"type": "Ready", "status": "False"}]}, False),
        ({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}, False),
        ({"conditions": [{"type": "Ready", "status": "True"}], "observedGeneration": 2}, True),
    ],
)
def test_without_ready_when_the_usual_conventions_count(status, is_ready):
    schedule = office(customResources=[o.brokers()])
    world = World(
        schedule, WEB, o.broker("a") | {"status": status}, allowed_kinds=[AllowedKind(BROKERS)]
    )
    world.settle([schedule], NIGHT)
    assert (START_WEB in world.settle([schedule], MORNING)) == is_ready


@pytest.mark.parametrize(
    ("entry", "allowed"),
    [
        (o.brokers(), []),
        (o.brokers(version="v2"), [AllowedKind(BROKERS)]),
        (o.brokers(delete=True), [AllowedKind(BROKERS)]),
    ],
)
def test_what_the_administrator_has_not_allowed_is_named_and_the_rest_goes_on(entry, allowed):
    world = World(
        schedule := office(customResources=[entry]), WEB, o.broker("a"), allowed_kinds=allowed
    )
    assert world.settle([schedule], NIGHT) == [STOP_WEB]
    [(reason, message)] = world.coverage.scope(Key("", "office")).problems
    assert (reason, message.split()[0]) == ("KindNotAllowed", "spec.customResources[0]")


def self_healing(**automated):
    app = o.application("argocd", "app", "a")
    app["spec"]["syncPolicy"] = {"automated": automated}
    app["metadata"]["ownerReferences"] = [{"kind": "ApplicationSet", "name": "teams"}]
    return app


@pytest.mark.parametrize("automated", [{}, {"selfHeal": False}, {"selfHeal": True, "prune": True}])
@pytest.mark.parametrize("is_asked", [False, True])
def test_self_heal_is_paused_only_if_asked_and_put_back_exactly(automated, is_asked):
    schedule = office(argoCD={}, pause_self_heal=str(is_asked))
    world = World(schedule, WEB, app := self_healing(**automated))
    steps = world.settle([schedule], NIGHT)
    is_paused = is_asked and automated.get("selfHeal", False)
    assert steps[1:] == ["pause the self-heal of Application argocd/app"] * is_paused + [STOP_WEB]
    world.patch(WEB, status={"readyReplicas": 3})
    world.settle([schedule], MORNING)
    assert (world[app]["spec"], o.marks_of(world[app])) == (app["spec"], {})


def test_a_parent_that_reverts_the_pause_is_named_and_not_fought():
    world = World(
        schedule := office(argoCD={}, pause_self_heal="true"), app := self_healing(selfHeal=True)
    )
    world.settle([schedule], NIGHT)
    world.patch(app, spec=app["spec"])
    assert world.settle([schedule], NIGHT) == []
    said = world.plan(schedule, NIGHT).texts(Topic.SELF_HEAL_REVERTED)
    assert said == ["Application argocd/app (by ApplicationSet teams)"]


def test_the_morning_does_not_switch_on_the_automatic_syncs_that_somebody_switched_off():
    world = World(
        schedule := office(argoCD={}, pause_self_heal="true"), app := self_healing(selfHeal=True)
    )
    world.settle([schedule], NIGHT)
    world.patch(app, spec={"syncPolicy": {"automated": None}})
    world.settle([schedule], MORNING)
    assert (world[app]["spec"]["syncPolicy"], o.marks_of(world[app])) == ({}, {})


def test_a_lower_order_waits_for_the_pods_that_are_still_ending():
    edge = o.deployment("a", "web-edge", annotations={o.WAKE_ORDER: "1"})
    world = World(schedule := office(), WEB, edge)

    def pod(name, **metadata):
        return {
            "name": f"{name}-5f-x",
            "ownerReferences": [{"kind": "ReplicaSet", "name": f"{name}-5f"}],
        } | metadata

    world.pods["a"] = PodSummary.of([pod("web"), pod("web-edge", deletionTimestamp=stamp(NIGHT))])
    assert world.settle([schedule], NIGHT) == ["put Deployment a/web-edge to sleep"]
    world.pods["a"] = PodSummary.of([pod("web")])
    assert world.settle([schedule], NIGHT) == [STOP_WEB]


@pytest.mark.parametrize("is_first", [False, True])
def test_of_two_schedules_the_earlier_gets_the_database_whichever_stopped_it(is_first):
    apps = o.schedule("apps", namespaces=["a"], workloadTypes=["Deployment"], grace="0s")
    jobs = o.schedule(
        "jobs", namespaces=["a"], workloadTypes=["CronJob"], upscale="0 10 * * *", grace="0s"
    )
    world, both = World(apps, jobs, WEB, DB), [apps, jobs]
    world.step(apps, NIGHT)
    assert STOP_DB in world.settle([apps if is_first else jobs], NIGHT)
    echo(world)
    assert world.settle(both, MORNING) == [START_DB]
    echo(world)
    assert world.settle(both, MORNING) == [START_WEB]


def test_an_override_does_not_suspend_what_others_depend_on():
    group = "kustomize.toolkit.fluxcd.io"
    labels = {f"{group}/name": "all", f"{group}/namespace": "flux-system"}
    workloads = (o.deployment(name, labels=labels) for name in ("a", "prod"))
    sources = o.kustomization("flux-system", "all"), o.kustomization("a", "own")
    world = World(schedule := office(fluxCD={}), *sources, *workloads)
    world.add(o.override("a", "Down", stamp("Sun 00:00")))
    assert world.settle([schedule], "Mon 12:00") == ["put Kustomization a/own to sleep", STOP_WEB]


def test_an_override_that_changes_nothing_renews_no_grace():
    world = World(schedule := o.schedule(namespaces=["a"]), WEB)
    world.settle([schedule], NIGHT)
    world.patch(WEB, spec={"replicas": 1})
    world.settle([schedule], "Mon 21:00")
    world.add(o.override("a", "Down", stamp("Tue 01:00"), since=stamp("Mon 21:10")))
    assert world.settle([schedule], "Mon 21:15") == [STOP_WEB]


def test_a_timeout_while_letting_go_is_worth_a_warning():
    world, schedule = asleep()
    world.patch(schedule, spec={"namespaces": ["b"]})
    world.settle([schedule], "Mon 23:00")
    [step] = world.plan(schedule, "Mon 23:20").steps
    assert step.warning == ("WakeTimeout", "Woken although Postgres a/db is still starting.")


@pytest.mark.parametrize("time", ["9999-12-31T23:59:00Z", "0001-01-01T00:00:00Z"])
def test_a_request_with_a_wild_time_holds_up_nothing(time):
    world, schedule = asleep(schedule=office(lead_time="20m"))
    world.patch(DB, metadata={"annotations": {o.POWER: f"awake me {time}"}})
    assert START_WEB in world.settle([schedule], MORNING)


def sleeping_broker(**entry):
    schedule = office(customResources=[o.brokers(**entry)])
    world = World(schedule, WEB, o.broker("a"), allowed_kinds=[AllowedKind(BROKERS)])
    world.settle([schedule], NIGHT)
    return world, schedule


RECORD = o.LIGHTSOUT + "original-fields"


@pytest.mark.parametrize(
    ("patch", "counts"),
    [
        ({"metadata": {"labels": None}}, [3, 2]),
        ({"metadata": {"labels": None, "annotations": {o.OWNER: None}}}, [3, 2]),
        ({"status": {"conditions": 1}}, [3, 2]),
        (
            {
                "metadata": {
                    "annotations": {
                        RECORD: '{"/spec/pools/*/count": {"present": true, "value": 5}}'
                    }
                }
            },
            [5, 5],
        ),
        ({"metadata": {"annotations": {RECORD: "{"}}}, [0, 0]),
    ],
)
def test_a_custom_resource_that_was_tampered_with_wakes_or_is_named(patch, counts):
    world, schedule = sleeping_broker()
    world.patch(o.broker("a"), **patch)
    assert START_WEB in world.settle([schedule], MORNING)
    assert [pool["count"] for pool in world[o.broker("a")]["spec"]["pools"]] == counts
    assert bool(world.plan(schedule, MORNING).texts(Topic.UNREADY)) == (counts == [0, 0])


def test_a_field_that_the_server_drops_is_named_and_not_written_again():
    world, schedule = sleeping_broker(setFields=[{"path": "/spec/sise", "value": 0}])
    world.patch(o.broker("a"), spec={"sise": None})
    assert world.settle([schedule], NIGHT) == []
    assert "/spec/sise does not stay" in world.plan(schedule, NIGHT).texts(Topic.MISTAKE)[0]
