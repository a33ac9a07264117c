"""A machine is not stopped under a Pod, and the morning waits for its Nodes."""

import pytest

from tests.support import objects as o
from tests.support.servers import proxy as kube

OPERATOR = {"app.kubernetes.io/name": "ebbtide"}


async def node_of(owner, thing, **options):
    name = f"node-{owner.ns}-{thing.type.lower()}"
    if thing.type == "EKSNodeGroup":
        labels = {"eks.amazonaws.com/nodegroup": thing.id.partition("/")[2]}
        return o.node(name, labels=labels, **options)
    members = (await owner.legacy.describe(thing)).get("Instances", [{"InstanceId": thing.id}])
    return o.node(name, machine=members[-1]["InstanceId"], **options)


@pytest.mark.parametrize("type_", ["EKSNodeGroup", "AutoScalingGroup", "EC2Instance"])
async def test_a_pod_keeps_its_node_up_and_is_named(owner, cluster, type_):
    machines, database = await owner.legacy.make(type_), await owner.legacy.make("DBInstance")
    node, other = await node_of(owner, machines), await cluster.namespace()
    await owner.start()
    await cluster.create(
        node,
        o.pod_on(node, other, "agent", owner="DaemonSet"),
        own := o.pod_on(node, other, "ebbtide-0", labels=OPERATOR),
        job := o.pod_on(node, other, "report"),
    )
    target = await owner.target(machines, database)
    await owner.ask(target, "asleep")
    assert await owner.are("asleep", database)
    for pod, reason in (own, "RunsOperator"), (job, "PodRunning"):
        row = await owner.shows(target, machines, "Skipped", reason)
        assert f"Pod {other}/{pod['metadata']['name']} on the node" in row["message"]
        assert (row["stage"], owner.writes_about(machines)) == ("Nodes", [])
        await cluster.delete(pod)
    await owner.reach("asleep", machines)


async def test_nodes_start_with_the_databases_and_the_servers_wait_until_they_are_ready(
    owner, cluster
):
    group, host = await owner.legacy.make("EKSNodeGroup"), await owner.legacy.make("EC2Instance")
    await cluster.create(node := await node_of(owner, group))
    await owner.start()
    target = await owner.target(group, host)
    await owner.ask(target, "asleep")
    assert (await cluster.status(target, "savings"))["node"] == 3
    await cluster.patch_status(node, conditions=[{"type": "Ready", "status": "Unknown"}])

    await owner.ask(target, "awake", wait=False)
    await owner.shows(target, group, "Starting", "NodesNotReady")
    assert await owner.legacy.states(group, host) == [group.awake, host.asleep]
    await cluster.patch_status(node, **node["status"])
    await owner.ask(target, "awake")
    assert await owner.are("awake", host)


async def test_nodes_that_cannot_be_listed_stop_no_machine_and_delay_no_start(
    owner, cluster, proxy
):
    host = await owner.legacy.make("EC2Instance")
    await owner.start()
    target = await owner.target(host)
    refusal = proxy.inject(kube.answer(403), when=kube.lists("nodes"))
    await owner.ask(target, "asleep")
    await owner.shows(target, host, "Skipped", "NodesUnknown")
    outage = proxy.inject(kube.answer(500), when=kube.lists("nodes"))
    refusal.end()
    await owner.look_again(target)
    await owner.eventually(lambda: outage.hits > 1)
    assert owner.writes_about(host) == []
    outage.end()
    await owner.shows(target, host, "Asleep")

    proxy.inject(kube.answer(500), when=kube.lists("nodes"))
    await owner.ask(target, "awake")
    assert await owner.are("awake", host)


async def test_the_control_plane_is_never_stopped(owner, cluster):
    host = await owner.legacy.make("EC2Instance")
    await cluster.create(
        await node_of(owner, host, labels={"node-role.kubernetes.io/control-plane": ""})
    )
    await owner.start()
    await owner.shows(await owner.target(host), host, "Skipped", "ControlPlane")
