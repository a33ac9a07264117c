"""This module does for a Postgres what CloudFormation cannot, through the RDS API."""

import re

from ebbtide.reconcilers.aws.cloudformation.decide import StackState
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.cloudformation.names import name_of
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.aws.engine.kind import Postponement
from ebbtide.reconcilers.aws.kinds.aurora_health import ClusterHealth
from ebbtide.reconcilers.clients.aws import Refused
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate, is_condition_true
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.api.metadata import ADOPT
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.power.annotation import echo_power, ignore_power, should_sleep
from ebbtide.reconcilers.power.drivers.aws.rds import DBClusterDriver, power_of
from ebbtide.reconcilers.power.drivers.base import WRONG_STATE, CloudResource, Power
from ebbtide.reconcilers.power.names import ASLEEP
from ebbtide.watchers.resources import Json

#: This condition names the instances that have to be rebooted before a parameter takes effect.
REBOOT_PENDING = "RebootPending"

#: RDS accepts no update or deletion in these states. In any other, one may be the cure.
_NOT_RUNNING = (Power.STOPPING, Power.OFF, Power.STARTING)
#: RDS answers a search for any other identifier with an error.
_IDENTIFIER = re.compile("(?=.{1,63}$)[a-z](-?[a-z0-9])*")


def cluster_name(marker: Marker) -> str:
    """Return the identifier of an object's Aurora cluster."""
    suffix = _namespace_suffix(marker)
    return name_of(marker, 63 - len(suffix)) + suffix


def _namespace_suffix(marker: Marker) -> str:
    """Return the end of a cluster's name, which identifies its installation and namespace."""
    # A snapshot may lack tags, but it always names its cluster, so this says whose it is.
    return "-" + digest(marker.installation, marker.namespace)


async def describe(ctx: AwsContext, stack: LiveStack) -> Json:
    """Return the stack's cluster as RDS describes it, or raise `Stalled` if it is gone."""
    if cluster := await _find(ctx, stack.outputs["ClusterIdentifier"]):
        return cluster
    raise Stalled(
        "DatabaseLost",
        f"The cluster {stack.outputs['ClusterIdentifier']} was deleted outside Ebbtide. "
        "Create another Postgres with restoreFrom.",
    )


async def look_after(
    ctx: AwsContext, stack: LiveStack, raw: Json, *, may_sleep: bool
) -> Postponement | None:
    """Report the cluster's health, and stop or start it. Return why an update must wait."""
    driver = DBClusterDriver(ctx.aws)
    is_down = power_of(raw["Status"]) in _NOT_RUNNING
    instances = [] if is_down else await driver.members_of(raw["DBClusterIdentifier"])
    cluster, health = driver.read(raw, instances), ClusterHealth.read(raw, instances)
    sleep = should_sleep(ctx, may_sleep=may_sleep, is_asleep=ctx.record.stopped)
    if not is_down:
        _report_health(ctx, health, sleep=sleep)
        _report_reboots(ctx, health)
    if may_sleep or ctx.record.stopped or ctx.obj.is_deleting:
        is_there = cluster.power is Power.OFF if sleep else health.is_awake
        with ctx.continue_on_error():
            await _set_power(ctx, stack, cluster, sleep=sleep, is_there=is_there)
    else:
        ignore_power(ctx)
        if is_down:
            message = (
                f"The cluster is {cluster.state}, which Ebbtide did not ask for. Start it in RDS."
            )
            ctx.defer_error(Stalled("DatabaseStopped", message, after=ctx.slow_poll))
    if health.fault:  # It will not become available by waiting, and the edit may be the cure.
        return None
    then = "The edit is applied once it is available."
    if sleep or is_down:
        return Postponement(f"A stopped database cannot be changed. {then}", stays_ready=True)
    if health.activity:
        why = f"The database cannot be changed while {health.activity}. {then}"
        return Postponement(why, stays_ready=False)
    return None


def _report_health(ctx: AwsContext, health: ClusterHealth, *, sleep: bool) -> None:
    """Keep the object from being Ready if something is broken, or no writer answers by day."""
    if health.fault:
        message = f"RDS reports that {health.fault}."
        ctx.defer_error(Stalled("DatabaseUnhealthy", message, after=ctx.slow_poll))
    elif health.outage and not sleep:
        message = f"RDS reports that {health.outage}."
        ctx.defer_error(Progressing("DatabaseNotAvailable", message, after=ctx.slow_poll))


def _report_reboots(ctx: AwsContext, health: ClusterHealth) -> None:
    """Name the instances that need a reboot. That drops connections, so it is left to a person."""
    if not health.pending_reboot:
        ctx.remove_condition(REBOOT_PENDING)
        return
    message = (
        "A static parameter takes effect only once these instances have been rebooted in RDS: "
        f"{', '.join(health.pending_reboot)}."
    )
    if not is_condition_true(ctx.status.conditions, REBOOT_PENDING):
        ctx.record_event(REBOOT_PENDING, message, warning=True)
    ctx.set_condition(ConditionUpdate(REBOOT_PENDING, True, "StaticParameterChanged", message))


