"""Each type of AWS resource sleeps and wakes on an emulator, and is checked through its own API."""

import pytest

from tests.support.aws.wire import calls, writes
from tests.support.servers import proxy as kube
from tests.support.targets.legacy import OPT_IN
from tests.support.targets.team import on_both, on_ministack

SHARED = ("EC2Instance", "AutoScalingGroup", "DBInstance", "DBCluster", "ECSService")
SWITCHES = {"DynamicScalingInSuspended", "DynamicScalingOutSuspended", "ScheduledScalingSuspended"}


@on_both
async def test_they_sleep_and_wake_in_order_and_at_their_sizes(owner, proxy):
    things = [await owner.legacy.make(type_) for type_ in SHARED]
    things.append(await owner.legacy.make("DBCluster", Engine="docdb"))
    await owner.legacy.make("DBInstance", tags={OPT_IN: None})
    operator = await owner.start(aws_resync_period="300ms")
    target = await owner.target(*things)
    assert (await owner.cluster.status(target, "matched"), owner.wire.operations()) == (6, [])

    await owner.ask(target, "asleep")
    assert await owner.are("asleep", *things)
    service, *servers, one, two, three = owner.wire.operations()
    assert (service, sorted(servers)) == (
        "UpdateService",
        ["StopInstances", "UpdateAutoScalingGroup"],
    )
    assert {one, two, three} == {"StopDBInstance", "StopDBCluster"}
    status = await owner.cluster.status(target)
    assert (status["asleep"], status["savings"]) == (6, {"database": 3, "server": 4, "task": 3})
    assert (await owner.row(target, things[1]))["savedSize"] == {"min": 2, "desired": 3, "max": 5}
    assert await operator.metric("ebbtide_sleep_target_resources", state="Asleep") == 6

    owner.wire.calls.clear()
    await owner.passes_again(target, 2)
    proxy.calls.clear()
    await owner.passes_again(target)
    assert owner.wire.seen(writes) + proxy.seen(kube.writes()) == []

    await owner.ask(target, "awake")
    assert await owner.are("awake", *things)
    assert set(owner.wire.operations()[:3]) == {"StartDBInstance", "StartDBCluster"}
    assert await owner.saved(target) is None
    assert owner.wire.seen(lambda call: call.service == "cloudformation") == []


async def test_so_do_the_types_that_only_moto_has(owner):
    things = [await owner.legacy.make(type_) for type_ in ("EKSNodeGroup", "RedshiftCluster")]
    things.append(await owner.legacy.make("DBCluster", Engine="neptune"))
    await owner.start()
    target = await owner.target(*things)
    await owner.ask(target, "asleep")
    assert await owner.are("asleep", *things)
    assert owner.wire.operations()[0] == "UpdateNodegroupConfig"
    await owner.ask(target, "awake")
    assert await owner.are("awake", *things)


@on_ministack
async def test_only_what_is_tagged_for_this_namespace_is_touched(owner):
    """MiniStack ignores filters, so code that trusted one would stop everything."""
    others = None, "sandbox/other", f"elsewhere/{owner.ns}", f"sandbox/{owner.ns}-2", "sandbox/*"
    ours = [await owner.legacy.make(type_) for type_ in SHARED]
    theirs = [await owner.legacy.make(t, tags={OPT_IN: value}) for t in SHARED for value in others]
    await owner.start()
    # Naming a resource by its ID does not make it the namespace's either.
    named = await owner.target(*ours, name="named", ids=[thing.id for thing in theirs])
    target = await owner.target(*ours)
    for request in "asleep", "awake":
        for each in named, target:
            await owner.ask(each, request)
        assert await owner.are(request, *ours)
        assert await owner.are("awake", *theirs)
    assert [operation for thing in theirs for operation in owner.writes_about(thing)] == []
    assert "No resource matches" in await owner.becomes(named)


@on_both
async def test_what_was_stopped_stays_stopped(owner):
    host, database = [await owner.legacy.make(t) for t in ("EC2Instance", "DBInstance")]
    group = await owner.legacy.make("AutoScalingGroup", MinSize=0, DesiredCapacity=0)
    await owner.cloud.ec2.stop_instances(InstanceIds=[host.id])
    await owner.cloud.rds.stop_db_instance(DBInstanceIdentifier=database.id)
    await owner.start()
    target = await owner.target(host, database, group)
    for request in "asleep", "awake":
        await owner.ask(target, request)
        await owner.shows(target, group, "Skipped", "AlreadyStopped")
    assert owner.wire.operations() == []


