"""These stories install and upgrade add-ons, and check them through the workload cluster's API."""

import pytest

from tests.support import objects
from tests.support.clusterstacks.releases import FAMILY, chart, single_chart, stage, stages
from tests.support.clusterstacks.team import ADDON, RELEASE
from tests.support.clusterstacks.workloads import COLOR, OWNED
from tests.support.servers.proxy import writes

slow = pytest.mark.slow


def when_open(team):
    """Return a wait for the ConfigMap `gate` to say that it is open."""
    gate = {
        "key": "gate",
        "apiVersion": "v1",
        "kind": "ConfigMap",
        **team.there("gate")["metadata"],
    }
    return {"objects": [gate], "conditions": "gate.data.state == 'open'"}


async def test_a_single_chart_is_installed_follows_its_values_and_is_upgraded(
    workloads, cluster, remote
):
    team = workloads
    facts = "{{ .Release.Name }} {{ .Release.Namespace }} {{ .Capabilities.KubeVersion }}"
    shown, agent = team.config("shown", color="{{ .Values.color }}", facts=facts), team.deployment()
    same_name = team.there("shown", "ServiceAccount")
    await team.install(single_chart("v1", shown, agent, same_name, values=COLOR))

    assert await team.data("shown") == {
        "color": "red",
        "facts": "cluster-addon kube-system v1.33.4",
    }
    live = await remote.get(agent)
    for metadata in live["metadata"], live["spec"]["template"]["metadata"]:
        assert OWNED.items() <= metadata["labels"].items()
    assert [
        m["manager"] for m in live["metadata"]["managedFields"] if m["operation"] == "Apply"
    ] == ["kubectl"]
    assert await remote.list(team.there("", "Secret"), labelSelector="owner=helm") == []
    addon, owner = await cluster.get(team.addon), await cluster.get(team.manifest("Cluster", "c"))
    assert [each["uid"] for each in addon["metadata"]["ownerReferences"]] == [
        owner["metadata"]["uid"]
    ]
    assert (addon["spec"]["clusterStack"], addon["spec"]["version"]) == (f"{FAMILY}-v1", "v1")
    assert addon["status"]["ready"] is True
    assert {(r["kind"], r["namespace"], r["status"]) for r in addon["status"]["resources"]} == {
        (kind, "kube-system", "synced") for kind in ("ConfigMap", "Deployment", "ServiceAccount")
    }

    await team.move_to("v1", color="blue")
    await team.eventually(lambda: team.data("shown"), await team.data("shown") | {"color": "blue"})

    # An object that changes is updated, and one of another kind with the same name is pruned.
    newer = single_chart("v2", team.config("shown", new="{{ .Values.color }}"), agent, values=COLOR)
    await team.offer("v2", newer)
    await team.move_to("v2")
    assert (await team.data("shown"), await remote.get(same_name)) == ({"new": "red"}, None)
    assert (await remote.get(agent))["metadata"]["generation"] == 1

    # A release with the same add-ons is only recorded.
    team.wire.calls.clear()
    await team.offer("v3", newer)
    await team.move_to("v3")
    assert (team.written(), await cluster.spec(team.addon, "version")) == ([], "v2")


async def test_stages_run_in_order_wait_and_delete(workloads, remote):
    team, gate = workloads, when_open(workloads)
    charts = {name: chart(team.config(name)) for name in ("one", "two", "three")}
    install = [stage("one", after=gate), stage("two"), stage("three")]
    message = await team.install(
        stages("v1", install=install, **charts), wait="FailedToEvaluatePostCondition"
    )
    assert f"there is no ConfigMap kube-system/{team.ns}-gate" in message
    assert await team.phases() == ["waitingForPostCondition", "Pending", "Pending"]
    assert await team.cluster.spec(team.addon, "hook") == "AfterControlPlaneInitialized"

    await remote.create(team.config("gate", other="x"))
    await team.says(team.addon, 'cannot be evaluated: Key not found in map : "state"')
    await remote.patch(team.there("gate"), data={"state": "shut"})
    await team.says(team.addon, "`gate.data.state == 'open'` is false")
    await team.operator.kill()
    await remote.patch(team.there("gate"), data={"state": "open"})
    await team.start()
    await team.becomes(team.addon)
    assert team.written() == [("PATCH", "one"), ("PATCH", "two"), ("PATCH", "three")]
    assert await team.phases() == []

    # A stage deletes what its chart renders without overwrite.yaml, whoever has created that.
    await remote.patch(team.there("gate"), data={"state": "shut"})
    await remote.create(team.config("theirs"), team.config("red"))
    named = team.config("{{ .Values.color }}")
    old = chart(team.config("two"), named, overwrite=COLOR, **{"values.yaml": "color: theirs"})
    upgrade = [stage("two", "delete", before=gate), stage("one")]
    await team.offer(
        "v2", stages("v2", install=[stage("one")], upgrade=upgrade, one=charts["one"], two=old)
    )
    await team.move_to("v2", wait="FailedToEvaluatePreCondition")
    assert await team.phases() == ["waitingForPreCondition", "Pending"]
    assert await team.present() == ["gate", "one", "red", "theirs", "three", "two"]
    await remote.patch(team.there("gate"), data={"state": "open"})
    await team.has_applied("v2")
    assert await team.present() == ["gate", "one", "red"]


