"""These tests apply `examples/aws.yaml`, and check it through each service's own API."""

import base64
import json

import pytest

from tests.support import objects as o
from tests.support.aws import objects as a
from tests.support.aws.team import code_of, tags
from tests.support.servers import proxy as kube


@pytest.fixture
def shop(team):
    return a.example(team.ns)


async def apply(team, shop, **flags):
    await team.cluster.create(*shop.values())
    await team.start(**flags)
    for obj in [*shop.values(), shop["Principal"]]:
        await team.becomes(obj)


async def test_it_yields_six_safe_services(team, shop, cloud):
    await apply(team, shop, aws_tags="cost centre=platform")
    stacks = await team.stacks()
    assert sorted(tags(stack)["ebbtide.io/kind"] for stack in stacks) == sorted(a.KINDS)
    assert {tags(stack)["cost centre"] for stack in stacks} == {"platform"}

    bucket = {"Bucket": (await team.secret("uploads"))["S3BucketName"]}
    assert (await cloud.s3.get_bucket_versioning(**bucket))["Status"] == "Enabled"
    blocks = (await cloud.s3.get_public_access_block(**bucket))["PublicAccessBlockConfiguration"]
    assert list(blocks.values()) == [True] * 4
    (denial,) = json.loads((await cloud.s3.get_bucket_policy(**bucket))["Policy"])["Statement"]
    assert (denial["Effect"], denial["Condition"]) == (
        "Deny",
        {"Bool": {"aws:SecureTransport": "false"}},
    )

    queue, dead = await team.queue("orders"), await team.queue("orders", "DLQueueURL")
    assert queue["FifoQueue"] == dead["FifoQueue"] == "true"
    redrive = json.loads(queue["RedrivePolicy"])
    assert (redrive["deadLetterTargetArn"], int(redrive["maxReceiveCount"])) == (
        dead["QueueArn"],
        5,
    )
    assert dead["MessageRetentionPeriod"] == "1209600"

    images = await team.secret("images")
    name = images["ImageRepositoryName"]
    (repository,) = (await cloud.ecr.describe_repositories(repositoryNames=[name]))["repositories"]
    assert repository["imageTagMutability"] == "IMMUTABLE"
    assert repository["imageScanningConfiguration"] == {"scanOnPush": True}
    text = (await cloud.ecr.get_lifecycle_policy(repositoryName=name))["lifecyclePolicyText"]
    assert [rule["selection"]["countNumber"] for rule in json.loads(text)["rules"]] == [14, 100]
    auths = json.loads((await team.secret("images-pull"))[".dockerconfigjson"])["auths"]
    login = auths[images["ImageRepositoryURI"].partition("/")[0]]
    assert base64.b64decode(login["auth"]).startswith(b"AWS:")

    database, login = await team.database(shop["Postgres"]), await team.secret("db-credentials")
    assert (database["StorageEncrypted"], len(database["DBClusterMembers"])) == (True, 1)
    assert (database["Endpoint"], database["Port"]) == (login["Endpoint"], int(login["Port"]))
    assert (database["MasterUsername"], len(login["Password"])) == (login["Username"], 32)
    stack = (await team.cluster.status(shop["Postgres"], "stack"))["id"]
    made = await cloud.cloudformation.describe_stack_resource(
        StackName=stack, LogicalResourceId="ClusterParameters"
    )
    group = {"DBClusterParameterGroupName": made["StackResourceDetail"]["PhysicalResourceId"]}
    parameters = await cloud.rds.describe_db_cluster_parameters(**group, Source="user")
    assert {p["ParameterName"]: p["ParameterValue"] for p in parameters["Parameters"]} == {
        "rds.force_ssl": "1"
    }

    which = {"ReplicationGroupId": await team.output(shop["Redis"], "ReplicationGroupId")}
    (cache,) = (await cloud.elasticache.describe_replication_groups(**which))["ReplicationGroups"]
    assert cache["TransitEncryptionEnabled"] is cache["AtRestEncryptionEnabled"] is True
    assert (cache["AutomaticFailover"], len(cache["MemberClusters"])) == ("enabled", 2)
    assert len((await team.secret("cache"))["SecretAuthToken"]) == 64


