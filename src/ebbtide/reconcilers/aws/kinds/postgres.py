"""An Aurora PostgreSQL cluster, provisioned or Serverless v2."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from ebbtide.reconcilers.aws.api.models import (
    AwsResource,
    AwsSpec,
    AwsStatus,
    DailyWindow,
    WeeklyWindow,
    columns,
    served,
)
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
from ebbtide.reconcilers.aws.kinds import aurora
from ebbtide.reconcilers.framework.api.models import Column, cel, unchanged
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.power.names import POWER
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
    # Not multipleOf: the API server cannot test a whole number against a fraction.
    Field(le=256, json_schema_extra=cel(("double(int(self * 2.0)) == self * 2.0", _HALVES))),
    AfterValidator(_check_capacity),
]
Parameters = Annotated[
    # No braces: CloudFormation would resolve {{resolve:...}} with the operator's rights.
    dict[str, Annotated[str, Field(max_length=1024, pattern="^[^{}]*$")]],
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

    engine_version: str = Field(default="17", max_length=5, pattern=r"^[1-9][0-9](\.[0-9]{1,2})?$")
    """A major version, or the least minor one. AWS upgrades minors, and they are never lowered."""
    instance_class: str = Field(
        default=SERVERLESS, pattern=r"^db\.(serverless|[a-z0-9]{1,12}\.[a-z0-9]{1,12})$"
    )
    """`db.serverless`, or a size such as `db.r8g.large`."""
    instance_count: int = Field(default=1, ge=1, le=16)
    """The writer and its readers."""
    min_capacity: Capacity = Field(default=0.5, ge=0)
    """In Aurora capacity units, for `db.serverless`. At 0 it pauses when it is idle."""
    max_capacity: Capacity = Field(default=4.0, ge=1)
    """In Aurora capacity units, for `db.serverless`."""
    database_name: str = Field(default="app", pattern="^[A-Za-z][A-Za-z0-9_]{0,62}$")
    """The database to create, or the one that the snapshot has. It cannot be changed."""
    password: Literal["Generated", "Managed"] = "Generated"
    """`Managed` has RDS rotate it every seven days. It cannot be changed."""
    parameters: Parameters = Field(default_factory=dict)
    """For the cluster's parameter group."""
    instance_parameters: Parameters = Field(default_factory=dict)
    """For the instances' parameter group."""
    backup_retention_days: int = Field(default=7, ge=1, le=35)
    """How far back it can be restored."""
    backup_window: DailyWindow | None = None
    """In UTC, such as `12:00-12:30`. If it sleeps, choose waking hours."""
    maintenance_window: WeeklyWindow | None = None
    """In UTC, such as `tue:09:00-tue:10:00`. If it sleeps, choose waking hours."""
    restore_from: str | None = Field(
        default=None, max_length=255, pattern="^(rds:)?[A-Za-z][A-Za-z0-9-]*$"
    )
    """The identifier of a snapshot of one of this namespace's databases. It cannot be changed."""
    sleep: Literal["Stop"] | None = None
    """`Stop` lets the annotation `ebbtide.io/power` stop and start it."""
    deletion_policy: Literal["Snapshot", "Delete", "Retain"] = "Snapshot"
    """What becomes of the database when this object is deleted."""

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


class PostgresStatus(AwsStatus):
    state: str | None = None
    """The cluster's status in RDS."""
    engine_version: str | None = None
    """The version that it runs."""
    power: str | None = None
    """The annotation `ebbtide.io/power`, once the database has done as it says."""


class Postgres(AwsResource):
    """An Aurora PostgreSQL cluster that is private and encrypted, and insists on TLS."""

    resource = served("Postgres", "postgreses")
    annotations = (*AwsResource.annotations, POWER)
    columns = columns(Column("State", ".status.state"), Column("Version", ".status.engineVersion"))

    spec: PostgresSpec = Field(default_factory=PostgresSpec)
    """Its version and size."""
    status: PostgresStatus = Field(default_factory=PostgresStatus)
    """What the operator last saw."""


