"""Waking on request on the real API server, with the chart's rights for both processes."""

import asyncio
import json
from pathlib import Path

import pytest
import yaml

from tests.support import chart
from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.ondemand import objects as n
from tests.support.ondemand.staging import POD_ADDRESS, WAKER_ADDRESS
from tests.support.ondemand.wakers import JSON, press, visit
from tests.support.servers.proxy import answer, lists, writes
from tests.support.waiting import eventually

EXAMPLE = Path(__file__).parents[4] / "examples/on-demand.yaml"


async def shown(port, field="state"):
    return (await visit(port, headers=JSON | {"X-Ebbtide-Ignore": "test"})).json[field]


async def asleep(staging, ns):
    """Wait until the waker says that a namespace is asleep, and return its port."""
    port = await staging.port(ns)
    await eventually(lambda: shown(port), "Asleep")
    return port


async def test_the_example_wakes_in_order_at_the_button_and_sleeps_an_hour_later(
    staging, cluster, set_clock, proxy, admin_kubeconfig
):
    ns, shared = await cluster.namespace(env="preview"), await cluster.namespace()
    policy = yaml.safe_load(EXAMPLE.read_text())
    theirs = n.service(ns), n.ingress(ns)
    await cluster.create(o.deployment(ns, replicas=1), database := o.postgres(ns), *theirs, policy)
    await cluster.create(o.deployment(shared, replicas=1), staging.policy(shared, awake=[]))
    await cluster.patch(policy, spec={"dependsOn": [shared], "gracePeriod": "0s"})
    before = [await cluster.get(each) for each in theirs]

    async def echo(word):
        async def asked():
            return (value := await cluster.mark(database, o.POWER) or "").startswith(word) and value

        await cluster.patch_status(database, power=await eventually(asked))

    set_clock("Mon 22:00")
    await staging.start()
    await staging.start_waker()
    await echo("asleep")
    port = await asleep(staging, ns)
    await eventually(lambda: staging.replicas(shared), 0)
    assert await cluster.condition(policy, "Ready", "status") == "True"
    assert await cluster.condition(policy, "OnDemandUnavailable") == "NoPrometheus"

    answers = await asyncio.gather(*(press(port) for _ in range(100)))
    assert {each.status for each in answers} == {503}
    await eventually(lambda: staging.replicas(shared), 1)
    stages = await eventually(lambda: shown(port, "stages"))
    assert [each["name"] for each in stages] == ["Databases", "Dependencies", "Workloads"]
    assert (stages[0]["state"], await staging.replicas(ns)) == ("InProgress", 0)
    await echo("awake")
    await staging.reaches(ns, "Awake")
    await cluster.create(own := n.endpoint_slice(ns, "web", n.endpoint(POD_ADDRESS)))
    await eventually(lambda: staging.slices(ns), {})
    assert await shown(port) == "Awake", "a lagging ingress still gets an answer"
    assert len([c for c in proxy.seen(writes("sleepoverrides")) if not c.subresource]) == 1

    set_clock("Mon 23:05")
    await eventually(lambda: staging.replicas(ns), 0)
    assert await staging.slices(ns) == {}, "its last Pod still serves"
    await cluster.delete(own)
    assert await staging.port(ns) == port
    history = await ebbtide("history", ns, "-o", "json", KUBECONFIG=str(admin_kubeconfig))
    assert json.loads(history.out)[1]["cause"]["reason"] == "Request"
    assert [await cluster.get(each) for each in theirs] == before


async def test_a_slice_has_what_each_consumer_needs_and_follows_the_wakers(
    staging, cluster, set_clock, proxy
):
    ns, name = await staging.shop(), "a" * 63
    ports = [{"name": each, "port": 80 + i} for i, each in enumerate(["http", "admin", "grpc"])]
    long = n.service(ns, name, ports=ports, app="web", annotations={n.EXPOSED: "true"})
    long["metadata"]["labels"] = {"app.kubernetes.io/instance": "tracked"}
    stored = await cluster.create(
        n.ingress(ns, "more", paths={"/a": ("gone", 80), "/b": ("vpn", 80)}),
        n.service(ns, "vpn"),
        n.endpoint_slice(ns, "vpn", n.endpoint(POD_ADDRESS)),
        long,
    )
    set_clock("Mon 22:00")
    operator = await staging.start()

    async def reasons():
        found = await staging.reported(ns, "uncoveredServices") or ()
        return {each["name"]: each["reason"] for each in found}

    async def addresses():
        found = (await staging.slices(ns)).values()
        return [[e["addresses"][0] for e in each["endpoints"]] for each in found]

    await eventually(reasons, {name: "NotPlainHTTP", "gone": "NotFound", "vpn": "HasReadyPods"})
    slices = await staging.slices(ns)
    added = slices[f"{name}-ebbtide-v4"]
    assert added["metadata"]["ownerReferences"][0]["uid"] == stored["metadata"]["uid"]
    assert "app.kubernetes.io/instance" not in added["metadata"]["labels"]
    assert added["endpoints"] == [
        n.endpoint(WAKER_ADDRESS, pod="waker-a")
        | {"conditions": {"ready": True, "serving": True, "terminating": False}}
    ]
    every = [port for each in slices.values() for port in each["ports"]]
    assert [port["name"] for port in every] == ["admin", "http", ""]
    assert len({port["port"] for port in every}) == 3

    await operator.kill()
    proxy.calls.clear()
    operator = await staging.start()
    done = {"controller": "schedules-sleepstatuses"}
    await eventually(lambda: operator.metric("controller_runtime_reconcile_total", **done))
    await eventually(lambda: operator.metric("ebbtide_waker_uncovered_services"), 3)
    assert proxy.seen(writes("endpointslices", "sleepstatuses", namespace=ns)) == []

    replaced = [n.endpoint(WAKER_ADDRESS, is_ready=False), n.endpoint("192.0.2.2")]
    await cluster.patch(staging.wakers, endpoints=replaced)
    await eventually(addresses, [["192.0.2.2"]] * 2)
    await cluster.patch(staging.wakers, endpoints=[])
    await eventually(addresses, [])
    await eventually(lambda: operator.metric("ebbtide_waker_uncovered_services"), 5)
    await cluster.patch(staging.wakers, endpoints=replaced)
    await eventually(addresses, [["192.0.2.2"]] * 2)
    await cluster.patch(staging.policy(ns), spec={"wakeOnRequest": None})
    await eventually(addresses, [])
    await eventually(lambda: staging.reported(ns, "wakeOnRequest"), None)
    assert await reasons() == {}


