"""This module limits how many instances of a set are out of service at once."""

from collections.abc import Collection

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.openstack.api.instance_set import InstanceSetSpec, InstanceSetStatus
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext, Queued
from ebbtide.reconcilers.openstack.engine.owned import OwnedResources
from ebbtide.reconcilers.openstack.resources.nova import ASLEEP_KEY, SERVER
from ebbtide.watchers.resources import Json


def is_unavailable(server: Json | None) -> bool:
    """Return whether a server is missing, failed, busy or asleep.

    A server that its owner has stopped does not count.
    """
    if server is None or SERVER.busy(server) or SERVER.fault(server):
        return True
    return server["status"] == "VERIFY_RESIZE" or ASLEEP_KEY in server["metadata"]


def is_running(server: Json | None) -> bool:
    return server is not None and server["status"] == "ACTIVE" and not is_unavailable(server)


class Rollout:
    """This counts the unavailable instances, and says whether another may join them.

    It counts from the cloud and from `status.updating`, so a restart changes nothing.
    """

    def __init__(
        self,
        ctx: OpenStackContext[InstanceSetSpec, InstanceSetStatus],
        owned: OwnedResources,
        leaving: Collection[Json],
        *,
        should_sleep: bool,
        limit: int,
    ) -> None:
        """Each `leaving` server that still runs makes up for one unavailable instance."""
        self._ctx, spec = ctx, ctx.spec
        self._limit = limit
        self._should_sleep = should_sleep
        self._servers = {c.name: owned.get(SERVER, c.name) for c in spec.instance_config}
        self._updating = self._servers.keys() & ctx.status.updating
        self._unavailable = self._updating | {
            name for name, server in self._servers.items() if is_unavailable(server)
        }
        self._still_serving = {server["id"] for server in leaving if is_running(server)}
        self._update_status()

    async def start(self, name: str) -> None:
        """Return once the instance may be taken out of service, or raise `Queued`."""
        if name not in self._unavailable and is_running(self._servers[name]):
            if self._should_sleep:
                message = f"The instance {name} is updated once the set is awake."
                raise Queued("InProgress", message)
            if self._is_full():
                raise self.queued(name)
        self._unavailable.add(name)
        self._updating.add(name)
        self._update_status()
        await self._ctx.patch_status()

    async def mark_updating(self, successors: Collection[str]) -> None:
        """Count a rename's new instances as unavailable until the whole spec has reached them."""
        self._updating.update(successors)
        self._update_status()
        await self._ctx.patch_status()

    def finish(self, name: str) -> None:
        """Record that the whole spec has reached an instance."""
        if name in self._updating:
            self._updating.remove(name)
            self._update_status()
            self._ctx.requeue_after(self._ctx.poll())  # The next instance can start then.

    def admit_removal(self, server: Json) -> bool:
        """Return whether a leaving server may be deleted now, and if so count it as gone."""
        # A server that is asleep serves nobody now, but will serve again in the morning.
        will_wake = ASLEEP_KEY in server["metadata"] and not SERVER.fault(server)
        if (server["id"] in self._still_serving or will_wake) and self._is_full():
            return False
        self._still_serving.discard(server["id"])
        return True

    def queued(self, name: str) -> Queued:
        """Return the outcome for an instance that has to wait for others."""
        others = listing(sorted(self._unavailable), separator=", ")
        message = (
            f"The instance {name} waits for {others}, as spec.maxUnavailable is {self._limit}."
        )
        return Queued("InProgress", message, after=self._ctx.slow_poll)

    def _is_full(self) -> bool:
        return len(self._unavailable) - len(self._still_serving) >= self._limit

    def _update_status(self) -> None:
        self._ctx.status.updating = sorted(self._updating)
