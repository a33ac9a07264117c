"""Policies and their dependencies on the real API server."""

import json
from pathlib import Path

import pytest
import yaml
from aiohttp import web as server

from tests.support import objects as o
from tests.support.clock import stamp
from tests.support.commands import ebbtide
from tests.support.servers.proxy import answer, writes
from tests.support.waiting import eventually

EXAMPLE = Path(__file__).parents[4] / "examples" / "policies.yaml"


def scalings(proxy):
    calls = (call for call in proxy.seen(writes("deployments")) if call.status == 200)
    return [(c.namespace, c.body["spec"]["replicas"]) for c in calls if "spec" in c.body]


async def test_the_example_runs_a_company(cluster, start, set_clock, proxy):
    """In June, New York is at UTC-4 and Kolkata at UTC+5:30."""
    office = await cluster.namespace(office="new-york")
    mobile = await cluster.namespace(office="new-york", team="mobile")
    *cluster_wide, _ = yaml.safe_load_all(EXAMPLE.read_text())
    names = "platform", office, mobile
    await cluster.create(o.namespace("platform"), *map(o.deployment, names), *cluster_wide)

    async def awake_at(when, *expected):
        set_clock(when)
        for name in names:
            is_awake = name in expected
            await eventually(lambda n=name: cluster.replicas(o.deployment(n)), 3 * is_awake)
            await eventually(lambda n=name: cluster.state(n), "Awake" if is_awake else "Asleep")

    set_clock("Mon 02:00")
    await start()
    await awake_at("Mon 02:00")
    assert scalings(proxy)[-1] == ("platform", 0)
    await awake_at("Mon 04:30", "platform", mobile)
    assert scalings(proxy)[-2:] == [("platform", 3), (mobile, 3)]
    await awake_at("Mon 05:30", "platform", mobile, office)  # The nightly batch.
    await awake_at("Thu 22:00", "platform", office)
    await awake_at("Fri 17:00")  # It is Juneteenth.
    await awake_at("Sun 05:05", "platform")  # The batch's lead time.

    for each in cluster_wide:
        assert await cluster.condition(each, "Ready") == "Ready"
    assert await cluster.status(cluster_wide[1], "takenOverNamespaces") == [mobile]
    holidays = [each["name"] for each in await cluster.status(cluster_wide[0], "holidays")]
    assert ("Labor Day" in holidays, "Election Day" in holidays) == (True, False)
    status = await cluster.sleep_status("platform")
    assert status["cause"] == {"reason": "Dependant", "name": office}
    assert status["nextChange"] == {"state": "Asleep", "time": stamp("Sun 07:15")}


async def test_a_dependency_that_does_not_come_up_delays_only_until_the_timeout(
    cluster, ns, start, set_clock, admin_kubeconfig
):
    platform = await cluster.namespace("platform")
    team = o.policy("team", namespaces=[ns], dependsOn=[platform])
    shared = o.policy("shared", namespaces=[platform], awake=[])
    await cluster.create(web := o.deployment(ns), o.deployment(platform, held=True), team, shared)
    set_clock("Mon 22:00")
    operator = await start()
    await eventually(lambda: cluster.state(platform), "Asleep")

    set_clock("Tue 08:00")
    await eventually(lambda: cluster.condition(team, "DependencyNotReady"), "WaitingForDependency")
    await eventually(lambda: cluster.state(ns), "Waking")
    status = await cluster.sleep_status(ns)
    assert [(w["kind"], w["name"]) for w in status["waitingFor"]] == [("Namespace", platform)]
    assert status["stages"] == [
        {"name": "Dependencies", "state": "InProgress"},
        {"name": "Workloads", "state": "Pending"},
    ]

    await operator.kill()
    set_clock("Tue 08:29")
    operator = await start()
    await eventually(lambda: operator.metric("ebbtide_namespace_unready_workloads", namespace=ns))
    assert await cluster.replicas(web) == 0
    set_clock("Tue 08:31")
    await eventually(lambda: cluster.state(ns), "Awake")
    assert await cluster.condition(team, "DependencyNotReady") == "DependencyTimeout"
    assert await operator.metric("ebbtide_namespace_dependency_overdue", dependency=platform) == 1

    said = (await ebbtide("history", ns, KUBECONFIG=str(admin_kubeconfig))).out
    assert f"{ns} Tue 16 Jun 2099 08:00 UTC Awake 31m" in " ".join(said.split())
    assert f"s: The dependency {platform} is not Ready." in said

    await cluster.release_pods(platform)
    await eventually(lambda: cluster.condition(team, "DependencyNotReady"), None)
    assert "DependencyTimeout" in [event["reason"] for event in await cluster.events(team)]


