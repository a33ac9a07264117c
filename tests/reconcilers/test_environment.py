"""One schedule over workloads, a database and a server, each seen through its own API."""

import asyncio

import pytest

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.power.names import POWER
from tests.support import objects as o
from tests.support.aws import wire as aws
from tests.support.commands import ebbtide
from tests.support.servers import proxy as kube
from tests.support.waiting import eventually

AWAKE = {"pods": 3, "database": "available", "servers": ["ACTIVE"]}
ASLEEP = {"pods": 0, "database": "stopped", "servers": ["SHUTOFF"]}


def test_the_kinds_that_can_sleep_are_those_that_read_the_annotation():
    reading = {kind.resource for kind in areas.kinds() if POWER in kind.annotations}
    assert {kind.resource for kind in areas.sleeping_kinds()} == reading


def scales(call):
    return kube.writes("deployments")(call) and "spec" in call.body


def asks(call):
    return kube.writes("postgreses", "instancesets")(call) and o.POWER in call.body["metadata"].get(
        "annotations", {}
    )


class Environment:
    """It notes what the others were at, whenever the operator changes one of the three."""

    def __init__(self, team, tenant, proxy, wire):
        self.team, self.tenant, self.proxy, self.wire = team, tenant, proxy, wire
        self.cluster, self.ns = team.cluster, team.ns
        self.web = o.deployment(self.ns)
        self.schedule = o.schedule(namespace=self.ns, grace="0s", **o.ALWAYS_UP)
        self.out_of_order = []
        #: Kills the operator after the next change that this matches.
        self.fatal = None

    async def build(self):
        await self.start()
        self.database = await self.team.create("Postgres", sleep="Stop")
        self.servers = await self.tenant.instances("a", spec={"sleep": "Stop"})
        await self.cluster.create(self.web, self.schedule)
        await self.reaches(AWAKE)
        self.proxy.inject(self._checking, when=lambda call: scales(call) or asks(call))
        self.wire.inject(self._checking, when=aws.calls("StopDBCluster", "StartDBCluster"))
        self.tenant.wire.inject(self._checking, when=lambda call: call.path.endswith("/action"))

    async def start(self, *, wait=True):
        flags = dict(self.team.flags) | dict(self.tenant.flags) | {"wait": wait}
        self.operator = await self.team.start(controllers="schedules,aws,openstack", **flags)

    async def look(self):
        return {
            "pods": len(await self.cluster.list(o.pod(self.ns))),
            "database": (await self.team.database(self.database))["Status"],
            "servers": await self.tenant.states(),
        }

    async def turn(self, timetable):
        await self.cluster.patch(self.schedule, spec=timetable)

    async def reaches(self, state):
        await self.tenant.eventually(self.look, state)
        condition = "Asleep" if state == ASLEEP else "WorkloadsReady"
        await self.tenant.eventually(
            lambda: self.cluster.condition(self.schedule, condition, "status"), "True"
        )

    async def _checking(self, call, forward):
        seen, body = await self.look(), getattr(call, "body", None) or {}
        is_stop = "os-stop" in body or getattr(call, "operation", "") == "StopDBCluster"
        is_start = body.get("spec", {}).get("replicas")
        if (is_stop and seen["pods"]) or (is_start and seen | {"pods": 3} != AWAKE):
            self.out_of_order.append((call, seen))
        reply = await forward()
        if self.fatal and self.fatal[0](call):
            died, self.fatal = self.fatal[1], None
            self.operator.task.cancel()
            died.set()
            return None
        return reply

    async def dies_after(self, is_fatal, timetable=None):
        self.fatal = is_fatal, (died := asyncio.Event())
        if timetable:
            await self.turn(timetable)
        if self.operator.task.done():
            # It may make the fatal call before it is ready, and must be known by then.
            await self.start(wait=False)
        await self.tenant.eventually(died.is_set)
        await asyncio.wait([self.operator.task])


@pytest.fixture
async def environment(wire, team, tenant, proxy):
    environment = Environment(team, tenant, proxy, wire)
    await environment.build()
    return environment


