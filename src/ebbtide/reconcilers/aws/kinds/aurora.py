"""This module uses the RDS API to stop and start a Postgres, and to check whose a snapshot is."""

from ebbtide.reconcilers.aws.cloudformation.decide import StackState
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.cloudformation.names import name_of
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.clients.aws import Refused
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.power.annotation import echo_power, ignore_power, should_sleep
from ebbtide.reconcilers.power.drivers.aws.rds import DBClusterDriver
from ebbtide.reconcilers.power.drivers.base import WRONG_STATE, CloudResource, Power
from ebbtide.reconcilers.power.names import ASLEEP
from ebbtide.watchers.resources import Json

#: RDS accepts no update or deletion in these states. In any other, one may be the cure.
_NOT_RUNNING = (Power.STOPPING, Power.OFF, Power.STARTING)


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


async def follow_power(
    ctx: AwsContext, stack: LiveStack, raw: Json, *, may_sleep: bool
) -> str | None:
    """Stop or start the cluster as the power annotation asks. Return why an update must wait."""
    driver = DBClusterDriver(ctx.aws)
    cluster = driver.read(raw)
    sleep = should_sleep(ctx, may_sleep=may_sleep, is_asleep=ctx.record.stopped)
    if cluster.power is Power.BROKEN:
        message = f"RDS reports the cluster as {cluster.state}."
        raise Stalled("DatabaseUnhealthy", message, after=ctx.slow_poll)
    if cluster.power is Power.ON and (sleep or ctx.record.stopped):
        # Its instances cost a call, so they are read only on the way down and on the way up.
        cluster = driver.read(raw, await driver.members_of(cluster.id))
    if may_sleep or ctx.record.stopped or ctx.obj.is_deleting:
        with ctx.continue_on_error():
            await _set_power(ctx, stack, cluster, sleep=sleep)
    else:
        ignore_power(ctx)
        if cluster.power in _NOT_RUNNING:
            message = (
                f"The cluster is {cluster.state}, which Ebbtide did not ask for. Start it in RDS."
            )
            ctx.defer_error(Stalled("DatabaseStopped", message, after=ctx.slow_poll))
    if sleep or cluster.power in _NOT_RUNNING:
        return "A stopped database cannot be changed. The edit is applied once it is available."
    return None


async def _set_power(
    ctx: AwsContext, stack: LiveStack, cluster: CloudResource, *, sleep: bool
) -> None:
    """Take the cluster one step towards stopped or available.

    This goes by the cluster's state, and not by a change of the annotation. So it also stops a
    cluster that AWS has restarted after seven days.
    """
    message = f"The cluster is {cluster.state}."
    if cluster.power is (Power.OFF if sleep else Power.ON):
        echo_power(ctx)
        ctx.record.stopped = sleep
        ctx.set_condition(ConditionUpdate(ASLEEP, sleep, cluster.state.title(), message))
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
    elif cluster.power is Power.ON and is_stack_idle:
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


async def require_snapshot(ctx: AwsContext, identifier: str) -> None:
    """Raise `NotReady` unless the snapshot is available, and is of this namespace's database."""
    try:
        reply = await ctx.aws.call(
            "rds", "DescribeDBClusterSnapshots", DBClusterSnapshotIdentifier=identifier
        )
    except Refused as error:
        if error.code != "DBClusterSnapshotNotFoundFault":
            raise
        reply = {}
    for snapshot in reply.get("DBClusterSnapshots", ()):
        if snapshot["DBClusterIdentifier"].endswith(_namespace_suffix(ctx.marker)):
            if snapshot["Status"] == "available":
                return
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