@slow
async def test_an_upgrade_prunes_only_what_no_stage_has(workloads, remote):
    team = workloads

    def scaler(version):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}
        spec = {"scaleTargetRef": target, "maxReplicas": 2}
        return team.there("scaler", "HorizontalPodAutoscaler", f"autoscaling/{version}", spec=spec)

    def configs(*names, **more):
        return chart(*map(team.config, names), **more)

    first = {
        "a": chart(*map(team.config, ("lost", "moves", "to-once", "taken")), scaler("v1")),
        "dropped": configs("of-dropped"),
        "once": configs("of-once"),
    }
    await team.install(stages("v1", **first))
    kept = team.config("moves"), team.config("to-once"), team.config("of-once"), scaler("v2")
    uids = [(await remote.get(each))["metadata"]["uid"] for each in kept]
    await remote.patch(
        team.config("taken"), metadata={"annotations": {"meta.helm.sh/release-name": "x"}}
    )

    colored = team.config("colored", color="{{ .Values.color | default `none` }}")
    second = {
        "a": chart(scaler("v2"), overwrite=COLOR),
        "added": chart(team.config("moves"), colored),
        "once": configs("of-once", "to-once", "only-for-new-clusters"),
    }
    await team.offer("v2", stages("v2", upgrade=[stage("a"), stage("added")], **second))
    await team.move_to("v2")
    assert await team.present() == ["colored", "moves", "of-once", "taken", "to-once"]
    assert [(await remote.get(each))["metadata"]["uid"] for each in kept] == uids
    assert await team.data("colored") == {"color": "none"}  # It has no values of the stage before.

    await team.offer("v3", single_chart("v3", team.config("moves")))
    await team.move_to("v3")
    assert (await team.present(), await remote.get(scaler("v2"))) == (["moves", "taken"], None)


@slow
async def test_a_namespace_is_never_deleted_and_a_crd_only_with_consent(workloads, remote):
    team = workloads
    namespace, widgets, gadgets = objects.namespace(team.ns), team.crd(), team.crd("Gadget")
    widget = team.there("w", "Widget", f"{team.ns}.example.com/v1")
    remote.adopt(namespace)
    await team.install(stages("v1", a=chart(namespace, widgets, widget), b=chart(gadgets)))
    assert await remote.get(widget)

    charts = {"a": chart(team.config("new")), "b": chart(namespace, gadgets)}
    upgrade = [stage("a"), stage("b", "delete")]
    await team.offer("v2", stages("v2", install=upgrade[:1], upgrade=upgrade, **charts))
    message = await team.move_to("v2", wait="ConsentRequired")
    assert gadgets["metadata"]["name"] in message
    assert await remote.get(gadgets)
    await team.approve(team.addon, message)
    await team.has_applied("v2")

    await team.reports(
        team.addon, "ConsentRequired", widgets["metadata"]["name"], type_="UpdateHeld"
    )
    await team.becomes(team.addon)
    await team.eventually(lambda: remote.get(gadgets), None)
    assert await remote.get(widgets)
    await team.approve(
        team.addon, await team.cluster.condition(team.addon, "UpdateHeld", "message")
    )
    await team.eventually(lambda: remote.get(widgets), None)
    assert (await remote.get(namespace))["status"]["phase"] == "Active"
    await team.eventually(lambda: team.cluster.condition(team.addon, "UpdateHeld"), None)


