"""The words of CloudFormation and IAM that several kinds use."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ebbtide.reconcilers.aws.cloudformation.names import TemplateContext
from ebbtide.watchers.resources import Json

#: Of a template that is sent in the request, in bytes.
LARGEST_TEMPLATE = 51_200
#: The operator's own policy lets it create roles only here.
ROLE_PATH = "/ebbtide/"

#: Whatever deletes or replaces the stack's resource, its data stays. A failed creation has none.
RETAINED = {"DeletionPolicy": "RetainExceptOnCreate", "UpdateReplacePolicy": "Retain"}


@dataclass(frozen=True)
class StackTemplate:
    template: Json
    parameters: Mapping[str, str] = field(default_factory=dict)
    #: The service role that CloudFormation acts as. Without one it acts as the operator.
    role: str | None = None
    capabilities: tuple[str, ...] = ()

    @property
    def body(self) -> str:
        return compact(self.template)


def compact(document: Json) -> str:
    return json.dumps(document, separators=(",", ":"))


def template(context: TemplateContext, resources: Json, outputs: Json, **sections: Json) -> Json:
    marker = context.marker
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": f"{marker.kind} {marker.namespace}/{marker.name}, managed by Ebbtide",
        **sections,
        "Resources": resources,
        "Outputs": {name: {"Value": value} for name, value in outputs.items()},
    }


def resource(type_: str, attributes: Json | None = None, /, **properties: object) -> Json:
    """A property that is None is left out. A zero is not."""
    given = {name: value for name, value in properties.items() if value is not None}
    return {"Type": type_, **(attributes or {}), "Properties": given}


def ref(name: str) -> Json:
    return {"Ref": name}


def attribute(name: str, path: str) -> Json:
    return {"Fn::GetAtt": [name, path]}


def sub(text: str) -> Json:
    return {"Fn::Sub": text}


def deleted_by(policy: str) -> Json:
    """A change set takes no notice of a new DeletionPolicy alone, but does of new Metadata."""
    return {
        "DeletionPolicy": policy,
        "UpdateReplacePolicy": "Snapshot",
        "Metadata": {"DeletionPolicy": policy},
    }


def generated_secret(
    field_: str, length: int, attributes: Json | None = None, **fixed: str
) -> Json:
    """Letters and digits only, which no connection string has to escape."""
    generation = {
        "SecretStringTemplate": json.dumps(fixed),
        "GenerateStringKey": field_,
        "PasswordLength": length,
        "ExcludePunctuation": True,
    }
    return resource("AWS::SecretsManager::Secret", attributes, GenerateSecretString=generation)


def from_secret(name: str, field_: str) -> Json:
    return sub(f"{{{{resolve:secretsmanager:${{{name}}}:SecretString:{field_}}}}}")


def policy(*statements: Json) -> Json:
    return {"Version": "2012-10-17", "Statement": list(statements)}


def allow(actions: Iterable[str], resources: object) -> Json:
    return {"Effect": "Allow", "Action": sorted(actions), "Resource": resources}


def tls_only(service: str, resources: list[Json]) -> Json:
    statement = {
        "Effect": "Deny",
        "Principal": "*",
        "Action": f"{service}:*",
        "Resource": resources,
        "Condition": {"Bool": {"aws:SecureTransport": "false"}},
    }
    return policy(statement)


def role(context: TemplateContext, trust: Json, statements: list[Json]) -> Json:
    inline = {"PolicyName": "access", "PolicyDocument": policy(*statements)}
    return resource(
        "AWS::IAM::Role",
        RoleName=context.name(64),
        Path=ROLE_PATH,
        PermissionsBoundary=context.settings["aws_permissions_boundary"],
        AssumeRolePolicyDocument=policy({"Effect": "Allow"} | trust),
        Policies=[inline] if statements else None,
    )


def stack_policy(guarded: Iterable[str]) -> str:
    """Once a stack has a policy, whatever it does not allow is denied."""
    anybody = {"Principal": "*", "Resource": "*"}
    statements: list[Json] = [{"Effect": "Allow", "Action": "Update:*", **anybody}]
    if types := sorted(guarded):
        statements.append(
            {
                "Effect": "Deny",
                "Action": ["Update:Replace", "Update:Delete"],
                **anybody,
                "Condition": {"StringEquals": {"ResourceType": types}},
            }
        )
    return compact({"Statement": statements})
