"""An ElastiCache replication group, encrypted, with a token."""

from typing import ClassVar, Literal

from pydantic import ConfigDict, Field

from ebbtide.reconcilers.aws.api.models import AwsResource, AwsSpec, WeeklyWindow, columns, served
from ebbtide.reconcilers.aws.api.objects import AwsContext
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.names import TemplateContext
from ebbtide.reconcilers.aws.cloudformation.stacks import LiveStack
from ebbtide.reconcilers.aws.engine.kind import (
    AwsKind,
    ConnectionDetails,
    ServiceEndpoint,
    stored_secret,
)
from ebbtide.reconcilers.aws.grants.models import GrantSpec, above, outside
from ebbtide.reconcilers.framework.api.models import Column, cel, unchanged

PORT = 6379
VERSIONS = {"valkey": "8.0", "redis": "7.1"}


class RedisSpec(AwsSpec):
    model_config = ConfigDict(
        json_schema_extra=cel(
            unchanged("engine"),
            # CloudFormation would switch failover on before there is a replica, and fail.
            (
                "(self.nodeCount > 1) == (oldSelf.nodeCount > 1)",
                "nodeCount cannot be changed to or from 1",
            ),
        )
    )
    outside_template: ClassVar[tuple[str, ...]] = ("secret",)

    engine: Literal["valkey", "redis"] = "valkey"
    """It cannot be changed."""
    engine_version: str | None = Field(default=None, pattern=r"^[0-9]{1,2}\.[0-9]{1,2}$")
    """By default 8.0 for Valkey and 7.1 for Redis."""
    node_type: str = Field(
        default="cache.t4g.micro", pattern=r"^cache\.[a-z0-9]{1,12}\.[a-z0-9]{1,12}$"
    )
    """The size of each node."""
    node_count: int = Field(default=2, ge=1, le=6)
    """The primary and its replicas. With two or more it fails over. It cannot go to or from 1."""
    snapshot_retention_days: int = Field(default=7, ge=0, le=35)
    """For how long daily snapshots are kept. 0 takes none."""
    maintenance_window: WeeklyWindow | None = None
    """In UTC, such as `tue:09:00-tue:10:00`."""
    deletion_policy: Literal["Snapshot", "Delete", "Retain"] = "Snapshot"
    """What becomes of the cache when this object is deleted."""


class Redis(AwsResource):
    """A Valkey or Redis cache on ElastiCache, with TLS, encryption at rest and a token."""

    resource = served("Redis", "redises")
    columns = columns(
        Column("Type", ".spec.nodeType"), Column("Nodes", ".spec.nodeCount", "integer")
    )

    spec: RedisSpec = Field(default_factory=RedisSpec)
    """Its engine and size."""


class RedisKind(AwsKind[RedisSpec]):
    model = Redis
    data_types = frozenset({"AWS::ElastiCache::ReplicationGroup"})
    listed = ("ReplicationGroupId", "ClusterPrimaryRedisHostname")

    def needs(self, spec: RedisSpec) -> tuple[str, ...]:
        return "aws_cache_subnet_group", "aws_security_groups"

    def excess(self, spec: RedisSpec, grant: GrantSpec) -> str | None:
        return outside("nodeType", spec.node_type, grant.redis.node_types) or above(
            "nodeCount", spec.node_count, grant.redis.max_nodes
        )

    def retention(self, spec: RedisSpec) -> dict[str, int]:
        return {"snapshotRetentionDays": spec.snapshot_retention_days}

    def blueprint(self, spec: RedisSpec, context: TemplateContext) -> t.StackTemplate:
        policy = "Delete" if spec.deletion_policy == "Delete" else "Snapshot"
        resources = {
            "Token": t.generated_secret("token", 64),
            "Cache": t.resource(
                "AWS::ElastiCache::ReplicationGroup",
                t.deleted_by(policy),
                ReplicationGroupDescription=context.name(128),
                Engine=spec.engine,
                EngineVersion=spec.engine_version or VERSIONS[spec.engine],
                CacheNodeType=spec.node_type,
                NumCacheClusters=spec.node_count,
                AutomaticFailoverEnabled=spec.node_count > 1,
                MultiAZEnabled=spec.node_count > 1,
                Port=PORT,
                TransitEncryptionEnabled=True,
                AtRestEncryptionEnabled=True,
                AuthToken=t.from_secret("Token", "token"),
                SnapshotRetentionLimit=spec.snapshot_retention_days,
                PreferredMaintenanceWindow=spec.maintenance_window,
                CacheSubnetGroupName=context.settings["aws_cache_subnet_group"],
                SecurityGroupIds=context.settings["aws_security_groups"],
            ),
        }
        outputs = {
            "ReplicationGroupId": t.ref("Cache"),
            "ClusterPrimaryRedisHostname": t.attribute("Cache", "PrimaryEndPoint.Address"),
            "ClusterPrimaryRedisPort": t.attribute("Cache", "PrimaryEndPoint.Port"),
            "ClusterReaderRedisHostname": t.attribute("Cache", "ReaderEndPoint.Address"),
            "TokenSecret": t.ref("Token"),
            "DeletionPolicy": policy,
        }
        return t.StackTemplate(t.template(context, resources, outputs))

    async def connection(
        self, ctx: AwsContext, spec: RedisSpec, stack: LiveStack
    ) -> ConnectionDetails:
        values = {
            name: value for name, value in stack.outputs.items() if name.startswith("Cluster")
        }
        stored = await stored_secret(ctx, stack.outputs["TokenSecret"], "token")
        hosts = [value for name, value in sorted(values.items()) if name.endswith("Hostname")]
        return ConnectionDetails(
            values=values | {"SecretAuthToken": stored["token"]},
            endpoints=tuple(ServiceEndpoint(host, PORT) for host in hosts),
        )
