"""These tests keep the IAM policies in `docs/aws/` in step with the code."""

import ast
import json
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from ebbtide.reconcilers.aws.kinds import KINDS
from tests.support.aws.templates import VARIANTS, lint, resources

ROOT = Path(__file__).parents[3]
OPERATOR = json.loads((ROOT / "docs/aws/operator-policy.json").read_text())
BOUNDARY = json.loads((ROOT / "docs/aws/boundary-policy.json").read_text())

#: IAM has other names than the API for these operations.
ACTIONS = {
    "s3:ListObjectVersions": "s3:ListBucketVersions",
    "s3:DeleteObjects": "s3:DeleteObjectVersion",
    "s3:ListMultipartUploads": "s3:ListBucketMultipartUploads",
}
ALWAYS_ALLOWED = {"sts:GetCallerIdentity"}
#: IAM checks these as a part of the calls that we make.
IMPLIED = {"cloudformation:TagResource", "cloudformation:UntagResource", "iam:PassRole"}
IMPLIED |= {
    "cloudformation:DetectStackResourceDrift",
    "cloudformation:BatchDescribeTypeConfigurations",
}


def called():
    """Every call names its service and operation in place, or goes through `_write`."""
    # A Postgres makes these through the driver that it shares with the sleep targets.
    yield from ("rds:DescribeDBInstances", "rds:StartDBCluster", "rds:StopDBCluster")
    for file in (ROOT / "src/ebbtide/reconcilers/aws").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
                continue
            words = [each.value for each in node.args if isinstance(each, ast.Constant)]
            if node.func.attr == "_write":
                yield f"cloudformation:{words[0]}"
            elif node.func.attr in ("call", "pages"):
                assert len(words) == 2 or (file.name, words) == (
                    "operations.py",
                    ["cloudformation"],
                )
                if len(words) == 2 and not any(k.arg == "acting_as" for k in node.keywords):
                    yield ":".join(words)


def granted(policy, when=lambda statement: True):
    return {
        action
        for statement in policy["Statement"]
        if statement["Effect"] == "Allow" and when(statement)
        for action in statement["Action"]
    }


def is_for_cloudformation(statement):
    return statement["Sid"].startswith("Via")


def test_the_operator_may_make_exactly_the_calls_that_it_makes():
    direct = granted(OPERATOR, lambda statement: not is_for_cloudformation(statement))
    assert direct - IMPLIED == {ACTIONS.get(call, call) for call in called()} - ALWAYS_ALLOWED


def test_all_else_is_allowed_only_through_cloudformation():
    for statement in filter(is_for_cloudformation, OPERATOR["Statement"]):
        via = statement["Condition"]["StringEquals"]["aws:CalledViaFirst"]
        assert via == "cloudformation.amazonaws.com"


CREATIONS = {
    "AWS::IAM::Role": "iam:CreateRole",
    "AWS::EKS::PodIdentityAssociation": "eks:CreatePodIdentityAssociation",
    "AWS::S3::Bucket": "s3:CreateBucket",
    "AWS::S3::BucketPolicy": "s3:PutBucketPolicy",
    "AWS::SQS::Queue": "sqs:CreateQueue",
    "AWS::SQS::QueuePolicy": "sqs:SetQueueAttributes",
    "AWS::ECR::Repository": "ecr:CreateRepository",
    "AWS::SecretsManager::Secret": "secretsmanager:CreateSecret",
    "AWS::RDS::DBCluster": "rds:CreateDBCluster",
    "AWS::RDS::DBInstance": "rds:CreateDBInstance",
    "AWS::RDS::DBClusterParameterGroup": "rds:CreateDBClusterParameterGroup",
    "AWS::RDS::DBParameterGroup": "rds:CreateDBParameterGroup",
    "AWS::ElastiCache::ReplicationGroup": "elasticache:CreateReplicationGroup",
}


def test_cloudformation_may_create_every_type_in_the_templates():
    types = {each["Type"] for kind, spec in VARIANTS for each in resources(kind, **spec).values()}
    assert types == CREATIONS.keys()
    patterns = granted(OPERATOR, is_for_cloudformation)
    assert [a for a in CREATIONS.values() if not any(fnmatchcase(a, p) for p in patterns)] == []


def test_no_role_can_be_made_or_widened_without_the_boundary():
    for statement in OPERATOR["Statement"]:
        for action in "iam:CreateRole", "iam:PutRolePolicy", "iam:PutRolePermissionsBoundary":
            if any(fnmatchcase(action, pattern) for pattern in statement["Action"]):
                assert "iam:PermissionsBoundary" in statement["Condition"]["StringEquals"]


def test_the_boundary_allows_exactly_what_access_gives():
    declared = [kind.iam_actions for kind in KINDS if kind.iam_actions]
    given = {a for each in declared for a in (*each.at_level("ReadWrite"), *each.unscoped.split())}
    assert granted(BOUNDARY) == given


@pytest.mark.parametrize("policy", [OPERATOR, BOUNDARY], ids=["operator", "boundary"])
def test_iam_knows_every_action_and_the_policy_fits(policy):
    resource = {"Type": "AWS::IAM::ManagedPolicy", "Properties": {"PolicyDocument": policy}}
    assert lint(json.dumps({"Resources": {"Policy": resource}})) == []
    assert len(json.dumps(policy, separators=(",", ":"))) <= 6144
