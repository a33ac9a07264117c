"""This module elects a leader on a Lease, by client-go's rules.

The leader stops acting `RENEW_DEADLINE` after it *sent* its last good renewal. A candidate waits
`LEASE_DURATION` after it *saw* that renewal. No clocks are compared, and the gap between the two
keeps them from acting at once. A Lease cannot stop a process that was frozen in mid-write, which
is why every write is also tied to a resourceVersion.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog

from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.watchers.backoff import jittered
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Conflict, NotFound
from ebbtide.watchers.leases import LEASES, Lease
from ebbtide.watchers.resources import Json, Key

log = structlog.get_logger()

LEASE_DURATION = 15
RENEW_DEADLINE = 10.0
RENEW_PERIOD = 2.0
CANDIDATE_PERIOD = 1.0
REQUEST_TIMEOUT = RENEW_DEADLINE / 2


class LeadershipLost(Exception):
    """The Lease is lost, so the process must exit: another replica may already be acting."""


class Election:
    """An Election competes for one Lease, and renews it while this process leads."""

    def __init__(self, client: Client, key: Key, identity: str) -> None:
        self.key = key
        self.is_leader = False
        #: This says why the Lease cannot be read or written, and is otherwise empty.
        self.error = ""
        self._client = client
        self._identity = identity
        self._seen: Lease | None = None
        self._deadline = 0.0
        self._log = log.bind(lease=str(key))

    async def lead(self, work: Callable[[], Awaitable[None]], stopping: asyncio.Event) -> None:
        """Run `work` while we hold the Lease, and give the Lease up once it has ended."""
        while not await self._try_acquire_or_renew():
            with suppress(TimeoutError):
                async with asyncio.timeout(jittered(CANDIDATE_PERIOD, 0.2)):
                    await stopping.wait()
            if stopping.is_set():
                return
        self._log.info("lease acquired", identity=self._identity)
        self.is_leader = True
        try:
            async with asyncio.TaskGroup() as tasks:
                renewing = tasks.create_task(self._keep_renewing())
                await work()
                renewing.cancel()
        finally:
            self.is_leader = False
        await self._release()

    async def _keep_renewing(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._deadline) as deadline:
                while self._holder == self._identity:
                    await asyncio.sleep(RENEW_PERIOD)
                    if await self._try_acquire_or_renew():
                        deadline.reschedule(self._deadline)
        if self._holder != self._identity:
            raise LeadershipLost(f"The Lease {self.key} was taken by {self._holder}.")
        raise LeadershipLost(f"The Lease {self.key} was not renewed in time. {self.error}".strip())

    @property
    def _holder(self) -> str:
        return self._seen.holder if self._seen else ""

    async def _try_acquire_or_renew(self) -> bool:
        sent = asyncio.get_running_loop().time()
        try:
            if not await self._renew_without_reading():
                lease = await self._read()
                # A deleted Lease still counts, as its holder learns of that only when it next
                # renews.
                if self._seen and self._holder != self._identity and self._seen.remaining():
                    self.error = ""
                    return False
                await self._write(lease)
        except Conflict:
            return False
        except ApiError as error:
            if self.error != str(error):
                self._log.warning("lease not reachable", error=str(error))
            self.error = str(error)
            return False
        self.error, self._deadline = "", sent + RENEW_DEADLINE
        return True

    async def _renew_without_reading(self) -> bool:
        """Try to renew in one request, because on a busy API server each one takes seconds."""
        if self._holder == self._identity:
            with suppress(Conflict, NotFound):
                await self._write(self._seen)
                return True
        return False

    async def _read(self) -> Lease | None:
        try:
            lease = Lease.from_json(LEASES, await self._client.get(LEASES, self.key))
        except NotFound:
            return None
        if lease.holder not in (self._holder, self._identity, ""):
            self._log.info("standing by", leader=lease.holder)
        if lease != self._seen or lease.renew_time != self._seen.renew_time:
            self._seen = lease
        return lease

    async def _write(self, lease: Lease | None) -> None:
        # The server refuses a time without six fractional digits.
        now = wall_clock().isoformat(timespec="microseconds")
        spec: Json = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": LEASE_DURATION,
            "renewTime": now,
        }
        if lease is None or lease.holder != self._identity:
            spec |= {"acquireTime": now, "leaseTransitions": lease.transitions + 1 if lease else 0}
        if lease is None:
            metadata = {"namespace": self.key.namespace, "name": self.key.name}
            raw = await self._client.create(LEASES, {"metadata": metadata, "spec": spec})
        else:
            raw = await self._patch(lease, spec)
        self._seen = Lease.from_json(LEASES, raw)

    async def _release(self) -> None:
        try:
            lease = await self._read()
            if lease and lease.holder == self._identity:
                await self._patch(lease, {"holderIdentity": "", "leaseDurationSeconds": 1})
                self._log.info("lease released")
        except ApiError as error:
            self._log.warning("lease not released", error=str(error))

    async def _patch(self, lease: Lease, spec: Json) -> Json:
        version = lease.resource_version
        return await self._client.patch(LEASES, self.key, {"spec": spec}, version=version)
