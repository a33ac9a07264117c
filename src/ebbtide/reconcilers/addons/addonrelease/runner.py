"""This module runs Helm for an AddonRelease: in its turn, under its lock, and with backoff."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from ebbtide.reconcilers.addons.addonrelease.context import AddonReleaseContext
from ebbtide.reconcilers.addons.addonrelease.lock import HelmLock
from ebbtide.reconcilers.addons.cache.caches import AddonCaches
from ebbtide.reconcilers.addons.settings import AddonSettings
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile.retries import RetryState
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.helm.program import Helm, HelmError
from ebbtide.reconcilers.helm.releases.commands import PHASES, HelmCommand
from ebbtide.reconcilers.helm.releases.connection import read_kubeconfig
from ebbtide.reconcilers.helm.releases.queue import HelmQueue
from ebbtide.reconcilers.helm.releases.redaction import redact
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.errors import Conflict
from ebbtide.watchers.resources import Key

LONGEST_BACKOFF = 600.0


class _LastRun(NamedTuple):
    retry: RetryState
    #: This is empty if the run succeeded.
    error: str = ""


class HelmRunner:
    """This runs Helm. Each run makes a revision, so one that did not help is not soon repeated."""

    def __init__(
        self, manager: ManagerContext, settings: AddonSettings, caches: AddonCaches
    ) -> None:
        self.queue = HelmQueue(settings.helm_concurrency, settings.helm_waiting_limit)
        self.lock = HelmLock(caches.releases, manager.shard)
        self._manager, self._settings, self._caches = manager, settings, caches
        self._helm = Helm.of(manager, settings)
        self._backoff = Backoff(settings.addons_poll_period, LONGEST_BACKOFF)
        self._last_runs: dict[Key, _LastRun] = {}

    async def run(
        self,
        ctx: AddonReleaseContext,
        command: HelmCommand,
        purpose: str,
        secrets: Collection[str],
        *,
        around: AbstractAsyncContextManager[None] | None = None,
        explain: Callable[[str], Awaitable[str]] | None = None,
    ) -> None:
        """Run a command, unless the backoff from a run with the same `purpose` still lasts.

        A failure, and a run that is not due, raise a `HelmError` with none of the `secrets`.
        `around` is entered only if Helm runs, once it has its turn and the lock. `explain` is
        called once for each run that fails, and its result replaces Helm's message.
        """
        key, request = ctx.obj.key, digest(ctx.obj.uid, purpose, ctx.obj.reconcile_at)
        last = self._last_runs.get(key)
        if last is None or last.retry.request != request:
            last = self._last_runs[key] = _LastRun(RetryState(request))
        if wait := last.retry.seconds_left(self._backoff, _monotonic_now()):
            ctx.requeue_after(wait)
            raise HelmError(last.error or "it has just been done, and was undone again")

        failure = ""
        try:
            await self._run_in_turn(ctx, command, secrets, around or nullcontext())
        except HelmError as error:
            failure = str(error)
        self.lock.check_shard(key)  # If the object has moved, its new shard does what follows.
        last = self._last_runs[key] = _LastRun(last.retry.tried(_monotonic_now()), failure)
        if failure:
            ctx.requeue_after(self._backoff.delay(last.retry.tries))
            if explain:
                last = self._last_runs[key] = last._replace(error=await explain(failure))
            raise HelmError(last.error)

    def reset_backoff(self, key: Key) -> None:
        """Forget the runs for a release that is as it should be, once their backoff is over."""
        # Otherwise a controller that undoes each correction would keep the backoff at its start.
        last = self._last_runs.get(key)
        if last and not last.retry.seconds_left(self._backoff, _monotonic_now()):
            del self._last_runs[key]

    def forget(self, key: Key) -> None:
        self._last_runs.pop(key, None)
        self.lock.forget(key)

    async def _run_in_turn(
        self,
        ctx: AddonReleaseContext,
        command: HelmCommand,
        secrets: Collection[str],
        around: AbstractAsyncContextManager[None],
    ) -> None:
        key = ctx.obj.key
        async with self.queue.turn(key, ctx.cluster.key, will_wait=command.will_wait) as on_idle:
            # The turn may have been long in coming, so what the run rests on is read again.
            kubeconfig = await read_kubeconfig(
                self._manager.client, self._settings, ctx.cluster.key
            )
            self._check_unchanged(ctx)
            async with self.lock.held(key), around:
                await self._helm.run(
                    command.name,
                    *command.arguments,
                    files={**command.files, "kubeconfig": kubeconfig.as_text()},
                    timeout=PHASES * command.timeout + 60,
                    redact=partial(redact, secrets),
                    on_idle=on_idle,
                )

    def _check_unchanged(self, ctx: AddonReleaseContext) -> None:
        """Raise `Conflict` if anything has happened that forbids the run."""
        if self._manager.stopping.is_set():
            raise Conflict("the operator is stopping")
        ctx.check_unchanged()
        helm_op = self._caches.helm_ops.store.get(ctx.helm_op.key)
        cluster = self._caches.clusters.store.get(ctx.cluster.key)
        if cluster is None or not ctx.obj.is_for(cluster) or cluster.is_paused:
            raise Conflict(f"{ctx.cluster} has changed")
        if helm_op is None or helm_op.is_paused or helm_op.is_frozen != ctx.helm_op.is_frozen:
            raise Conflict(f"{ctx.helm_op} has changed")


def _monotonic_now() -> datetime:
    """Return the event loop's time, so that a jump of the wall clock changes no backoff."""
    return datetime.fromtimestamp(asyncio.get_running_loop().time(), UTC)
