"""These tests cover a Postgres's sleep, versions, passwords and snapshots."""

import json

from tests.support.aws import objects as a
from tests.support.aws.replies import cluster_is
from tests.support.aws.wire import calls, error, rewrite, showing
from tests.support.commands import ebbtide

NIGHT, MORNING = "asleep office 2099-06-15T20:00:00Z", "awake office 2099-06-16T08:00:00Z"


async def echoes(team, database, request):
    await team.eventually(lambda: team.cluster.status(database, "power"), request)


async def asleep(team, **spec):
    database = await team.create("Postgres", sleep="Stop", **spec)
    await team.annotate(database, a.POWER, NIGHT)
    await echoes(team, database, NIGHT)
    assert (await team.database(database))["Status"] == "stopped"
    return database


async def test_it_sleeps_stays_ready_and_wakes(team):
    await team.start()
    database = await asleep(team)
    await team.becomes(database)
    assert await team.cluster.condition(database, "Asleep", "status") == "True"
    await team.annotate(database, a.POWER, "awake")
    await echoes(team, database, "awake")
    assert (await team.database(database))["Status"] == "available"
    assert await team.cluster.condition(database, "Asleep", "status") == "False"


async def test_without_spec_sleep_the_annotation_does_nothing(wire, team, cloud):
    await team.start(aws_resync_period="100ms")
    database = await team.create("Postgres", annotations={a.POWER: NIGHT})
    await team.passes_again(database)
    assert await team.cluster.status(database, "power") is None
    assert await team.cluster.condition(database, "Asleep") == "SleepNotEnabled"
    await cloud.rds.stop_db_cluster(
        DBClusterIdentifier=await team.output(database, "ClusterIdentifier")
    )
    await team.becomes(database, "DatabaseStopped")
    assert wire.operations() == ["CreateStack"]


async def test_removing_spec_sleep_at_night_wakes_it(team):
    await team.start()
    database = await asleep(team)
    await team.edit(database, sleep=None)
    await team.eventually(lambda: team.cluster.status(database, "state"), "available")


async def test_an_edit_at_night_waits_until_it_is_available(wire, team):
    await team.start()
    database = await asleep(team)
    await team.edit(database, backupRetentionDays=9)
    assert await team.cluster.condition(database, "UpdateHeld") == "DatabaseNotAvailable"
    await team.operator.stop()
    await team.annotate(database, a.POWER, MORNING)

    wire.calls.clear()
    starting = wire.inject(
        cluster_is("starting"),
        when=lambda call: call.operation == "DescribeDBClusters" and wire.operations(),
    )
    await team.start()
    await team.eventually(lambda: starting.hits >= 3)
    assert (wire.operations(), await team.cluster.status(database, "power")) == (
        ["StartDBCluster"],
        NIGHT,
    )
    wire.heal()
    await team.eventually(
        wire.operations, ["StartDBCluster", "CreateChangeSet", "ExecuteChangeSet"]
    )
    await echoes(team, database, MORNING)
    await team.becomes(database)
    assert (await team.database(database))["BackupRetentionPeriod"] == 9


async def test_the_seven_day_restart_is_undone_once_maintenance_has_ended(wire, team, cloud):
    await team.start(aws_resync_period="100ms")
    database = await asleep(team)
    busy = wire.inject(cluster_is("maintenance"), when=calls("DescribeDBClusters"))
    await team.eventually(lambda: busy.hits >= 2)
    await cloud.rds.start_db_cluster(
        DBClusterIdentifier=await team.output(database, "ClusterIdentifier")
    )
    member = rewrite(("<DBInstanceStatus>available", "<DBInstanceStatus>upgrading"))
    upgrading = wire.inject(member, when=calls("DescribeDBInstances"))
    busy.times = 0
    await team.eventually(lambda: upgrading.hits >= 3)
    assert wire.operations() == ["CreateStack", "StopDBCluster"]
    wire.heal()
    await team.eventually(lambda: team.cluster.condition(database, "Asleep", "status"), "True")
    assert (await team.database(database))["Status"] == "stopped"


async def test_it_is_not_stopped_while_its_stack_is_busy(wire, team):
    await team.start()
    database = await team.create("Postgres", sleep="Stop")
    busy = wire.inject(showing("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"), when=calls("DescribeStacks"))
    await team.annotate(database, a.POWER, NIGHT)
    await team.eventually(lambda: busy.hits >= 3)
    assert wire.operations() == ["CreateStack"]
    wire.heal()
    await echoes(team, database, NIGHT)


async def test_a_failed_start_is_reported_and_tried_again(wire, team):
    await team.start()
    database = await asleep(team)
    wire.inject(error("KMSKeyNotAccessibleFault"), when=calls("StartDBCluster"))
    await team.annotate(database, a.POWER, MORNING)
    assert "KMSKeyNotAccessibleFault" in await team.becomes(database, "StartFailed")
    wire.heal()
    await echoes(team, database, MORNING)


async def test_it_wakes_after_its_grant_has_gone(team):
    await team.start()
    database = await asleep(team)
    await team.cluster.delete(team.grant)
    await team.becomes(database, "NotGranted")
    await team.annotate(database, a.POWER, MORNING)
    await echoes(team, database, MORNING)


async def test_it_is_started_before_it_is_deleted(wire, team):
    await team.start()
    await team.delete(await asleep(team))
    assert wire.operations()[-2:] == ["StartDBCluster", "DeleteStack"]


async def test_an_unhealthy_database_still_takes_the_edit_that_cures_it(wire, team):
    await team.start()
    database = await team.create("Postgres")
    wire.inject(cluster_is("incompatible-parameters"), when=calls("DescribeDBClusters"))
    await team.edit(database, None, parameters={"work_mem": "4096"})
    await team.eventually(lambda: wire.seen(calls("ExecuteChangeSet")))
    assert "incompatible-parameters" in await team.becomes(database, "DatabaseUnhealthy")