@slow
async def test_a_failed_stage_stops_the_later_ones_and_can_be_rolled_back(workloads, cluster):
    team = workloads
    first = stages("v1", a=chart(team.config("a", v="1")), c=chart(team.config("c", v="1")))
    await team.install(first)
    a, c = chart(team.config("a", v="2"), team.config("extra")), chart(team.config("c", v="2"))
    needs = (
        "{apiVersion: v2, name: b, version: 1.0.0, dependencies: [{name: cilium, version: 1.0.0}]}"
    )
    monitor = team.there("m", "ServiceMonitor", "monitoring.coreos.com/v1")
    elsewhere = objects.manifest("v1", "ConfigMap", "default", team.ns)
    failures = [
        (
            chart(overwrite="a: 1\nb: {{ .Cluster.no.such }}"),
            "TemplateNewClusterStackOverwriteFailed",
            "b/overwrite.yaml, line 2",
        ),
        (
            chart(**{"Chart.yaml": needs}),
            "TemplateNewClusterStackFailed",
            "missing in charts/ directory: cilium",
        ),
        (chart(monitor), "FailedToApplyObjects", "install the Prometheus Operator"),
        (chart(elsewhere), "FailedToApplyObjects", "it names the namespace default"),
    ]
    for number, (b, reason, words) in enumerate(failures, start=2):
        await team.offer(f"v{number}", stages(f"v{number}", a=a, b=b, c=c))
        await team.move_to(f"v{number}", wait=None)
        await team.reports(team.addon, reason, words)
        assert await team.phases() == ["done", "applyingOrDeleting", "Pending"]
        assert (await team.data("a"), await team.data("c")) == ({"v": "2"}, {"v": "1"})
        assert await cluster.spec(team.addon, "clusterStack") == f"{FAMILY}-v1"

    await team.move_to("v1")
    assert (await team.present(), await team.data("a")) == (["a", "c"], {"v": "1"})
    assert {c["status"] for c in await cluster.status(team.addon, "conditions")} == {"True"}


@slow
async def test_a_release_with_a_bad_list_of_stages_changes_nothing(workloads):
    team, a = workloads, chart(workloads.config("a"))
    await team.install(stages("v1", a=a))
    team.wire.calls.clear()
    for version, listed, reason, words in (
        ("v2", stage("a", "aply"), "ParsingClusterAddonConfigFailed", "'apply' or 'delete'"),
        ("v3", stage("absent"), "HelmChartMissing", "no absent/Chart.yaml"),
    ):
        await team.offer(version, stages(version, upgrade=[listed], a=a))
        assert words in await team.move_to(version, wait=reason)
        await team.reports(team.of(RELEASE, version), "IssueWithReleaseAssets", words)
    assert team.written() == []


async def test_a_chart_is_rendered_once_however_often_it_is_retried(workloads, remote, proxy):
    team = workloads
    random = team.config("ca", key="{{ randAlpha 20 }}")
    widget = team.there("w", "Widget", f"{team.ns}.example.com/v1")
    await team.install(
        stages("v1", a=chart(random, widget, overwrite=COLOR)), wait="FailedToApplyObjects"
    )
    key = await team.data("ca")
    statuses = [each["status"] for each in await team.cluster.status(team.addon, "resources")]
    assert statuses == ["synced", "not-synced"]
    await remote.install(team.crd())
    await team.becomes(team.addon)
    assert (team.written().count(("PATCH", "ca")), bool(await remote.get(widget))) == (1, True)

    # Neither a change of the Cluster that leaves the values alone nor a restart renders the chart.
    inventory = await team.inventory()
    await team.cluster.patch(team.manifest("Cluster", "c"), metadata={"labels": {"a": "b"}})

    async def has_new_inputs():
        return await team.inventory() != inventory

    await team.eventually(has_new_inputs)
    await team.annotate(team.of(RELEASE), "ebbtide.io/paused", "true")  # It renders its class.
    await team.becomes(team.of(RELEASE), "Paused")
    await team.look_again()
    await team.operator.kill()
    for each in proxy, team.wire:
        each.calls.clear()
    await team.start(clusterstacks_resync_period="100ms")
    await team.eventually(lambda: team.passes(team.addon))
    await team.passes_again(team.addon)
    assert (await team.renderings(), team.written(), await team.data("ca")) == (0, [], key)
    assert proxy.seen(writes(namespace=team.ns)) == []


@slow
async def test_a_value_that_is_corrected_ends_a_wait(workloads):
    team = workloads
    gate = chart(team.config("gate", state="{{ .Values.color }}"), overwrite=COLOR)
    addons = stages("v1", install=[stage("gate", after=when_open(team))], gate=gate)
    await team.install(addons, wait="FailedToEvaluatePostCondition")
    await team.move_to("v1", color="open")
    assert await team.data("gate") == {"state": "open"}


