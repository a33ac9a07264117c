"""With the real CRDs of lightsout, Argo CD, Flux, KEDA and Cluster API in place of ours."""

import pytest
import yaml

from ebbtide.controlplane.crds import schema
from ebbtide.reconcilers import areas
from tests.support import objects as o
from tests.support.servers import sandboxes
from tests.support.servers.proxy import writes
from tests.support.waiting import eventually


@pytest.fixture(scope="module", params=[".", "lightsout-later"], ids=["older", "later"])
def lightsout_crds(request, upstream):
    return sorted((upstream / "schedules" / request.param).glob("lightsout.*.yaml"))


@pytest.fixture(scope="module")
def sandbox(upstream, lightsout_crds, tmp_path_factory):
    folder = upstream / "schedules"
    gitops = [
        folder / "application-crd.yaml",
        folder / "keda.sh_scaledobjects.yaml",
        *folder.glob("*.fluxcd.io_*.yaml"),
    ]
    machines = upstream / "addons/crds/cluster.x-k8s.io_machinedeployments.yaml"
    texts = [file.read_text() for file in [*gitops, machines, *lightsout_crds]]
    crds = [each for text in texts for each in yaml.load_all(text, yaml.CSafeLoader) if each]
    with sandboxes.running(tmp_path_factory.mktemp("upstream"), crds=crds) as sandbox:
        yield sandbox


def fields(node, path=""):
    for name, child in node.get("items", node).get("properties", {}).items():
        yield f"{path}.{name}", (child.get("type"), child.get("default"))
        yield from fields(child, f"{path}.{name}")


def test_our_spec_has_every_field_of_theirs_with_its_type_and_default(lightsout_crds):
    ours = {kind.resource.kind: schema(kind) for kind in areas.kinds()}
    for file in lightsout_crds:
        spec = yaml.safe_load(file.read_text())["spec"]
        theirs = dict(
            fields(spec["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"])
        )
        mine = dict(fields(ours[spec["names"]["kind"]]["properties"]["spec"]))
        assert {path: mine.get(path) for path in theirs} == theirs
        if "later" in str(file):
            assert mine.keys() == theirs.keys()


@pytest.mark.slow
async def test_a_whole_cycle_and_then_silence(cluster, ns, start, set_clock, proxy, lightsout_crds):
    own = await cluster.namespace()
    owner = await cluster.create(o.manifest("v1", "ConfigMap", ns, "owner"))
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "controller": True}
    owned = o.stateful_set(ns)
    owned["metadata"]["ownerReferences"] = [reference | {"uid": owner["metadata"]["uid"]}]
    sources = [o.application(ns, "app", ns), o.kustomization(ns, "app"), o.helm_release(ns, "app")]
    schedule = o.schedule(namespaces=[ns, own], argoCD={"namespace": ns}, fluxCD={})
    await cluster.create(web := o.deployment(ns), owned, *sources, schedule)
    await cluster.create(theirs := o.schedule(namespace=own))
    set_clock("Mon 22:00")
    operator = await start()
    for each in schedule, theirs:
        await eventually(lambda s=each: cluster.condition(s, "Asleep", "status"), "True")
    assert await cluster.replicas(web) == 0
    assert await cluster.replicas(owned) == (2 if "later" in str(lightsout_crds[0]) else 0)
    assert {await cluster.mark(source, o.STATE) for source in sources} == {"down"}
    assert await cluster.status(schedule, "takenOverNamespaces") is None
    assert own in await cluster.condition(schedule, "Ready", "message")

    await operator.stop()
    proxy.calls.clear()
    operator = await start()
    name = "controller_runtime_reconcile_total"
    await eventually(lambda: operator.metric(name, controller="schedules"), 2)
    assert proxy.seen(writes()) == []

    set_clock("Tue 08:00")
    for thing in web, owned, *sources:
        await eventually(lambda t=thing: cluster.marks(t), {})
    assert [await cluster.replicas(web), await cluster.replicas(owned)] == [3, 2]


@pytest.mark.slow
async def test_keda_machines_and_self_heal_are_put_back_exactly(cluster, ns, start, set_clock):
    app = o.application(ns, "app", ns)
    app["spec"]["syncPolicy"] = {"automated": {"selfHeal": True, "prune": True}}
    machines = o.machine_deployment(ns, annotations={o.SLEEP_REPLICAS: "1"})
    things = [o.scaled_object(ns), o.scaled_object(ns, "api", paused="2"), app, machines]
    options = {"ebbtide.io/pause-self-heal": "true"}
    schedule = o.schedule(namespaces=[ns], argoCD={"namespace": ns}, annotations=options)
    await cluster.create(o.deployment(ns), o.deployment(ns, "api"), *things, schedule)

    async def look():
        stored = [await cluster.get(thing) for thing in things]
        return [(each["metadata"].get("annotations", {}), each["spec"]) for each in stored]

    before = await look()
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    (web, _), (api, _), (_, synced), (_, pool) = await look()
    assert (web[o.PAUSED_REPLICAS], api[o.PAUSED_REPLICAS], pool["replicas"]) == ("0", "0", 1)
    assert synced["syncPolicy"] == {"automated": {"selfHeal": False, "prune": True}}

    set_clock("Tue 08:00")
    await eventually(lambda: cluster.replicas(machines), 3)
    await cluster.patch_status(machines, readyReplicas=3)
    await eventually(look, before)


@pytest.mark.slow
async def test_what_their_schema_admits_is_refused_by_name(cluster, ns, start):
    limit = {"batchSize": 1, "delayBetweenBatches": "1d"}
    selector = {"matchExpressions": [{"key": "a", "operator": "Like"}]}
    bad = {
        "spec.upscale": o.schedule("a", namespaces=[ns], upscale="TZ=UTC"),
        "spec.timezone": o.schedule("b", namespaces=[ns], timezone="Mars/Olympus"),
        "spec.upscaleRateLimit.delayBetweenBatches": o.schedule(
            "c", namespace=ns, upscaleRateLimit=limit
        ),
        "spec.excludeLabels.matchExpressions[0].operator": o.schedule(
            "d", namespace=ns, excludeLabels=selector
        ),
        "spec.argoCD.warmupTimeout": o.schedule("e", namespace=ns, argoCD={"warmupTimeout": "0s"}),
        "spec": o.schedule("f"),
        "metadata.name": o.schedule("g" * 64, namespaces=[ns]),
    }
    await cluster.create(*bad.values())
    await start()
    for field, schedule in bad.items():
        message = await eventually(lambda s=schedule: cluster.condition(s, "Ready", "message"))
        assert message.startswith(f"{field}: ")
        await cluster.delete(schedule)
        await eventually(lambda s=schedule: cluster.get(s), None)
