"""This module keeps two operators from running Helm for one AddonRelease at the same time.

A Lease covers a shard, but an AddonRelease can move to another shard while its Helm runs. So the
operator that runs Helm sets an annotation on the AddonRelease, and renews it like a Lease. It stops
Helm `RENEW_DEADLINE` after it sent the last good renewal, and any other operator waits `DURATION`
after it saw that renewal. No clocks are compared.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count

from ebbtide.reconcilers.addons.api.objects import HELM_LOCK, CachedAddonRelease
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing
from ebbtide.watchers.errors import ApiError, Conflict, NotFound
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key

RENEW_PERIOD = 5.0
RENEW_DEADLINE = 15.0
#: This exceeds `RENEW_DEADLINE` by more than the time that Helm is given to end.
DURATION = 25.0
RETRY_PERIOD = 0.5
UNLOCK_TIMEOUT = 2.0


class HelmLock:
    def __init__(self, releases: Informer[CachedAddonRelease], shard: str) -> None:
        self._releases = releases
        self._shard = shard
        self._identity = f"{shard}/{secrets.token_hex(8)}"
        self._renewals = count()
        #: This holds other operators' annotations, and when each was first seen.
        self._seen: dict[Key, tuple[str, float]] = {}

    def forget(self, key: Key) -> None:
        self._seen.pop(key, None)

    async def check_free(self, release: CachedAddonRelease) -> None:
        """Raise `Progressing` while another operator holds the lock. Remove an abandoned one."""
        if self._is_foreign(release):
            now, seen = asyncio.get_running_loop().time(), self._seen.get(release.key)
            if seen is None or seen[0] != release.helm_lock:
                seen = self._seen[release.key] = release.helm_lock, now
            if now - seen[1] < DURATION:
                shard = release.helm_lock.partition("/")[0][:63]
                message = f"an operator of the shard {shard} is running Helm, or has just died"
                raise Progressing(
                    "OperationPending", message, after=min(RENEW_PERIOD / 2, DURATION)
                )
        if release.helm_lock:
            await self._write(release, None)
        self.forget(release.key)

    def check_shard(self, key: Key) -> CachedAddonRelease:
        """Return the cached AddonRelease, or raise `Conflict` unless it is in this shard."""
        release = self._releases.store.get(key)
        if release is None or release.shard != self._shard:
            raise Conflict(f"the AddonRelease {key} is no longer of the shard {self._shard}")
        return release

    @asynccontextmanager
    async def held(self, key: Key) -> AsyncIterator[None]:
        """Hold the lock during the block, which is cancelled if the lock cannot be renewed.

        Taking it raises `Conflict` if the cached AddonRelease is out of date in any way.
        """
        if self._is_foreign(release := self.check_shard(key)):
            raise Conflict(f"{release} has been locked")
        deadline = asyncio.timeout(RENEW_DEADLINE)
        try:
            async with deadline, asyncio.TaskGroup() as tasks:
                await self._write(release, self._next_value())
                renewing = tasks.create_task(self._keep_renewing(key, deadline))
                yield
                renewing.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        except TimeoutError:
            if not deadline.expired():
                raise
            message = f"Helm was stopped, as the annotation {HELM_LOCK} could not be renewed"
            raise Progressing("OperationPending", message) from None
        finally:
            # If this fails, the next reconcile removes the lock, or another operator does.
            with suppress(ApiError, TimeoutError):
                async with asyncio.timeout(UNLOCK_TIMEOUT):
                    await self._rewrite(key, None)

    async def _keep_renewing(self, key: Key, deadline: asyncio.Timeout) -> None:
        pause = RENEW_PERIOD
        while True:
            await asyncio.sleep(pause)
            sent, pause = asyncio.get_running_loop().time(), RETRY_PERIOD
            with suppress(ApiError):
                is_ours = await self._rewrite(key, self._next_value())
                if not deadline.expired():
                    deadline.reschedule(sent + RENEW_DEADLINE if is_ours else sent)
                pause = RENEW_PERIOD

    async def _rewrite(self, key: Key, value: str | None) -> bool:
        """Renew or remove the lock, and return False if another operator has it.

        An AddonRelease that has been deleted counts as success, so its Helm is not stopped.
        """
        while release := self._releases.store.get(key):
            if self._is_foreign(release):
                return False
            try:
                if value or release.helm_lock:
                    await self._write(release, value)
            except NotFound:
                break
            except Conflict:
                if self._releases.store.get(key) is release:  # The informer could not read it anew.
                    raise
            else:
                break
        return True

    async def _write(self, release: CachedAddonRelease, value: str | None) -> None:
        await self._releases.patch(release, {"metadata": {"annotations": {HELM_LOCK: value}}})

    def _next_value(self) -> str:
        return f"{self._identity}/{next(self._renewals)}"

    def _is_foreign(self, release: CachedAddonRelease) -> bool:
        return bool(release.helm_lock) and not release.helm_lock.startswith(f"{self._identity}/")