async def test_a_persons_sleep_and_both_limits_win_over_a_request(staging, cluster, set_clock):
    rules = {"wakeOnRequest": {"mode": "Any", "maxPerNight": 1}}
    shops = [await staging.shop(**rules) for _ in range(3)]
    set_clock("Mon 22:00")
    await staging.start(max_awake_on_request=1)
    await staging.start_waker()
    ports = {ns: await asleep(staging, ns) for ns in shops}

    async def refusals():
        return [await shown(port, "refusal") for port in ports.values()]

    async def count_refused():
        return (await refusals()).count("ClusterLimit")

    await asyncio.gather(*map(visit, ports.values()))
    await eventually(count_refused, 2)
    first, second, third = sorted(
        shops, key=dict(zip(shops, map(bool, await refusals()), strict=True)).get
    )
    await eventually(lambda: staging.replicas(first), 1)

    await cluster.create(person := o.override(first, "Down", "2099-07-01T00:00:00Z"))
    await eventually(lambda: shown(ports[first], "refusal"), "Override")
    await eventually(count_refused, 0)
    await cluster.delete(person)
    await eventually(lambda: shown(ports[first], "refusal"), "NightLimit")
    await press(ports[first])
    await visit(ports[second])
    await eventually(lambda: staging.replicas(second), 1)
    assert [await staging.replicas(ns) for ns in (first, third)] == [0, 0]


async def test_the_wakers_rights_cannot_get_round_the_operator(
    staging, cluster, sandbox, set_clock, proxy
):
    ns, other = await staging.shop(), await staging.shop(wakeOnRequest=None)
    set_clock("Mon 22:00")
    await staging.start()
    user = f"--token={chart.token(sandbox, on_demand=True, server='waker')}"

    def apply(namespace, name=n.ON_REQUEST, until="2099-07-01T00:00:00Z", **more):
        body = json.dumps(o.override(namespace, "Up", until, name=name) | more)
        words = "apply", "--server-side", "--validate=false", "-f", "-"
        return asyncio.to_thread(sandbox.kubectl, user, *words, stdin=body)

    await staging.reaches(ns, "Asleep")
    with pytest.raises(Exception, match="orbidden"):
        await apply(ns, "another")
    forged = {"wake": {"startTime": "2000-01-01T00:00:00Z", "endTime": "2200-01-01T00:00:00Z"}}
    await apply(other, status=forged)
    await eventually(lambda: cluster.get(n.override(other)), None)

    await apply(ns, until="2099-06-15T21:00:00Z")
    await eventually(lambda: cluster.condition(n.override(ns), "Ready"), "Expired")
    await apply(ns)
    await eventually(lambda: staging.replicas(ns), 1)
    assert (await cluster.status(n.override(ns), "until")).startswith("2099-06-15T23:0")
    assert await staging.replicas(other) == 0


async def test_restore_leaves_no_slice(staging, set_clock, admin_kubeconfig):
    ns, other = await staging.shop(), await staging.shop()
    set_clock("Mon 22:00")
    operator = await staging.start()
    await staging.port(ns)
    await staging.port(other)
    await operator.kill()

    result = await ebbtide("restore", "-n", ns, KUBECONFIG=str(admin_kubeconfig))

    assert (result.code, "Deleted 1 EndpointSlice" in result.out) == (0, True)
    assert [len(await staging.slices(each)) for each in (ns, other)] == [0, 1]


