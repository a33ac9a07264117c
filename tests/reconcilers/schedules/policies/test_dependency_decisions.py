"""When a namespace is needed, and who waits for whom, with no server."""

import random
from datetime import timedelta

import pytest

from ebbtide.reconcilers.schedules.planning.pods import PodSummary
from tests.support import objects as o
from tests.support.clock import at, stamp
from tests.support.schedules.world import World, id_of

SHARED = {"ebbtide.io/shared": "true"}


def policy(name, *dependencies, **spec):
    return o.policy(name, namespaces=[name], dependsOn=list(dependencies), **spec)


def service(name, *dependencies, **spec):
    return policy(name, *dependencies, **{"awake": []} | spec)


def world_of(*policies, names=None):
    names = names or [each["metadata"]["name"] for each in policies]
    return World(*map(o.namespace, names), *map(o.deployment, names), *policies)


def is_due_awake(world, namespace, when):
    [scope] = world.coverage.scopes_in(namespace)
    return not scope.is_down(at(when), namespace)


def make_ready(world, *names):
    for name in names:
        world.patch(o.deployment(name), status={"readyReplicas": 3})


def problems(world, schedule):
    scope = world.coverage.scope(id_of(schedule))
    return dict(scope.dependencies.problems(scope))


def scaled(taken):
    return [text for text in taken if text.startswith(("wake", "put"))]


@pytest.mark.parametrize(
    ("others", "awake", "asleep"),
    [
        ([policy("a", "p")], ["Mon 08:00", "Mon 19:59"], ["Mon 07:59", "Mon 20:00", "Sat 12:00"]),
        ([policy("a", "p", leadTime="25m")], ["Mon 07:35"], ["Mon 07:34", "Mon 20:00"]),
        (
            [policy("a", "m", leadTime="25m"), service("m", "p", leadTime="10m")],
            ["Mon 07:25", "Mon 19:59"],
            ["Mon 07:24", "Mon 20:00"],
        ),
        (
            [policy("a", "p", "m"), service("m", "p", leadTime="10m")],
            ["Mon 07:50"],
            ["Mon 07:49"],
        ),
        (
            [
                policy("a", "p", timezone="Asia/Kolkata"),
                policy("b", "p", timezone="America/Denver"),
            ],
            ["Mon 02:30", "Mon 14:15", "Mon 14:45", "Tue 01:59"],
            ["Mon 02:29", "Tue 02:00"],
        ),
        ([policy("a", "p", suspend=True)], [], ["Mon 12:00"]),
        (
            [o.schedule("a", namespaces=["a"], annotations={"ebbtide.io/depends-on": "p"})],
            ["Mon 08:00"],
            ["Mon 07:59"],
        ),
    ],
)
def test_a_dependency_is_due_awake_whenever_a_dependant_is(others, awake, asleep):
    world = world_of(service("p"), *others)
    assert [when for when in [*awake, *asleep] if is_due_awake(world, "p", when)] == awake


HOURS = {"never": [], "always": ["Daily 00:00-24:00"], "office": ["Mon-Fri 08:00-20:00"]}
AWAKE_AT = {"never": set(), "always": {"Mon 12:00", "Mon 23:00"}, "office": {"Mon 12:00"}}


@pytest.mark.parametrize("lead", ["0s", "25m"])
@pytest.mark.parametrize("override", [None, "Up", "Down"])
@pytest.mark.parametrize("theirs", HOURS)
@pytest.mark.parametrize("own", HOURS)
def test_hours_and_overrides_that_have_no_beginning_or_no_end(own, theirs, override, lead):
    every = [policy("a", "p", awake=HOURS[theirs], leadTime=lead), policy("p", awake=HOURS[own])]
    world = world_of(*every)
    if override:
        world.add(o.override("a", override, "8999-12-31T00:00:00Z", since="1970-01-01T00:00:00Z"))
    needed = AWAKE_AT[{None: theirs, "Up": "always", "Down": "never"}[override]]

    [scope] = world.coverage.scopes_in("p")
    for when in "Mon 12:00", "Mon 23:00":
        timetable = scope.timetable_in("p", now := at(when))
        period = timetable.period(now)
        assert (period.state == "Up") == (when in AWAKE_AT[own] | needed)
        assert timetable.since(now) <= now < period.next_opposite
        world.settle(every, when)
        assert world[o.deployment("p")]["spec"]["replicas"] == 3 * (period.state == "Up")


