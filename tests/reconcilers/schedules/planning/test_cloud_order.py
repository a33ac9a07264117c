"""The order among cloud objects and NodePools, decided with no server. The tests play the areas."""

import pytest

from ebbtide.reconcilers.schedules.execution.attempts import WriteAttempts
from ebbtide.reconcilers.schedules.planning.plan import Topic
from ebbtide.reconcilers.schedules.planning.pods import PodSummary
from tests.support import objects as o
from tests.support.clock import stamp
from tests.support.schedules.world import World

NIGHT, MORNING = "Mon 20:00", "Tue 08:00"
POLICY = o.policy(namespace="a", gracePeriod="0s")
WEB, DB = o.deployment("a"), o.postgres("a")
POOL, POOL_PODS = o.node_pool("pool", "a", limits={"cpu": "9"}), "karpenter.sh/nodepool=pool"


def target(*stages, name="legacy", order=None, **fields):
    obj = o.sleep_target("a", name, annotations=order and {o.WAKE_ORDER: order})
    rows = [{"type": "T", "id": s, "stage": s, "state": "Awake"} | fields for s in stages]
    return obj | {"status": {"resources": rows}}


def power(world, obj):
    return o.marks_of(world[obj]).get(o.POWER, "")


def turns(world, when, *objects):
    """Answer each request as it comes. Return who was asked for what in each turn."""
    found = []
    while True:
        before = [power(world, each) for each in objects]
        world.settle([POLICY], when)
        asked = [
            each for each, old in zip(objects, before, strict=True) if power(world, each) != old
        ]
        if not asked:
            return found
        found.append({each["metadata"]["name"]: only(power(world, each)) for each in asked})
        for each in asked:
            world.patch(each, status={"power": power(world, each)})


def only(request):
    return next((word[5:] for word in request.split() if word.startswith("only=")), "all")


def test_a_target_is_asked_stage_by_stage_among_the_other_objects():
    mixed = target("Services", "Servers", "Nodes", "Databases")
    world = World(POLICY, WEB, DB, mixed)
    assert turns(world, NIGHT, mixed, DB) == [
        {"legacy": "Services"},
        {"legacy": "Servers,Services"},
        {"legacy": "Nodes,Servers,Services"},
        {"legacy": "all", "db": "all"},
    ]
    assert turns(world, MORNING, mixed, DB) == [
        {"legacy": "Databases,Nodes", "db": "all"},
        {"legacy": "all"},
    ]
    assert o.marks_of(world[mixed]) == {o.POWER: f"awake SleepPolicy/a/office {stamp(MORNING)}"}
    assert world[WEB]["spec"]["replicas"] == 3


def test_the_wake_order_counts_before_the_stage():
    first, last = (
        target("Servers", name="first", order="-1"),
        target("Databases", name="last", order="1"),
    )
    objects = first, last, target("Servers"), DB
    world = World(POLICY, *objects)
    assert [list(turn) for turn in turns(world, NIGHT, *objects)] == [
        ["last"],
        ["legacy"],
        ["db"],
        ["first"],
    ]
    assert [list(turn) for turn in turns(world, MORNING, *objects)] == [
        ["first"],
        ["db"],
        ["legacy"],
        ["last"],
    ]


def test_a_database_that_does_not_start_costs_one_timeout_and_not_one_for_each_stage():
    world = World(POLICY, WEB, mixed := target("Servers", "Databases"))
    turns(world, NIGHT, mixed)
    assert world.settle([POLICY], MORNING) == ["wake AWSSleepTarget a/legacy"]
    assert world.settle([POLICY], "Tue 08:29") == []
    assert world.settle([POLICY], "Tue 08:30") == [
        "wake AWSSleepTarget a/legacy",
        "wake Deployment a/web",
    ]


@pytest.mark.parametrize(
    ("ready", "when", "is_stopped"),
    [("True", NIGHT, False), ("True", "Mon 20:30", True), ("False", NIGHT, True)],
)
def test_a_database_waits_for_the_servers_unless_they_are_late_or_in_trouble(
    ready, when, is_stopped
):
    world = World(POLICY, DB, servers := target("Servers"))
    world.patch(
        servers, status={"conditions": [{"type": "Ready", "status": ready, "message": "m"}]}
    )
    world.settle([POLICY], NIGHT)
    world.settle([POLICY], when)
    assert power(world, DB).startswith("asleep") == is_stopped


def test_a_schedule_that_is_deleted_half_way_through_the_morning_still_wakes_the_rest():
    world = World(POLICY, mixed := target("Servers", "Databases"))
    turns(world, NIGHT, mixed)
    world.settle([POLICY], MORNING)
    world.patch(mixed, status={"power": power(world, mixed)})
    world.patch(POLICY, metadata={"deletionTimestamp": stamp(MORNING)})
    assert turns(world, MORNING, mixed) == [{"legacy": "all"}]


