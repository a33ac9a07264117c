"""This module defines the kind Postgres, which is a provisioned or serverless Aurora cluster."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from ebbtide.reconcilers.aws.api import windows
from ebbtide.reconcilers.aws.api.limits import GrantLimits, unless_matching, unless_within
from ebbtide.reconcilers.aws.api.models import (
    AwsResource,
    AwsSpec,
    DailyWindow,
    WeeklyWindow,
    api_resource,
    columns,
)
from ebbtide.reconcilers.aws.api.status import AwsStatus
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.inputs import TemplateContext
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.cloudformation.templates import ParameterOverrides
from ebbtide.reconcilers.aws.engine.connection import (
    ConnectionDetails,
    ServiceEndpoint,
    read_aws_secret,
)
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.aws.engine.kind import AwsKind, Postponement
from ebbtide.reconcilers.aws.kinds import aurora
from ebbtide.reconcilers.aws.kinds.aurora_versions import ENGINE, version_after
from ebbtide.reconcilers.framework.api.models import Column, Like, cel, unchanged
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.power.names import POWER, WAKE_ORDER
from ebbtide.watchers.resources import Json

PORT = 5432
USERNAME = "master"
SERVERLESS = "db.serverless"

_CAPACITIES = "minCapacity must not be above maxCapacity"
_PARAMETER = "[a-z][a-z0-9_.]{0,99}"
_NAMES = "names must be in lower case, and rds.force_ssl cannot be set"

_HALVES = "must be a multiple of 0.5"


def _check_capacity(units: float) -> float:
    if units % 0.5:
        raise ValueError(_HALVES)
    return units


Capacity = Annotated[
    float,
    # This avoids multipleOf, as the API server cannot test a whole number against a fraction.
    Field(le=256, json_schema_extra=cel(("double(int(self * 2.0)) == self * 2.0", _HALVES))),
    AfterValidator(_check_capacity),
]
Parameters = Annotated[
    # Braces are refused, as CloudFormation would resolve {{resolve:...}} with our own rights.
    dict[str, Annotated[str, Field(max_length=1024), Like("[^{}]*", "a value without braces")]],
    Field(
        max_length=30,
        json_schema_extra=cel(
            (f"self.all(k, k.matches('^{_PARAMETER}$') && k != 'rds.force_ssl')", _NAMES)
        ),
    ),
]


class PostgresSpec(AwsSpec):
    model_config = ConfigDict(
        json_schema_extra=cel(
            *map(unchanged, ("databaseName", "password", "restoreFrom")),
            ("self.minCapacity <= self.maxCapacity", _CAPACITIES),
        )
    )
    outside_template: ClassVar[tuple[str, ...]] = ("secret", "sleep")

    engine_version: Annotated[
        str, Field(max_length=5), Like(r"[1-9][0-9](\.[0-9]{1,2})?", "a version, like 17 or 17.5")
    ] = "17"
    """The database runs this version of PostgreSQL. Give a major version such as `17`, or the
    lowest acceptable minor version, such as `17.5`.

    AWS upgrades minor versions by itself, and Ebbtide never lowers them.
    """
    instance_class: Annotated[
        str,
        Field(max_length=64),
        Like(
            r"db\.(serverless|[a-z0-9]{1,12}\.[a-z0-9]{1,12})",
            "db.serverless, or a class like db.r8g.large",
        ),
    ] = SERVERLESS
    """Each instance has this class, which is `db.serverless` or a size such as `db.r8g.large`."""
    instance_count: int = Field(default=1, ge=1, le=16)
    """The cluster has this many instances: one writer, and its readers."""
    min_capacity: Capacity = Field(default=0.5, ge=0)
    """A `db.serverless` instance scales down to this many Aurora capacity units.

    With 0, it pauses when it is idle.
    """
    max_capacity: Capacity = Field(default=4.0, ge=1)
    """A `db.serverless` instance scales up to this many Aurora capacity units."""
    database_name: Annotated[
        str,
        Field(max_length=64),
        Like("[A-Za-z][A-Za-z0-9_]{0,62}", "up to 63 letters, digits and '_', like orders_v2"),
    ] = "app"
    """This is the name of the database to create. With `restoreFrom`, it is the name of the
    database in the snapshot. It cannot be changed."""
    password: Literal["Generated", "Managed"] = "Generated"
    """This says who looks after the master password. It cannot be changed.

    A `Generated` password is made once. RDS rotates a `Managed` one every seven days.
    """
    parameters: Parameters = Field(default_factory=dict)
    """These PostgreSQL settings go into the cluster's parameter group."""
    instance_parameters: Parameters = Field(default_factory=dict)
    """These PostgreSQL settings go into the parameter group of the instances."""
    backup_retention_days: int = Field(default=7, ge=1, le=35)
    """The database can be restored to any time within this many days."""
    backup_window: DailyWindow | None = None
    """AWS takes backups in this daily window, in UTC, such as `12:00-12:30`.

    It must last at least 30 minutes. If the database sleeps, choose a time when it is awake.
    """
    maintenance_window: WeeklyWindow | None = None
    """AWS does its maintenance in this weekly window, in UTC, such as `tue:09:00-tue:10:00`.

    It must last at least 30 minutes, and must not overlap `backupWindow`. If the database sleeps,
    choose a time when it is awake.
    """
    restore_from: (
        Annotated[
            str,
            Field(max_length=255),
            Like("(rds:)?[A-Za-z][A-Za-z0-9-]*", "a snapshot's identifier, like orders-final"),
        ]
        | None
    ) = None
    """The database is created from the snapshot with this identifier. It cannot be changed.

    The snapshot must be of a Postgres of this namespace.
    """
    sleep: Literal["Stop"] | None = None
    """The annotation `ebbtide.io/power` stops and starts the database if this is `Stop`."""
    deletion_policy: Literal["Snapshot", "Delete", "Retain"] = "Snapshot"
    """This says what happens to the database when this object is deleted.

    `Snapshot` deletes it after a final snapshot, `Delete` takes none, and `Retain` keeps it.
    """

    @field_validator("parameters", "instance_parameters")
    @classmethod
    def _names_are_allowed(cls, parameters: dict[str, str]) -> dict[str, str]:
        if "rds.force_ssl" in parameters or not all(
            re.fullmatch(_PARAMETER, p) for p in parameters
        ):
            raise ValueError(_NAMES)
        return parameters

    @model_validator(mode="after")
    def _capacities_are_in_order(self) -> Self:
        if self.min_capacity > self.max_capacity:
            raise ValueError(_CAPACITIES)
        return self

    def mistakes(self) -> list[str]:
        return [
            *windows.too_short("backupWindow", self.backup_window, minutes=30),
            *windows.too_short("maintenanceWindow", self.maintenance_window, minutes=30),
            *windows.overlapping(self.backup_window, self.maintenance_window),
        ]