async def test_an_automatic_minor_upgrade_is_never_undone(emulated, team, cloud):
    await team.start()
    database = await team.create("Postgres", engineVersion="17.5")
    which = {"DBClusterIdentifier": await team.output(database, "ClusterIdentifier")}
    await cloud.rds.modify_db_cluster(**which, EngineVersion="17.7", ApplyImmediately=True)
    for edit in {"backupRetentionDays": 9}, {"engineVersion": "17.6"}:
        await team.edit(database, **edit)
        cluster = await team.database(database)
        assert (cluster["EngineVersion"], cluster["BackupRetentionPeriod"]) == ("17.7", 9)
    assert await team.cluster.status(database, "engineVersion") == "17.7"
    await team.edit(database, engineVersion="17.10")
    assert (await team.database(database))["EngineVersion"] == "17.10"
    message = await team.edit(database, "Downgrade", engineVersion="16")
    assert "17.10" in message
    assert "16" in message


async def test_a_managed_password_is_there_before_ready_and_follows_its_rotation(wire, team, cloud):
    await team.start(aws_resync_period="200ms")
    database = await team.create("Postgres", wait="PasswordPending", password="Managed")
    assert await team.secret() is None

    # The emulator's CloudFormation makes no such secret, so one is shown in RDS's answer.
    first, second = (
        {"SecretString": json.dumps({"username": "master", "password": p})} for p in "ab"
    )
    arn = (await cloud.secretsmanager.create_secret(Name=team.ns, **first))["ARN"]
    managed = f"<DBCluster><MasterUserSecret><SecretArn>{arn}</SecretArn></MasterUserSecret>"
    wire.inject(rewrite(("<DBCluster>", managed)), when=calls("DescribeDBClusters"))
    await team.becomes(database)
    assert (await team.secret())["Password"] == "a"
    await cloud.secretsmanager.put_secret_value(SecretId=arn, **second)

    async def password():
        return (await team.secret())["Password"]

    await team.eventually(password, "b")


async def snapshots_after_deleting(team, database):
    which = {"DBClusterIdentifier": await team.output(database, "ClusterIdentifier")}
    await team.delete(database)
    reply = await team.cloud.rds.describe_db_cluster_snapshots(**which, SnapshotType="manual")
    return [each["DBClusterSnapshotIdentifier"] for each in reply["DBClusterSnapshots"]]


async def test_delete_takes_no_snapshot(team):
    await team.start()
    database = await team.create("Postgres")
    await team.edit(database, deletionPolicy="Delete")
    assert await snapshots_after_deleting(team, database) == []


async def test_a_snapshot_that_was_asked_for_at_the_last_moment_is_taken(team):
    await team.start()
    database = await asleep(team, deletionPolicy="Delete")
    await team.edit(database, deletionPolicy="Snapshot")
    await team.cluster.delete(team.grant)
    await team.becomes(database, "NotGranted")
    assert len(await snapshots_after_deleting(team, database)) == 1


async def test_only_its_own_namespace_restores_a_snapshot(wire, team, cluster, cloud):
    await team.start()
    (snapshot,) = await snapshots_after_deleting(team, await team.create("Postgres"))
    other = await cluster.namespace()
    await cluster.patch(team.grant, spec={"namespaces": [team.ns, other]})
    await cluster.create(thief := a.aws("Postgres", other, restoreFrom=snapshot))
    await team.becomes(thief, "SnapshotNotFound")
    assert await cloud.stacks(other) == []

    await team.create("Postgres", "restored", restoreFrom=snapshot)
    template = json.loads(wire.seen(calls("CreateStack"))[-1].parameters["TemplateBody"])
    assert template["Resources"]["Cluster"]["Properties"]["SnapshotIdentifier"] == snapshot


async def test_a_mistyped_request_changes_nothing_and_status_tells(team, admin_kubeconfig):
    await team.start()
    database = await asleep(team)
    await team.annotate(database, a.POWER, "Awake")
    await team.becomes(database, "InvalidPower")
    assert (await team.database(database))["Status"] == "stopped"
    shown = await ebbtide("status", "-n", team.ns, KUBECONFIG=str(admin_kubeconfig))
    assert "aws: 1 object, 0 Ready, 1 asleep." in shown.out
    assert f"Postgres {team.ns}/main: InvalidPower: " in shown.out


async def test_an_adoption_is_not_ready_until_the_stack_is_ours(team):
    await team.start()
    await team.delete(await asleep(team, deletionPolicy="Retain"))
    notes = {a.ADOPT: "true", a.POWER: NIGHT}
    database = await team.create(
        "Postgres", wait="AdoptionPending", sleep="Stop", annotations=notes
    )
    await team.annotate(database, a.POWER, MORNING)
    await team.becomes(database)
    await team.delete(database)
    assert await team.stacks() == []


async def test_an_adoption_cannot_bring_in_a_snapshot(wire, team):
    await team.start()
    await team.delete(await team.create("Postgres", deletionPolicy="Retain"))
    await team.create(
        "Postgres", wait="InvalidSpec", restoreFrom="theirs", annotations={a.ADOPT: "true"}
    )
    assert wire.operations() == ["CreateStack"]


async def test_it_stays_in_its_subnet_group(emulated, team):
    await team.start()
    database = await team.create("Postgres")
    await team.operator.stop()
    await team.start(aws_db_subnet_group="other")
    await team.edit(database, backupRetentionDays=9)
    (stack,) = await team.stacks()
    assert {"ParameterKey": "SubnetGroup", "ParameterValue": "sandbox"} in stack["Parameters"]