async def test_readiness_and_drift_are_reported_and_repaired_on_request(workloads, remote, cluster):
    team, agent = workloads, workloads.deployment(held=True)
    secret = team.there("s", "Secret", stringData={"password": "hunter2-hunter2"})
    untouched = chart(team.config("ca", key="{{ randAlpha 20 }}"))
    addons = stages("v1", a=chart(agent, team.config("a", v="1"), secret), b=untouched)
    await team.install(addons, wait="AddonsNotReady")
    await team.says(team.addon, f"Deployment {team.ns}-agent: ")
    assert await cluster.status(team.addon, "ready") is False
    assert await cluster.condition(team.addon, "HelmChartApplied", "status") == "True"
    await team.eventually(
        lambda: remote.list(team.there("", "Pod"), labelSelector=f"app={team.ns}-agent")
    )
    await remote.release_pods("kube-system")
    await team.becomes(team.addon)
    key = await team.data("ca")

    # A field that somebody adds is no drift.
    await remote.patch(team.there("a"), data={"added": "x"}, metadata={"labels": {"a": "b"}})
    await team.look_again()
    assert await cluster.condition(team.addon, "Drifted") is None

    await remote.patch(team.there("a"), data={"v": "2"})
    await remote.patch(secret, stringData={"password": "another"})
    await team.look_again()
    changed = f"ConfigMap {team.ns}-a has been changed", f"Secret {team.ns}-s has been changed"
    await team.reports(team.addon, "Drifted", *changed, type_="Drifted")
    assert (await cluster.status(team.addon, "ready"), (await team.data("a"))["v"]) == (True, "2")
    await remote.delete(secret)
    await team.look_again()
    await team.reports(team.addon, "ObjectsMissing", f"Secret {team.ns}-s is missing")

    await team.annotate(team.addon, "ebbtide.io/reconcile-at", "now")
    await team.becomes(team.addon)
    assert await cluster.condition(team.addon, "Drifted") is None
    assert (await team.data("a"), await team.data("ca")) == ({"v": "1", "added": "x"}, key)
    assert "hunter2" not in str(await cluster.list(team.manifest(ADDON)))

    # Removing the annotation, as a GitOps tool may, asks for nothing.
    await remote.patch(team.there("a"), data={"v": "3"})
    await team.annotate(team.addon, "ebbtide.io/reconcile-at", None)
    await team.look_again()
    assert (await team.data("a"))["v"] == "3"


@slow
@pytest.mark.parametrize("action", ["apply", "delete"])
async def test_a_rollback_restores_what_a_stage_of_another_name_has_changed(workloads, action):
    team = workloads
    await team.install(single_chart("v1", team.config("x", state="good")))
    upgrade = [stage("cni", action, after=when_open(team))]
    await team.offer(
        "v2", stages("v2", upgrade=upgrade, cni=chart(team.config("x", state="broken")))
    )
    await team.move_to("v2", wait="FailedToEvaluatePostCondition")
    assert await team.data("x") != {"state": "good"}
    await team.move_to("v1")
    assert await team.data("x") == {"state": "good"}


@slow
@pytest.mark.parametrize("ending", ["an upgrade", "consent"])
async def test_a_cni_that_is_replaced_only_for_new_clusters_is_not_pruned(
    workloads, remote, ending
):
    team = workloads
    calico, cilium = chart(team.config("calico", v="1")), chart(team.config("cilium"))
    await team.install(stages("v1", calico=calico))
    hooks = {"install": [stage("cilium")], "upgrade": [stage("calico")]}
    await team.offer("v2", stages("v2", **hooks, calico=calico, cilium=cilium))
    await team.move_to("v2")
    await team.offer("v3", stages("v3", upgrade=[], cilium=cilium))
    await team.move_to("v3")
    await team.reports(team.addon, "OnlyForNewClusters", "not have cilium", type_="StagesSkipped")

    # Neither a repair nor a takeover swaps the two.
    await remote.patch(team.there("calico"), data={"v": "2"})
    await team.annotate(team.addon, "ebbtide.io/reconcile-at", "now")
    await team.look_again()
    await team.annotate(team.addon, "ebbtide.io/inventory", None)
    await team.look_again()
    await team.becomes(team.addon)
    await team.reports(team.addon, "ConsentRequired", f"{team.ns}-calico", type_="UpdateHeld")
    assert await team.present() == ["calico"]

    if ending == "consent":
        await team.approve(
            team.addon, await team.cluster.condition(team.addon, "UpdateHeld", "message")
        )
    else:
        await team.offer("v4", stages("v4", cilium=cilium))
        await team.move_to("v4")
    await team.eventually(team.present, [] if ending == "consent" else ["cilium"])


@slow
@pytest.mark.parametrize("upgrade", [[stage("new")], []], ids=["upgraded", "only for new clusters"])
async def test_a_delete_stage_spares_the_objects_of_a_stage_that_stays(workloads, upgrade):
    team = workloads
    charts = {name: chart(team.config("shared"), team.config(name)) for name in ("old", "new")}
    await team.install(stages("v1", **charts))
    hooks = {"install": [stage("new")], "upgrade": [*upgrade, stage("old", "delete")]}
    await team.offer("v2", stages("v2", **hooks, **charts))
    await team.move_to("v2")
    assert await team.present() == ["new", "shared"]