@pytest.mark.slow
async def test_a_slice_stays_through_a_failed_wake_and_goes_with_its_cause(
    staging, cluster, set_clock
):
    ns = await staging.shop()
    held = o.deployment(ns, held=True)["spec"]["template"]
    await cluster.patch(o.deployment(ns), spec={"template": held})
    set_clock("Mon 22:00")
    await staging.start()
    await staging.start_waker()
    port = await asleep(staging, ns)

    set_clock("Tue 08:00")
    await eventually(lambda: shown(port), "Waking")
    set_clock("Tue 08:40")
    assert (await shown(port, "overdue"), len(await staging.slices(ns))) == (True, 1)
    await cluster.patch(staging.wakers, endpoints=[])
    await eventually(lambda: staging.slices(ns), {})
    await cluster.patch(staging.wakers, endpoints=staging.wakers["endpoints"])
    assert await staging.port(ns) == port
    await cluster.release_pods(ns)
    await staging.reaches(ns, "Awake")
    set_clock("Tue 08:41")
    await eventually(lambda: staging.slices(ns), {})

    policy = staging.policy(ns)
    set_clock("Tue 22:00")
    for undo, redo in (
        (lambda: cluster.delete(n.ingress(ns)), lambda: cluster.create(n.ingress(ns))),
        (
            lambda: cluster.patch(policy, spec={"suspend": True}),
            lambda: cluster.patch(policy, spec={"suspend": False}),
        ),
        (lambda: cluster.delete(policy), lambda: asyncio.sleep(0)),
    ):
        await staging.port(ns)
        await undo()
        await eventually(lambda: staging.slices(ns), {})
        await redo()


@pytest.mark.slow
async def test_routes_that_cannot_be_read_remove_no_slice_and_delay_no_sleep(
    staging, set_clock, proxy, monkeypatch
):
    monkeypatch.setattr("ebbtide.watchers.informer.OPTIONAL_PATIENCE", 0.2)
    ns = await staging.shop()
    set_clock("Mon 22:00")
    operator = await staging.start()
    await staging.port(ns)
    await operator.kill()

    later = await staging.shop()
    proxy.inject(answer(500), when=lists("ingresses"))
    await staging.start()
    await eventually(lambda: staging.replicas(later), 0)
    await staging.cluster.patch(staging.wakers, endpoints=[n.endpoint("192.0.2.2")])

    async def address():
        return (await staging.slices(ns))["web-ebbtide-v4"]["endpoints"][0]["addresses"]

    await eventually(address, ["192.0.2.2"])
    proxy.heal()
    await staging.port(later)


@pytest.mark.slow
async def test_a_full_range_and_a_missing_waker_are_named(staging, cluster, set_clock):
    ns = await staging.shop()
    await cluster.create(n.service(ns, "zoo", annotations={n.EXPOSED: "true"}))
    set_clock("Mon 22:00")
    operator = await staging.start(waker_service=None)
    await eventually(
        lambda: cluster.condition(staging.policy(ns), "OnDemandUnavailable"), "NoWaker"
    )
    await operator.kill()

    await staging.start(waker_ports="20000-20000")

    [found] = await eventually(lambda: staging.reported(ns, "uncoveredServices"))
    assert (found["name"], found["reason"]) == ("zoo", "NoFreePort")


@pytest.mark.slow
async def test_the_slices_of_an_earlier_shard_or_waker_do_not_stay(staging, cluster, set_clock):
    ns = await staging.shop()
    set_clock("Mon 22:00")
    operator = await staging.start(shard="blue")
    await cluster.patch(staging.policy(ns), metadata={"labels": {"ebbtide.io/shard": "blue"}})
    await staging.port(ns)
    await operator.kill()

    await cluster.patch(staging.policy(ns), metadata={"labels": None})
    operator = await staging.start()
    await staging.start_waker()
    await asleep(staging, ns)
    await operator.kill()

    await staging.start(waker_service=None)
    await eventually(lambda: staging.slices(ns), {})


@pytest.mark.slow
async def test_the_button_stays_when_somebody_starts_one_workload_by_hand(
    staging, cluster, set_clock
):
    ns = await staging.shop(autoWake=False)
    await cluster.create(worker := o.deployment(ns, "worker", replicas=1))
    set_clock("Mon 22:00")
    await staging.start()
    await staging.start_waker()
    port = await asleep(staging, ns)

    set_clock("Tue 09:00")
    await cluster.patch(worker, spec={"replicas": 1})
    await eventually(lambda: staging.reported(ns, "cause", "reason"), "Manual")
    set_clock("Tue 09:30")
    await eventually(lambda: shown(port, "canWake"))
    await cluster.create(n.service(ns, "late", annotations={n.EXPOSED: "true"}))
    await staging.port(ns, "late")
    await press(port)
    await eventually(lambda: staging.replicas(ns), 1)


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"wakeOnRequest": {"mode": "Always"}}, "mode"),
        ({"wakeOnRequest": {"for": "1d"}}, "for"),
        ({"wakeOnRequest": {"probeStatus": 404}}, "probeStatus"),
        ({"sleepWhenIdle": {"after": "0s"}}, "after"),
    ],
)
async def test_a_mistake_is_refused_at_apply(cluster, spec, field):
    assert field in await cluster.try_create(o.policy(namespaces=["a"], **spec))