async def test_wake_waits_for_a_dependency_in_another_shard(
    cluster, ns, start, set_clock, proxy, admin_kubeconfig
):
    set_clock(None)
    platform = await cluster.namespace("platform", **{"ebbtide.io/shared": "true"})
    shared = o.policy(namespaces=[platform], awake=[], labels={"ebbtide.io/shard": "blue"})
    team = o.policy(namespace=ns, awake=[], dependsOn=[platform], gracePeriod="0s")
    await cluster.create(o.deployment(ns), o.deployment(platform), team)
    lingering = await cluster.create(o.pod(ns, finalizers=["example.com/wait"]))
    await cluster.delete(lingering)
    await cluster.create(shared)
    await start()
    await start(shard="blue")

    async def waiting():
        return [
            each["message"] for each in (await cluster.sleep_status(platform)).get("waitingFor", ())
        ]

    await eventually(waiting, [f"The dependant {ns} still has Pods: debug"])
    assert await cluster.replicas(o.deployment(platform)) == 3
    await cluster.patch(lingering, metadata={"finalizers": None})
    await eventually(lambda: cluster.state(platform), "Asleep")

    def run(*words):
        return ebbtide(*words, KUBECONFIG=str(admin_kubeconfig))

    assert (await run("wake", ns, "--for", "1h", "--wait")).code == 0
    assert scalings(proxy) == [(ns, 0), (platform, 0), (platform, 3), (ns, 3)]
    for name in platform, ns:
        assert await cluster.status(o.deployment(name), "readyReplicas") == 3
    refused = await run("sleep", platform, "--for", "1h")
    assert (refused.code, f"while {ns}, which depends on it" in refused.err) == (1, True)

    assert (await run("wake", ns, "--cancel")).code == 0
    await eventually(lambda: scalings(proxy)[4:], [(ns, 0), (platform, 0)])
    stored = await cluster.get(o.sleep_status(platform))
    assert stored["metadata"]["labels"] == {"ebbtide.io/shard": "blue"}


async def test_sleep_names_the_dependant_that_keeps_a_namespace_up(
    cluster, ns, start, set_clock, admin_kubeconfig
):
    platform, vpn = await cluster.namespace("platform"), o.deployment(ns, "vpn", labels={"on": "1"})
    always = {"awake": [], "excludeLabels": {"matchLabels": {"on": "1"}}}
    team = o.policy("team", namespaces=[ns], dependsOn=[platform], **always)
    shared = o.policy("shared", namespaces=[platform], awake=["Daily 00:00-24:00"])
    await cluster.create(vpn, o.deployment(platform), team, shared)
    set_clock(None)
    await start()
    await eventually(lambda: cluster.state(platform), "Awake")
    said = await ebbtide("sleep", platform, "--for", "1h", KUBECONFIG=str(admin_kubeconfig))
    assert f"The dependant {ns} still runs {vpn['kind']} {ns}/vpn" in said.out


async def test_mistakes_in_dependencies_are_named_until_they_are_mended(
    cluster, ns, start, set_clock
):
    later = f"{ns}-later"
    team = o.policy(namespace=ns, dependsOn=[later])
    await cluster.create(web := o.deployment(ns), team)
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.replicas(web), 0)
    await eventually(lambda: cluster.condition(team, "Ready"), "DependencyNotFound")
    await cluster.create(o.namespace(later))
    await eventually(lambda: cluster.condition(team, "Ready"), "DependencyNotShared")
    await cluster.patch(o.namespace(later), metadata={"labels": {"ebbtide.io/shared": "true"}})
    await eventually(lambda: cluster.condition(team, "Ready"), "Ready")
    await cluster.create(
        o.deployment(later), o.policy(namespaces=[later], awake=[], dependsOn=[ns])
    )
    await eventually(lambda: cluster.condition(team, "Ready"), "DependencyCycle")
    await eventually(lambda: cluster.state(later), "Asleep")
    set_clock("Tue 08:00")
    for name in ns, later:
        await eventually(lambda name=name: cluster.replicas(o.deployment(name)), 3)


