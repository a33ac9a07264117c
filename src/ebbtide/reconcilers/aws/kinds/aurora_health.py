"""This module decides what the statuses of an Aurora cluster and of its instances mean."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.power.drivers.aws.rds import power_of
from ebbtide.reconcilers.power.drivers.base import Power
from ebbtide.watchers.resources import Json

#: An instance answers queries in these statuses, some of which it passes through every day.
_SERVING = re.compile("available|backing-up|configuring-.*|storage-optimization")
_PENDING_REBOOT = "pending-reboot"


@dataclass(frozen=True)
class ClusterHealth:
    """This holds the statuses of a cluster and its instances.

    The cluster's own status is that of its storage. It is `available` even if no instance serves.
    """

    status: str
    #: This maps each instance's identifier to its status.
    instances: Mapping[str, str]
    writer: str | None
    #: These instances run with old values of static parameters, until they are rebooted.
    pending_reboot: Sequence[str]

    @classmethod
    def read(cls, cluster: Json, instances: Sequence[Json]) -> Self:
        """Read the replies of DescribeDBClusters and DescribeDBInstances."""
        members = cluster.get("DBClusterMembers", ())
        writers = (each["DBInstanceIdentifier"] for each in members if each["IsClusterWriter"])
        pending = {
            member["DBInstanceIdentifier"]
            for member in members
            if member.get("DBClusterParameterGroupStatus") == _PENDING_REBOOT
        } | {
            instance["DBInstanceIdentifier"]
            for instance in instances
            for group in instance.get("DBParameterGroups", ())
            if group.get("ParameterApplyStatus") == _PENDING_REBOOT
        }
        return cls(
            status=cluster["Status"],
            instances={e["DBInstanceIdentifier"]: e["DBInstanceStatus"] for e in instances},
            writer=next(writers, None),
            pending_reboot=sorted(pending),
        )

    @property
    def is_awake(self) -> bool:
        """Return whether the cluster and its writer are both available."""
        return self.status == self._writer_status == "available"

    @property
    def fault(self) -> str | None:
        """Return a phrase for what will not get better by itself, if there is such a thing."""
        if self.status == "available" and not self.instances:
            return "the cluster has no instance"
        return self._listing(Power.BROKEN)

    @property
    def outage(self) -> str | None:
        """Return a phrase for why no writer answers, or None if one does."""
        if self._writer_status is None:
            return "the cluster has no writer"
        if _SERVING.fullmatch(self._writer_status):
            return None
        return f"the writer {self.writer} is {self._writer_status}"

    @property
    def activity(self) -> str | None:
        """Return a phrase for the work during which RDS refuses changes, if any is under way."""
        return self._listing(Power.BUSY, Power.STARTING, Power.STOPPING, Power.OFF)

    @property
    def _writer_status(self) -> str | None:
        return self.instances.get(self.writer or "")

    def _listing(self, *powers: Power) -> str | None:
        parts = {"the cluster": self.status} | {
            f"the {'writer' if name == self.writer else 'reader'} {name}": status
            for name, status in sorted(self.instances.items())
        }
        found = [f"{part} is {now}" for part, now in parts.items() if power_of(now) in powers]
        return listing(found) or None
