"""These tests show that Ebbtide changes only what carries its own marker."""

import asyncio
import os

import pytest

from ebbtide.reconcilers.aws.cloudformation.names import stack_name
from ebbtide.reconcilers.framework.api.markers import Marker
from tests.support.aws import objects as a
from tests.support.aws.team import code_of, tags
from tests.support.aws.wire import calls, error, rewrite


def name_for(team, kind, name="main"):
    return stack_name(Marker(os.environ["EBBTIDE_CLUSTER_NAME"], kind, team.ns, name, ""))


async def test_somebody_elses_stack_is_left_alone(wire, team, cloud):
    name = name_for(team, "Principal")
    await cloud.cloudformation.create_stack(
        StackName=name, TemplateBody=a.template({"Q": a.queue_resource()})
    )
    await team.start()
    principal = await team.create("Principal", wait="StackTaken", annotations={a.ADOPT: "true"})
    assert name in await team.edit(principal, "StackTaken", serviceAccount="other")
    await team.delete(principal)
    assert wire.operations() == []
    (stack,) = (await cloud.cloudformation.describe_stacks(StackName=name))["Stacks"]
    assert stack["StackStatus"] == "CREATE_COMPLETE"


async def test_a_stack_that_took_the_place_of_ours_is_not_deleted(wire, team, cloud):
    await team.start()
    queue, name = await team.create("SQSQueue"), name_for(team, "SQSQueue")
    await cloud.cloudformation.delete_stack(StackName=name)
    await team.eventually(team.stacks, [])
    await cloud.cloudformation.create_stack(
        StackName=name, TemplateBody=a.template({"Q": a.queue_resource()})
    )
    await team.delete(queue)
    assert wire.operations() == ["CreateStack"]


async def test_a_new_cluster_name_makes_no_second_stack(wire, team):
    await team.start()
    queue = await team.create("SQSQueue")
    await team.operator.stop()
    await team.start(cluster_name="renamed")
    assert "installation sandbox" in await team.becomes(queue, "StackTaken")
    assert wire.operations() == ["CreateStack"]


async def test_two_clusters_do_not_fight_over_a_stack(wire, team):
    await team.start()
    queue = await team.create("SQSQueue", annotations={a.ADOPT: "true"})
    uid = (await team.cluster.get(queue))["metadata"]["uid"]
    wire.inject(rewrite((uid, "of-another-cluster")), when=calls("DescribeStacks"))
    await team.edit(queue, "AdoptedElsewhere", delaySeconds=1)
    await team.delete(queue)
    assert wire.operations() == ["CreateStack"]


async def test_a_lost_stack_is_made_again_only_with_consent_if_it_held_data(team, cloud):
    await team.start()
    queue, principal = await team.create("SQSQueue"), await team.create("Principal", "app")
    lost = {stack["StackId"] for stack in await team.stacks()}
    for stack in lost:
        await cloud.cloudformation.delete_stack(StackName=stack)
    await team.eventually(team.stacks, [])
    for obj in queue, principal:
        await team.annotate(obj, a.RECONCILE_AT, "now")
    message = await team.becomes(queue, "StackLost")
    (stack,) = await team.eventually(team.stacks)
    assert tags(stack)["ebbtide.io/kind"] == "Principal"
    await team.approve(queue, message)
    await team.becomes(queue)
    assert len({stack["StackId"] for stack in await team.stacks()} - lost) == 2


async def test_a_paused_object_is_neither_changed_nor_deleted(wire, team):
    await team.start()
    queue = await team.create("SQSQueue")
    await team.annotate(queue, "ebbtide.io/paused", "True")
    await team.edit(queue, "Paused", delaySeconds=5)
    await team.cluster.delete(queue)
    await team.becomes(queue, "Paused")
    assert wire.operations() == ["CreateStack"]
    await team.annotate(queue, "ebbtide.io/paused", None)
    await team.eventually(team.stacks, [])


