"""Errors that no verdict was written for."""

import pytest

from ebbtide.reconcilers.addons import inputs
from ebbtide.reconcilers.aws import stacks
from ebbtide.reconcilers.framework.reconcile.outcomes import outcome_of_unexpected
from ebbtide.reconcilers.schedules import reconciler
from ebbtide.watchers.errors import from_status
from tests.support import objects as o
from tests.support.proxy import answer, writes
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (KeyError("x"), "InternalError"),
        *((from_status({"code": code}), "RequestRefused") for code in (400, 403, 413, 422)),
        *((from_status({"code": code}), None) for code in (409, 429, 500, 503)),
    ],
)
def test_only_what_lasts_is_shown(error, reason):
    assert getattr(outcome_of_unexpected(error), "reason", None) == reason


def broken(*_):
    raise KeyError("hush")


async def test_an_unexpected_error_shows_on_a_schedule_until_it_ends(
    cluster, ns, start, monkeypatch
):
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    with monkeypatch.context() as patch:
        patch.setattr(reconciler, "decide", broken)
        await start()
        await eventually(lambda: cluster.condition(schedule, "Stalled"), "InternalError")
        assert "hush" not in await cluster.condition(schedule, "Ready", "message")
    await eventually(lambda: cluster.condition(schedule, "Ready", "status"), "True")
    assert await cluster.condition(schedule, "Stalled") is None


async def test_a_refusal_by_admission_shows_on_a_schedule(cluster, ns, start, proxy):
    proxy.inject(answer(422), when=lambda c: writes("lightsoutschedules")(c) and not c.subresource)
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    await start()
    await eventually(lambda: cluster.condition(schedule, "Stalled"), "RequestRefused")
    assert await cluster.status(schedule, "observedGeneration") == 1


@pytest.mark.parametrize(
    ("code", "reason"),
    [(500, "ClusterUnavailable"), (403, "RequestRefused"), (422, "RequestRefused")],
)
async def test_a_workload_clusters_errors_say_who_has_to_act(addons, monkeypatch, code, reason):
    async def refuse(*_):
        raise from_status({"code": code})

    monkeypatch.setattr(inputs, "gather", refuse)
    await addons.add_cluster()
    await addons.start()
    await addons.says(await addons.helm_op(wait=None), f"cluster c1: HTTP {code}")
    await addons.becomes(await addons.release(), reason)


async def test_an_error_at_home_is_not_blamed_on_the_workload_cluster(addons, proxy):
    await addons.add_cluster()
    await addons.start()
    proxy.inject(answer(403), when=lambda call: call.name == "copied")
    obj = await addons.helm_op(
        downstreamResources=[{"kind": "Secret", "name": "copied"}], wait=None
    )
    await addons.says(obj, "Kubernetes refuses the operator: injected 403")


async def test_an_unexpected_error_shows_on_a_cloud_object_until_it_ends(team, monkeypatch):
    await team.start()
    with monkeypatch.context() as patch:
        patch.setattr(stacks, "describe", broken)
        queue = await team.create("SQSQueue", wait="InternalError")
    await team.becomes(queue)


async def test_an_unexpected_error_reaches_the_helm_op_without_its_text(addons, monkeypatch):
    await addons.add_cluster()
    operator = await addons.start()
    with monkeypatch.context() as patch:
        patch.setattr(inputs, "gather", broken)
        obj = await addons.helm_op(wait=None)
        words = "cluster c1: The operator met an unexpected KeyError"
        assert await addons.says(obj, words) == "ErrApplied"
        assert "hush" not in await addons.becomes(await addons.release(), "InternalError")
        errors = "controller_runtime_reconcile_errors_total"
        await addons.eventually(lambda: operator.metric(errors, controller="addons-addonreleases"))
    await addons.becomes(obj)
