"""Things go wrong at night, and everything still wakes. The proxy supplies what no emulator has."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from tests.support import objects as o
from tests.support.aws.wire import accept, calls, error, rewrite, writes
from tests.support.servers import proxy as kube
from tests.support.targets.legacy import Thing
from tests.support.targets.team import on_both

LISTS = calls("DescribeDBInstances")


async def asleep(owner, *types, **flags):
    things = [await owner.legacy.make(type_) for type_ in types]
    await owner.start(**flags)
    target = await owner.target(*things)
    await owner.ask(target, "asleep")
    assert await owner.are("asleep", *things)
    return target, *things


def showing(status):
    return rewrite((r"<DBInstanceStatus>[\w-]+<", f"<DBInstanceStatus>{status}<"))


async def delete_the_target(owner, target, things):
    await owner.delete(target)


async def withdraw_the_grant(owner, target, things):
    await owner.cluster.delete(owner.grant)
    await owner.becomes(target, "NotGranted")


async def remove_the_tags(owner, target, things):
    for thing in things:
        await owner.legacy.untag(thing)
    await owner.look_again(target)


async def narrow_the_target(owner, target, things):
    await owner.edit(target, types=["DBInstance"])


async def delete_the_record(owner, target, things):
    await owner.edit(target, dryRun=True)
    await owner.cluster.delete(o.sleep_record(target))


async def remove_the_finalizer_while_the_operator_is_down(owner, target, things):
    await owner.operator.kill()
    await owner.cluster.patch(target, metadata={"finalizers": None})
    await owner.cluster.delete(target)
    await owner.cluster.delete(owner.grant)
    await owner.start()


@pytest.mark.parametrize(
    ("emulator", "mishap"),
    [
        ("MiniStack", delete_the_target),
        ("moto", withdraw_the_grant),
        ("MiniStack", remove_the_tags),
        ("moto", remove_the_tags),
        ("moto", narrow_the_target),
        ("moto", delete_the_record),
        ("moto", remove_the_finalizer_while_the_operator_is_down),
    ],
)
async def test_everything_wakes_if_somebody_were_to(owner, mishap):
    target, *things = await asleep(owner, "EC2Instance", "AutoScalingGroup")
    await mishap(owner, target, things)
    await owner.reach("awake", *things)
    await owner.eventually(lambda: owner.saved(target), None)


@pytest.mark.slow
async def test_deleting_the_namespace_wakes_its_resources(owner):
    target, *things = await asleep(owner, "AutoScalingGroup", "DBInstance")
    await owner.cluster.delete(o.namespace(owner.ns))
    await owner.eventually(lambda: owner.cluster.get(target), None)
    assert await owner.are("awake", *things)


async def test_a_team_cannot_forge_a_saved_size(owner):
    target, group = await asleep(owner, "AutoScalingGroup")
    await owner.operator.kill()
    forged = await owner.row(target, group) | {"savedSize": {"min": 90, "desired": 90, "max": 90}}
    await owner.cluster.patch_status(target, resources=[forged])
    await owner.start()
    await owner.ask(target, "awake")
    assert await owner.are("awake", group)


@on_both
async def test_a_size_that_somebody_sets_at_night_is_the_mornings(owner):
    target, group = await asleep(owner, "AutoScalingGroup")
    await owner.legacy.resize(group, 0, 4, 7)
    await owner.look_again(target)
    await owner.reach("asleep", group)
    await owner.ask(target, "awake")
    assert await owner.legacy.state(group) == (2, 4, 7)


async def test_after_three_undone_sleeps_it_gives_up_until_it_is_asked_again(owner):
    target, host = await asleep(owner, "EC2Instance")

    async def progress():
        entry = (await owner.saved(target))[host.id]
        return entry["state"], entry["undone"]

    for outcome in ("Asleep", 1), ("Asleep", 2), ("GaveUp", 3):
        await owner.cloud.ec2.start_instances(InstanceIds=[host.id])
        await owner.look_again(target)
        await owner.eventually(progress, outcome)
    assert "3 times" in (await owner.shows(target, host, "Skipped", "SleepUndone"))["message"]
    assert await owner.are("awake", host)
    await owner.annotate(target, "ebbtide.io/reconcile-at", "now")
    await owner.reach("asleep", host)


async def test_the_restart_after_seven_days_is_stopped_again_and_not_counted(owner):
    restart = (datetime.now(UTC) + timedelta(days=7)).strftime("%Y-%m-%dT%H:%M:%SZ")
    stopped = "<DBInstanceStatus>stopped</DBInstanceStatus>"
    announced = f"{stopped}<AutomaticRestartTime>{restart}</AutomaticRestartTime>"
    no_window = r"<PreferredMaintenanceWindow>[^<]*</PreferredMaintenanceWindow>", ""
    owner.wire.inject(rewrite((stopped, announced), no_window), when=LISTS)
    target, database = await asleep(owner, "DBInstance")
    assert (await owner.row(target, database))["restartsAt"] == restart

    owner.ahead = timedelta(days=7, minutes=5)
    await owner.cloud.rds.start_db_instance(DBInstanceIdentifier=database.id)
    await owner.look_again(target)
    await owner.reach("asleep", database)
    assert (await owner.saved(target))[database.id]["undone"] == 0
    await owner.ask(target, "awake")
    assert await owner.are("awake", database)


async def test_a_database_can_be_woken_for_its_maintenance_window(owner, set_clock):
    set_clock("Tue 22:00")
    database = await owner.legacy.make(
        "DBInstance",
        PreferredMaintenanceWindow="tue:23:45-wed:00:45",
        PreferredBackupWindow="12:00-12:30",
    )
    await owner.start()
    target = await owner.target(database, maintenance="Wake")
    await owner.ask(target, "asleep")
    assert await owner.are("asleep", database)
    set_clock("Tue 23:15")
    await owner.shows(target, database, "Awake", "Maintenance")
    assert await owner.are("awake", database)
    set_clock("Wed 00:45")
    await owner.reach("asleep", database)


async def test_servers_wait_for_a_slow_database_and_nothing_acts_in_a_passing_state(owner):
    host, database = [await owner.legacy.make(t) for t in ("EC2Instance", "DBInstance")]
    await owner.start()
    target = await owner.target(host, database)
    backup = owner.wire.inject(showing("backing-up"), when=LISTS)
    await owner.ask(target, "asleep", wait=False)
    await owner.shows(target, host, "Asleep")
    await owner.shows(target, database, "Awake", "Busy")
    assert (owner.writes_about(database), await owner.cluster.status(target, "power")) == ([], None)
    backup.end()
    await owner.ask(target, "asleep")

    # A stop cannot be turned round, and a start takes a while.
    def after_the_start(call):
        return LISTS(call) and "StartDBInstance" in owner.writes_about(database)

    stopping = owner.wire.inject(showing("stopping"), when=LISTS)
    slow = owner.wire.inject(showing("starting"), when=after_the_start)
    await owner.ask(target, "awake", wait=False)
    await owner.eventually(lambda: stopping.hits > 2)
    assert owner.writes_about(database) == ["StopDBInstance"]
    stopping.end()
    await owner.eventually(lambda: slow.hits > 2)
    await owner.shows(target, host, "Asleep", "Waiting")
    assert owner.writes_about(database) == ["StopDBInstance", "StartDBInstance"]
    booting = owner.wire.inject(
        rewrite(("<status>ok<", "<status>initializing<")), when=calls("DescribeInstanceStatus")
    )
    slow.end()
    await owner.shows(target, host, "Starting", "Booting")
    assert await owner.cluster.status(target, "power") == "asleep"
    booting.end()
    await owner.ask(target, "awake")


async def test_a_start_that_finds_no_capacity_is_retried_and_delays_no_other(owner):
    target, database, host, other = await asleep(owner, "DBInstance", "EC2Instance", "EC2Instance")
    refusals = [
        owner.wire.inject(error("InsufficientDBInstanceCapacity"), when=calls("StartDBInstance")),
        owner.wire.inject(
            error("InsufficientInstanceCapacity", status=500),
            when=calls("StartInstances", mentioning=host.id),
        ),
    ]
    await owner.ask(target, "awake", wait=False)
    await owner.reach("awake", other)
    assert await owner.says(target, host.id, "StartFailed") == "NoCapacity"
    await owner.eventually(lambda: refusals[0].hits >= 3)
    metric = "ebbtide_sleep_target_failed_starts"
    await owner.eventually(lambda: owner.operator.metric(metric, reason="NoCapacity"), 2)

    owner.wire.heal()
    await owner.ask(target, "awake")
    assert await owner.are("awake", database, host)
    assert await owner.cluster.condition(target, "StartFailed") is None
    assert await owner.operator.metric(metric) is None


async def test_a_start_that_is_accepted_and_then_undone_is_explained(owner):
    target, host, group = await asleep(owner, "EC2Instance", "AutoScalingGroup")
    cause = "Server.InsufficientInstanceCapacity: Insufficient capacity."
    owner.wire.inject(accept, when=calls("StartInstances"))
    owner.wire.inject(
        rewrite((r"Client.UserInitiatedShutdown: [^<]*", cause)), when=calls("DescribeInstances")
    )
    owner.wire.inject(
        rewrite((r"(?s)<Instances>.*?</Instances>", "<Instances/>")),
        when=calls("DescribeAutoScalingGroups"),
    )
    said = "We currently do not have sufficient t3.micro capacity."
    failed = f"<StatusCode>Failed</StatusCode><StatusMessage>{said}</StatusMessage>"
    owner.wire.inject(
        rewrite(
            (
                r"<Activities ?/>|<Activities></Activities>",
                f"<Activities><member>{failed}</member></Activities>",
            )
        ),
        when=calls("DescribeScalingActivities"),
    )
    await owner.ask(target, "awake", wait=False)
    assert (await owner.shows(target, host, "Starting", "NoCapacity"))["message"] == cause
    assert "t3.micro" in (await owner.shows(target, group, "Starting", "NoCapacity"))["message"]
    owner.wire.heal()
    await owner.ask(target, "awake")
    assert await owner.are("awake", host, group)


async def test_a_refusal_after_the_tag_has_gone_says_so(owner):
    target, host = await asleep(owner, "EC2Instance")
    owner.wire.inject(error("UnauthorizedOperation", status=403), when=calls("StartInstances"))
    await remove_the_tags(owner, target, [host])
    assert await owner.says(target, "It has lost the tag ebbtide:namespace") == "CloudRefused"
    assert list(await owner.saved(target)) == [host.id]


def one_to_a_page():
    """Return a fault that serves each database on a page of its own, after one that is empty."""
    items = []

    async def fault(call, forward):
        if not (marker := int(call.parameters.get("Marker", 0))):
            items[:] = re.findall(
                r"(?s)<DBInstance>.*?</DBInstance>", (await forward()).body.decode()
            )
        more = f"<Marker>{marker + 1}</Marker>" if marker < len(items) else ""
        page = f"<DBInstances>{items[marker - 1] if marker else ''}</DBInstances>{more}"
        name = "DescribeDBInstances"
        return web.Response(
            text=f"<{name}Response><{name}Result>{page}</{name}Result></{name}Response>"
        )

    return fault


@pytest.mark.parametrize(
    "fault",
    [error("InternalFailure", status=500), kube.answer(200, text="<html>Sign in"), accept],
    ids=["error", "a proxy's page", "no list"],
)
async def test_a_list_that_fails_part_of_the_way_is_not_an_empty_one(owner, fault):
    def last_page(call):
        return LISTS(call) and call.parameters.get("Marker") == "3"

    is_failing = False
    failure = owner.wire.inject(fault, when=lambda c: is_failing and last_page(c))
    owner.wire.inject(one_to_a_page(), when=LISTS)
    target, *databases = await asleep(owner, *["DBInstance"] * 3)

    is_failing = True
    await owner.ask(target, "awake", wait=False)
    await owner.eventually(lambda: failure.hits > 3)
    assert (
        len(await owner.saved(target)) == len(await owner.cluster.status(target, "resources")) == 3
    )
    assert await owner.cluster.status(target, "power") == "asleep"
    is_failing = False
    await owner.ask(target, "awake")
    assert await owner.are("awake", *databases)


async def test_a_type_that_may_not_be_listed_holds_up_no_other(owner):
    database = await owner.legacy.make("DBInstance")
    owner.wire.inject(error("UnauthorizedOperation", status=403), when=calls("DescribeInstances"))
    await owner.start()
    target = await owner.target(types=["EC2Instance", "DBInstance"], wait="CloudRefused")
    assert "Cannot list the type EC2Instance" in await owner.becomes(target, "CloudRefused")
    for request in "asleep", "awake":
        await owner.ask(target, request)
        assert await owner.are(request, database)


async def test_a_renamed_database_wakes_and_a_namesake_does_not(owner):
    target, renamed, replaced = await asleep(owner, "DBCluster", "AutoScalingGroup")
    new = Thing("DBCluster", f"{renamed.id}-new")
    await owner.cloud.rds.modify_db_cluster(
        DBClusterIdentifier=renamed.id, NewDBClusterIdentifier=new.id
    )
    await owner.cloud.autoscaling.delete_auto_scaling_group(AutoScalingGroupName=replaced.id)
    empty = {"MinSize": 0, "DesiredCapacity": 0, "MaxSize": 0}
    await owner.legacy.make("AutoScalingGroup", name=replaced.id, **empty)
    await owner.ask(target, "awake")
    assert await owner.legacy.states(new, replaced) == ["available", (0, 0, 0)]


async def test_an_outage_of_the_cloud_delays_no_morning_that_has_nothing_to_wake(owner):
    host = await owner.legacy.make("EC2Instance")
    await owner.start()
    target = await owner.target(host)
    await owner.operator.kill()
    owner.wire.inject(kube.hang_up)
    await owner.start()
    await owner.ask(target, "awake")


async def test_many_targets_share_their_lists(owner):
    things = [await owner.legacy.make("DBInstance", tags={"n": str(n)}) for n in range(12)]
    await owner.start()
    targets = [await owner.target(things[0], name=f"t{n}", tags={"n": str(n)}) for n in range(12)]
    await owner.operator.stop()
    owner.wire.calls.clear()
    await owner.start()
    await owner.eventually(lambda: owner.passes(targets[0]), 12)
    assert (len(owner.wire.seen(LISTS)), owner.wire.seen(writes)) == (1, [])


async def test_past_the_limit_nothing_more_is_stopped(owner, monkeypatch):
    monkeypatch.setattr("ebbtide.reconcilers.power.targets.observation.MOST_RESOURCES", 2)
    target, *things = await asleep(owner, "EC2Instance", "EC2Instance")
    surplus = await owner.legacy.make("EC2Instance")
    await owner.look_again(target)
    assert "It matches 3 resources" in await owner.becomes(target, "TooManyResources")
    await owner.ask(target, "awake")
    assert (await owner.are("awake", *things), owner.writes_about(surplus)) == (True, [])


@pytest.mark.parametrize("plural", ["awssleeptargets", "awssleeprecords"])
async def test_without_one_of_its_crds_the_rest_of_the_area_works(team, proxy, plural):
    proxy.hide(plural)
    await team.start()
    await team.create("SQSQueue")
    assert "QueueArn" in await team.queue()