async def test_a_services_autoscaling_is_suspended_and_put_back_exactly(owner):
    scaled, plain = [await owner.legacy.make("ECSService") for _ in range(2)]
    by_hand = {"ScheduledScalingSuspended": True}
    await owner.legacy.autoscale(scaled, MinCapacity=2, MaxCapacity=9, SuspendedState=by_hand)
    await owner.start()
    target = await owner.target(scaled)
    await owner.ask(target, "asleep")
    assert await owner.legacy.autoscaling(scaled) == (0, 9, SWITCHES)
    await owner.ask(target, "awake")
    assert await owner.are("awake", scaled, plain)
    assert await owner.legacy.autoscaling(scaled) == (2, 9, set(by_hand))
    assert await owner.legacy.autoscaling(plain) is None


async def test_autoscaling_is_changed_before_the_count_at_night_and_after_it_by_day(owner):
    service = await owner.legacy.make("ECSService")
    await owner.legacy.autoscale(service, MinCapacity=2, MaxCapacity=9)
    await owner.start()
    target = await owner.target(service)
    for request in "asleep", "awake":
        await owner.ask(target, request)
    night = ["RegisterScalableTarget", "UpdateService"]
    assert owner.writes_about(service) == [*night, *reversed(night)]


@pytest.mark.parametrize("was_suspended", [False, True])
async def test_a_groups_scheduled_actions_are_suspended_for_the_night(owner, was_suspended):
    group, scaling = await owner.legacy.make("AutoScalingGroup"), owner.cloud.autoscaling
    which = {"AutoScalingGroupName": group.id}
    await scaling.put_scheduled_update_group_action(
        **which, ScheduledActionName="batch", Recurrence="0 3 * * *", DesiredCapacity=4
    )
    before = {"AZRebalance", *["ScheduledActions"] * was_suspended}
    await scaling.suspend_processes(**which, ScalingProcesses=sorted(before))

    async def suspended():
        processes = (await owner.legacy.describe(group))["SuspendedProcesses"]
        return {each["ProcessName"] for each in processes}

    await owner.start()
    target = await owner.target(group)
    await owner.ask(target, "asleep")
    assert await suspended() == {"AZRebalance", "ScheduledActions"}
    await owner.ask(target, "awake")
    assert (await suspended(), await owner.legacy.state(group)) == (before, group.awake)


async def test_under_cluster_autoscaler_only_the_minimum_is_lowered(owner):
    group = await owner.legacy.make("EKSNodeGroup")
    cluster, name = group.id.split("/")
    await owner.start()
    target = await owner.target(group, clusterAutoscaler=True)
    await owner.ask(target, "asleep")  # Nothing waits for the autoscaler.
    assert await owner.legacy.state(group) == (0, 3, 5)
    await owner.shows(target, group, "Stopping")
    await owner.cloud.eks.update_nodegroup_config(
        clusterName=cluster, nodegroupName=name, scalingConfig={"desiredSize": 0}
    )
    await owner.look_again(target)
    await owner.shows(target, group, "Asleep")
    await owner.ask(target, "awake")
    assert await owner.legacy.state(group) == (2, 2, 5)


async def test_a_group_that_was_scaled_to_zero_is_not_left_to_an_autoscaler(owner):
    group = await owner.legacy.make("EKSNodeGroup")
    await owner.start()
    target = await owner.target(group)
    await owner.ask(target, "asleep")
    await owner.cluster.patch(target, spec={"clusterAutoscaler": True})
    await owner.eventually(lambda: owner.legacy.state(group), (0, 3, 5))
    await owner.ask(target, "awake")
    assert await owner.are("awake", group)


async def test_the_autoscaler_setting_wakes_nothing_while_no_node_group_sleeps(owner):
    database = await owner.legacy.make("DBInstance")
    await owner.start()
    target = await owner.target(database)
    await owner.ask(target, "asleep")
    await owner.edit(target, clusterAutoscaler=True)
    assert owner.writes_about(database) == ["StopDBInstance"]


async def test_a_node_that_has_opted_out_keeps_only_its_own_node_group_awake(owner):
    kept, other = await owner.legacy.make("EKSNodeGroup"), await owner.legacy.make("EKSNodeGroup")
    cluster, name = kept.id.split("/")
    tags = {"eks:cluster-name": cluster, "eks:nodegroup-name": name, "ebbtide:keep-awake": "yes"}
    node = await owner.legacy.make("EC2Instance", tags=tags | {OPT_IN: None})
    await owner.start()
    target = await owner.target(kept)
    await owner.ask(target, "asleep")
    assert await owner.are("awake", kept)
    assert await owner.are("asleep", other)
    assert node.id in (await owner.shows(target, kept, "Skipped", "OptedOut"))["message"]


