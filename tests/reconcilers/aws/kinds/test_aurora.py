"""These tests give a Postgres the statuses and replies of RDS that the emulator lacks."""

from datetime import timedelta

import pytest

from ebbtide.reconcilers.aws.kinds.aurora_health import ClusterHealth
from ebbtide.reconcilers.aws.kinds.aurora_versions import choose_target
from tests.support.aws import objects as a
from tests.support.aws import replies
from tests.support.aws.wire import calls, rewrite

CLUSTERS, INSTANCES = calls("DescribeDBClusters"), calls("DescribeDBInstances")


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        ("available available available", "awake"),
        ("available failed available", "fault outage"),
        ("available incompatible-parameters rebooting", "fault outage activity"),
        ("available insufficient-capacity", "fault outage"),
        ("available available incompatible-network", "awake fault"),
        ("available available creating", "awake activity"),
        ("available starting available", "outage activity"),
        ("available rebooting", "outage activity"),
        ("available configuring-enhanced-monitoring", "activity"),
        ("available", "fault outage"),
        ("backing-up backing-up", "activity"),
        ("modifying available", "activity"),
        ("upgrading upgrading", "outage activity"),
        ("inaccessible-encryption-credentials available", "fault"),
    ],
)
def test_the_statuses_of_a_cluster_its_writer_and_its_reader(statuses, expected):
    cluster, *others = statuses.split()
    instances = [
        {"DBInstanceIdentifier": name, "DBInstanceStatus": status, "IsClusterWriter": name == "w"}
        for name, status in zip("wr", others, strict=False)
    ]
    health = ClusterHealth.read({"Status": cluster, "DBClusterMembers": instances}, instances)
    found = ["awake"] * health.is_awake
    found += [name for name in ("fault", "outage", "activity") if getattr(health, name)]
    assert found == expected.split()


@pytest.mark.parametrize(
    ("asked", "expected"),
    [("17", "17.10"), ("17.5", "17.7"), ("17.9", "17.9"), ("17.11", None), ("19", None)],
)
def test_a_major_upgrade_goes_to_a_valid_target(asked, expected):
    assert choose_target(asked, ["16.14", "17.7", "17.9", "17.10", "18.3"]) == expected


async def members(team, database):
    """Return the identifiers of a database's instances, the writer's first."""
    listed = (await team.database(database))["DBClusterMembers"]
    listed.sort(key=lambda each: not each["IsClusterWriter"])
    return [each["DBInstanceIdentifier"] for each in listed]


async def test_an_edit_waits_for_a_busy_database_and_is_repeated_after_a_conflict(wire, team):
    await team.start()
    database = await team.create("Postgres", instanceCount=2)
    _, reader = await members(team, database)
    modifying = wire.inject(replies.cluster_is("modifying"), when=CLUSTERS)
    rebooting = wire.inject(replies.instances_are({reader: "rebooting"}), when=INSTANCES)
    message = await team.edit(database, "DatabaseNotAvailable", backupRetentionDays=9)
    assert "the cluster is modifying" in message
    modifying.end()
    await team.says(database, f"while the reader {reader} is rebooting")
    assert wire.operations() == ["CreateStack"]

    replies.fail_next_update(wire, "Cluster", "AWS::RDS::DBCluster", replies.BUSY_CLUSTER)
    rebooting.end()
    assert "ResourceConflict" in await team.becomes(database, "UpdateFailed")
    assert await team.cluster.condition(database, "Reconciling") == "UpdateFailed"
    assert (await team.database(database))["BackupRetentionPeriod"] == 7
    team.ahead = timedelta(minutes=2)
    await team.annotate(database, "ebbtide.io/nudge", "1")
    await team.becomes(database)
    assert (await team.database(database))["BackupRetentionPeriod"] == 9


async def test_ready_and_the_morning_need_a_writer(wire, team):
    await team.start(aws_resync_period="100ms")
    database = await team.create("Postgres", instanceCount=2, sleep="Stop")
    writer, reader = await members(team, database)
    wire.inject(replies.instances_are(statuses := {writer: "failed"}), when=INSTANCES)
    assert f"the writer {writer} is failed" in await team.becomes(database, "DatabaseUnhealthy")
    statuses.clear()
    await team.annotate(database, a.POWER, "asleep")
    await team.eventually(lambda: team.cluster.status(database, "power"), "asleep")

    statuses[writer] = "insufficient-capacity"
    await team.annotate(database, a.POWER, "awake")
    assert await team.says(database, "insufficient-capacity") == "DatabaseUnhealthy"
    statuses[writer] = "starting"
    await team.becomes(database, "DatabaseNotAvailable")
    assert await team.cluster.status(database, "power") == "asleep"

    # A broken reader is reported, and keeps no application from starting.
    statuses.update({writer: "available", reader: "incompatible-network"})
    await team.eventually(lambda: team.cluster.status(database, "power"), "awake")
    assert f"the reader {reader} is" in await team.becomes(database, "DatabaseUnhealthy")
    statuses.clear()
    await team.becomes(database)
    assert wire.operations() == ["CreateStack", "StopDBCluster", "StartDBCluster"]