class PostgresKind(AwsKind[PostgresSpec]):
    model = Postgres
    data_types = frozenset({"AWS::RDS::DBCluster"})
    listed = ("ClusterIdentifier", "Endpoint", "ReadEndpoint", "Port")

    def needs(self, spec: PostgresSpec) -> tuple[str, ...]:
        return "aws_db_subnet_group", "aws_security_groups"

    def excess(self, spec: PostgresSpec, grant: GrantSpec) -> str | None:
        limits, is_serverless = grant.postgres, spec.instance_class == SERVERLESS
        return (
            outside("instanceClass", spec.instance_class, limits.instance_classes)
            or above("instanceCount", spec.instance_count, limits.max_instances)
            or above("maxCapacity", spec.max_capacity * is_serverless, limits.max_capacity)
        )

    def retention(self, spec: PostgresSpec) -> dict[str, int]:
        return {"backupRetentionDays": spec.backup_retention_days}

    def blueprint(self, spec: PostgresSpec, context: TemplateContext) -> t.StackTemplate:
        policy = "Delete" if spec.deletion_policy == "Delete" else "Snapshot"
        group = {
            "Description": context.name(128),
            "Family": f"aurora-postgresql{spec.engine_version.partition('.')[0]}",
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
                Engine="aurora-postgresql",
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
            # CloudFormation would erase it with no way back, and the snapshot has this password.
            kept = t.RETAINED if policy == "Snapshot" else {}
            attributes = kept | {"Metadata": {"DeletionPolicy": policy}}
            resources["Password"] = t.generated_secret(
                "password", 32, attributes, username=USERNAME
            )
            outputs["PasswordSecret"] = t.ref("Password")
        if spec.restore_from:
            outputs["RestoredFrom"] = spec.restore_from
        # Parameters, so that an update can leave them as they are.
        values = {
            "Version": spec.engine_version,
            "SubnetGroup": context.settings["aws_db_subnet_group"],
        }
        template = t.template(
            context, resources, outputs, Parameters={name: {"Type": "String"} for name in values}
        )
        return t.StackTemplate(template, values)

    async def before_create(self, ctx: AwsContext, spec: PostgresSpec) -> None:
        if spec.restore_from:
            await aurora.check_snapshot(ctx, spec.restore_from)

    async def before_update(
        self, ctx: AwsContext, spec: PostgresSpec, stack: LiveStack
    ) -> frozenset[str]:
        assert isinstance(ctx.status, PostgresStatus)
        # CEL sees to this within one object's life, but not across an adoption.
        if spec.restore_from != (source := stack.outputs.get("RestoredFrom")):
            message = f"To adopt this database, spec.restoreFrom must be {source or 'absent'}."
            raise Stalled("InvalidSpec", message)
        kept = frozenset({"SubnetGroup"})  # A cluster cannot move, nor be replaced under its name.
        if (running := ctx.status.engine_version) is None:
            return kept
        asked, runs = _numbers(spec.engine_version), _numbers(running)
        if asked[0] < runs[0]:
            message = f"It runs {running}, and cannot go back to {spec.engine_version}."
            raise Stalled("Downgrade", f"{message} Raise spec.engineVersion.")
        return kept | {"Version"} if asked <= runs else kept

    async def reconcile_runtime(
        self, ctx: AwsContext, spec: PostgresSpec, stack: LiveStack
    ) -> str | None:
        cluster = await aurora.describe(ctx, stack)
        ctx.note(state=cluster["Status"], engine_version=cluster["EngineVersion"])
        return await aurora.follow_power(ctx, stack, cluster, may_sleep=spec.sleep is not None)

    async def connection(
        self, ctx: AwsContext, spec: PostgresSpec, stack: LiveStack
    ) -> ConnectionDetails:
        outputs = stack.outputs
        secret_id = outputs.get("PasswordSecret") or await aurora.managed_secret(ctx, stack)
        stored = await stored_secret(ctx, secret_id, "username", "password")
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


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)]


def _cluster(spec: PostgresSpec, context: TemplateContext, policy: str) -> Json:
    is_new, is_generated = spec.restore_from is None, spec.password == "Generated"
    scaling = {"MinCapacity": spec.min_capacity, "MaxCapacity": spec.max_capacity}
    return t.resource(
        "AWS::RDS::DBCluster",
        t.deleted_by(policy),
        DBClusterIdentifier=aurora.cluster_name(context.marker),
        Engine="aurora-postgresql",
        EngineVersion=t.ref("Version"),
        EngineLifecycleSupport="open-source-rds-extended-support-disabled",
        Port=PORT,  # Without it, CloudFormation takes MySQL's.
        SnapshotIdentifier=spec.restore_from,
        # A snapshot brings these three.
        DatabaseName=spec.database_name if is_new else None,
        MasterUsername=USERNAME if is_new else None,
        StorageEncrypted=is_new or None,
        MasterUserPassword=t.from_secret("Password", "password") if is_generated else None,
        ManageMasterUserPassword=None if is_generated else True,
        ServerlessV2ScalingConfiguration=scaling if spec.instance_class == SERVERLESS else None,
        DBClusterParameterGroupName=t.ref("ClusterParameters"),
        # Only a major upgrade reads it, and fails without it.
        DBInstanceParameterGroupName=t.ref("InstanceParameters"),
        DBSubnetGroupName=t.ref("SubnetGroup"),
        VpcSecurityGroupIds=context.settings["aws_security_groups"],
        BackupRetentionPeriod=spec.backup_retention_days,
        PreferredBackupWindow=spec.backup_window,
        PreferredMaintenanceWindow=spec.maintenance_window,
        CopyTagsToSnapshot=True,
    )
