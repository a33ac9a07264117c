"""Limits how many instances of a set are taken out of service at once."""

from collections.abc import Collection
from math import inf

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.openstack.api.instance_set import InstanceSetSpec, InstanceSetStatus
from ebbtide.reconcilers.openstack.engine.context import Queued
from ebbtide.reconcilers.openstack.engine.manager import ResourceManager
from ebbtide.reconcilers.openstack.resources.nova import SERVER, SLEPT
from ebbtide.watchers.resources import Json


def is_unavailable(server: Json | None) -> bool:
    """Whether it is missing, failed, busy or asleep. One that its owner stopped does not count."""
    if server is None or SERVER.busy(server) or SERVER.fault(server):
        return True
    return server["status"] == "VERIFY_RESIZE" or SLEPT in server["metadata"]


def is_running(server: Json | None) -> bool:
    return server is not None and server["status"] == "ACTIVE" and not is_unavailable(server)


class Rollout:
    """Counts from the cloud and from `status.updating`, so a restart changes nothing."""

    def __init__(
        self,
        spec: InstanceSetSpec,
        resources: ResourceManager,
        leaving: Collection[Json],
        *,
        sleeps: bool,
    ) -> None:
        """While a `leaving` server runs, one new instance does not count as unavailable."""
        self._ctx = ctx = resources.ctx
        assert isinstance(ctx.status, InstanceSetStatus)
        self._limit = spec.max_unavailable
        self._sleeps = sleeps
        self._servers = {c.name: resources.owned.get(SERVER, c.name) for c in spec.instance_config}
        self._updating = self._servers.keys() & ctx.status.updating
        self._unavailable = self._updating | {
            name for name, server in self._servers.items() if is_unavailable(server)
        }
        self._still_serving = {server["id"] for server in leaving if is_running(server)}
        self._note()

    async def begin(self, name: str) -> None:
        """Return once the instance may be taken out of service, or raise `Queued`."""
        if name not in self._unavailable and is_running(self._servers[name]):
            if self._sleeps:
                message = f"The instance {name} is updated once the set is awake."
                raise Queued("InProgress", message)
            if self._is_full():
                raise self.queued(name)
        self._unavailable.add(name)
        self._updating.add(name)
        self._note()
        await self._ctx.patch_status()

    async def expect(self, successors: Collection[str]) -> None:
        """Count a rename's new instances as unavailable until the whole spec has reached them."""
        self._updating.update(successors)
        self._note()
        await self._ctx.patch_status()

    def finish(self, name: str) -> None:
        if name in self._updating:
            self._updating.remove(name)
            self._note()
            self._ctx.requeue_after(self._ctx.poll())  # For the next in line.

    def admit_removal(self, server: Json) -> bool:
        """Whether a leaving server may be deleted now. If so, it no longer stands in."""
        # One that is asleep serves nobody now, but will stand in again in the morning.
        will_wake = SLEPT in server["metadata"] and not SERVER.fault(server)
        if (server["id"] in self._still_serving or will_wake) and self._is_full():
            return False
        self._still_serving.discard(server["id"])
        return True

    def queued(self, name: str) -> Queued:
        others = listing(sorted(self._unavailable), separator=", ")
        message = (
            f"The instance {name} waits for {others}, as spec.maxUnavailable is {self._limit}."
        )
        return Queued("InProgress", message, after=self._ctx.poll(inf))

    def _is_full(self) -> bool:
        return len(self._unavailable) - len(self._still_serving) >= self._limit

    def _note(self) -> None:
        self._ctx.note(updating=sorted(self._updating))