async def _set_power(
    ctx: AwsContext, stack: LiveStack, cluster: CloudResource, *, sleep: bool, is_there: bool
) -> None:
    """Take the cluster one step towards stopped or available, unless it `is_there` already.

    This goes by the cluster's state, and not by a change of the annotation. So it also stops a
    cluster that AWS has restarted after seven days.
    """
    message = f"The cluster is {cluster.state}."
    if is_there:
        echo_power(ctx)
        ctx.record.stopped = sleep
        reason = "Stopped" if sleep else "Available"
        ctx.set_condition(ConditionUpdate(ASLEEP, sleep, reason, message))
        return
    # A cluster that is merely busy during the day, with a backup say, is not starting.
    if sleep or cluster.power in _NOT_RUNNING or ctx.record.stopped:
        reason = "Stopping" if sleep else "Starting"
        ctx.set_condition(ConditionUpdate(ASLEEP, False, reason, message))
    ctx.requeue_after(ctx.slow_poll)
    # A rollback that has not finished needs the database running.
    is_stack_idle = stack.state in (StackState.COMPLETE, StackState.UPDATE_ROLLBACK_COMPLETE)
    if cluster.power is Power.OFF:
        await _switch(ctx, cluster, on=True)
    elif sleep and cluster.power is Power.ON and is_stack_idle:
        # Without this record, removing spec.sleep at night would leave the cluster stopped.
        ctx.record.stopped = True
        await ctx.patch_status()
        await _switch(ctx, cluster, on=False)


async def _switch(ctx: AwsContext, cluster: CloudResource, *, on: bool) -> None:
    """Ask RDS to start or to stop the cluster."""
    driver = DBClusterDriver(ctx.aws)
    try:
        await (driver.start(cluster, size={}) if on else driver.stop(cluster))
    except Refused as error:
        if driver.reason_of(error) != WRONG_STATE:
            reason = "StartFailed" if on else "StopFailed"
            raise Stalled(reason, str(error), after=ctx.slow_poll) from None
    else:
        ctx.requeue_after(ctx.poll())


async def start_for_deletion(ctx: AwsContext) -> None:
    """Start a stopped cluster, and raise `Progressing` until it can be deleted."""
    identifier = ctx.status.outputs.get("ClusterIdentifier")
    raw = await _find(ctx, identifier) if identifier else None
    if raw and (cluster := DBClusterDriver(ctx.aws).read(raw)).power in _NOT_RUNNING:
        if cluster.power is Power.OFF:
            await _switch(ctx, cluster, on=True)
        ctx.remove_condition(ASLEEP)
        message = "A stopped database cannot be deleted, so it is started first."
        raise Progressing("Starting", message, after=ctx.slow_poll)


async def managed_secret(ctx: AwsContext, stack: LiveStack) -> str:
    """Return the ARN of the AWS secret in which RDS keeps a managed password."""
    if arn := (await describe(ctx, stack)).get("MasterUserSecret", {}).get("SecretArn"):
        return str(arn)
    message = "RDS has not stored the password yet."
    raise Progressing("PasswordPending", message, after=ctx.slow_poll)


async def refuse_namesake(ctx: AwsContext) -> None:
    """Raise `Stalled` if RDS has a database with the object's name, which no stack can adopt."""
    name = ctx.obj.key.name
    if not _IDENTIFIER.fullmatch(name):
        return
    named = [{"Name": "db-instance-id", "Values": [name]}]
    if await _find(ctx, name) or await ctx.aws.items(
        "rds", "DescribeDBInstances", key="DBInstances", Filters=named
    ):
        raise Stalled(
            "NothingToAdopt",
            f"There is nothing to adopt: Ebbtide did not build the database {name}, and adopts "
            "only its own stacks. To put that database to sleep, use an AWSSleepTarget. "
            f"To create a new, empty one, remove the annotation {ADOPT}.",
        )


async def require_snapshot(ctx: AwsContext, identifier: str) -> Json:
    """Return a snapshot of this namespace's database, or raise `NotReady` until it is available."""
    try:
        reply = await ctx.aws.call(
            "rds", "DescribeDBClusterSnapshots", DBClusterSnapshotIdentifier=identifier
        )
    except Refused as error:
        if error.code != "DBClusterSnapshotNotFoundFault":
            raise
        reply = {}
    snapshots: list[Json] = reply.get("DBClusterSnapshots", [])
    for snapshot in snapshots:
        if snapshot["DBClusterIdentifier"].endswith(_namespace_suffix(ctx.marker)):
            if snapshot["Status"] == "available":
                return snapshot
            message = f"The snapshot {identifier} is {snapshot['Status']}."
            raise Progressing("SnapshotPending", message, after=ctx.slow_poll)
    # Another namespace's snapshot gets the same answer as an absent one, which reveals nothing.
    message = f"There is no snapshot {identifier} of a Postgres of this namespace."
    raise Stalled("SnapshotNotFound", message, after=ctx.slow_poll)


async def _find(ctx: AwsContext, identifier: str) -> Json | None:
    try:
        reply = await ctx.aws.call("rds", "DescribeDBClusters", DBClusterIdentifier=identifier)
    except Refused as error:
        if error.code != "DBClusterNotFoundFault":
            raise
        return None
    cluster: Json = reply["DBClusters"][0]
    return cluster
