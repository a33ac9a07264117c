"""These tests keep the IAM policies in `docs/aws/` in step with the code."""

import ast
import json
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from ebbtide.reconcilers.aws.cloudformation.names import name_of
from ebbtide.reconcilers.aws.kinds import KINDS
from ebbtide.reconcilers.framework.api.markers import Marker
from tests.support.aws.templates import REGIONS, VARIANTS, lint, resources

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
IMPLIED |= {"s3:DeleteObject", "sts:TagSession"}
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
            elif node.func.attr in ("call", "pages") or ast.unparse(node.func).endswith(
                "aws.items"
            ):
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
    assert direct >= IMPLIED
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


#: The handlers need these only for properties that no template of ours has.
FOR_OTHER_PROPERTIES = {
    "managed policies": ["iam:AttachRolePolicy"],
    "a role without a boundary": ["iam:DeleteRolePermissionsBoundary"],
    "workload identities": ["iam:*WorkloadIdentity*"],
    "enhanced monitoring": ["iam:ListRoles"],
    "ACLs": ["s3:PutObjectAcl"],
    "metadata tables": ["s3:*BucketMetadata*", "s3tables:*"],
    "a cache that is seeded from a bucket": ["s3:GetObject"],
    "the account's own keys": ["kms:*Grant", "kms:*crypt", "kms:GenerateDataKey"],
    "log delivery": ["logs:*", "firehose:*"],
}


@pytest.mark.parametrize("type_", CREATIONS)
def test_cloudformation_may_do_what_each_types_handlers_ask_for(type_):
    handlers = PROVIDER_SCHEMA_MANAGER.get_resource_schema(REGIONS[0], type_).schema["handlers"]
    asked = {a for name, each in handlers.items() if name != "list" for a in each["permissions"]}
    known = [*granted(OPERATOR), *(p for each in FOR_OTHER_PROPERTIES.values() for p in each)]
    assert asked
    assert [a for a in asked if not any(fnmatchcase(a.lower(), p.lower()) for p in known)] == []


def allowed_on(arn):
    """Return the actions that need no permissions boundary, which an absent role cannot show."""

    def applies(statement):
        given = statement["Resource"]
        patterns = [given] if isinstance(given, str) else given
        needs_boundary = "iam:PermissionsBoundary" in str(statement.get("Condition"))
        return not needs_boundary and any(fnmatchcase(arn, each) for each in patterns)

    return granted(OPERATOR, applies)


@pytest.mark.parametrize("name", ["a", "x" * 200])
@pytest.mark.parametrize(("kind", "role"), [("Principal", "Role"), ("ImageRepository", "PullRole")])
def test_a_rollback_may_delete_a_role_that_was_never_made(kind, role, name):
    """IAM cannot know such a role's path, so it judges the call by an ARN without one."""
    roles = "arn:aws:iam::111122223333:role/"
    undoing = {"iam:DeleteRole", "iam:DeleteRolePolicy", "iam:DetachRolePolicy"}
    assert undoing <= allowed_on(roles + resources(kind, name=name)[role]["Properties"]["RoleName"])
    longest = Marker(installation="c" * 25, kind=kind, namespace="team", name=name, uid="1")
    assert undoing <= allowed_on(roles + name_of(longest, 64))
    for other in "ebbtide", "ebbtide-sleep", "ebbtide-operator", "ebbtide-stacks/default":
        assert not undoing & allowed_on(roles + other)
        assert not undoing & allowed_on(f"{roles}{other}-111122223333")


def test_a_template_may_use_the_transforms_of_aws():
    transform = "arn:aws:cloudformation:eu-west-1:aws:transform/LanguageExtensions"
    assert "cloudformation:CreateChangeSet" in allowed_on(transform)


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