def test_a_night_that_begins_half_way_through_the_morning_starts_again_from_the_top():
    world = World(POLICY, mixed := target("Servers", "Databases"))
    turns(world, NIGHT, mixed)
    world.settle([POLICY], MORNING)
    assert turns(world, "Tue 20:00", mixed) == [{"legacy": "Servers,Services"}, {"legacy": "all"}]


def test_the_requests_of_one_night_do_not_look_like_flapping():
    world, attempts = (
        World(POLICY, mixed := target("Services", "Servers", "Nodes", "Databases")),
        WriteAttempts(),
    )
    world.pods["a"] = PodSummary()
    for when in [NIGHT] * 4 + [MORNING] * 2 + ["Tue 20:00"] * 4:
        (step,) = world.plan(POLICY, when).steps
        attempts.succeeded(step, 0)
        world.step(POLICY, when)
        world.patch(mixed, status={"power": power(world, mixed)})
    assert attempts.failures == {}


@pytest.mark.parametrize("when", ["Tue 07:45", MORNING])
def test_servers_wait_for_a_dependency_and_databases_do_not(when):
    policy = o.policy(namespace="a", gracePeriod="0s", dependsOn=["shared"], leadTime="20m")
    shared = o.namespace("shared", labels={"ebbtide.io/shared": "true"})
    api = o.deployment("shared") | {"status": {"observedGeneration": 2, "replicas": 3}}
    world = World(policy, shared, api, mixed := target("Servers", "Databases"))
    turns(world, NIGHT, mixed)
    assert turns(world, when, mixed) == [{"legacy": "Databases,Nodes"}]
    world.remove(api)
    assert turns(world, when, mixed) == [{"legacy": "all"}]


@pytest.mark.parametrize(
    ("field", "hours", "is_missed"),
    [
        ("maintenanceWindow", "wed:03:00-wed:04:00", True),
        ("maintenanceWindow", "wed:07:30-wed:08:30", False),
        ("backupWindow", "03:00-04:00", True),
        ("backupWindow", "12:00-12:30", False),
    ],
)
def test_a_window_that_lies_wholly_in_the_night_gets_a_warning(field, hours, is_missed):
    world = World(POLICY, target("Databases", **{field: hours}))
    warnings = world.plan(POLICY, "Mon 12:00").texts(Topic.CLOUD_WARNING)
    assert [hours in text for text in warnings] == [True] * is_missed


def test_a_wake_order_that_is_no_number_is_named():
    world = World(POLICY, target("Servers", order="first"))
    assert "not a whole number" in world.plan(POLICY, MORNING).texts(Topic.MISTAKE)[0]


def cpu(world):
    return world[POOL]["spec"]["limits"]["cpu"]


def test_a_pool_wakes_at_the_limit_that_somebody_has_set_and_is_given_up_on_after_three_times():
    world = World(POLICY, POOL)
    for limit, afterwards in ("10", "0"), ("11", "0"), ("12", "0"), ("13", "13"):
        world.patch(POOL, spec={"limits": {"cpu": limit}})
        world.settle([POLICY], NIGHT)
        assert cpu(world) == afterwards
    world.settle([POLICY], MORNING)
    assert (cpu(world), o.marks_of(world[POOL])) == ("13", {"ebbtide.io/namespace": "a"})


@pytest.mark.parametrize("label", [None, "b"])
def test_a_pool_that_loses_its_label_at_night_wakes(label):
    world = World(POLICY, POOL)
    world.settle([POLICY], NIGHT)
    world.patch(POOL, metadata={"labels": {"ebbtide.io/namespace": label}})
    world.settle([POLICY], NIGHT)
    assert cpu(world) == "9"


def test_a_pool_that_was_at_zero_stays_there():
    world = World(POLICY, o.node_pool("pool", "a", limits={"cpu": 0}))
    assert world.settle([POLICY], NIGHT) + world.settle([POLICY], MORNING) == []


@pytest.mark.parametrize(
    "pods", [PodSummary(running=("ebbtide/ebbtide-0",)), PodSummary(error="forbidden")]
)
def test_a_pool_stays_awake_while_it_may_have_pods_and_holds_up_nothing(pods):
    world = World(POLICY, POOL, DB)
    world.pods[POOL_PODS] = pods
    assert world.settle([POLICY], NIGHT) == ["put Postgres a/db to sleep"]


def test_a_pod_that_lands_on_a_sleeping_pool_wakes_it():
    world = World(POLICY, POOL)
    world.settle([POLICY], NIGHT)
    world.pods[POOL_PODS] = PodSummary(running=("ebbtide/ebbtide-0",))
    assert (world.settle([POLICY], NIGHT), cpu(world)) == (["wake NodePool pool"], "9")


def test_a_pool_with_a_spoilt_record_is_left_as_it_is_and_named():
    pool = o.node_pool("pool", "a", limits={"cpu": "0"}, annotations={"ebbtide.io/saved-size": "{"})
    world = World(POLICY, pool)
    assert world.settle([POLICY], NIGHT) + world.settle([POLICY], MORNING) == []
    assert "cannot be read" in world.plan(POLICY, MORNING).texts(Topic.MISTAKE)[0]