async def test_it_sleeps_and_wakes_in_order_and_a_restart_changes_nothing(
    environment, cluster, ns, proxy
):
    await cluster.create(job := o.pod(ns, "migration"))
    await environment.turn(o.ALWAYS_DOWN)
    schedule = environment.schedule
    assert await environment.team.says(schedule, f"by Pod {ns}/migration", "Asleep") == "KeptAwake"
    assert await environment.look() == AWAKE | {"pods": 1}
    await cluster.delete(job)
    await environment.reaches(ASLEEP)

    await environment.operator.stop()
    proxy.calls.clear()
    await environment.start()
    operator = environment.operator
    for unit in "database", "server":
        await eventually(
            lambda u=unit: operator.metric("ebbtide_namespace_saved_hours_total", unit=u)
        )
    assert proxy.seen(kube.writes("deployments")) + proxy.seen(asks) == []

    await environment.turn(o.ALWAYS_UP)
    await environment.reaches(AWAKE)
    assert await operator.metric("ebbtide_namespace_wake_duration_seconds", namespace=ns) > 0
    assert environment.out_of_order == []


@pytest.mark.slow
async def test_the_order_holds_with_the_operator_killed_at_each_stage(environment):
    def on_the_cluster(match):
        return lambda call: isinstance(call, kube.Call) and match(call)

    def in_a_cloud(call):
        return not isinstance(call, kube.Call)

    await environment.dies_after(on_the_cluster(scales), o.ALWAYS_DOWN)
    await environment.dies_after(on_the_cluster(asks))
    await environment.dies_after(in_a_cloud)
    await environment.start()
    await environment.reaches(ASLEEP)

    await environment.dies_after(on_the_cluster(asks), o.ALWAYS_UP)
    await environment.dies_after(in_a_cloud)
    await environment.dies_after(on_the_cluster(scales))
    await environment.start()
    await environment.reaches(AWAKE)

    # The period flips while the clouds are on their way, in either direction.
    await environment.dies_after(in_a_cloud, o.ALWAYS_DOWN)
    await environment.turn(o.ALWAYS_UP)
    await environment.start()
    await environment.reaches(AWAKE)
    await environment.turn(o.ALWAYS_DOWN)
    await environment.reaches(ASLEEP)
    await environment.dies_after(in_a_cloud, o.ALWAYS_UP)
    await environment.turn(o.ALWAYS_DOWN)
    await environment.start()
    await environment.reaches(ASLEEP)

    await environment.cluster.delete(environment.schedule)
    await environment.tenant.eventually(environment.look, AWAKE)
    assert environment.out_of_order == []


async def test_a_database_that_fails_to_start_delays_its_workloads_and_is_named(
    wire, team, cluster, ns, set_clock, admin_kubeconfig
):
    operator = await team.start(controllers="schedules,aws")
    database = await team.create("Postgres", sleep="Stop")
    schedule = o.schedule(namespace=ns, annotations={"ebbtide.io/lead-time": "10m"})
    await cluster.create(web := o.deployment(ns))
    set_clock("Mon 22:00")
    await cluster.create(schedule)
    await team.eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")

    refusal = wire.inject(
        aws.error("InsufficientDBClusterCapacityFault", "no capacity"),
        when=aws.calls("StartDBCluster"),
    )
    set_clock("Tue 07:50")
    await team.eventually(lambda: refusal.hits)
    set_clock("Tue 08:00")
    assert await team.says(schedule, "no capacity", "WorkloadsReady") == "NotReady"
    assert await cluster.replicas(web) == 0
    shown = await ebbtide("status", "-n", ns, KUBECONFIG=str(admin_kubeconfig))
    assert f"Postgres {ns}/main is still starting" in shown.out

    set_clock("Tue 08:20")
    await team.eventually(lambda: cluster.status(web, "readyReplicas"), 3)
    assert await team.says(schedule, "no capacity", "WakeOverdue") == "WakeTimeout"
    await team.eventually(lambda: operator.metric("ebbtide_namespace_unready_workloads"), 1)

    async def has_warned():
        return "WakeTimeout" in await cluster.reasons(schedule)

    await team.eventually(has_warned)

    wire.heal()
    await team.eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    assert (await team.database(database))["Status"] == "available"