def test_a_dependant_outranks_the_dependencys_overrides_and_holidays_but_follows_its_own():
    calendar = o.calendar(dates=[{"from": "2099-06-16"}])
    calendar["status"] = {"holidays": [{"name": "x", "start": "2099-06-16", "end": "2099-06-17"}]}
    world = world_of(policy("p", holidays=["closed"]), policy("a", "p"))
    world.add(calendar, o.override("p", "Down", stamp("Mon 23:00"), since=stamp("Mon 00:00")))
    assert (is_due_awake(world, "p", "Mon 12:00"), is_due_awake(world, "p", "Tue 12:00")) == (
        True,
        True,
    )

    world.patch(policy("a"), spec={"holidays": ["closed"]})
    world.add(o.override("a", "Up", stamp("Mon 22:00"), since=stamp("Mon 21:00")))
    due = [is_due_awake(world, "p", when) for when in ("Mon 20:30", "Mon 21:30", "Tue 12:00")]
    assert due == [False, True, False]


def test_the_next_change_is_that_of_all_its_dependants_together():
    shifts = [
        policy(f"t{n}", "p", awake=[f"Mon-Fri {n:02}:00-{(n + 9) % 24:02}:00"]) for n in (0, 8, 16)
    ]
    world = world_of(shared := service("p"), *shifts)
    assert world.plan(shared, "Mon 03:00").periods["p"].next_opposite == at("Sat 01:00")
    next_monday = at("Mon 00:00") + timedelta(days=7)
    assert world.plan(shared, "Sat 03:00").periods["p"].next_opposite == next_monday


def test_a_chain_wakes_from_the_bottom_and_sleeps_from_the_top():
    every = [service("q"), service("p", "q"), policy("a", "p")]
    world = world_of(*every)
    world.pods["a"] = PodSummary(ending=(("web-1", at("Mon 23:00")),))
    assert scaled(world.settle(every, "Mon 20:00")) == ["put Deployment a/web to sleep"]
    world.pods["a"] = PodSummary()
    assert scaled(world.settle(every, "Mon 20:01")) == [
        f"put Deployment {n}/web to sleep" for n in "pq"
    ]
    for name in "qpa":
        assert scaled(world.settle(every, "Tue 08:00")) == [f"wake Deployment {name}/web"]
        make_ready(world, name)


def test_a_dependant_waits_for_the_database_of_a_dependency_but_starts_its_own():
    every = [service("p"), policy("a", "p")]
    world = World(*map(o.namespace, "pa"), *every, o.deployment("a"), *map(o.postgres, "pa"))
    world.settle(every, "Mon 20:00")
    assert world.settle(every, "Tue 08:00") == ["wake Postgres p/db", "wake Postgres a/db"]
    for name, then in ("a", []), ("p", ["wake Deployment a/web"]):
        database = o.postgres(name)
        world.patch(database, status={"power": o.marks_of(world[database])[o.POWER]})
        assert world.settle(every, "Tue 08:01") == then


@pytest.mark.parametrize(("ignores", "replicas"), [(False, 3), (True, 0)])
@pytest.mark.parametrize("remaining", ["excluded", "pod", "unlisted"])
def test_a_pod_that_remains_keeps_the_dependency_up(ignores, replicas, remaining):
    excluding = {"excludeLabels": {"matchLabels": {"keep": "true"}}}
    every = [service("p"), policy("a", "p", ignoreRemainingPods=ignores, **excluding)]
    world = world_of(*every)
    if remaining == "excluded":
        world.add(o.deployment("a", "vpn", labels={"keep": "true"}))
    elif remaining == "pod":
        world.pods["a"] = PodSummary(running=("job-1",))
    else:
        world.pods["a"] = PodSummary(error="forbidden", is_forbidden=True)
    world.settle(every, "Mon 22:00")
    assert world[o.deployment("p")]["spec"]["replicas"] == replicas


