"""Finds the servers that would lose data if they were shelved.

Nova saves a local root disk as an image, and keeps volumes. It destroys every other local disk. Of
those, only swap holds nothing that outlasts a shutdown.
"""

from collections.abc import Iterable

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.openstack.api.instance_set import InstanceConfig
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS
from ebbtide.watchers.resources import Json


def disk_at_risk(config: InstanceConfig, server: Json) -> str | None:
    """Describe what shelving would erase. It goes by the flavor that the server has now."""
    for device in config.block_devices or ():
        is_local = (device.source, device.destination_type) == ("blank", "local")
        if is_local and device.guest_format != "swap":
            return "a blank local device"
    size = server["flavor"].get("ephemeral")
    return f"an ephemeral disk of {size} GiB" if size else None


class ShelvingConsent:
    """One approval covers all of a set's disks that are at risk, until those change."""

    def __init__(
        self, ctx: OpenStackContext, servers: Iterable[tuple[InstanceConfig, Json | None]]
    ) -> None:
        self._disks = {
            config.name: disk
            for config, server in servers
            if server and (disk := disk_at_risk(config, server))
        }
        #: What is at risk and how to allow it. It is empty if nothing is held.
        self.warning = ""
        how = ctx.lacks_consent("shelve", self._disks)
        if self._disks and how and not ctx.obj.allows_data_loss:
            disks = listing([f"{name} has {disk}" for name, disk in sorted(self._disks.items())])
            self.warning = (
                f"A server is not shelved if that would erase data: {disks}. "
                f"Stopping it keeps the data. {how}. "
                f"To allow it for every disk, set {ALLOW_DATA_LOSS}=true"
            )

    def check(self, name: str) -> None:
        """Return only if this instance may be shelved."""
        if self.warning and name in self._disks:
            raise Stalled("ConsentRequired", self.warning)
