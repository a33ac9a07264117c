"""This module pauses and resumes provisioned Redshift clusters."""

from ebbtide.reconcilers.clients.aws import tags_of
from ebbtide.reconcilers.power.drivers.aws.base import AwsDriver
from ebbtide.reconcilers.power.drivers.aws.rds import power_of
from ebbtide.reconcilers.power.drivers.base import CloudResource, Power, Size, first_refusal
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.watchers.resources import Json

_POWER = {"paused": Power.OFF, "pausing": Power.STOPPING, "resuming": Power.STARTING}


class RedshiftDriver(AwsDriver):
    type = "RedshiftCluster"
    stage = CloudStage.DATABASES
    unit = "database"
    state_errors = ("InvalidClusterState", "ClusterNotFound")

    async def find(self, *, untagged: bool) -> list[CloudResource]:
        clusters = await self._aws.items("redshift", "DescribeClusters", key="Clusters")
        return [self._read(raw) for raw in clusters]

    async def stop(self, resource: CloudResource) -> None:
        await self._aws.call("redshift", "PauseCluster", ClusterIdentifier=resource.id)

    async def start(self, resource: CloudResource, size: Size) -> None:
        await self._aws.call("redshift", "ResumeCluster", ClusterIdentifier=resource.id)

    def _read(self, raw: Json) -> CloudResource:
        name, state = raw["ClusterIdentifier"], raw["ClusterStatus"]
        return CloudResource(
            type=self.type,
            id=name,
            uid=raw.get("ClusterNamespaceArn") or name,
            tags=tags_of(raw.get("Tags")),
            power=_POWER.get(state) or power_of(state),
            state=state,
            instance_types={raw.get("NodeType", ""): raw.get("NumberOfNodes", 1)},
            refusal=first_refusal(
                (
                    raw.get("AutomatedSnapshotRetentionPeriod") == 0,
                    "CannotStop",
                    "AWS cannot pause a cluster whose automated snapshots are off.",
                ),
                (raw.get("HsmStatus"), "CannotStop", "AWS cannot pause a cluster with an HSM."),
            ),
            maintenance_window=raw.get("PreferredMaintenanceWindow", ""),
        )
