"""Which steps may start, and when a failed one is tried again."""

import pytest

from ebbtide.reconcilers.schedules.api.rules import Batches
from ebbtide.reconcilers.schedules.execution.ratelimiter import RateLimiter
from ebbtide.reconcilers.schedules.planning.steps import Action, BatchAllowance, startable
from tests.support import objects as o
from tests.support.schedules.world import World


@pytest.fixture
def steps():
    schedule = o.schedule(namespaces=["a", "b"], fluxCD={})
    world = World(
        schedule,
        o.cron_job("b"),
        o.stateful_set("b"),
        o.deployment("b"),
        o.deployment("a"),
        o.kustomization("a", "apps"),
    )
    return {str(step.target): step for step in world.plan(schedule, "Mon 22:00").steps}


def names(steps):
    return [str(step.target) for step in steps]


IN_B = ["Deployment b/web", "StatefulSet b/db", "CronJob b/report"]


def test_a_stage_holds_back_only_its_own_namespace(steps):
    assert names(startable(list(steps.values()))) == [*IN_B, "Kustomization a/apps"]
    under_way = {steps["Kustomization a/apps"].id}
    assert names(startable(list(steps.values()), waiting=under_way)) == IN_B


def test_a_failed_gitops_step_does_not_stop_the_scaling(steps):
    failed = {steps["Kustomization a/apps"].id}
    chosen = startable(list(steps.values()), failed=failed, waiting=failed)
    assert names(chosen) == ["Deployment a/web", *IN_B]


def test_a_budget_counts_only_workloads_that_can_be_tried(steps):
    failed = {steps["Deployment b/web"].id}
    chosen = startable(
        list(steps.values()),
        failed=failed,
        waiting=failed,
        allowance=BatchAllowance(Action.SLEEP, 1),
    )
    assert names(chosen) == ["StatefulSet b/db", "Kustomization a/apps"]


def test_retries_back_off_but_are_never_30_seconds_apart(steps):
    step, limiter, now, gaps = steps["Deployment b/web"], RateLimiter(), 0, []
    for _ in range(2000):
        limiter.attempts.failed(step, "denied", tried_at=now, not_before=0)
        gaps.append(limiter.wait([step], now))
        now += gaps[-1]
        assert limiter.startable([step], now) == [step]
    assert gaps[:3] == [0.5, 1, 2]
    assert max(gaps) < 30


def in_batches(size, delay):
    limiter = RateLimiter()
    limiter.set_goal("night", Batches(size, delay), Action.SLEEP)
    return limiter


def test_a_reconcile_that_an_event_starts_early_does_not_get_the_next_batch(steps):
    limiter, pending = in_batches(2, 60), [steps[name] for name in IN_B]
    for step in limiter.startable(pending, 0):
        limiter.succeeded(step, now=1)
        pending.remove(step)

    limiter.open_batch_if_due(30)
    assert limiter.wait(pending, 30) == 31
    limiter.open_batch_if_due(61)
    assert names(limiter.startable(pending, 61)) == ["CronJob b/report"]


def test_writes_that_hang_or_fail_neither_use_up_a_batch_nor_stay_ahead(steps):
    limiter, (hung, failed, fresh) = in_batches(1, 60), [steps[name] for name in IN_B]
    limiter.attempts.slow.add(hung.id)
    limiter.attempts.failed(failed, "denied", tried_at=0, not_before=0)
    assert limiter.startable([hung, failed, fresh], 5) == [fresh]


def test_a_retry_does_not_wait_out_a_long_pause_between_batches(steps):
    limiter, (failed, done, later) = in_batches(1, 300), [steps[name] for name in IN_B]
    limiter.attempts.failed(failed, "denied", tried_at=0, not_before=0)
    limiter.succeeded(done, now=0)
    assert limiter.wait([failed, later], 1) == 14
    assert limiter.startable([failed, later], 15) == [failed]


def test_reconcile_at_ends_every_wait(steps):
    limiter, (failed, done, _) = in_batches(1, 300), [steps[name] for name in IN_B]
    limiter.attempts.failed(failed, "denied", tried_at=0, not_before=20)
    limiter.succeeded(done, now=0)
    limiter.note_reconcile_at("now")
    assert limiter.startable([failed], 1) == [failed]


def test_a_sleep_that_is_undone_after_every_grace_period_is_given_up(steps):
    step, limiter, sleeps = steps["Deployment b/web"], RateLimiter(), []
    for minute in range(0, 180, 15):
        if limiter.startable([step], minute * 60):
            limiter.succeeded(step, minute * 60)
            sleeps.append(minute)
    assert sleeps == [0, 15, 30, 45, 60, 120]
    assert limiter.attempts.failures[step.id].was_undone