async def test_a_sleeping_cluster_wakes_when_one_of_its_instances_opts_out(owner):
    legacy = owner.legacy
    database = await legacy.make("DBCluster")
    member = await legacy.make(
        "DBInstance", DBClusterIdentifier=database.id, Engine="aurora-postgresql"
    )
    await owner.start()
    target = await owner.target(database)
    await owner.ask(target, "asleep")
    assert await owner.are("asleep", database)
    await owner.cloud.rds.add_tags_to_resource(
        ResourceName=(await legacy.describe(member))["DBInstanceArn"],
        Tags=[{"Key": "ebbtide:keep-awake", "Value": "yes"}],
    )
    await owner.look_again(target)
    await owner.reach("awake", database)
    await owner.shows(target, database, "Skipped", "OptedOut")


async def test_a_member_that_has_opted_out_keeps_its_group_or_cluster_awake(owner):
    legacy, opt_out = owner.legacy, {"ebbtide:keep-awake": "yes"}
    group, database = await legacy.make("AutoScalingGroup"), await legacy.make("DBCluster")
    await legacy.make(
        "DBInstance", tags=opt_out, DBClusterIdentifier=database.id, Engine="aurora-postgresql"
    )
    member = (await legacy.describe(group))["Instances"][0]["InstanceId"]
    tag = {"Key": "ebbtide:keep-awake", "Value": "yes"}
    await owner.cloud.ec2.create_tags(Resources=[member], Tags=[tag])
    await owner.start()
    target = await owner.target(group, database)
    await owner.ask(target, "asleep")
    assert await owner.are("awake", group, database)
    assert member in (await owner.shows(target, group, "Skipped", "OptedOut"))["message"]
    await owner.shows(target, database, "Skipped", "OptedOut")


async def test_a_dry_run_takes_nothing_from_another_target_and_names_a_mistyped_id(owner):
    host = await owner.legacy.make("EC2Instance")
    await owner.start()
    trial = await owner.target(host, name="trial", ids=[host.id, "i-typo"], dryRun=True)
    await owner.says(trial, "no resource with these IDs: i-typo")
    await owner.says(await owner.target(host, name="typo", ids=["i-none"]), "these IDs: i-none")
    await owner.ask(await owner.target(host), "asleep")
    assert await owner.are("asleep", host)
    shown = (await owner.command("preview", "-n", owner.ns)).out
    assert ("i-typo" in shown, "until spec.dryRun is removed" in shown) == (True, True)


async def test_what_cannot_stop_or_would_lose_data_is_listed_and_holds_up_nothing(owner):
    legacy = owner.legacy
    scratch = await legacy.make("EC2Instance", InstanceType="m5d.large")
    protected = await legacy.make("EC2Instance", DisableApiStop=True)
    opted_out = await legacy.make("EC2Instance", tags={"ebbtide:keep-awake": "NAT"})
    source, database = await legacy.make("DBInstance"), await legacy.make("DBInstance")
    await owner.cloud.rds.create_db_instance_read_replica(
        DBInstanceIdentifier="replica", SourceDBInstanceIdentifier=source.id
    )
    built = await legacy.make("DBCluster", tags={"ebbtide.io/marker": "1"})
    await owner.start(aws_resync_period="300ms")
    target = await owner.target(scratch, source, built)

    await owner.ask(target, "asleep")
    assert await owner.are("asleep", database)
    assert await owner.are("awake", scratch, protected, opted_out, source, built)
    for thing, reason in (opted_out, "OptedOut"), (source, "Replicated"), (built, "BuiltByEbbtide"):
        await owner.shows(target, thing, "Skipped", reason)
    refused = await owner.shows(target, protected, "Skipped", "CloudRefused")
    assert "OperationNotPermitted" in refused["message"]
    assert await owner.cluster.condition(target, "Asleep", "status") == "True"
    await owner.passes_again(target)
    assert len(owner.wire.seen(calls("StopInstances"))) == 1

    asked = await owner.shows(target, scratch, "Skipped", "ConsentRequired")
    await owner.approve(target, asked["message"])
    await owner.reach("asleep", scratch)

    # Its owner stops the protected one, so the morning must not start it.
    await owner.cloud.ec2.modify_instance_attribute(
        InstanceId=protected.id, DisableApiStop={"Value": False}
    )
    await owner.cloud.ec2.stop_instances(InstanceIds=[protected.id])
    await owner.ask(target, "awake")
    assert await owner.legacy.states(scratch, database, protected) == [
        "running",
        "available",
        "stopped",
    ]


async def test_the_narrowest_target_gets_a_resource(owner):
    web, cache, database = [
        await owner.legacy.make("EC2Instance", tags=tags)
        for tags in ({}, {"tier": "data"}, {"tier": "data", "Name": "postgres"})
    ]
    await owner.start()
    everything = await owner.target(web, name="all")
    by_tag = await owner.target(web, name="tagged", tags={"tier": "data"})
    by_name = await owner.target(web, name="named", ids=["postgres"])
    for target, thing in (everything, web), (by_tag, cache), (by_name, database):
        await owner.ask(target, "asleep")
        assert list(await owner.saved(target)) == [thing.id]
