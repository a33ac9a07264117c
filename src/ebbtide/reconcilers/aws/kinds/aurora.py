"""What only the RDS API can do for a Postgres: stop it, start it, and vouch for a snapshot."""

import re
from enum import Enum, auto
from math import inf

from ebbtide.reconcilers.aws.decide import Phase, phase_of
from ebbtide.reconcilers.aws.objects import AwsVisit
from ebbtide.reconcilers.aws.site import name_of
from ebbtide.reconcilers.aws.stacks import Stack
from ebbtide.reconcilers.clients.aws import Refused
from ebbtide.reconcilers.framework.api.conditions import ASLEEP, Finding
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.reconcile.consent import digest
from ebbtide.reconcilers.framework.reconcile.outcomes import Blocked
from ebbtide.reconcilers.power import annotation as power
from ebbtide.watchers.resources import Json

#: No update or deletion works in these. In any other state one may be the cure.
_DORMANT = ("stopping", "stopped", "starting")
_BROKEN = re.compile("failed|storage-full|incompatible-.*|inaccessible-.*|.*-failed")
_WRONG_STATE = ("InvalidDBClusterStateFault", "InvalidDBInstanceState")


class Move(Enum):
    STOP = auto()
    START = auto()
    WAIT = auto()
    ARRIVED = auto()


def next_move(state: str, *, should_sleep: bool) -> Move:
    """From the state and not from the request's edge, which also undoes the seven-day restart."""
    if should_sleep:
        return {"available": Move.STOP, "stopped": Move.ARRIVED}.get(state, Move.WAIT)
    return {"stopped": Move.START, "available": Move.ARRIVED}.get(state, Move.WAIT)


def cluster_name(marker: Marker) -> str:
    suffix = _namespace_suffix(marker)
    return name_of(marker, 63 - len(suffix)) + suffix


def _namespace_suffix(marker: Marker) -> str:
    """A snapshot always names its cluster, and so this says whose it is. Tags can be left off."""
    return "-" + digest(marker.installation, marker.namespace)


async def describe(visit: AwsVisit, stack: Stack) -> Json:
    if cluster := await _find(visit, stack.outputs["ClusterIdentifier"]):
        return cluster
    raise Blocked(
        "DatabaseLost",
        f"The cluster {stack.outputs['ClusterIdentifier']} was deleted outside Ebbtide. "
        "Create another Postgres with restoreFrom.",
    )


async def follow_power(
    visit: AwsVisit, stack: Stack, cluster: Json, *, may_sleep: bool
) -> str | None:
    """Returns why an update has to wait."""
    state = cluster["Status"]
    should_sleep = power.should_sleep(visit, may_sleep=may_sleep, is_asleep=visit.record.stopped)
    if _BROKEN.fullmatch(state):
        raise visit.lacking("DatabaseUnhealthy", f"RDS reports the cluster as {state}.")
    if not (may_sleep or visit.record.stopped or visit.obj.is_deleting):
        power.ignore(visit)
        if state in _DORMANT:
            message = f"The cluster is {state}, which Ebbtide did not ask for. Start it in RDS."
            visit.put_off(visit.lacking("DatabaseStopped", message))
    else:
        with visit.carrying_on():
            await _move(visit, stack, cluster, should_sleep=should_sleep)
    if should_sleep or state in _DORMANT:
        return "A stopped database cannot be changed. The edit is applied once it is available."
    return None


async def _move(visit: AwsVisit, stack: Stack, cluster: Json, *, should_sleep: bool) -> None:
    state = cluster["Status"]
    move = next_move(state, should_sleep=should_sleep)
    if move is Move.ARRIVED:
        power.echo(visit)
        visit.remember(stopped=should_sleep)
        visit.state(Finding(ASLEEP, should_sleep, state.title(), f"The cluster is {state}."))
        return
    reason = "Stopping" if should_sleep else "Starting"
    if should_sleep or state in _DORMANT or visit.record.stopped:  # Not a backup by day.
        visit.state(Finding(ASLEEP, False, reason, f"The cluster is {state}."))
    visit.look_again(visit.poll(inf))
    if move is Move.START:
        await _switch(visit, cluster, on=True)
    elif move is Move.STOP and await _can_stop(visit, stack, cluster):
        visit.remember(stopped=True)  # Or removing spec.sleep at night would leave it stopped.
        await visit.save()
        await _switch(visit, cluster, on=False)


async def _can_stop(visit: AwsVisit, stack: Stack, cluster: Json) -> bool:
    # A rollback that has yet to finish needs the database running.
    if phase_of(stack.status) not in (Phase.HEALTHY, Phase.ROLLED_BACK):
        return False
    members = [{"Name": "db-cluster-id", "Values": [cluster["DBClusterIdentifier"]]}]
    reply = await visit.aws.call("rds", "DescribeDBInstances", Filters=members)
    return all(instance["DBInstanceStatus"] == "available" for instance in reply["DBInstances"])


async def _switch(visit: AwsVisit, cluster: Json, *, on: bool) -> None:
    which = {"DBClusterIdentifier": cluster["DBClusterIdentifier"]}
    try:
        if on:
            await visit.aws.call("rds", "StartDBCluster", **which)
        else:
            await visit.aws.call("rds", "StopDBCluster", **which)
    except Refused as error:
        if error.code not in _WRONG_STATE:
            raise visit.lacking("StartFailed" if on else "StopFailed", str(error)) from None
    else:
        visit.look_again(visit.poll())


async def start_for_deletion(visit: AwsVisit) -> None:
    identifier = visit.status.outputs.get("ClusterIdentifier")
    cluster = await _find(visit, identifier) if identifier else None
    if cluster and cluster["Status"] in _DORMANT:
        if cluster["Status"] == "stopped":
            await _switch(visit, cluster, on=True)
        visit.retract(ASLEEP)
        message = "A stopped database cannot be deleted, so it is started first."
        raise visit.waiting("Starting", message, age=inf)


async def managed_secret(visit: AwsVisit, stack: Stack) -> str:
    if arn := (await describe(visit, stack)).get("MasterUserSecret", {}).get("SecretArn"):
        return str(arn)
    raise visit.waiting("PasswordPending", "RDS has yet to store the password.", age=inf)


async def check_snapshot(visit: AwsVisit, identifier: str) -> None:
    """The same answer for one that is absent and one that is another's, so as to reveal nothing."""
    try:
        reply = await visit.aws.call(
            "rds", "DescribeDBClusterSnapshots", DBClusterSnapshotIdentifier=identifier
        )
    except Refused as error:
        if error.code != "DBClusterSnapshotNotFoundFault":
            raise
        reply = {}
    for snapshot in reply.get("DBClusterSnapshots", ()):
        if snapshot["DBClusterIdentifier"].endswith(_namespace_suffix(visit.marker)):
            if snapshot["Status"] == "available":
                return
            message = f"The snapshot {identifier} is {snapshot['Status']}."
            raise visit.waiting("SnapshotPending", message, age=inf)
    message = f"There is no snapshot {identifier} of a Postgres of this namespace."
    raise visit.lacking("SnapshotNotFound", message)


async def _find(visit: AwsVisit, identifier: str) -> Json | None:
    try:
        reply = await visit.aws.call("rds", "DescribeDBClusters", DBClusterIdentifier=identifier)
    except Refused as error:
        if error.code != "DBClusterNotFoundFault":
            raise
        return None
    cluster: Json = reply["DBClusters"][0]
    return cluster
