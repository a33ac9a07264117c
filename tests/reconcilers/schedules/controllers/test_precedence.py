"""Several schedules, and deleting them."""

import pytest

from tests.support import objects as o
from tests.support.servers.proxy import answer, before, drop_reply, lists, writes
from tests.support.waiting import eventually


@pytest.fixture
async def things(cluster, ns, set_clock):
    set_clock("Mon 22:00")
    things = [
        o.deployment(ns),
        o.hpa(ns),
        o.kustomization(ns, "apps"),
        o.application(ns, "app", ns),
    ]
    await cluster.create(*things)
    return things


def with_gitops(ns, name="office", **spec):
    return o.schedule(name, fluxCD={}, argoCD={"namespace": ns}, **spec)


async def owners(cluster, things):
    """The kinds of schedule that the marks name."""
    return {(await cluster.mark(thing, o.OWNER) or "").partition("/")[0] for thing in things}


async def test_everything_is_handed_over_and_back_without_waking(cluster, ns, things, start, proxy):
    # The two share a name, which is all that lightsout's marks hold.
    office, own = with_gitops(ns, namespaces=[ns]), with_gitops(ns, namespace=ns)
    await cluster.create(office)
    await start()
    await eventually(lambda: owners(cluster, things), {"LightsOutSchedule"})

    await cluster.create(own)
    await eventually(lambda: owners(cluster, things), {"LightsOutNamespaceSchedule"})
    await eventually(lambda: cluster.status(office, "takenOverNamespaces"), [ns])
    assert await cluster.status(office, "namespaces") is None

    await cluster.delete(own)
    await eventually(lambda: cluster.get(own), None)
    assert await owners(cluster, things) == {"LightsOutSchedule"}
    await eventually(lambda: cluster.status(office, "namespaces"), [ns])
    assert await cluster.status(office, "takenOverNamespaces") is None
    written = [call.reply for call in proxy.seen(writes("deployments")) if call.status == 200]
    assert {reply["spec"]["replicas"] for reply in written} == {0}
    assert await cluster.mark(things[0], o.ORIGINAL_REPLICAS) == "3"


async def test_a_namespace_schedule_wakes_what_a_suspended_schedule_holds(
    cluster, ns, things, start
):
    await cluster.create(office := with_gitops(ns, namespaces=[ns]))
    await start()
    await eventually(lambda: cluster.replicas(things[0]), 0)
    await cluster.patch(office, spec={"suspend": True})
    await cluster.create(own := with_gitops(ns, "late", namespace=ns, **o.ALWAYS_UP))
    await eventually(lambda: owners(cluster, things), {""})
    assert await cluster.replicas(things[0]) == 3

    await cluster.patch(office, spec={"suspend": False})
    await eventually(lambda: cluster.status(office, "observedGeneration"), 3)
    await cluster.delete(own)
    await eventually(lambda: cluster.replicas(things[0]), 0)


async def test_the_second_namespace_schedule_is_told_and_later_steps_in(cluster, ns, things, start):
    first, second = o.schedule("a", namespace=ns), o.schedule("b", namespace=ns, **o.ALWAYS_UP)
    await cluster.create(first, second)
    await start()
    await eventually(lambda: cluster.condition(second, "Stalled"), "Superseded")
    assert f"{ns}/a" in await cluster.condition(second, "Ready", "message")
    await eventually(lambda: cluster.mark(things[0], o.MANAGED_BY), "a")

    await cluster.delete(first)
    await eventually(lambda: cluster.condition(second, "Ready", "status"), "True")
    await eventually(lambda: cluster.replicas(things[0]), 3)


async def test_overlapping_cluster_schedules_are_warned_and_the_first_owns(
    cluster, ns, things, start
):
    await cluster.create(first := o.schedule("first", namespaces=[ns]))
    await start()
    await eventually(lambda: cluster.replicas(things[0]), 0)
    await cluster.create(second := o.schedule("second", namespaces=[ns], **o.ALWAYS_UP))
    for schedule in first, second:
        await eventually(lambda s=schedule: cluster.condition(s, "Overlapping"), "SharedNamespaces")
    assert "belongs to schedule first" in await cluster.condition(
        second, "WorkloadsReady", "message"
    )
    assert await cluster.replicas(things[0]) == 0


async def test_the_operators_own_namespace_never_sleeps(cluster, ns, things, start):
    await cluster.create(office := o.schedule(namespaces=[ns]), own := o.schedule(namespace=ns))
    await start(operator_namespace=ns)
    await eventually(lambda: cluster.condition(own, "Stalled"), "OperatorNamespace")
    await eventually(lambda: cluster.status(office, "state"), "Down")
    assert await cluster.replicas(things[0]) == 3