def test_the_wait_ends_at_the_timeout_that_the_condition_records():
    every = [service("p"), dependant := policy("a", "p")]
    world = world_of(*every)
    world.settle(every, "Mon 22:00")
    # No operator ran at 08:00, which takes nothing off the wait.
    assert scaled(world.settle(every, "Tue 10:00")) == ["wake Deployment p/web"]
    condition = {"type": "DependencyNotReady", "status": "True", "reason": "x", "message": ""}
    world.patch(
        dependant, status={"conditions": [condition | {"lastTransitionTime": stamp("Tue 10:00")}]}
    )
    assert world.settle(every, "Tue 10:29") == []
    assert world.settle(every, "Wed 08:29") == [], "yesterday's condition does not count"
    assert scaled(world.settle(every, "Tue 10:30")) == ["wake Deployment a/web"]


def test_one_flux_object_for_both_namespaces_is_no_deadlock():
    both = o.policy(namespaces=["p", "a"], dependsOn=["p"], fluxCD={})
    world = World(*map(o.namespace, "pa"), both, o.kustomization("flux-system", "all"))
    flux = "kustomize.toolkit.fluxcd.io/"
    labels = {flux + "name": "all", flux + "namespace": "flux-system"}
    world.add(*(o.deployment(name, labels=labels) for name in "pa"))
    assert problems(world, both) == {}
    assert scaled(world.settle([both], "Mon 22:00")) == [
        f"put {what} to sleep"
        for what in ("Kustomization flux-system/all", "Deployment a/web", "Deployment p/web")
    ]


def test_a_cycle_is_named_and_its_namespaces_are_awake_together():
    every = [policy("a", "b", leadTime="1h"), service("b", "c", leadTime="1h"), service("c", "a")]
    world = world_of(*every)
    assert all("a, b, c" in problems(world, each)["DependencyCycle"] for each in every)
    assert len(scaled(world.settle(every, "Mon 22:00"))) == 3
    assert len(scaled(world.settle(every, "Tue 08:00"))) == 3


def test_a_missing_namespace_is_named_and_holds_nothing_up():
    world = world_of(dependant := policy("a", "nope"))
    assert "nope" in problems(world, dependant)["DependencyNotFound"]
    world.settle([dependant], "Mon 22:00")
    assert world.settle([dependant], "Tue 08:00") == ["wake Deployment a/web"]


@pytest.mark.parametrize(
    "tenant",
    [
        o.policy(namespace="a", dependsOn=["p"]),
        o.schedule(namespace="a", annotations={"ebbtide.io/depends-on": "p"}),
    ],
)
def test_a_team_may_depend_only_on_a_shared_namespace(tenant):
    world = world_of(service("p"), tenant, names="pa")
    assert list(problems(world, tenant)) == ["DependencyNotShared"]
    assert not is_due_awake(world, "p", "Mon 12:00")
    world.patch(o.namespace("p"), metadata={"labels": SHARED})
    assert (problems(world, tenant), is_due_awake(world, "p", "Mon 12:00")) == ({}, True)


def test_a_stop_only_dependant_needs_its_dependency_only_once_something_in_it_runs():
    every = [service("p"), policy("a", "p", autoWake=False)]
    world = world_of(*every)
    world.settle(every, "Mon 22:00")
    assert world.settle(every, "Tue 09:00") == []
    world.patch(o.deployment("a"), spec={"replicas": 1})
    assert scaled(world.settle(every, "Tue 09:00")) == ["wake Deployment p/web"]
    assert len(scaled(world.settle(every, "Tue 20:00"))) == 2


@pytest.mark.parametrize("seed", range(30))
def test_any_graph_wakes_just_what_is_needed_and_never_out_of_order(seed):
    chance, names = random.Random(seed), list("abcdef")
    edges = {name: chance.sample(names, chance.choice([0, 1, 1, 2])) for name in names}
    by_day = set(chance.sample(names, 2))
    every = [(policy if name in by_day else service)(name, *edges[name]) for name in names]
    world = world_of(*chance.sample(every, len(every)))

    def required(name):
        found = {name}
        for _ in names:
            found = found.union(*(edges[each] for each in found))
        return found

    def order(when):
        found = []
        while taken := [t.split()[2].split("/")[0] for t in scaled(world.settle(every, when))]:
            found += taken
            make_ready(world, *(taken if when.startswith("Tue") else ()))
        return found

    slept, woken = order("Mon 22:00"), order("Tue 08:00")
    assert (sorted(slept), set(woken)) == (names, set().union(*map(required, by_day)))
    for name in names:
        for dependency in (each for each in required(name) if name not in required(each)):
            assert slept.index(name) < slept.index(dependency)
            assert name not in woken or woken.index(dependency) < woken.index(name)
