"""What only the RDS API can do for a Postgres: stop it, start it, and vouch for a snapshot."""

import re
from enum import Enum, auto
from math import inf

from ebbtide.reconcilers.aws.api.objects import AwsContext
from ebbtide.reconcilers.aws.cloudformation.decide import StackState, state_of
from ebbtide.reconcilers.aws.cloudformation.names import name_of
from ebbtide.reconcilers.aws.cloudformation.stacks import LiveStack
from ebbtide.reconcilers.clients.aws import Refused
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.power import legacy as power
from ebbtide.reconcilers.power.names import ASLEEP
from ebbtide.watchers.resources import Json

#: No update or deletion works in these. In any other state one may be the cure.
_DORMANT = ("stopping", "stopped", "starting")
_BROKEN = re.compile("failed|storage-full|incompatible-.*|inaccessible-.*|.*-failed")
_WRONG_STATE = ("InvalidDBClusterStateFault", "InvalidDBInstanceState")


class PowerAction(Enum):
    STOP = auto()
    START = auto()
    WAIT = auto()
    ARRIVED = auto()


def next_action(state: str, *, should_sleep: bool) -> PowerAction:
    """From the state and not from the request's edge, which also undoes the seven-day restart."""
    if should_sleep:
        return {"available": PowerAction.STOP, "stopped": PowerAction.ARRIVED}.get(
            state, PowerAction.WAIT
        )
    return {"stopped": PowerAction.START, "available": PowerAction.ARRIVED}.get(
        state, PowerAction.WAIT
    )


def cluster_name(marker: Marker) -> str:
    suffix = _namespace_suffix(marker)
    return name_of(marker, 63 - len(suffix)) + suffix


def _namespace_suffix(marker: Marker) -> str:
    """A snapshot always names its cluster, and so this says whose it is. Tags can be left off."""
    return "-" + digest(marker.installation, marker.namespace)


async def describe(ctx: AwsContext, stack: LiveStack) -> Json:
    if cluster := await _find(ctx, stack.outputs["ClusterIdentifier"]):
        return cluster
    raise Stalled(
        "DatabaseLost",
        f"The cluster {stack.outputs['ClusterIdentifier']} was deleted outside Ebbtide. "
        "Create another Postgres with restoreFrom.",
    )


async def follow_power(
    ctx: AwsContext, stack: LiveStack, cluster: Json, *, may_sleep: bool
) -> str | None:
    """Returns why an update has to wait."""
    state = cluster["Status"]
    should_sleep = power.should_sleep(ctx, may_sleep=may_sleep, is_asleep=ctx.record.stopped)
    if _BROKEN.fullmatch(state):
        raise ctx.lacking("DatabaseUnhealthy", f"RDS reports the cluster as {state}.")
    if not (may_sleep or ctx.record.stopped or ctx.obj.is_deleting):
        power.ignore(ctx)
        if state in _DORMANT:
            message = f"The cluster is {state}, which Ebbtide did not ask for. Start it in RDS."
            ctx.defer_error(ctx.lacking("DatabaseStopped", message))
    else:
        with ctx.continue_on_error():
            await _move(ctx, stack, cluster, should_sleep=should_sleep)
    if should_sleep or state in _DORMANT:
        return "A stopped database cannot be changed. The edit is applied once it is available."
    return None


async def _move(ctx: AwsContext, stack: LiveStack, cluster: Json, *, should_sleep: bool) -> None:
    state = cluster["Status"]
    move = next_action(state, should_sleep=should_sleep)
    if move is PowerAction.ARRIVED:
        power.echo(ctx)
        ctx.remember(stopped=should_sleep)
        ctx.set_condition(
            ConditionUpdate(ASLEEP, should_sleep, state.title(), f"The cluster is {state}.")
        )
        return
    reason = "Stopping" if should_sleep else "Starting"
    if should_sleep or state in _DORMANT or ctx.record.stopped:  # Not a backup by day.
        ctx.set_condition(ConditionUpdate(ASLEEP, False, reason, f"The cluster is {state}."))
    ctx.requeue_after(ctx.poll(inf))
    if move is PowerAction.START:
        await _switch(ctx, cluster, on=True)
    elif move is PowerAction.STOP and await _can_stop(ctx, stack, cluster):
        ctx.remember(stopped=True)  # Or removing spec.sleep at night would leave it stopped.
        await ctx.patch_status()
        await _switch(ctx, cluster, on=False)


async def _can_stop(ctx: AwsContext, stack: LiveStack, cluster: Json) -> bool:
    # A rollback that has yet to finish needs the database running.
    if state_of(stack.status) not in (StackState.COMPLETE, StackState.UPDATE_ROLLBACK_COMPLETE):
        return False
    members = [{"Name": "db-cluster-id", "Values": [cluster["DBClusterIdentifier"]]}]
    reply = await ctx.aws.call("rds", "DescribeDBInstances", Filters=members)
    return all(instance["DBInstanceStatus"] == "available" for instance in reply["DBInstances"])


async def _switch(ctx: AwsContext, cluster: Json, *, on: bool) -> None:
    which = {"DBClusterIdentifier": cluster["DBClusterIdentifier"]}
    try:
        if on:
            await ctx.aws.call("rds", "StartDBCluster", **which)
        else:
            await ctx.aws.call("rds", "StopDBCluster", **which)
    except Refused as error:
        if error.code not in _WRONG_STATE:
            raise ctx.lacking("StartFailed" if on else "StopFailed", str(error)) from None
    else:
        ctx.requeue_after(ctx.poll())


async def start_for_deletion(ctx: AwsContext) -> None:
    identifier = ctx.status.outputs.get("ClusterIdentifier")
    cluster = await _find(ctx, identifier) if identifier else None
    if cluster and cluster["Status"] in _DORMANT:
        if cluster["Status"] == "stopped":
            await _switch(ctx, cluster, on=True)
        ctx.remove_condition(ASLEEP)
        message = "A stopped database cannot be deleted, so it is started first."
        raise ctx.waiting("Starting", message, age=inf)


async def managed_secret(ctx: AwsContext, stack: LiveStack) -> str:
    if arn := (await describe(ctx, stack)).get("MasterUserSecret", {}).get("SecretArn"):
        return str(arn)
    raise ctx.waiting("PasswordPending", "RDS has yet to store the password.", age=inf)


async def check_snapshot(ctx: AwsContext, identifier: str) -> None:
    """The same answer for one that is absent and one that is another's, so as to reveal nothing."""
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
            raise ctx.waiting("SnapshotPending", message, age=inf)
    message = f"There is no snapshot {identifier} of a Postgres of this namespace."
    raise ctx.lacking("SnapshotNotFound", message)


async def _find(ctx: AwsContext, identifier: str) -> Json | None:
    try:
        reply = await ctx.aws.call("rds", "DescribeDBClusters", DBClusterIdentifier=identifier)
    except Refused as error:
        if error.code != "DBClusterNotFoundFault":
            raise
        return None
    cluster: Json = reply["DBClusters"][0]
    return cluster
