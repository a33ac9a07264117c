"""This module stops and starts RDS instances, and Aurora, DocumentDB and Neptune clusters."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ebbtide.reconcilers.clients.aws import tags_of
from ebbtide.reconcilers.power.drivers.aws.base import AwsDriver
from ebbtide.reconcilers.power.drivers.base import (
    CloudResource,
    Power,
    Remark,
    Size,
    first_refusal,
    member_opted_out,
)
from ebbtide.reconcilers.power.names import OPT_OUT_TAG
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.watchers.resources import Json

_POWER = {
    "available": Power.ON,
    "stopped": Power.OFF,
    "stopping": Power.STOPPING,
    "starting": Power.STARTING,
}
_BROKEN = re.compile(
    "failed|storage-full|insufficient-capacity|restore-error|incompatible-.*|inaccessible-.*"
    "|.*-failed"
)


def power_of(status: str) -> Power:
    """Return the state for a status of RDS or Redshift. Both have dozens, and add more."""
    return Power.BROKEN if _BROKEN.fullmatch(status) else _POWER.get(status, Power.BUSY)


class _RdsDriver(AwsDriver):
    stage = CloudStage.DATABASES
    unit = "database"
    state_errors = (
        "InvalidDBInstanceState",
        "InvalidDBClusterStateFault",
        "InvalidDBShardGroupState",
        "DBInstanceNotFound",
        "DBClusterNotFoundFault",
    )

    async def _instances(self) -> list[Json]:
        """Return every instance, because RDS has no filter for tags."""
        return await self._aws.items("rds", "DescribeDBInstances", key="DBInstances")


class DBInstanceDriver(_RdsDriver):
    type = "DBInstance"

    async def find(self, *, untagged: bool) -> list[CloudResource]:
        return [
            CloudResource(
                type=self.type,
                id=raw["DBInstanceIdentifier"],
                uid=raw["DbiResourceId"],
                arn=raw["DBInstanceArn"],
                power=power_of(raw["DBInstanceStatus"]),
                state=raw["DBInstanceStatus"],
                # A Multi-AZ instance has a standby of the same class.
                instance_types={raw.get("DBInstanceClass", ""): 2 if raw.get("MultiAZ") else 1},
                refusal=_instance_refusal(raw),
                **_shared_fields(raw),
            )
            for raw in await self._instances()
        ]

    async def stop(self, resource: CloudResource) -> None:
        await self._aws.call("rds", "StopDBInstance", DBInstanceIdentifier=resource.id)

    async def start(self, resource: CloudResource, size: Size) -> None:
        await self._aws.call("rds", "StartDBInstance", DBInstanceIdentifier=resource.id)


class DBClusterDriver(_RdsDriver):
    type = "DBCluster"

    async def find(self, *, untagged: bool) -> list[CloudResource]:
        clusters = await self._aws.items("rds", "DescribeDBClusters", key="DBClusters")
        members = defaultdict(list)
        for raw in await self._instances() if clusters else ():
            members[raw.get("DBClusterIdentifier")].append(raw)
        return [self.read(raw, members[raw["DBClusterIdentifier"]]) for raw in clusters]

    async def members_of(self, identifier: str) -> list[Json]:
        """Return the instances of one cluster."""
        filters = [{"Name": "db-cluster-id", "Values": [identifier]}]
        return await self._aws.items(
            "rds", "DescribeDBInstances", key="DBInstances", Filters=filters
        )

    def read(self, raw: Json, members: Sequence[Json] = ()) -> CloudResource:
        """Read a cluster. It is on only once all of its members are, which may be minutes later."""
        state, power = raw["Status"], power_of(raw["Status"])
        behind = [each for each in members if each["DBInstanceStatus"] != "available"]
        behind.sort(key=lambda each: power_of(each["DBInstanceStatus"]) is not Power.BROKEN)
        if power is Power.ON and behind:
            status = behind[0]["DBInstanceStatus"]
            state += f", but {behind[0]['DBInstanceIdentifier']} is {status}"
            power = Power.BROKEN if power_of(status) is Power.BROKEN else Power.BUSY
        return CloudResource(
            type=self.type,
            id=raw["DBClusterIdentifier"],
            uid=raw["DbClusterResourceId"],
            arn=raw["DBClusterArn"],
            power=power,
            state=state,
            instance_types=Counter(each.get("DBInstanceClass", "") for each in members),
            refusal=_cluster_refusal(raw, members),
            **_shared_fields(raw),
        )

    async def stop(self, resource: CloudResource) -> None:
        await self._aws.call("rds", "StopDBCluster", DBClusterIdentifier=resource.id)

    async def start(self, resource: CloudResource, size: Size) -> None:
        await self._aws.call("rds", "StartDBCluster", DBClusterIdentifier=resource.id)


def _shared_fields(raw: Json) -> Json:
    return {
        "tags": tags_of(raw.get("TagList")),
        "restarts_at": raw.get("AutomaticRestartTime"),
        "maintenance_window": raw.get("PreferredMaintenanceWindow", ""),
        "backup_window": raw.get("PreferredBackupWindow", ""),
    }


def _instance_refusal(raw: Json) -> Remark | None:
    engine, cluster = raw["Engine"], raw.get("DBClusterIdentifier")
    return first_refusal(
        (
            cluster,
            "GroupMember",
            f"It belongs to the cluster {cluster}, and stops only with that DBCluster.",
        ),
        (
            raw.get("ReadReplicaSourceDBInstanceIdentifier")
            or raw.get("ReadReplicaSourceDBClusterIdentifier"),
            "Replicated",
            "It is a read replica.",
        ),
        (
            raw.get("ReadReplicaDBInstanceIdentifiers")
            or raw.get("ReadReplicaDBClusterIdentifiers"),
            "Replicated",
            "It has read replicas.",
        ),
        (
            raw.get("MultiAZ") and engine.startswith("sqlserver"),
            "CannotStop",
            "AWS cannot stop SQL Server in a Multi-AZ deployment.",
        ),
        (engine.startswith("custom-"), "CannotStop", "Ebbtide does not stop RDS Custom."),
    )


def _cluster_refusal(raw: Json, members: Sequence[Json]) -> Remark | None:
    names = (e["DBInstanceIdentifier"] for e in members if OPT_OUT_TAG in tags_of(e.get("TagList")))
    if opted_out := next(names, None):
        return member_opted_out(opted_out)
    return first_refusal(
        (raw.get("GlobalClusterIdentifier"), "Replicated", "It is part of a global database."),
        (raw.get("ReplicationSourceIdentifier"), "Replicated", "It is a read replica."),
        (raw.get("ReadReplicaIdentifiers"), "Replicated", "Another cluster replicates it."),
        (
            raw.get("EngineMode") == "serverless",
            "CannotStop",
            "AWS cannot stop Aurora Serverless v1.",
        ),
        (
            raw["Engine"] in ("mysql", "postgres"),
            "CannotStop",
            "AWS cannot stop a Multi-AZ DB cluster.",
        ),
        (
            raw.get("ClusterScalabilityType") == "limitless",
            "CannotStop",
            "Ebbtide does not stop Aurora Limitless Database.",
        ),
    )