class PostgresStatus(AwsStatus):
    state: str | None = None
    """This is the cluster's status in RDS, such as `available` or `stopped`."""
    engine_version: str | None = None
    """The cluster runs this version of PostgreSQL."""
    power: str | None = None
    """This repeats the annotation `ebbtide.io/power` once the database has reached that state."""


class Postgres(AwsResource):
    """A Postgres is an Aurora PostgreSQL cluster that is private, encrypted and requires TLS."""

    resource = api_resource("Postgres", "postgreses")
    annotations = (*AwsResource.annotations, POWER, WAKE_ORDER)
    columns = columns(Column("State", ".status.state"), Column("Version", ".status.engineVersion"))

    spec: PostgresSpec = Field(default_factory=PostgresSpec)
    """The spec gives the database's version, size, settings and backups."""
    status: PostgresStatus = Field(default_factory=PostgresStatus)
    """The status holds what the operator last saw in AWS."""


class PostgresKind(AwsKind[PostgresSpec]):
    model = Postgres
    data_types = frozenset({"AWS::RDS::DBCluster"})
    public_outputs = ("ClusterIdentifier", "Endpoint", "ReadEndpoint", "Port")

    def required_settings(self, spec: PostgresSpec) -> tuple[str, ...]:
        return "aws_db_subnet_group", "aws_security_groups"

    def exceeded_limit(self, spec: PostgresSpec, grant: GrantLimits) -> str | None:
        limits, is_serverless = grant.postgres, spec.instance_class == SERVERLESS
        return (
            unless_matching("instanceClass", spec.instance_class, limits.instance_classes)
            or unless_within("instanceCount", spec.instance_count, limits.max_instances)
            or unless_within("maxCapacity", spec.max_capacity * is_serverless, limits.max_capacity)
        )

    def retention(self, spec: PostgresSpec) -> dict[str, int]:
        return {"backupRetentionDays": spec.backup_retention_days}

    def render(self, spec: PostgresSpec, context: TemplateContext) -> t.StackTemplate:
        policy = "Delete" if spec.deletion_policy == "Delete" else "Snapshot"
        group = {
            "Description": context.name(128),
            "Family": f"{ENGINE}{spec.engine_version.partition('.')[0]}",
        }
        resources = {
            "ClusterParameters": t.resource(
                "AWS::RDS::DBClusterParameterGroup",
                **group,
                Parameters=spec.parameters | {"rds.force_ssl": "1"},
            ),
            "InstanceParameters": t.resource(
                "AWS::RDS::DBParameterGroup", **group, Parameters=spec.instance_parameters or None
            ),
            "Cluster": _cluster(spec, context, policy),
        }
        for number in range(spec.instance_count):
            resources[f"Instance{number}"] = t.resource(
                "AWS::RDS::DBInstance",
                # CloudFormation would otherwise update, and reboot, all instances at once.
                {"DependsOn": f"Instance{number - 1}"} if number else None,
                Engine=ENGINE,
                DBClusterIdentifier=t.ref("Cluster"),
                DBInstanceClass=spec.instance_class,
                DBParameterGroupName=t.ref("InstanceParameters"),
                PubliclyAccessible=False,
            )
        outputs = {
            "ClusterIdentifier": t.ref("Cluster"),
            "Endpoint": t.attribute("Cluster", "Endpoint.Address"),
            "ReadEndpoint": t.attribute("Cluster", "ReadEndpoint.Address"),
            "Port": t.attribute("Cluster", "Endpoint.Port"),
            "DeletionPolicy": policy,
        }
        if spec.password == "Generated":
            # The final snapshot needs this password, which CloudFormation would erase for good.
            kept = t.RETAINED if policy == "Snapshot" else {}
            attributes = kept | {"Metadata": {"DeletionPolicy": policy}}
            resources["Password"] = t.generated_secret(
                "password", 32, attributes, username=USERNAME
            )
            outputs["PasswordSecret"] = t.ref("Password")
        if spec.restore_from:
            outputs["RestoredFrom"] = spec.restore_from
        # These are parameters, so that `before_create` and `before_update` can choose others.
        values = {
            "Version": spec.engine_version,
            "SubnetGroup": context.settings["aws_db_subnet_group"],
        }
        template = t.template(
            context, resources, outputs, Parameters={name: {"Type": "String"} for name in values}
        )
        return t.StackTemplate(template, values)

    async def before_create(self, ctx: AwsContext, spec: PostgresSpec) -> ParameterOverrides:
        if ctx.obj.adopts_without_stack:
            await aurora.refuse_namesake(ctx)
        if not spec.restore_from:
            return {}
        saved = (await aurora.require_snapshot(ctx, spec.restore_from))["EngineVersion"]
        upgrade = await version_after(ctx, saved, spec.engine_version, subject="The snapshot")
        return {"Version": upgrade or saved}

    async def before_update(
        self, ctx: AwsContext, spec: PostgresSpec, stack: LiveStack
    ) -> ParameterOverrides:
        assert isinstance(ctx.status, PostgresStatus)
        # CEL keeps restoreFrom fixed within one object's life, but not across an adoption.
        if spec.restore_from != (source := stack.outputs.get("RestoredFrom")):
            message = f"To adopt this database, spec.restoreFrom must be {source or 'absent'}."
            raise Stalled("InvalidSpec", message)
        # A cluster cannot move to another subnet group, nor be replaced under the same name.
        kept = {"SubnetGroup": None}
        if (running := ctx.status.engine_version) is None:
            return kept
        upgrade = await version_after(ctx, running, spec.engine_version, subject="The database")
        return kept | {"Version": upgrade}

    async def reconcile_runtime(
        self, ctx: AwsContext, spec: PostgresSpec, stack: LiveStack
    ) -> Postponement | None:
        cluster = await aurora.describe(ctx, stack)
        assert isinstance(ctx.status, PostgresStatus)
        ctx.status.state = cluster["Status"]
        ctx.status.engine_version = cluster["EngineVersion"]
        return await aurora.look_after(ctx, stack, cluster, may_sleep=spec.sleep is not None)

    async def connection(
        self, ctx: AwsContext, spec: PostgresSpec, stack: LiveStack
    ) -> ConnectionDetails:
        outputs = stack.outputs
        secret_id = outputs.get("PasswordSecret") or await aurora.managed_secret(ctx, stack)
        stored = await read_aws_secret(ctx, secret_id, "username", "password")
        values = {name: outputs[name] for name in ("Endpoint", "ReadEndpoint", "Port")}
        login = {"Username": stored["username"], "Password": stored["password"]}
        return ConnectionDetails(
            values=values | login | {"Database": spec.database_name},
            endpoints=(
                ServiceEndpoint(outputs["Endpoint"], PORT),
                ServiceEndpoint(outputs["ReadEndpoint"], PORT),
            ),
        )

    async def before_delete(self, ctx: AwsContext, stack: LiveStack) -> None:
        await aurora.start_for_deletion(ctx)