async def test_stop_only(cluster, ns, start, set_clock, proxy):
    policy = o.policy(namespace=ns, autoWake=False)
    await cluster.create(web := o.deployment(ns), o.deployment(ns, "api"), policy)
    set_clock("Mon 20:00")
    await start()
    await eventually(lambda: cluster.state(ns), "Asleep")
    set_clock("Tue 09:00")
    await eventually(lambda: cluster.condition(policy, "WorkloadsReady"), "NoAutoWake")
    assert "nextChange" not in await cluster.sleep_status(ns)

    await cluster.patch(web, spec={"replicas": 1})
    await eventually(lambda: cluster.state(ns), "Awake")
    status = await cluster.sleep_status(ns)
    assert (status["cause"], status["nextChange"]["time"]) == (
        {"reason": "Manual"},
        stamp("Tue 20:00"),
    )
    set_clock("Tue 20:00")
    await eventually(lambda: cluster.state(ns), "Asleep")
    assert scalings(proxy) == [(ns, 0)] * 3


async def test_a_policy_replaces_a_schedule_of_its_name_at_night(
    cluster, ns, start, set_clock, proxy
):
    schedule, policy = o.schedule(namespaces=[ns]), o.policy(namespaces=[ns])
    await cluster.create(web := o.deployment(ns), schedule)
    set_clock("Mon 22:00")
    operator = await start()
    await eventually(lambda: cluster.state(ns), "Asleep")
    uid = (await cluster.create(policy))["metadata"]["uid"]
    await eventually(lambda: cluster.mark(web, o.OWNER), f"ClusterSleepPolicy/office/{uid}")
    await eventually(lambda: cluster.status(schedule, "takenOverNamespaces"), [ns])
    for label in "office", "ClusterSleepPolicy/office":
        await eventually(lambda s=label: operator.metric("lightsout_schedule_state", schedule=s), 0)
    await cluster.delete(schedule)
    await eventually(lambda: cluster.get(schedule), None)
    assert scalings(proxy) == [(ns, 0)]

    await cluster.delete(policy)
    await eventually(lambda: cluster.get(policy), None)
    assert (await cluster.replicas(web), await cluster.marks(web)) == (3, {})
    await eventually(lambda: cluster.get(o.sleep_status(ns)), None)


def about_new_kinds(call):
    return call.plural in ("sleeppolicies", "clustersleeppolicies", "sleepstatuses")


async def test_without_the_new_crds_schedules_work_as_before(
    cluster, ns, start, set_clock, proxy, admin_kubeconfig
):
    async def without_them(call, forward):
        listed = json.loads((await forward()).body)
        kept = [
            each
            for each in listed["resources"]
            if "sleepp" not in each["name"] and "sleeps" not in each["name"]
        ]
        return server.json_response(listed | {"resources": kept})

    proxy.inject(answer(404, text="404 page not found"), when=about_new_kinds)
    proxy.inject(without_them, when=lambda call: call.path == "/apis/ebbtide.io/v1alpha1")
    await cluster.create(o.deployment(ns), schedule := o.schedule(namespaces=[ns]))
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep"), "Asleep")
    assert await cluster.condition(schedule, "Ready", "status") == "True"
    shown = await ebbtide("status", KUBECONFIG=str(admin_kubeconfig))
    assert (shown.code, "sleepstatuses.ebbtide.io is not installed" in shown.out) == (0, True)
    proxy.heal()
    await eventually(lambda: cluster.state(ns), "Asleep")


@pytest.mark.slow
async def test_nothing_sleeps_while_policies_cannot_be_read(
    cluster, ns, start, set_clock, proxy, monkeypatch
):
    monkeypatch.setattr("ebbtide.watchers.informer.OPTIONAL_PATIENCE", 0.2)
    schedule, policy = (
        o.schedule(namespaces=[ns]),
        o.policy(namespace=ns, awake=["Daily 00:00-24:00"]),
    )
    await cluster.create(o.deployment(ns), schedule, policy)
    proxy.inject(answer(500), when=lambda call: call.plural == "sleeppolicies")
    set_clock("Mon 22:00")
    await start(wait=False)
    await eventually(lambda: cluster.condition(schedule, "Stalled"), "CacheUnreadable")
    proxy.heal()
    await eventually(lambda: cluster.condition(policy, "WorkloadsReady"), "Ready")
    assert scalings(proxy) == []