async def test_a_parameter_that_waits_for_a_reboot_is_reported(wire, team):
    await team.start(aws_resync_period="100ms")
    database = await team.create("Postgres", parameters={"max_connections": "50"})
    (writer,) = await members(team, database)
    for field, when in ("DBClusterParameterGroupStatus", CLUSTERS), ("ApplyStatus", INSTANCES):
        wire.inject(rewrite((f"{field}>in-sync", f"{field}>pending-reboot")), when=when)
        assert await team.says(database, writer, "RebootPending") == "StaticParameterChanged"
        await team.becomes(database)
        wire.heal()
        await team.eventually(lambda: team.cluster.condition(database, "RebootPending"), None)
    assert "RebootPending" in [event["reason"] for event in await team.cluster.events(database)]
    assert wire.operations() == ["CreateStack"]


async def test_upgrades_and_restores_ask_for_versions_that_rds_accepts(wire, team, cloud):
    async def version(database):
        return (await team.database(database))["EngineVersion"]

    targets = replies.upgrade_targets("16.14", "17.9", "17.10", "17.11-limitless")
    wire.inject(targets, when=calls("DescribeDBEngineVersions", mentioning="16.13"))
    await team.start()
    database = await team.create("Postgres", engineVersion="16.9")
    which = {"DBClusterIdentifier": await team.output(database, "ClusterIdentifier")}
    await cloud.rds.modify_db_cluster(**which, EngineVersion="16.13", ApplyImmediately=True)
    await cloud.rds.create_db_cluster_snapshot(**which, DBClusterSnapshotIdentifier=team.ns)

    assert "17.10, 17.9, 16.14" in await team.edit(database, "NoUpgradePath", engineVersion="18")
    assert wire.operations() == ["CreateStack"]
    await team.edit(database, engineVersion="17")
    assert await version(database) == "17.10"

    for name, (asked, expected) in {"same": ("16.9", "16.13"), "next": ("17.5", "17.9")}.items():
        restored = await team.create("Postgres", name, restoreFrom=team.ns, engineVersion=asked)
        assert await version(restored) == expected
    await team.edit(restored, backupRetentionDays=9)
    assert await version(restored) == "17.9"
    await team.create("Postgres", "old", wait="Downgrade", restoreFrom=team.ns, engineVersion="15")


async def test_a_window_that_aws_would_refuse_is_named_and_the_database_still_sleeps(wire, team):
    await team.start()
    database = await team.create("Postgres", sleep="Stop", backupWindow="12:00-12:30")
    message = await team.edit(database, "InvalidSpec", maintenanceWindow="tue:12:15-tue:13:00")
    assert "overlaps" in message
    await team.annotate(database, a.POWER, "asleep")
    await team.eventually(lambda: team.cluster.status(database, "power"), "asleep")
    await team.create("Redis", "cache", wait="InvalidSpec", maintenanceWindow="tue:12:00-tue:12:30")
    assert wire.operations() == ["CreateStack", "StopDBCluster"]


async def test_a_database_that_something_else_built_is_not_adopted(wire, team, cloud):
    cluster, instance = f"{team.ns}-cluster", f"{team.ns}-instance"
    login = {"MasterUsername": "theirs", "MasterUserPassword": "their-password"}
    await cloud.rds.create_db_cluster(
        DBClusterIdentifier=cluster, Engine="aurora-postgresql", **login
    )
    await cloud.rds.create_db_instance(
        DBInstanceIdentifier=instance, Engine="postgres", DBInstanceClass="db.t4g.micro", **login
    )
    await team.start()
    adopt = {a.ADOPT: "true"}
    for name in cluster, instance:
        database = await team.create("Postgres", name, wait=None, annotations=adopt)
        assert "AWSSleepTarget" in await team.becomes(database, "NothingToAdopt")
    assert wire.operations() == []
    await team.annotate(database, a.ADOPT, None)
    await team.becomes(database)

    # A manifest that keeps the annotation for a restore still works in a new account.
    fresh = await team.create("Postgres", "fresh", annotations=adopt)
    assert "NothingToAdopt" in [event["reason"] for event in await team.cluster.events(fresh)]
