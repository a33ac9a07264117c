"""This module parses a tenant's template, and checks it against the tenant's grant.

These checks only give an error sooner. The real barrier is IAM, which limits the service role.
"""

import json
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

import yaml

from ebbtide.reconcilers.aws.api.limits import StackGrant, TemplateFeature
from ebbtide.reconcilers.aws.cloudformation import sections
from ebbtide.reconcilers.aws.cloudformation.sections import LANGUAGE_EXTENSIONS, Entry
from ebbtide.reconcilers.aws.cloudformation.templates import LARGEST_TEMPLATE, compact
from ebbtide.reconcilers.framework.formats import documents
from ebbtide.reconcilers.framework.formats.documents import Unreadable
from ebbtide.reconcilers.framework.formats.wording import size
from ebbtide.watchers.resources import Json

#: A template may have this many bytes as written, with its comments and indentation.
LARGEST_SOURCE = 256 * 1024

SHORT_FORMS = {
    *("And", "Base64", "Cidr", "Condition", "Contains", "EachMemberEquals", "EachMemberIn"),
    *("Equals", "FindInMap", "GetAZs", "GetAtt", "GetStackOutput", "If", "ImportValue", "Join"),
    *("Length", "Not", "Or", "Ref", "RefAll", "Select", "Split", "Sub", "ToJsonString"),
    *("Transform", "ValueOf", "ValueOfAll"),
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
_NO_RESOURCES = "must be one document with a mapping Resources"
#: Such a resource could be of any type, so only a grant that allows every type allows it.
_UNKNOWN_TYPE = "a resource whose Type is not written out"


class _TemplateLoader(documents.Loader):
    """This reads YAML as CloudFormation does."""

    def short_form(self, name: str, node: yaml.Node) -> Json:
        """Expand a short tag such as `!Ref` to its long form."""
        if name not in SHORT_FORMS:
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
        case [dict(template)]:
            pass
        case _:
            raise Unreadable(_NO_RESOURCES)
    sent = 0
    try:
        # It is measured in pieces, as aliases of one long string can add up to gigabytes.
        for piece in json.JSONEncoder(separators=(",", ":"), allow_nan=False).iterencode(template):
            if (sent := sent + len(piece)) > LARGEST_TEMPLATE:
                raise Unreadable(f"is more than {LARGEST_TEMPLATE:,} bytes as compact JSON")
    except (TypeError, ValueError):
        raise Unreadable("holds a value that JSON does not have") from None
    parsed: Json = json.loads(compact(template))
    _check_sections(parsed)
    return parsed


def _check_sections(template: Json) -> None:
    declared = template.get("Parameters", {})
    if not (isinstance(declared, dict) and all(isinstance(p, dict) for p in declared.values())):
        raise Unreadable("must have a mapping for each of its Parameters")
    names = sections.transforms(template)
    if "Fn::Transform" in template or not all(name.startswith("AWS::") for name in names):
        return  # A macro may read the other sections in any way.
    if not ((resources := template.get("Resources")) and isinstance(resources, dict)):
        raise Unreadable(_NO_RESOURCES)
    if not isinstance(template.get("Outputs", {}), dict):
        raise Unreadable("must have a mapping as its Outputs")
    for entry in sections.entries(resources):
        if sections.is_loop(entry.name):
            raise Unreadable(f"must give {entry.name} an identifier, a collection and a mapping")
        if entry.identifiers and LANGUAGE_EXTENSIONS not in names:
            raise Unreadable(f"needs Transform: {LANGUAGE_EXTENSIONS} for Fn::ForEach")
        if not _has_type(entry):
            raise Unreadable(f"has no Type for the resource {entry.name}")


def _has_type(entry: Entry) -> bool:
    """Return whether a resource has a type, or will have one once it has been transformed."""
    body = entry.body if isinstance(entry.body, dict) else {}
    if "Fn::Transform" in (entry.name, *body):
        return True
    return isinstance(body.get("Type"), (str, dict) if entry.identifiers else str)


def objections(template: Json, values: Iterable[str], grant: StackGrant) -> list[str]:
    """Return what the grant forbids in a template, or in the values of its parameters."""
    uses = list(_features(template, values))
    # A macro can write any function, so a grant of every transform gains nothing from this check.
    if not grant.allows("Transforms"):
        uses += _computed_functions(template)
    found = [f"{feature} ({where})" for feature, where in uses if not grant.allows(feature)]
    for type_ in sections.resource_types(template):
        if type_ is None:
            if "*" not in grant.resource_types:
                found.append(_UNKNOWN_TYPE)
        elif not any(fnmatchcase(type_, pattern) for pattern in grant.resource_types):
            found.append(f"the type {type_}")
        elif type_.startswith("AWS::IAM::") and not grant.capabilities:
            found.append(f"{type_} without an IAM capability")
    return list(dict.fromkeys(found))


def _features(template: Json, values: Iterable[str]) -> Iterator[tuple[TemplateFeature, str]]:
    """Yield each use of a feature that needs its own permission, and where it is used."""
    if set(sections.transforms(template)) == {LANGUAGE_EXTENSIONS}:
        yield "LanguageExtensions", "Transform"
    elif "Transform" in template:
        yield "Transforms", "Transform"
    for type_ in sections.resource_types(template):
        for pattern, feature in _BY_TYPE.items():
            if type_ is None or fnmatchcase(type_, pattern):
                yield feature, type_ or _UNKNOWN_TYPE
    for name, parameter in template.get("Parameters", {}).items():
        if "AWS::SSM::Parameter" in str(parameter.get("Type")):
            yield "DynamicReferences", f"the parameter {name}"
    for text in (*sections.strings(template), *values):
        if text in _BY_KEY:
            yield _BY_KEY[text], text
        if "{{resolve:" in text:
            yield "DynamicReferences", "{{resolve:...}}"


def _computed_functions(template: Json) -> Iterator[tuple[TemplateFeature, str]]:
    """Yield each key that a loop could turn into a function that needs its own permission."""
    for key in sections.keys_in_loops(template):
        for function, feature in _BY_KEY.items():
            if sections.may_become(key, function):
                yield feature, f"a loop could turn the key {key[:64]} into {function}"
