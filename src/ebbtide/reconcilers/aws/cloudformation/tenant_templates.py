"""This module parses a tenant's template, and checks it against the tenant's grant.

These checks only give an error sooner. The real barrier is IAM, which limits the service role.
"""

import json
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

import yaml

from ebbtide.reconcilers.aws.api.limits import StackGrant, TemplateFeature
from ebbtide.reconcilers.aws.cloudformation.templates import LARGEST_TEMPLATE, compact
from ebbtide.reconcilers.framework.formats import documents
from ebbtide.reconcilers.framework.formats.documents import Unreadable
from ebbtide.reconcilers.framework.formats.wording import size
from ebbtide.watchers.resources import Json

#: A template may have this many bytes as written, with its comments and indentation.
LARGEST_SOURCE = 256 * 1024

_SHORT_FORMS = {
    *("And", "Base64", "Cidr", "Condition", "Equals", "FindInMap", "GetAZs", "GetAtt"),
    *("GetStackOutput", "If", "ImportValue", "Join", "Length", "Not", "Or", "Ref", "Select"),
    *("Split", "Sub", "ToJsonString", "Transform"),
}
_BY_KEY: dict[str, TemplateFeature] = {
    "Fn::Transform": "Transforms",
    "Fn::ImportValue": "Imports",
    "Fn::GetStackOutput": "Imports",
}
_BY_TYPE: dict[str, TemplateFeature] = {
    "AWS::CloudFormation::Stack": "NestedStacks",
    "AWS::CloudFormation::StackSet": "NestedStacks",
    "*::MODULE": "NestedStacks",
    "AWS::CloudFormation::Macro": "Transforms",
    "AWS::CloudFormation::CustomResource": "CustomResources",
    "Custom::*": "CustomResources",
}


class _TemplateLoader(documents.Loader):
    """This reads YAML as CloudFormation does."""

    def short_form(self, name: str, node: yaml.Node) -> Json:
        """Expand a short tag such as `!Ref` to its long form."""
        if name not in _SHORT_FORMS:
            raise Unreadable(f"has the unknown tag !{name} in line {node.start_mark.line + 1}")
        value: Any
        if isinstance(node, yaml.ScalarNode):
            value = node.value.split(".", 1) if name == "GetAtt" else node.value
        elif isinstance(node, yaml.SequenceNode):
            value = self.construct_sequence(node, deep=True)
        else:
            assert isinstance(node, yaml.MappingNode)
            value = self.construct_mapping(node, deep=True)
        return {name if name in ("Ref", "Condition") else f"Fn::{name}": value}

    def number(self, node: yaml.ScalarNode) -> object:
        """Read a number only if JSON spells it alike, so that 012345670123 and 8.10 stay text."""
        try:
            number = json.loads(node.value)
        except ValueError:
            return node.value
        return number if json.dumps(number) == node.value else node.value


_TemplateLoader.add_multi_constructor("!", _TemplateLoader.short_form)
_TemplateLoader.add_constructor("tag:yaml.org,2002:int", _TemplateLoader.number)
_TemplateLoader.add_constructor("tag:yaml.org,2002:float", _TemplateLoader.number)


def parse(text: str) -> Json:
    """Parse a template in YAML or JSON, or raise `Unreadable`.

    AWS is sent the result and not the text, so it runs exactly what has been checked.
    """
    if len(text.encode(errors="replace")) > LARGEST_SOURCE:
        raise Unreadable(f"is larger than {size(LARGEST_SOURCE)}")
    match [
        each for each in documents.parse(text.lstrip("\ufeff"), _TemplateLoader) if each is not None
    ]:
        case [{"Resources": dict(resources)} as template] if resources:
            pass
        case _:
            raise Unreadable("must be one document with a mapping Resources")
    for name, resource in resources.items():
        if not (isinstance(resource, dict) and isinstance(resource.get("Type"), str)):
            raise Unreadable(f"has no Type for the resource {name}")
    declared = template.get("Parameters", {})
    if not (isinstance(declared, dict) and all(isinstance(p, dict) for p in declared.values())):
        raise Unreadable("must have a mapping for each of its Parameters")
    if not isinstance(template.get("Outputs", {}), dict):
        raise Unreadable("must have a mapping as its Outputs")
    sent = 0
    try:
        # It is measured in pieces, as aliases of one long string can add up to gigabytes.
        for piece in json.JSONEncoder(separators=(",", ":"), allow_nan=False).iterencode(template):
            if (sent := sent + len(piece)) > LARGEST_TEMPLATE:
                raise Unreadable(f"is more than {LARGEST_TEMPLATE:,} bytes as compact JSON")
    except (TypeError, ValueError):
        raise Unreadable("holds a value that JSON does not have") from None
    parsed: Json = json.loads(compact(template))
    return parsed


def objections(template: Json, values: Iterable[str], grant: StackGrant) -> list[str]:
    """Return what the grant forbids in a template, or in the values of its parameters."""
    found = [
        f"{feature} ({where})"
        for feature, where in _features(template, values)
        if feature not in grant.allow
    ]
    for type_ in (resource["Type"] for resource in template["Resources"].values()):
        if not any(fnmatchcase(type_, pattern) for pattern in grant.resource_types):
            found.append(f"the type {type_}")
        elif type_.startswith("AWS::IAM::") and not grant.capabilities:
            found.append(f"{type_} without an IAM capability")
    return list(dict.fromkeys(found))


def _features(template: Json, values: Iterable[str]) -> Iterator[tuple[TemplateFeature, str]]:
    """Yield each use of a feature that needs its own permission, and where it is used."""
    if "Transform" in template:
        yield "Transforms", "Transform"
    for type_ in (resource["Type"] for resource in template["Resources"].values()):
        yield from ((f, type_) for pattern, f in _BY_TYPE.items() if fnmatchcase(type_, pattern))
    for name, parameter in template.get("Parameters", {}).items():
        if "AWS::SSM::Parameter" in str(parameter.get("Type")):
            yield "DynamicReferences", f"the parameter {name}"
    for text in (*_strings(template), *values):
        if text in _BY_KEY:
            yield _BY_KEY[text], text
        if "{{resolve:" in text:
            yield "DynamicReferences", "{{resolve:...}}"


def _strings(node: object) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for child in (*node, *node.values()) if isinstance(node, dict) else node:
            yield from _strings(child)
