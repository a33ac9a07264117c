"""How a schedule's reconcile ends, on an informer that has no server."""

from unittest.mock import AsyncMock, Mock

import pytest

from ebbtide.reconcilers.framework.reconcile.context import ReconcilerOptions
from ebbtide.reconcilers.framework.reconcile.outcomes import Transient
from ebbtide.reconcilers.framework.runtime.controller import RetryableError
from ebbtide.reconcilers.schedules.api.kinds import KINDS
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.controllers.context import ScheduleContext
from ebbtide.reconcilers.schedules.execution.ratelimiter import RateLimiter
from ebbtide.watchers.store import Store
from tests.support import objects as o
from tests.support.clock import at

NOW = at("Mon 12:00")
READY = {
    "type": "Ready",
    "status": "True",
    "reason": "ReconcileSucceeded",
    "message": "",
    "lastTransitionTime": NOW.isoformat(),
}


async def patches_after_a_transient_error(status):
    raw = o.schedule(namespaces=["shop"]) | {"status": status}
    identity = {"uid": "u", "resourceVersion": "1", "generation": 1}
    raw["metadata"] |= identity | {"creationTimestamp": NOW.isoformat()}
    model = next(kind for kind in KINDS if kind.resource.kind == raw["kind"])
    informer = Mock(store=Store(), patch=AsyncMock())
    informer.store.put(schedule := Schedule.from_json(model, raw))
    options = ReconcilerOptions(
        manager=Mock(clock=lambda: NOW), informer=informer, finalizer=None, poll_period=2
    )
    ctx = ScheduleContext(options, schedule, Mock(), RateLimiter())
    with pytest.raises(RetryableError):
        await ctx.finish(Transient("Unavailable", "No answer."))
    return [call.args[1] for call in informer.patch.call_args_list]


async def test_a_transient_error_is_retried_and_leaves_a_ready_schedule_ready():
    status = {"observedGeneration": 1, "conditions": [READY]}
    assert await patches_after_a_transient_error(status) == []


async def test_a_transient_error_shows_on_a_schedule_that_was_not_ready():
    (patch,) = await patches_after_a_transient_error({})
    assert {c["type"]: (c["status"], c["reason"]) for c in patch["status"]["conditions"]} == {
        "Ready": ("False", "ReconcileFailed"),
        "Reconciling": ("True", "Unavailable"),
    }