@pytest.mark.parametrize("plural", ["deployments", "horizontalpodautoscalers", "kustomizations"])
async def test_the_finalizer_stays_until_all_is_restored(cluster, ns, things, start, proxy, plural):
    limit = {"batchSize": 1, "delayBetweenBatches": "1h"}
    schedule = with_gitops(ns, namespaces=[ns], upscaleRateLimit=limit)
    await cluster.create(api := o.deployment(ns, "api", held=True), schedule)
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")

    proxy.inject(answer(500), when=writes(plural))
    await cluster.delete(schedule)
    await eventually(lambda: cluster.condition(schedule, "Reconciling"), "CleanupPartialFailure")
    proxy.heal()
    await eventually(lambda: cluster.get(schedule), None)
    assert [await cluster.marks(thing) for thing in [api, *things]] == [{}] * 5
    assert await cluster.spec(things[2], "suspend") is None
    await eventually(
        lambda: [c for c in proxy.seen(writes("events")) if c.body["reason"] == "CleanupComplete"]
    )


async def test_the_finalizer_waits_for_marks_that_the_cache_has_not_seen(
    cluster, ns, things, start, proxy
):
    await start()
    proxy.delay_watches("deployments", float("inf"))
    dropped = proxy.inject(drop_reply, when=writes("deployments"), times=1)
    proxy.inject(answer(500), when=lambda c: c.plural == "deployments" and c.name == "web")
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    await eventually(lambda: dropped.hits and cluster.replicas(things[0]), 0)
    await eventually(lambda: cluster.condition(schedule, "Ready", "status"), "False")

    await cluster.delete(schedule)
    await eventually(lambda: cluster.condition(schedule, "Reconciling"), "CleanupPartialFailure")
    proxy.heal()
    await eventually(lambda: cluster.get(schedule), None)
    assert await cluster.replicas(things[0]) == 3


async def test_another_controllers_finalizer_is_never_put_back(cluster, ns, start, proxy):
    schedule = o.schedule(namespaces=[ns])
    schedule["metadata"]["finalizers"] = ["example.com/theirs"]
    await cluster.create(schedule)
    await start()
    await eventually(lambda: cluster.status(schedule, "state"))

    async def remove_theirs(call):
        await cluster.patch(schedule, metadata={"finalizers": [o.FINALIZER]})

    proxy.calls.clear()
    proxy.inject(before(remove_theirs), when=writes("lightsoutschedules"), times=1)
    await cluster.delete(schedule)
    await eventually(lambda: cluster.get(schedule), None)
    assert proxy.seen(writes("lightsoutschedules"))[0].status == 409


async def test_marks_that_outlive_their_schedule_are_woken(cluster, ns, things, start):
    await cluster.create(schedule := with_gitops(ns, namespaces=[ns]))
    operator = await start()
    await eventually(lambda: cluster.replicas(things[0]), 0)
    await operator.stop()
    await cluster.patch(schedule, metadata={"finalizers": None})
    await cluster.delete(schedule)

    await start()
    await eventually(lambda: owners(cluster, things), {""})
    assert await cluster.replicas(things[0]) == 3


@pytest.mark.slow  # Kubernetes waits several seconds before it empties a namespace.
async def test_a_sleeping_namespace_can_be_deleted(cluster, ns, things, start):
    await cluster.create(with_gitops(ns, namespace=ns))
    await start()
    await eventually(lambda: cluster.replicas(things[0]), 0)
    await cluster.delete(o.namespace(ns))
    await eventually(lambda: cluster.get(o.namespace(ns)), None, timeout=90)


async def test_a_superseded_schedule_lets_go_of_what_the_winner_does_not_cover(cluster, ns, start):
    db = o.stateful_set(ns, replicas=0, **o.slept_by_lightsout("b", 2))
    await cluster.create(db, o.schedule("a", namespace=ns, workloadTypes=["Deployment"]))
    await cluster.create(o.schedule("b", namespace=ns, workloadTypes=["StatefulSet"]))
    await start()
    await eventually(lambda: cluster.replicas(db), 2)


async def test_a_proxys_404_is_no_proof_that_nothing_is_left(cluster, ns, things, start, proxy):
    await cluster.create(office := o.schedule(namespaces=[ns]))
    await start()
    await eventually(lambda: cluster.replicas(things[0]), 0)
    proxy.inject(answer(404, text="no such route"), when=lists("deployments"))
    await cluster.delete(office)
    await eventually(lambda: cluster.condition(office, "Reconciling"), "CleanupPartialFailure")
    proxy.heal()
    await eventually(lambda: cluster.get(office), None)