async def test_the_service_account_gets_just_its_access(team, shop, cloud):
    await apply(team, shop)
    role = (await cloud.iam.get_role(RoleName=(await team.secret("shop"))["IAMRoleName"]))["Role"]
    account = await team.cluster.get(o.manifest("v1", "ServiceAccount", team.ns, "shop"))
    assert account["metadata"]["annotations"] == {"eks.amazonaws.com/role-arn": role["Arn"]}
    (trust,) = role["AssumeRolePolicyDocument"]["Statement"]
    claims = set(trust["Condition"]["StringEquals"].values())
    assert claims == {f"system:serviceaccount:{team.ns}:shop", "sts.amazonaws.com"}

    bucket = await team.output(shop["S3Bucket"], "S3BucketArn")
    queues = [await team.output(shop["SQSQueue"], name) for name in ("QueueArn", "DLQueueArn")]
    images = await team.output(shop["ImageRepository"], "ImageRepositoryArn")
    rights = await team.rights(shop["Principal"])
    assert rights.keys() == {bucket, f"{bucket}/*", *queues, images, "*"}
    assert rights["*"] == {"ecr:GetAuthorizationToken"}
    assert {"s3:GetObject", "s3:PutObject"} <= rights[f"{bucket}/*"]
    assert {"sqs:SendMessage", "sqs:ReceiveMessage"} <= rights[queues[0]]
    assert "ecr:GetDownloadUrlForLayer" in rights[images]
    assert "ecr:PutImage" not in rights[images]
    assert not [action for actions in rights.values() for action in actions if "*" in action]


async def test_no_secret_reaches_a_status_an_event_or_the_log(team, shop, capsys):
    await apply(team, shop)
    secrets = [
        (await team.secret("db-credentials"))["Password"],
        (await team.secret("cache"))["SecretAuthToken"],
        *(
            v["auth"]
            for v in json.loads((await team.secret("images-pull"))[".dockerconfigjson"])[
                "auths"
            ].values()
        ),
    ]
    await team.operator.stop()
    shown = [(await team.cluster.get(obj), await team.cluster.events(obj)) for obj in shop.values()]
    logged = "".join(capsys.readouterr())
    text = json.dumps(shown) + logged
    assert "Creating" in logged
    assert [secret for secret in secrets if secret in text] == []


async def test_what_has_settled_costs_no_write(wire, team, shop, proxy):
    await apply(team, shop)
    await team.operator.stop()
    wire.calls.clear()
    proxy.calls.clear()
    await team.start(aws_resync_period="100ms")
    for obj in shop.values():
        await team.eventually(lambda obj=obj: team.passes(obj))
    await team.passes_again(shop["Postgres"], 20)
    assert set(wire.operations(kube.everything)) == {
        "DescribeStacks",
        "DescribeDBClusters",
        "DescribeDBInstances",
        "GetSecretValue",
    }
    assert proxy.seen(kube.writes()) == []


@pytest.mark.slow  # Kubernetes takes more than ten seconds to empty a namespace.
async def test_deleting_the_namespace_keeps_the_data_and_nothing_else(team, shop, cloud):
    await apply(team, shop)
    role = await team.output(shop["Principal"], "IAMRoleName")
    queue = await team.output(shop["SQSQueue"], "QueueURL")
    database = {"DBClusterIdentifier": await team.output(shop["Postgres"], "ClusterIdentifier")}
    await team.cluster.delete(team.grant)
    await team.delete(o.namespace(team.ns))

    kept = sorted(tags(stack)["ebbtide.io/kind"] for stack in await team.stacks())
    assert kept == ["ImageRepository", "S3Bucket"]
    assert await code_of(cloud.iam.get_role(RoleName=role)) == "NoSuchEntity"
    assert "Exist" in await code_of(cloud.sqs.get_queue_attributes(QueueUrl=queue))
    assert await code_of(cloud.rds.describe_db_clusters(**database)) == "DBClusterNotFoundFault"
    snapshots = await cloud.rds.describe_db_cluster_snapshots(**database, SnapshotType="manual")
    assert len(snapshots["DBClusterSnapshots"]) == 1


async def test_a_wiped_cluster_duplicates_nothing_and_adopts(wire, team, shop, cloud):
    await apply(team, shop)
    before = {stack["StackId"] for stack in await team.stacks()}
    login, rights = await team.secret("db-credentials"), await team.rights(shop["Principal"])
    await team.operator.stop()

    exported = [await team.cluster.get(obj) for obj in shop.values()]
    for obj in exported:
        await team.cluster.patch(obj, metadata={"finalizers": None})
        await team.delete(obj)
        del obj["metadata"]["uid"], obj["metadata"]["resourceVersion"]
    await team.eventually(lambda: team.secret("db-credentials"), None)
    await team.cluster.create(*exported)
    wire.calls.clear()
    await team.start()
    for obj in exported:
        assert a.ADOPT in await team.becomes(obj, "AdoptionRequired")
    assert wire.operations() == []

    await team.annotate(shop["Principal"], a.ADOPT, "true")
    await team.becomes(shop["Principal"], "AdoptionPending")
    assert await team.rights(shop["Principal"]) == rights
    for obj in exported:
        await team.annotate(obj, a.ADOPT, "true")
    uids = set()
    for obj in exported:
        await team.becomes(obj)
        uids.add((await team.cluster.get(obj))["metadata"]["uid"])
    stacks = await team.stacks()
    assert {stack["StackId"] for stack in stacks} == before
    assert {tags(stack)["ebbtide.io/uid"] for stack in stacks} == uids
    assert await team.secret("db-credentials") == login
    assert await team.rights(shop["Principal"]) == rights