def _cluster(spec: PostgresSpec, context: TemplateContext, policy: str) -> Json:
    is_new, is_generated = spec.restore_from is None, spec.password == "Generated"
    scaling = {"MinCapacity": spec.min_capacity, "MaxCapacity": spec.max_capacity}
    return t.resource(
        "AWS::RDS::DBCluster",
        t.deleted_by(policy),
        DBClusterIdentifier=aurora.cluster_name(context.marker),
        Engine=ENGINE,
        EngineVersion=t.ref("Version"),
        EngineLifecycleSupport="open-source-rds-extended-support-disabled",
        Port=PORT,  # CloudFormation would otherwise take MySQL's port.
        SnapshotIdentifier=spec.restore_from,
        # A restored cluster takes these three from its snapshot.
        DatabaseName=spec.database_name if is_new else None,
        MasterUsername=USERNAME if is_new else None,
        StorageEncrypted=is_new or None,
        MasterUserPassword=t.from_secret("Password", "password") if is_generated else None,
        ManageMasterUserPassword=None if is_generated else True,
        ServerlessV2ScalingConfiguration=scaling if spec.instance_class == SERVERLESS else None,
        DBClusterParameterGroupName=t.ref("ClusterParameters"),
        # Only a major upgrade reads this, and it fails without it.
        DBInstanceParameterGroupName=t.ref("InstanceParameters"),
        DBSubnetGroupName=t.ref("SubnetGroup"),
        VpcSecurityGroupIds=context.settings["aws_security_groups"],
        BackupRetentionPeriod=spec.backup_retention_days,
        PreferredBackupWindow=spec.backup_window,
        PreferredMaintenanceWindow=spec.maintenance_window,
        CopyTagsToSnapshot=True,
    )
