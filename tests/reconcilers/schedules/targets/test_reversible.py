"""After a night an object is as it was, and so is the ownership of its fields."""

import asyncio
import json
import random

import pytest

from ebbtide.reconcilers.framework.api.status import merge_patch
from tests.support import chart
from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.schedules.world import merged
from tests.support.servers.proxy import answer, writes
from tests.support.waiting import eventually

TOOLS = ("create", "client-side", "server-side")
BROKERS = "example.com/v1/brokers/Broker"
COUNTERS = "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"
ENTRIES = [
    o.brokers(
        setFields=[
            {"path": "/spec/pools/*/count", "value": 0},
            {"path": "/spec/limits", "value": {"cpu": 0}},
            {"path": "/spec/off/since", "value": 1},
            {"path": "/metadata/annotations/example.com~1off", "value": "on"},
        ]
    )
]


def examples(ns, name, choose):
    """Yield one object of each kind, with two patches that set the field which a night sets."""

    def spec(field, *values):
        return [{"spec": {field: value}} for value in values]

    def annotation(key, *values):
        return [{"metadata": {"annotations": {key: value}}} for value in values]

    def varied(obj, *patches):
        return merged(obj, choose([{}, *patches]))

    floor, no_count = annotation(o.SLEEP_REPLICAS, "1")[0], spec("replicas", None)[0]
    order = annotation(o.WAKE_ORDER, "-1")[0]
    yield varied(o.deployment(ns, name, 2), floor, no_count, order), spec("replicas", 3, 1)
    yield varied(o.stateful_set(ns, name, 2), floor, no_count), spec("replicas", 1, 2)
    yield varied(o.rollout(ns, f"canary-{name}"), no_count), spec("replicas", 5, 6)
    yield varied(o.cron_job(ns, name), *spec("suspend", None)), spec("suspend", False, True)
    selectors = [{"spec": {"nodeSelector": {"disk": disk}}} for disk in ("ssd", "hdd", "nvme")]
    first, *later = spec("template", *selectors)
    yield varied(o.daemon_set(ns, name, sleeps=True), first), later
    policies = [{"scaleUp": {"selectPolicy": policy}} for policy in ("Min", "Max")]
    yield o.hpa(ns, name, policy=choose([None, "Min"])), spec("behavior", *policies)
    scaler = o.scaled_object(ns, name, paused=choose([None, "2"]))
    yield scaler, annotation(o.PAUSED_REPLICAS, "4", "5")
    yield o.scaled_job(ns, name, paused=choose([None, "false"])), annotation(o.PAUSED, "False", "0")
    for source in o.kustomization(ns, name), o.helm_release(ns, name):
        yield varied(source, *spec("suspend", False)), spec("suspend", False, True)
    healing = [{"automated": {"selfHeal": each}} for each in (True, True, False)]
    first, *later = spec("syncPolicy", *healing)
    yield merged(o.application(ns, name, ns), first), later
    broker = varied(o.broker(ns, name), *spec("limits", {"cpu": 2, "memory": 4}))
    yield broker, spec("pools", [{"count": 7}], [{"count": 8}])


class Tools:
    def __init__(self, cluster, sandbox):
        self._cluster, self._sandbox = cluster, sandbox

    async def write(self, tool, manifests, *, is_new=False):
        """No tool is given a flag that would force its way past a conflict."""
        if tool == "create":
            for each in manifests:
                await (self._cluster.create(each) if is_new else self._cluster.patch(each, **each))
            return
        flags = ["--server-side", "--field-manager=deployer"] if tool == "server-side" else []
        text = "".join(map(json.dumps, manifests))
        await asyncio.to_thread(
            self._sandbox.kubectl, "apply", "--validate=false", *flags, "-f", "-", stdin=text
        )


@pytest.fixture
async def tools(cluster, sandbox, ns):
    yield Tools(cluster, sandbox)
    kinds = "deploy,sts,cj,ds,hpa,rollouts,scaledobjects,scaledjobs,brokers"
    kinds += ",kustomizations,helmreleases,applications"
    await asyncio.to_thread(sandbox.kubectl, "delete", kinds, "--all", "-n", ns, "--wait=false")


