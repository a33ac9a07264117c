"""This module builds the parts of CloudFormation templates that several kinds use."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ebbtide.reconcilers.aws.cloudformation.inputs import TemplateContext
from ebbtide.watchers.resources import Json

#: A template that is sent in the request may have this many bytes.
LARGEST_TEMPLATE = 51_200

#: These attributes keep a resource and its data when the stack deletes or replaces it. A resource
#: whose stack failed to be created has no data, and is deleted.
RETAINED = {"DeletionPolicy": "RetainExceptOnCreate", "UpdateReplacePolicy": "Retain"}

#: These values are sent in place of the rendered ones, and are no part of the stack's revision.
#: With None, a parameter keeps the value that it has in the stack.
ParameterOverrides = Mapping[str, str | None]


@dataclass(frozen=True)
class StackTemplate:
    """This is a template, with everything else that CloudFormation needs to run it."""

    template: Json
    parameters: Mapping[str, str] = field(default_factory=dict)
    #: CloudFormation acts as this service role. Without one it acts as the operator.
    role: str | None = None
    capabilities: tuple[str, ...] = ()

    @property
    def body(self) -> str:
        """Return the template as it is sent."""
        return compact(self.template)


def compact(document: Json) -> str:
    """Return JSON without spaces, because AWS limits the size of templates and policies."""
    return json.dumps(document, separators=(",", ":"))


def template(context: TemplateContext, resources: Json, outputs: Json, **sections: Json) -> Json:
    """Return a whole template. `outputs` maps each output's name to its value."""
    marker = context.marker
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": f"{marker.kind} {marker.namespace}/{marker.name}, managed by Ebbtide",
        **sections,
        "Resources": resources,
        "Outputs": {name: {"Value": value} for name, value in outputs.items()},
    }


def resource(type_: str, attributes: Json | None = None, /, **properties: object) -> Json:
    """Return one resource of a template. A property that is None is left out, but a zero is not."""
    given = {name: value for name, value in properties.items() if value is not None}
    return {"Type": type_, **(attributes or {}), "Properties": given}


def ref(name: str) -> Json:
    return {"Ref": name}


def attribute(name: str, path: str) -> Json:
    return {"Fn::GetAtt": [name, path]}


def sub(text: str) -> Json:
    return {"Fn::Sub": text}


def deleted_by(policy: str) -> Json:
    """Return the attributes of a resource with this DeletionPolicy, which can take snapshots."""
    return {
        "DeletionPolicy": policy,
        "UpdateReplacePolicy": "Snapshot",
        # A change set overlooks a new DeletionPolicy, but it notices new Metadata.
        "Metadata": {"DeletionPolicy": policy},
    }


def generated_secret(key: str, length: int, attributes: Json | None = None, **fixed: str) -> Json:
    """Return an AWS secret whose JSON has the fixed values, and a random password under `key`."""
    generation = {
        "SecretStringTemplate": json.dumps(fixed),
        "GenerateStringKey": key,
        "PasswordLength": length,
        "ExcludePunctuation": True,  # No connection string has to escape letters and digits.
    }
    return resource("AWS::SecretsManager::Secret", attributes, GenerateSecretString=generation)


def from_secret(name: str, key: str) -> Json:
    """Return a dynamic reference to one key of a secret in the same template."""
    return sub(f"{{{{resolve:secretsmanager:${{{name}}}:SecretString:{key}}}}}")


def stack_policy(guarded: Iterable[str]) -> str:
    """Return a stack policy that denies replacing or deleting resources of the guarded types."""
    anybody = {"Principal": "*", "Resource": "*"}
    # Once a stack has a policy, whatever it does not allow is denied.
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
