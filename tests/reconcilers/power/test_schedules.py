"""A schedule takes old resources, Ebbtide's own and a NodePool through one order."""

from pathlib import Path

import pytest
import yaml

from tests.support import objects as o
from tests.support.aws.wire import calls, error, rewrite, writes
from tests.support.commands import ebbtide
from tests.support.servers import proxy as kube
from tests.support.waiting import eventually

EXAMPLE = Path(__file__).parents[3] / "examples/sleep-targets.yaml"
DAY, NIGHT = {"awake": ["Daily 00:00-24:00"]}, {"awake": []}


def scales(call):
    return kube.writes("deployments", "nodepools")(call) and "spec" in call.body


def record_changes(owner, proxy):
    """Return a list that gets a word for each change of a workload, a pool or an AWS resource."""
    changes = []

    async def note(call):
        if scales(call) if isinstance(call, kube.Call) else writes(call):
            changes.append(getattr(call, "operation", None) or call.plural)

    proxy.observers.append(note)
    owner.wire.observers.append(note)
    return changes


async def turn(owner, policy, hours, state):
    await owner.cluster.patch(policy, spec=hours)
    await owner.eventually(lambda: owner.cluster.state(owner.ns), state)


async def test_the_example_sleeps_and_wakes_with_its_namespace_in_order(owner, cluster, proxy, ns):
    types = "EC2Instance", "DBInstance", "EKSNodeGroup", "ECSService"
    things = [await owner.legacy.make(type_) for type_ in types]
    protected = await owner.legacy.make("EC2Instance", InstanceType="i3.large")
    example = next(yaml.safe_load_all(EXAMPLE.read_text()))
    example["metadata"]["namespace"] = ns
    operator = await owner.start(controllers="schedules,aws")
    await cluster.create(example, o.deployment(ns), pool := o.node_pool(ns, ns, limits={"cpu": 64}))
    await owner.becomes(example)
    await owner.target(*things[2:], name="second")
    await cluster.create(policy := o.policy(namespace=ns, gracePeriod="0s", **DAY))
    await owner.eventually(lambda: cluster.state(ns), "Awake")
    changes = record_changes(owner, proxy)

    await turn(owner, policy, NIGHT, "Asleep")
    assert await owner.are("asleep", *things)
    assert changes[:3] + changes[5:] == [
        "deployments",
        "UpdateService",
        "StopInstances",
        "StopDBInstance",
    ]
    assert sorted(changes[3:5]) == ["UpdateNodegroupConfig", "nodepools"]
    assert await cluster.spec(pool, "limits") == {"cpu": "0"}
    status = await cluster.sleep_status(ns)
    objects = status["cloudResources"].pop("objects")
    assert [(each["name"], each["asleep"]) for each in objects] == [
        ("legacy", 2),
        ("second", 2),
        (ns, 1),
    ]
    assert status["cloudResources"] == {"total": 6, "asleep": 5, "skipped": 1}
    assert [stage["name"] for stage in status["stages"]] == [
        "Workloads",
        "Servers",
        "Nodes",
        "Databases",
    ]
    assert any(f"{protected.id} is skipped" in warning for warning in status["warnings"])
    assert await cluster.condition(policy, "Asleep", "status") == "True"
    for unit, number in ("database", 1), ("server", 1), ("node", 3), ("task", 3), ("node_pool", 1):
        assert (
            await operator.metric("ebbtide_namespace_asleep_cloud_resources", unit=unit) == number
        )

    # The service of the second target waits for the database of the first.
    changes.clear()
    slow = owner.wire.inject(
        rewrite((">available<", ">starting<")),
        when=lambda call: calls("DescribeDBInstances")(call) and "StartDBInstance" in changes,
    )
    await turn(owner, policy, DAY, "Waking")
    await owner.eventually(lambda: slow.hits > 3)
    assert sorted(changes) == ["StartDBInstance", "UpdateNodegroupConfig", "nodepools"]
    waits = (await cluster.sleep_status(ns))["waitingFor"]
    assert ("Databases", "legacy") in [(each["stage"], each["name"]) for each in waits]
    slow.end()
    await turn(owner, policy, DAY, "Awake")
    assert (sorted(changes[3:5]), changes[5:]) == (
        ["StartInstances", "UpdateService"],
        ["deployments"],
    )
    assert await owner.are("awake", *things)
    assert await cluster.spec(pool, "limits") == {"cpu": 64}


async def test_the_ledger_counts_each_member_of_a_cluster_or_group_by_its_size(owner, cluster, ns):
    legacy = owner.legacy
    things = [await legacy.make(e) for e in ("DBCluster", "AutoScalingGroup", "RedshiftCluster")]
    for size in "db.r6g.large", "db.r6g.large", "db.r6g.xlarge":
        member = {"DBClusterIdentifier": things[0].id, "Engine": "aurora-postgresql"}
        await legacy.make("DBInstance", DBInstanceClass=size, **member)
    things.append(await legacy.make("DBInstance", MultiAZ=True))
    things.append(await legacy.make("EC2Instance", InstanceType="m5.large"))
    await legacy.make("EC2Instance", tags={"ebbtide:keep-awake": ""})
    await owner.start(controllers="schedules,aws")
    await owner.target(*things)
    await cluster.create(policy := o.policy(namespace=ns, gracePeriod="0s", **NIGHT))
    await owner.reach("asleep", *things)

    async def stopped():
        ledger = await cluster.get(o.ledger(ns)) or {"status": {}}
        return ledger["status"].get("sleeping", {}).get("machines")

    machines = {"database/db.r6g.large": 2, "database/db.r6g.xlarge": 1, "database/ra3.xlplus": 1}
    machines |= {"database/db.t3.medium": 2, "server/t3.micro": 3, "server/m5.large": 1}
    await owner.eventually(stopped, machines)
    await turn(owner, policy, DAY, "Awake")
    await owner.eventually(stopped, None)


