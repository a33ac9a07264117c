"""This module defines the kind Redis, which is an encrypted ElastiCache replication group."""

from typing import Annotated, ClassVar, Literal

from pydantic import ConfigDict, Field

from ebbtide.reconcilers.aws.api import windows
from ebbtide.reconcilers.aws.api.limits import GrantLimits, unless_matching, unless_within
from ebbtide.reconcilers.aws.api.models import (
    AwsResource,
    AwsSpec,
    WeeklyWindow,
    api_resource,
    columns,
)
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.inputs import TemplateContext
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.engine.connection import (
    ConnectionDetails,
    ServiceEndpoint,
    read_aws_secret,
)
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.framework.api.models import Column, Like, cel, unchanged

PORT = 6379
DEFAULT_VERSIONS = {"valkey": "8.0", "redis": "7.1"}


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
    """The cache runs this engine. It cannot be changed."""
    engine_version: (
        Annotated[str, Field(max_length=64), Like(r"[0-9]{1,2}\.[0-9]{1,2}", "a version, like 8.0")]
        | None
    ) = None
    """The cache runs this version of its engine. The default is 8.0 for Valkey, 7.1 for Redis."""
    node_type: Annotated[
        str,
        Field(max_length=64),
        Like(r"cache\.[a-z0-9]{1,12}\.[a-z0-9]{1,12}", "a node type, like cache.t4g.micro"),
    ] = "cache.t4g.micro"
    """Each node of the cache has this ElastiCache node type."""
    node_count: int = Field(default=2, ge=1, le=6)
    """The cache has this many nodes: one primary, and its replicas.

    With two or more it fails over. The count cannot be changed to or from 1.
    """
    snapshot_retention_days: int = Field(default=7, ge=0, le=35)
    """Daily snapshots are kept for this many days. With 0, none is taken."""
    maintenance_window: WeeklyWindow | None = None
    """AWS does its maintenance in this weekly window, in UTC, such as `tue:09:00-tue:10:00`.

    It must last at least 60 minutes.
    """
    deletion_policy: Literal["Snapshot", "Delete", "Retain"] = "Snapshot"
    """This says what happens to the cache when this object is deleted.

    `Snapshot` deletes it after a final snapshot, `Delete` takes none, and `Retain` keeps it.
    """

    def mistakes(self) -> list[str]:
        return windows.too_short("maintenanceWindow", self.maintenance_window, minutes=60)


class Redis(AwsResource):
    """A Redis is a Valkey or Redis cache on ElastiCache, with TLS, a token and encrypted data."""

    resource = api_resource("Redis", "redises")
    columns = columns(
        Column("Type", ".spec.nodeType"), Column("Nodes", ".spec.nodeCount", "integer")
    )

    spec: RedisSpec = Field(default_factory=RedisSpec)
    """The spec gives the cache's engine and size."""


class RedisKind(AwsKind[RedisSpec]):
    model = Redis
    data_types = frozenset({"AWS::ElastiCache::ReplicationGroup"})
    public_outputs = ("ReplicationGroupId", "ClusterPrimaryRedisHostname")

    def required_settings(self, spec: RedisSpec) -> tuple[str, ...]:
        return "aws_cache_subnet_group", "aws_security_groups"

    def exceeded_limit(self, spec: RedisSpec, grant: GrantLimits) -> str | None:
        limits = grant.redis
        node_type = unless_matching("nodeType", spec.node_type, limits.node_types)
        return node_type or unless_within("nodeCount", spec.node_count, limits.max_nodes)

    def retention(self, spec: RedisSpec) -> dict[str, int]:
        return {"snapshotRetentionDays": spec.snapshot_retention_days}

    def render(self, spec: RedisSpec, context: TemplateContext) -> t.StackTemplate:
        policy = "Delete" if spec.deletion_policy == "Delete" else "Snapshot"
        resources = {
            "Token": t.generated_secret("token", 64),
            "Cache": t.resource(
                "AWS::ElastiCache::ReplicationGroup",
                t.deleted_by(policy),
                ReplicationGroupDescription=context.name(128),
                Engine=spec.engine,
                EngineVersion=spec.engine_version or DEFAULT_VERSIONS[spec.engine],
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
        stored = await read_aws_secret(ctx, stack.outputs["TokenSecret"], "token")
        hosts = [value for name, value in sorted(values.items()) if name.endswith("Hostname")]
        return ConnectionDetails(
            values=values | {"SecretAuthToken": stored["token"]},
            endpoints=tuple(ServiceEndpoint(host, PORT) for host in hosts),
        )
