"""`ebbtide preview`, `ebbtide restore` and the dry run, with no operator that may write."""

import json
from pathlib import Path

import pytest
import yaml

from tests.support import objects as o
from tests.support.aws.wire import calls, error, rewrite, writes
from tests.support.operator import Program
from tests.support.servers import proxy as kube

EXAMPLE = Path(__file__).parents[3] / "examples/sleep-targets.yaml"


async def test_a_preview_says_what_would_stop_and_what_would_not(owner, cluster, proxy, tmp_path):
    legacy = owner.legacy
    group, database = await legacy.make("AutoScalingGroup"), await legacy.make("DBInstance")
    protected = await legacy.make("EC2Instance", DisableApiStop=True)
    scratch = await legacy.make(
        "EC2Instance", InstanceType="i3.large", tags={"Name": "\u202ecache"}
    )
    ours = await legacy.make("EC2Instance", tags={"Schedule": "office"})
    rival = await legacy.make("EC2Instance", tags={"Schedule": "office"})
    node = o.node(f"node-{owner.ns}", machine=ours.id)
    labels = {"app.kubernetes.io/name": "ebbtide"}
    await cluster.create(node, o.pod_on(node, "default", f"ebbtide-{owner.ns}", labels=labels))
    (file := tmp_path / "target.yaml").write_text(
        yaml.safe_dump(next(yaml.safe_load_all(EXAMPLE.read_text())))
    )

    shown = await owner.command("preview", "-f", file, "-n", owner.ns, "-o", "json")
    (preview,) = json.loads(shown.out)
    assert (shown.code, preview["optInTag"]) == (0, f"ebbtide:namespace=sandbox/{owner.ns}")
    assert {r["id"]: (r["atNight"], r["reason"], r["size"]) for r in preview["resources"]} == {
        group.id: ("Stop", "", {"min": 2, "desired": 3, "max": 5}),
        database.id: ("Stop", "", {}),
        rival.id: ("Stop", "", {}),
        protected.id: ("Skip", "Protected", {}),
        scratch.id: ("Skip", "ConsentRequired", {}),
        ours.id: ("Skip", "RunsOperator", {}),
    }
    text = (await owner.command("preview", "-f", file, "-n", owner.ns)).out
    assert "min=2 desired=3 max=5" in text
    assert f"{rival.id}: Its tag Schedule suggests" in text
    assert "\u202e" not in text
    assert owner.wire.seen(writes) + proxy.seen(kube.writes()) == []


async def test_a_preview_names_what_is_missing(owner, cluster):
    assert "--cluster-name" in (await owner.command("preview", EBBTIDE_CLUSTER_NAME="")).err
    assert "no sleep target" in (await owner.command("preview", "-n", owner.ns)).err
    await cluster.create(o.sleep_target(owner.ns))
    await cluster.delete(owner.grant)
    shown = await owner.command("preview", "-n", owner.ns)
    assert (shown.code, "No NamespaceGrant gives" in shown.err) == (1, True)


async def test_the_example_is_valid_and_has_a_plan(owner):
    assert "2 objects valid" in (await owner.command("validate", "-f", EXAMPLE)).out
    planned = await owner.command("plan", "-f", EXAMPLE)
    assert planned.out.count("ebbtide:namespace=sandbox/default") == 2


async def test_a_dry_run_logs_each_resource_and_writes_nowhere(
    owner, cluster, proxy, kubeconfig_of, tmp_path
):
    group = await owner.legacy.make("AutoScalingGroup")
    asleep = {o.POWER: "asleep"}
    await cluster.create(o.sleep_target(owner.ns, types=[group.type], annotations=asleep))
    areas, variables = "schedules,aws,openstack", owner.variables
    flags = "--dry-run", f"--controllers={areas}", "--log-format=json"
    kubeconfig = kubeconfig_of(controllers=areas)
    async with Program.running(
        kubeconfig, tmp_path / "log", *flags, variables=variables
    ) as program:
        (line,) = await owner.eventually(lambda: program.logged("dry run"))
    size = "min=2 desired=3 max=5"
    assert line["would"] == f"put AutoScalingGroup {group.id} to sleep at night ({size})"
    assert owner.wire.seen(writes) + proxy.seen(kube.writes()) == []


async def test_a_target_can_be_a_dry_run_by_itself(owner):
    host = await owner.legacy.make("EC2Instance")
    await owner.start()
    target = await owner.target(host, dryRun=True)
    await owner.ask(target, "asleep")
    await owner.shows(target, host, "Skipped", "DryRun")
    assert owner.wire.seen(writes) == []


@pytest.fixture
async def night(owner, cluster):
    """A policy has put everything to sleep, and the operator has gone."""
    things = [await owner.legacy.make(t) for t in ("AutoScalingGroup", "ECSService", "DBInstance")]
    await owner.start(controllers="schedules,aws")
    target = await owner.target(*things)
    await cluster.create(web := o.deployment(owner.ns))
    await cluster.create(o.policy(namespace=owner.ns, awake=[], gracePeriod="0s"))
    await owner.eventually(lambda: cluster.status(target, "asleep"), 3)
    await owner.operator.stop()
    owner.wire.calls.clear()
    return target, web, things


async def test_restore_wakes_everything_in_order_with_no_operator(owner, cluster, night):
    target, web, things = night
    replicas = []

    async def look(call):
        replicas.append(await cluster.replicas(web))

    owner.wire.inject(kube.before(look), when=writes)
    done = await owner.command("restore", "-n", owner.ns, "--timeout", "1m")
    assert (done.code, "Woke 3 cloud resources." in done.out) == (0, True), done.err
    assert await owner.are("awake", *things)
    assert (owner.wire.operations()[0], replicas) == ("StartDBInstance", [0, 0, 0])
    assert (await cluster.replicas(web), await owner.saved(target)) == (3, None)
    assert "Nothing carries" in (await owner.command("restore", "-n", owner.ns)).out


async def test_restore_starts_everything_even_if_it_cannot_wait_and_can_be_run_again(
    owner, cluster, night
):
    target, web, things = night

    def after_the_start(call):
        return call.operation == "DescribeDBInstances" and owner.writes_about(things[2])

    slow = owner.wire.inject(rewrite((">available<", ">starting<")), when=after_the_start)
    done = await owner.command("restore", "-n", owner.ns, "--timeout", "0s")
    assert (done.code, f"DBInstance {things[2].id} (It is starting)" in done.err) == (1, True)
    assert (await owner.are("awake", *things), await cluster.replicas(web)) == (True, 3)
    assert list(await owner.saved(target)) == [things[2].id]
    slow.end()
    assert (await owner.command("restore", "-n", owner.ns)).code == 0


async def test_restore_needs_neither_the_target_nor_the_grant(owner, cluster, night):
    target, _, things = night
    await cluster.patch(target, metadata={"finalizers": None})
    for each in target, owner.grant:
        await cluster.delete(each)
    expired = owner.wire.inject(error("AccessDenied", status=403), when=calls("GetCallerIdentity"))
    done = await owner.command("restore", "-n", owner.ns, "--timeout", "0s")
    assert (done.code, "AccessDenied" in done.err, len(await owner.saved(target))) == (1, True, 3)
    expired.end()
    assert (await owner.command("restore", "-n", owner.ns)).code == 0
    assert await owner.are("awake", *things)