async def state(cluster, manifests):
    """All of each object that is not its status, or a counter or time that the server keeps."""
    found = {}
    for obj in await asyncio.gather(*map(cluster.get, manifests)):
        metadata = obj["metadata"]
        for counter in COUNTERS:
            metadata.get("annotations", {}).pop(counter, None)
        found[f"{obj['kind']} {metadata['name']}"] = {
            "spec": obj["spec"],
            "labels": metadata.get("labels"),
            "annotations": metadata.get("annotations") or None,
            "owners": {
                (each["manager"], each["operation"], each.get("subresource")): each["fieldsV1"]
                for each in metadata["managedFields"]
                if each.get("subresource") != "status"
            },
        }
    return found


def owners_of_replicas(obj):
    return o.owners(obj, "replicas")


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3))])
async def test_a_night_leaves_every_kind_as_it_was_whichever_tool_made_it(
    crds, sandbox, cluster, ns, tools, start, set_clock, admin_kubeconfig, seed
):
    choose = random.Random(seed).choice
    made = {tool: list(examples(ns, tool, choose)) for tool in TOOLS}
    everything = [manifest for each in made.values() for manifest, _ in each]
    await asyncio.gather(*(tools.write(t, [m for m, _ in made[t]], is_new=True) for t in TOOLS))
    options = {"ebbtide.io/pause-self-heal": "true", "ebbtide.io/wake-timeout": "1h"}
    gitops = {"argoCD": {"namespace": ns, "warmupTimeout": "1s"}, "fluxCD": {"warmupTimeout": "1s"}}
    schedule = o.schedule(namespace=ns, annotations=options, customResources=ENTRIES, **gitops)
    before = await state(cluster, everything)
    await cluster.create(schedule)
    set_clock("Mon 22:00")
    await start(kubeconfig=admin_kubeconfig, custom_resources=BROKERS)

    async def asleep():
        async def obstacle():
            reason = await cluster.condition(schedule, "Asleep")
            return reason != "Asleep" and await cluster.status(schedule, "conditions")

        await eventually(obstacle, False)

    await asleep()
    at_night = await state(cluster, everything)
    assert [name for name in before if at_night[name] == before[name]] == []
    set_clock("Tue 08:00")

    async def differences():
        now = await state(cluster, everything)
        return {name: p for name in before if (p := merge_patch(before[name], now[name]))}

    await eventually(differences, {})

    async def edit(turn):
        edited = {tool: [merged(m, edits[turn]) for m, edits in made[tool]] for tool in TOOLS}
        await asyncio.gather(*(tools.write(tool, edited[tool]) for tool in TOOLS))

    set_clock("Tue 22:00")
    await asleep()
    await edit(0)
    await eventually(lambda: cluster.condition(schedule, "Asleep"), "GracePeriod")
    assert [await cluster.replicas(o.deployment(ns, tool)) for tool in TOOLS] == [3, 3, 3]
    await cluster.delete(schedule)
    await eventually(lambda: cluster.get(schedule), None)
    await edit(1)
    for manifest, edits in (pair for each in made.values() for pair in each):
        stored = await cluster.get(manifest)
        assert merged(stored, edits[1]) == stored
        assert o.FIELD_OWNERS not in o.marks_of(stored)


async def test_helm_upgrades_and_rolls_back_at_night_and_afterwards(
    cluster, ns, start, set_clock, sandbox, tmp_path
):
    web, folder = o.deployment(ns), tmp_path / "chart"
    template = json.dumps(web).replace('"replicas": 3', '"replicas": {{ .Values.count }} ')
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: web, version: 1.0.0}")
    (folder / "templates/web.yaml").write_text(template.replace("/app", "/{{ .Values.image }}"))

    async def helm(*words):
        await asyncio.to_thread(chart.helm, *words, "-n", ns, "--kubeconfig", sandbox.kubeconfig)

    async def upgrade(image, count):
        await helm("upgrade", "--install", "web", folder, "--set", f"image={image},count={count}")
        assert await cluster.replicas(web) == count

    await upgrade("v1", 2)
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    await upgrade("v2", 2)
    await eventually(lambda: cluster.condition(schedule, "Asleep"), "GracePeriod")
    set_clock("Mon 23:00")
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    set_clock("Tue 08:00")
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    await upgrade("v2", 1)
    set_clock("Tue 22:00")
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    await cluster.delete(schedule)
    await eventually(lambda: cluster.get(schedule), None)
    await helm("rollback", "web", "1")
    assert await cluster.replicas(web) == 2
    await helm("uninstall", "web")