async def fill(team, bucket):
    """Store 150 versions, some delete markers and an upload that is never finished."""
    s3, where = team.cloud.s3, {"Bucket": await team.output(bucket, "S3BucketName")}
    for _ in range(3):
        await asyncio.gather(*(s3.put_object(**where, Key=f"k{n}", Body=b"x") for n in range(50)))
    for number in range(5):
        await s3.delete_object(**where, Key=f"k{number}")
    await s3.create_multipart_upload(**where, Key="large")
    return where


async def test_a_full_bucket_is_retained_adopted_and_at_last_erased(team, cloud, monkeypatch):
    monkeypatch.setattr("ebbtide.reconcilers.aws.kinds.bucket.VERSIONS_PER_PAGE", 100)
    monkeypatch.setattr("ebbtide.reconcilers.aws.kinds.bucket.PAGES_PER_RECONCILE", 1)
    await team.start()
    bucket = await team.create("S3Bucket")
    where = await fill(team, bucket)
    await team.delete(bucket)
    assert (await cloud.s3.list_objects_v2(**where))["KeyCount"] == 45

    # One that has not adopted it cannot erase it.
    await team.delete(
        await team.create("S3Bucket", wait="AdoptionRequired", deletionPolicy="Delete")
    )
    bucket = await team.create("S3Bucket", annotations={a.ADOPT: "true"})
    assert (await cloud.s3.list_objects_v2(**where))["KeyCount"] == 45

    await team.edit(bucket, deletionPolicy="Delete")
    await team.delete(bucket)
    assert await code_of(cloud.s3.list_objects_v2(**where)) == "NoSuchBucket"
    assert await team.stacks() == []


async def test_a_bucket_is_emptied_before_it_is_deleted_and_after_its_stack(wire, team, cloud):
    await team.start()
    bucket = await team.create("S3Bucket", deletionPolicy="Delete")
    where = {"Bucket": await team.output(bucket, "S3BucketName")}
    await cloud.s3.put_object(**where, Key="k", Body=b"x")
    await cloud.s3.create_multipart_upload(**where, Key="large")
    protection = {"StackName": name_for(team, "S3Bucket")}
    await cloud.cloudformation.update_termination_protection(
        **protection, EnableTerminationProtection=True
    )
    await team.cluster.delete(bucket)
    assert "TerminationProtection" in await team.becomes(bucket, "CloudRefused")
    assert (await cloud.s3.list_objects_v2(**where))["KeyCount"] == 1

    await cloud.cloudformation.update_termination_protection(
        **protection, EnableTerminationProtection=False
    )
    await team.eventually(lambda: team.cluster.get(bucket), None)
    assert wire.operations()[-4:] == ["DeleteStack", "POST delete", "DELETE uploadId", "DELETE"]


async def test_a_bucket_that_has_lost_our_marker_is_not_erased(team, cloud):
    await team.start()
    bucket = await team.create("S3Bucket", deletionPolicy="Delete")
    where = {"Bucket": await team.output(bucket, "S3BucketName")}
    await cloud.s3.put_bucket_tagging(**where, Tagging={"TagSet": [{"Key": "team", "Value": "b"}]})
    await team.delete(bucket)
    assert await code_of(cloud.s3.list_objects_v2(**where)) is None


@pytest.mark.parametrize("policy", ["Retain", "Delete"])
async def test_a_repository_with_images_follows_its_policy(emulated, team, cloud, policy):
    await team.start()
    images = await team.create("ImageRepository", deletionPolicy=policy)
    where = {"repositoryName": await team.output(images, "ImageRepositoryName")}
    await cloud.ecr.put_image(**where, imageManifest='{"schemaVersion": 2}', imageTag="v1")
    await team.delete(images)
    gone = "RepositoryNotFoundException" if policy == "Delete" else None
    assert await code_of(cloud.ecr.list_images(**where)) == gone


async def test_retain_is_the_way_out_when_aws_is_out_of_reach(wire, team):
    await team.start()
    queue = await team.create("SQSQueue")
    wire.inject(error("AccessDenied", status=403))
    await team.cluster.delete(queue)
    await team.becomes(queue, "CloudRefused")
    await team.edit(queue, None, deletionPolicy="Retain")
    await team.eventually(lambda: team.cluster.get(queue), None)
    assert len(await team.stacks()) == 1
