"""This module builds the IAM policies and roles that go into templates."""

from collections.abc import Iterable

from ebbtide.reconcilers.aws.cloudformation.inputs import TemplateContext
from ebbtide.reconcilers.aws.cloudformation.templates import resource
from ebbtide.watchers.resources import Json

#: The operator's own policy lets it create roles only under this path.
ROLE_PATH = "/ebbtide/"


def document(*statements: Json) -> Json:
    """Return a policy document with these statements."""
    return {"Version": "2012-10-17", "Statement": list(statements)}


def allow(actions: Iterable[str], resources: object) -> Json:
    """Return a statement that allows the actions on the resources."""
    return {"Effect": "Allow", "Action": sorted(actions), "Resource": resources}


def tls_only(service: str, resources: list[Json]) -> Json:
    """Return a resource policy that denies every request that is made without TLS."""
    statement = {
        "Effect": "Deny",
        "Principal": "*",
        "Action": f"{service}:*",
        "Resource": resources,
        "Condition": {"Bool": {"aws:SecureTransport": "false"}},
    }
    return document(statement)


def role(context: TemplateContext, trust: Json, statements: list[Json]) -> Json:
    """Return a role under the permissions boundary. `trust` says who may assume it."""
    inline = {"PolicyName": "access", "PolicyDocument": document(*statements)}
    return resource(
        "AWS::IAM::Role",
        RoleName=context.name(64),
        Path=ROLE_PATH,
        PermissionsBoundary=context.settings["aws_permissions_boundary"],
        AssumeRolePolicyDocument=document({"Effect": "Allow"} | trust),
        Policies=[inline] if statements else None,
    )
