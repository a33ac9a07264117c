"""Argo CD and Flux objects on the real API server. Neither tool itself is running."""

import pytest

from tests.support import objects as o
from tests.support.operator import write_kubeconfig
from tests.support.servers.proxy import answer, writes
from tests.support.waiting import eventually


@pytest.fixture
async def sources(cluster, ns, set_clock):
    set_clock("Mon 22:00")
    sources = [o.application(ns, "app", ns), o.kustomization(ns, "app"), o.helm_release(ns, "app")]
    await cluster.create(*sources)
    return sources


@pytest.fixture
def schedule(ns):
    return o.schedule(namespaces=[ns], argoCD={"namespace": ns}, fluxCD={})


async def states(cluster, sources):
    return {await cluster.mark(source, o.STATE) for source in sources}


async def suspensions(cluster, sources):
    return [await cluster.spec(source, "suspend") for source in sources]


async def test_flux_is_suspended_first_and_resumed_once_what_we_woke_is_ready(
    cluster, ns, sources, schedule, start, set_clock, proxy
):
    by_hand = o.kustomization(ns, "by-hand", suspend=True)
    await cluster.create(o.deployment(ns, held=True), by_hand, schedule)
    operator = await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    assert await states(cluster, sources) == {"down"}
    assert await suspensions(cluster, sources) == [None, True, True]
    order = [call.name for call in proxy.seen(writes(namespace=ns)) if call.name]
    assert order[:4] == ["app", "app", "app", "web"]

    # It starts at zero, so that it cannot be put to sleep before the patch and count as ours.
    await cluster.create(broken := o.deployment(ns, "broken", 0))
    await cluster.patch(
        broken, spec={"template": {"spec": {"serviceAccountName": "none"}}, "replicas": 9}
    )
    await eventually(
        lambda: cluster.list(o.manifest("v1", "Pod", ns, ""), labelSelector="app=web"), []
    )
    set_clock("Tue 08:00")
    await eventually(lambda: cluster.condition(schedule, "Reconciling"), "WarmingUp")
    assert await states(cluster, sources) == {"warming-up"}
    assert (await cluster.mark(sources[0], o.WARMING_UP_SINCE)).startswith("2099-06-16T08:00:")
    assert await suspensions(cluster, sources) == [None, True, True]
    assert await operator.metric("lightsout_schedule_state") == 2

    # A restart in between: what we woke is known from the objects alone.
    await operator.stop()
    await start()
    await eventually(lambda: cluster.status(o.deployment(ns), "replicas"), 3)
    await cluster.release_pods(ns)
    await eventually(lambda: states(cluster, sources), {None})
    for source in sources:
        await eventually(lambda source=source: cluster.marks(source), {})
    assert await suspensions(cluster, [*sources, by_hand]) == [None, None, None, True]
    assert "broken" in await cluster.condition(schedule, "WorkloadsReady", "message")


async def test_a_warm_up_times_out_with_a_warning(cluster, ns, sources, schedule, start, set_clock):
    await cluster.create(o.deployment(ns, held=True), schedule)
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    set_clock("Tue 08:00")
    await eventually(lambda: states(cluster, sources), {"warming-up"})
    set_clock("Tue 08:11")
    await eventually(lambda: states(cluster, sources), {None})
    await eventually(lambda: cluster.reasons(sources[1]), ["WarmupTimeout"])


async def test_a_warm_up_starts_after_the_last_batch(
    cluster, ns, sources, schedule, start, set_clock
):
    schedule["spec"]["upscaleRateLimit"] = {"batchSize": 1, "delayBetweenBatches": "1h"}
    await cluster.create(o.deployment(ns), o.stateful_set(ns), schedule)
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    set_clock("Tue 08:00")
    await eventually(lambda: cluster.status(o.deployment(ns), "readyReplicas"), 3)
    await eventually(lambda: cluster.condition(schedule, "Reconciling"), "Scaling")
    assert await states(cluster, sources) == {"down"}
    await cluster.patch(schedule, spec={"upscaleRateLimit": None})
    await eventually(lambda: states(cluster, sources), {None})


async def test_removing_a_block_releases_its_objects(cluster, sources, schedule, start):
    await cluster.create(schedule)
    await start()
    await eventually(lambda: states(cluster, sources), {"down"})
    await cluster.patch(schedule, spec={"fluxCD": None})
    await eventually(lambda: suspensions(cluster, sources), [None, None, None])
    assert await cluster.mark(sources[0], o.STATE) == "down"


async def test_each_crd_counts_on_its_own(cluster, ns, sources, schedule, start, proxy):
    proxy.hide("helmreleases")
    await cluster.create(schedule)
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    assert await suspensions(cluster, sources) == [None, True, None]
    assert await cluster.condition(schedule, "GitOpsBlocked") is None
    proxy.heal()
    await eventually(lambda: suspensions(cluster, sources), [None, True, True])


async def test_a_failing_gitops_write_does_not_stop_the_scaling(
    cluster, ns, sources, schedule, start, proxy
):
    proxy.inject(answer(500), when=writes("kustomizations", "horizontalpodautoscalers"))
    await cluster.create(web := o.deployment(ns), hpa := o.hpa(ns), schedule)
    await start()
    await eventually(lambda: cluster.replicas(web), 0)
    await eventually(lambda: cluster.condition(schedule, "Reconciling"), "WriteFailed")
    proxy.heal()
    await eventually(lambda: cluster.condition(schedule, "Ready", "status"), "True")
    assert await suspensions(cluster, sources) == [None, True, True]
    assert await cluster.marks(hpa)


async def test_missing_rights_to_argo_cd_are_reported_and_stop_nothing(
    cluster, ns, sources, schedule, start, proxy, tmp_path
):
    account, token = await cluster.service_account(ns)
    groups = ["", "apps", "batch", "autoscaling", "events.k8s.io", "lightsout.techsupport.mk"]
    groups.append("ebbtide.io")
    await cluster.grant(account, {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]})
    await cluster.create(web := o.deployment(ns), schedule)
    await start(kubeconfig=write_kubeconfig(tmp_path / "limited", proxy.url, {"token": token}))
    await eventually(lambda: cluster.replicas(web), 0)
    await eventually(lambda: cluster.condition(schedule, "GitOpsBlocked"), "ArgoCDDiscoveryFailed")
    reasons = ["ScaledDown", "ArgoCDDiscoveryFailed", "DiscoveryFailed"]
    await eventually(lambda: cluster.reasons(schedule), reasons)
    assert "postgreses.aws.ebbtide.io is forbidden" in await cluster.condition(
        schedule, "Unwatched", "message"
    )


@pytest.mark.parametrize("allowed", [False, True])
async def test_a_tenant_needs_leave_to_touch_another_namespace(
    cluster, ns, start, set_clock, allowed
):
    set_clock("Mon 22:00")
    tools = await cluster.namespace("tools")
    sources = [o.application(tools, "app", ns), o.kustomization(tools, "app", targetNamespace=ns)]
    schedule = o.schedule(namespace=ns, argoCD={"namespace": tools}, fluxCD={})
    await cluster.create(*sources, schedule)
    await start(gitops_namespaces=tools if allowed else "")
    await eventually(lambda: cluster.status(schedule, "state"), "Down")
    assert await states(cluster, sources) == {"down" if allowed else None}
    message = await cluster.condition(schedule, "GitOpsBlocked", "message")
    assert message is None if allowed else f"spec.argoCD has no effect in {tools}" in message