def is_second_write(call):
    return writes()(call) and "managedFields" in (call.body or {}).get("metadata", {})


@pytest.mark.slow
@pytest.mark.parametrize("healer", ["operator", "restore"])
async def test_a_kill_between_the_two_writes_heals(
    cluster, ns, start, set_clock, proxy, admin_kubeconfig, healer
):
    await cluster.apply(web := o.deployment(ns))
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    before = await state(cluster, [web])

    async def killed_after_scaling_to(replicas):
        proxy.inject(answer(500), when=is_second_write)
        operator = await start()
        await eventually(lambda: cluster.replicas(web), replicas)
        await eventually(lambda: cluster.status(schedule, "state") if replicas == 0 else gone())
        await operator.kill()
        proxy.heal()
        assert owners_of_replicas(await cluster.get(web)) == {"ebbtide"}

    async def gone():
        return await cluster.get(schedule) is None

    async def owners():
        return owners_of_replicas(await cluster.get(web))

    set_clock("Mon 22:00")
    await killed_after_scaling_to(0)
    operator = await start()
    await eventually(owners, {"deployer"})
    await operator.kill()

    await cluster.delete(schedule)
    await killed_after_scaling_to(3)
    if healer == "operator":
        await start()
    else:
        assert (await ebbtide("restore", "-n", ns, KUBECONFIG=str(admin_kubeconfig))).code == 0
    await eventually(lambda: state(cluster, [web]), before)


async def test_what_an_earlier_version_took_is_given_back_without_a_schedule(cluster, ns, start):
    created, applied = o.deployment(ns, "created"), o.deployment(ns, "applied")
    autoscaled = merged(o.deployment(ns, "autoscaled"), {"spec": {"replicas": None}})
    await cluster.create(created)
    await cluster.apply(applied, autoscaled)
    before = await state(cluster, [created, autoscaled])
    for each in created, applied, autoscaled:
        for replicas in 0, 3:
            await cluster.patch_as("ebbtide", each, spec={"replicas": replicas})
    await start()

    async def owners():
        return [owners_of_replicas(await cluster.get(e)) for e in (created, applied, autoscaled)]

    await eventually(owners, [{"Python"}, set(), set()])
    await cluster.apply(merged(applied, {"spec": {"replicas": 1}}), autoscaled)
    assert [await cluster.replicas(each) for each in (applied, autoscaled)] == [1, 3]
    before["Deployment autoscaled"]["spec"]["replicas"] = 3
    assert await state(cluster, [created, autoscaled]) == before


async def test_only_an_applied_object_costs_a_second_write(cluster, ns, start, set_clock, proxy):
    things = [o.cron_job(ns, "created"), o.cron_job(ns, "applied")]
    await cluster.create(things[0], schedule := o.schedule(namespaces=[ns]))
    await cluster.apply(things[1])
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    set_clock("Tue 08:00")
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    names = [call.name for call in proxy.seen(writes("cronjobs")) if call.status == 200]
    assert (names.count("created"), names.count("applied")) == (2, 4)


async def test_a_power_annotation_from_a_manifest_can_still_be_applied(
    cluster, ns, start, set_clock
):
    await cluster.apply(database := o.postgres(ns, annotations={o.POWER: "awake"}))
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep"), "GoingToSleep")
    assert (await cluster.mark(database, o.POWER)).startswith("asleep ")
    await cluster.apply(database)
    assert await cluster.mark(database, o.POWER) == "awake"


TOO_LONG = {
    "manager": "x" * 200,
    "operation": "Update",
    "apiVersion": "apps/v1",
    "fieldsV1": {"f:spec": {"f:replicas": {}}},
}
SPOILT = {"not-json": "{", "not-entries": "[7]", "refused-manager": json.dumps([TOO_LONG])}


async def test_a_spoilt_record_keeps_nothing_asleep(cluster, ns, start, set_clock):
    webs = [o.deployment(ns, name) for name in SPOILT]
    await cluster.create(*webs, schedule := o.schedule(namespaces=[ns]))
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    for web, record in zip(webs, SPOILT.values(), strict=True):
        await cluster.patch(web, metadata={"annotations": {o.FIELD_OWNERS: record}})
    set_clock("Tue 08:00")
    for web in webs:
        await eventually(lambda web=web: cluster.marks(web), {})
        assert await cluster.replicas(web) == 3
