"""This module finds the servers that would lose data if they were shelved.

Nova saves a local root disk as an image, and keeps volumes. It destroys every other local disk. Of
those, only swap has nothing that outlasts a shutdown.
"""

from collections.abc import Iterable

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.consent import CONSENT_REQUIRED, ApprovalRequired
from ebbtide.reconcilers.openstack.api.instance_set import InstanceConfig
from ebbtide.reconcilers.openstack.engine.context import AnyOpenStackContext
from ebbtide.reconcilers.power.drivers.nova import lost_by_shelving
from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS
from ebbtide.watchers.resources import Json


def disk_at_risk(config: InstanceConfig, server: Json) -> str | None:
    """Describe the disk that shelving would erase, going by the server's present flavor.

    The description is a part of an approval's hash, so its wording must not change.
    """
    for device in config.block_devices or ():
        is_local = (device.source, device.destination_type) == ("blank", "local")
        if is_local and device.guest_format != "swap":
            return "a blank local device"
    return lost_by_shelving(server) or None


class ShelvingConsent:
    """This asks for one approval for all disks of a set that are at risk, until those change."""

    def __init__(
        self, ctx: AnyOpenStackContext, servers: Iterable[tuple[InstanceConfig, Json | None]]
    ) -> None:
        self._disks = {
            config.name: disk
            for config, server in servers
            if server and (disk := disk_at_risk(config, server))
        }
        #: This says what is at risk and how to allow it. It is empty if no approval is missing.
        self.warning = ""
        disks = listing([f"{name} has {disk}" for name, disk in sorted(self._disks.items())])
        approval = ctx.missing_approval(
            ("shelve", self._disks),
            f"A server is not shelved if that would erase data: {disks}. "
            "Stopping it keeps the data.",
        )
        if self._disks and approval and not ctx.obj.allows_data_loss:
            self.warning = (
                f"{approval.message}. To allow it for every disk, set {ALLOW_DATA_LOSS}=true"
            )

    def check(self, name: str) -> None:
        """Raise `ApprovalRequired` unless this instance may be shelved."""
        if self.warning and name in self._disks:
            raise ApprovalRequired(CONSENT_REQUIRED, self.warning)
