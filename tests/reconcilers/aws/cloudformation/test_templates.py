"""These tests run cfn-lint on the templates, and check what the emulator cannot show of them."""

import json

import pytest
import yaml

from ebbtide.reconcilers.aws.cloudformation import revisions
from ebbtide.reconcilers.aws.iam import access
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.sandbox.aws import SETTINGS
from tests.support.aws import objects as a
from tests.support.aws.templates import ARNS, VARIANTS, lint, parts, resources
from tests.support.commands import ebbtide


@pytest.mark.parametrize(("kind", "spec"), VARIANTS)
def test_cfn_lint_finds_nothing(kind, spec):
    rendered = parts(kind, **spec)[2]
    template = json.loads(rendered.body)
    for name, value in rendered.parameters.items():  # So that it judges the values too.
        template["Parameters"][name]["Default"] = value
    assert lint(json.dumps(template)) == []


def test_cfn_lint_does_find_a_mistake():
    assert lint(parts("SQSQueue", fifo=True)[2].body.replace(".fifo", ""))


@pytest.mark.parametrize(("kind", "name"), [("Principal", "Role"), ("ImageRepository", "PullRole")])
def test_every_role_is_under_the_boundary(kind, name):
    role = resources(kind)[name]["Properties"]
    assert role["PermissionsBoundary"] == SETTINGS["EBBTIDE_AWS_PERMISSIONS_BOUNDARY"]
    assert role["Path"] == "/ebbtide/"


def test_the_pull_role_is_the_operators_and_reads_one_repository():
    role = resources("ImageRepository")["PullRole"]["Properties"]
    (trust,) = role["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Principal"] == {"AWS": SETTINGS["EBBTIDE_AWS_OPERATOR_ROLE"]}
    assert trust["Action"] == ["sts:AssumeRole", "sts:TagSession"]
    pull, login = role["Policies"][0]["PolicyDocument"]["Statement"]
    assert pull["Resource"] == {"Fn::GetAtt": ["Repository", "Arn"]}
    assert not [action for action in pull["Action"] if "Put" in action or "Upload" in action]
    assert login["Action"] == ["ecr:GetAuthorizationToken"]


def test_pod_identity_is_tied_to_one_service_account():
    made = resources("Principal", trust="PodIdentity", serviceAccount="web")
    (trust,) = made["Role"]["Properties"]["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Principal"] == {"Service": "pods.eks.amazonaws.com"}
    assert trust["Action"] == ["sts:AssumeRole", "sts:TagSession"]
    assert trust["Condition"]["StringEquals"] == {
        "aws:RequestTag/eks-cluster-name": "sandbox",
        "aws:RequestTag/kubernetes-namespace": "shop",
        "aws:RequestTag/kubernetes-service-account": "web",
    }
    association = made["Association"]["Properties"]
    assert (association["Namespace"], association["ServiceAccount"]) == ("shop", "web")


def test_a_role_has_room_for_fifty_buckets_and_says_when_it_is_full():
    def buckets(count):
        arns = (ARNS["S3Bucket"].format(f"{number:063}") for number in range(count))
        return [access.ResourceAccess("S3Bucket", "x", "ReadWrite", [arn]) for arn in arns]

    assert resources("Principal", permits=buckets(50))
    with pytest.raises(Stalled, match="10,240") as raised:
        resources("Principal", permits=buckets(70))
    assert raised.value.reason == "PolicyTooLarge"


def test_a_bucket_has_the_settings_that_the_emulator_ignores():
    bucket = resources("S3Bucket")["Bucket"]
    assert (bucket["DeletionPolicy"], bucket["UpdateReplacePolicy"]) == (
        "RetainExceptOnCreate",
        "Retain",
    )
    text = json.dumps(bucket["Properties"])
    assert all(word in text for word in ("BucketOwnerEnforced", "AES256", "AbortIncomplete"))


def test_a_database_is_private_and_its_password_outlives_it_with_the_snapshot():
    made = resources("Postgres")
    assert made["Instance0"]["Properties"]["PubliclyAccessible"] is False
    assert "EngineVersion" not in made["Instance0"]["Properties"]
    assert made["Cluster"]["DeletionPolicy"] == made["Cluster"]["UpdateReplacePolicy"] == "Snapshot"
    assert made["Password"]["DeletionPolicy"] == "RetainExceptOnCreate"
    managed = resources("Postgres", password="Managed")
    assert managed["Cluster"]["Properties"]["ManageMasterUserPassword"] is True
    assert "Password" not in managed


def test_instances_are_updated_one_at_a_time():
    made = resources("Postgres", instanceCount=3)
    waits = [made[f"Instance{number}"].get("DependsOn") for number in range(3)]
    assert waits == [None, "Instance0", "Instance1"]


async def test_the_digest_of_what_people_chose_stays_as_released():
    """If it changed, an upgrade of the operator would pass for an edit, and update every stack."""
    spec, context, rendered = parts("Postgres", permits=[], instanceCount=2, sleep="Stop")
    desired = await revisions.desired_stack(spec, context, rendered, {"team": "a"})
    assert desired.revision.inputs == "20842ea815e0eb4e"


@pytest.mark.program
async def test_plan_prints_each_template():
    text = (await ebbtide("plan", "-f", a.EXAMPLE, EBBTIDE_CLUSTER_NAME="prod")).out
    assert "# Postgres default/db becomes the stack ebbtide-prod-postgres-default-db-" in text
    assert "<--aws-db-subnet-group>" in text
    as_json = json.loads(
        (await ebbtide("plan", "-f", a.EXAMPLE, "-o", "json", EBBTIDE_CLUSTER_NAME="prod")).out
    )
    assert [each["kind"] for each in as_json] == a.KINDS
    assert list(yaml.safe_load_all(text)) == [each["template"] for each in as_json]
