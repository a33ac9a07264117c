"""Errors that no verdict was written for."""

import pytest

from ebbtide.reconcilers.addons import inputs
from ebbtide.reconcilers.aws import stacks
from ebbtide.reconcilers.core.verdicts import verdict_on_unforeseen
from ebbtide.reconcilers.schedules import reconciler
from ebbtide.watchers.errors import Conflict, Forbidden, Unreachable
from tests.support import objects as o
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (KeyError("x"), "InternalError"),
        (Forbidden("x"), "RequestRefused"),
        (Conflict("x"), None),
        (Unreachable("x"), None),
    ],
)
def test_only_what_lasts_is_shown(error, reason):
    assert getattr(verdict_on_unforeseen(error), "reason", None) == reason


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
