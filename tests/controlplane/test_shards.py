"""Two releases, each with its own shard, ServiceAccount and Lease."""

import pytest

from tests.support import chart
from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.servers.proxy import writes
from tests.support.waiting import eventually

SHARD = "ebbtide.io/shard"


def in_shard(shard, manifest):
    manifest["metadata"]["labels"] = {SHARD: shard}
    return manifest


@pytest.fixture
async def home(cluster):
    return await cluster.namespace("operator")


@pytest.fixture
async def shards(start, home, set_clock):
    set_clock("Mon 22:00")
    return {
        shard: await start(shard=shard, operator_namespace=home, leader_elect=True)
        for shard in ("default", "blue")
    }


@pytest.fixture
def writers(sandbox, home, proxy):
    """The shards that wrote to Deployments in a namespace, in order and without repeats."""

    def writers(namespace):
        names = {chart.token(sandbox, home, s, "schedules"): s for s in ("default", "blue")}
        calls = proxy.seen(writes("deployments", namespace=namespace))
        return list(dict.fromkeys(names[call.token] for call in calls))

    return writers


async def test_two_shards_divide_the_work(cluster, shards, writers, home):
    plain, blue, green = [await cluster.namespace() for _ in range(3)]
    await cluster.create(*(o.deployment(name) for name in (plain, blue, green)))
    await cluster.create(
        nobodys := in_shard("green", o.schedule("green", namespaces=[green])),
        o.schedule("plain", namespaces=[plain]),
        in_shard("blue", o.schedule("blue", namespaces=[blue])),
    )
    for name in plain, blue:
        await eventually(lambda n=name: cluster.replicas(o.deployment(n)), 0)
    assert [writers(name) for name in (plain, blue, green)] == [["default"], ["blue"], []]
    assert await cluster.status(nobodys) == {"observedGeneration": -1}

    leases = await cluster.list(o.manifest("coordination.k8s.io/v1", "Lease", home, ""))
    holders = {lease["metadata"]["name"]: lease["spec"]["holderIdentity"] for lease in leases}
    assert set(holders) == {"ebbtide-schedules-default", "ebbtide-schedules-blue"}
    assert len(set(holders.values())) == 2

    async def reported(shard):
        samples = await shards[shard].samples()
        return {s.labels["name"] for s in samples if s.name == "ebbtide_object_condition"}

    await eventually(lambda: reported("default"), {"plain"})
    await eventually(lambda: reported("blue"), {"blue"})


@pytest.mark.slow
async def test_a_namespace_schedule_takes_precedence_across_shards(cluster, ns, shards, proxy):
    await cluster.create(web := o.deployment(ns), office := o.schedule(namespaces=[ns]))
    await eventually(lambda: cluster.replicas(web), 0)

    async def owner():
        return (await cluster.mark(web, o.OWNER)).partition("/")[0]

    await cluster.create(own := in_shard("blue", o.schedule("own", namespace=ns)))
    await eventually(owner, "LightsOutNamespaceSchedule")
    await eventually(lambda: cluster.status(office, "takenOverNamespaces"), [ns])
    written = [call.reply for call in proxy.seen(writes("deployments")) if call.reply]
    assert {reply["spec"]["replicas"] for reply in written if "spec" in reply} == {0}

    await cluster.patch(own, spec=o.ALWAYS_UP)
    await eventually(lambda: cluster.replicas(web), 3)
    assert await cluster.status(office, "state") == "Down"
    await cluster.patch(office, metadata={"annotations": {o.GRACE_PERIOD: "0s"}})
    await cluster.delete(own)
    await eventually(lambda: cluster.replicas(web), 0)
    assert await owner() == "LightsOutSchedule"


@pytest.mark.slow
async def test_a_schedule_moves_to_another_shard_in_its_sleep(cluster, ns, shards, writers):
    await cluster.create(web := o.deployment(ns), office := o.schedule(namespaces=[ns]))
    await eventually(lambda: cluster.condition(office, "Asleep", "status"), "True")
    await cluster.patch(office, metadata={"labels": {SHARD: "blue"}})
    await eventually(lambda: shards["default"].metric("lightsout_schedule_state"), None)
    await cluster.patch(office, spec=o.ALWAYS_UP)
    await eventually(lambda: cluster.replicas(web), 3)
    assert writers(ns) == ["default", "blue"]


@pytest.mark.slow
async def test_status_names_a_shard_that_has_no_operator(cluster, ns, shards, admin_kubeconfig):
    await cluster.create(plain := o.schedule(namespaces=[ns]))
    await cluster.create(in_shard("green", o.schedule("green", namespaces=[ns])))
    await eventually(lambda: cluster.status(plain, "state"))
    output = (await ebbtide("status", KUBECONFIG=str(admin_kubeconfig))).out
    assert "No operator holds the Lease of the shard green." in output
    assert "shard default" not in output