async def test_a_database_on_ec2_gets_an_order_of_its_own(owner, cluster, ns):
    database, application = [await owner.legacy.make("EC2Instance") for _ in range(2)]
    await owner.start(controllers="schedules,aws")
    await owner.target(application)
    await owner.target(database, name="db", ids=[database.id], annotations={o.WAKE_ORDER: "-1"})
    await cluster.create(policy := o.policy(namespace=ns, gracePeriod="0s", **NIGHT))
    await turn(owner, policy, NIGHT, "Asleep")
    await owner.delete(policy)
    await owner.reach("awake", database, application)
    order = [call.parameters["InstanceId.1"] for call in owner.wire.seen(writes)]
    assert order == [application.id, database.id, database.id, application.id]


async def test_a_database_that_cannot_start_delays_the_workloads_but_not_the_servers(
    owner, cluster, ns
):
    database, host = [await owner.legacy.make(each) for each in ("DBInstance", "EC2Instance")]
    await owner.start(controllers="schedules,aws")
    await owner.target(database, host)
    await cluster.create(web := o.deployment(ns))
    await cluster.create(policy := o.policy(namespace=ns, gracePeriod="0s", **NIGHT))
    await turn(owner, policy, NIGHT, "Asleep")
    owner.wire.inject(error("InsufficientDBInstanceCapacity"), when=calls("StartDBInstance"))
    await cluster.patch(policy, spec=DAY)
    await owner.reach("awake", host)
    assert await cluster.replicas(web) == 0
    owner.wire.heal()
    await owner.eventually(lambda: cluster.replicas(web), 3)
    assert await owner.are("awake", database)


async def test_shared_nodes_sleep_after_their_dependants_and_start_before_them(
    owner, cluster, proxy, ns
):
    group, team = await owner.legacy.make("EKSNodeGroup"), await cluster.namespace()
    await cluster.patch(o.namespace(ns), metadata={"labels": {"ebbtide.io/shared": "true"}})
    await owner.start(controllers="schedules,aws")
    await owner.target(group)
    await cluster.create(web := o.deployment(team))
    await cluster.create(
        policy := o.policy(namespace=team, dependsOn=[ns], gracePeriod="0s", **DAY)
    )
    await owner.eventually(lambda: cluster.state(team), "Awake")
    changes = record_changes(owner, proxy)
    await cluster.create(o.policy(namespace=ns, gracePeriod="0s", **NIGHT))
    await owner.eventually(lambda: cluster.state(ns), "Awake")

    await turn(owner, policy, NIGHT, "Asleep")
    await cluster.patch(policy, spec=DAY)
    await owner.eventually(lambda: cluster.replicas(web), 3)
    assert changes == ["deployments", *["UpdateNodegroupConfig"] * 2, "deployments"]


@pytest.mark.parametrize(
    ("spec", "at_night"),
    [
        ({}, {"limits": {"cpu": "0"}}),
        ({"limits": {"memory": "1Ti"}}, {"limits": {"cpu": "0", "memory": "1Ti"}}),
        ({"limits": {"cpu": "100"}}, {"limits": {"cpu": "0"}}),
        ({"replicas": 4, "limits": {"nodes": 9}}, {"replicas": 0, "limits": {"nodes": 9}}),
    ],
)
async def test_a_node_pool_comes_back_exactly_and_can_still_be_applied(
    start, cluster, ns, spec, at_night
):
    pool, unlabelled = o.node_pool(ns, ns, **spec), o.node_pool(f"{ns}-other", "")
    await cluster.apply(pool, unlabelled)
    await start()
    await cluster.create(policy := o.policy(namespace=ns, gracePeriod="0s", **NIGHT))

    async def now(obj=pool):
        stored = await cluster.get(obj)
        managers = {each["manager"] for each in stored["metadata"]["managedFields"]}
        return stored["spec"], managers

    await eventually(lambda: cluster.state(ns), "Asleep")
    assert (await now())[0] == {"template": {}} | at_night
    await cluster.patch(policy, spec=DAY)
    await eventually(now, (pool["spec"], {"deployer"}))
    assert await cluster.marks(pool) == {"ebbtide.io/namespace": ns}
    assert (await cluster.get(unlabelled))["metadata"]["generation"] == 1
    await cluster.apply(o.node_pool(ns, ns, **spec | {"limits": {"cpu": "7"}}))


async def test_a_pod_of_another_namespace_keeps_a_pool_awake_and_restore_wakes_it(
    start, cluster, ns, admin_kubeconfig
):
    pool, other = o.node_pool(ns, ns, limits={"cpu": "100"}), await cluster.namespace()
    node = o.node(f"node-{ns}", labels={"karpenter.sh/nodepool": ns})
    operator = await start()
    await cluster.create(pool, node, pod := o.pod_on(node, other, "coredns"))
    await cluster.create(policy := o.policy(namespace=ns, gracePeriod="0s", **NIGHT))
    said = f"NodePool {ns} is kept awake by Pod {other}/coredns."
    await eventually(lambda: cluster.condition(policy, "Asleep", "message"), said)
    assert await cluster.spec(pool, "limits") == {"cpu": "100"}
    await cluster.delete(pod)
    await eventually(lambda: cluster.spec(pool, "limits"), {"cpu": "0"})

    await operator.stop()
    variables = {"KUBECONFIG": str(admin_kubeconfig)}
    assert "Nothing carries" in (await ebbtide("restore", "-n", other, **variables)).out
    assert "Restored 1 NodePool" in (await ebbtide("restore", "-n", ns, **variables)).out
    assert await cluster.spec(pool, "limits") == {"cpu": "100"}
