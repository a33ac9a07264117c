"""This module finds the names that a tenant's template uses but does not declare.

It reports only what CloudFormation is certain to refuse, and leaves the rest to CloudFormation.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ebbtide.reconcilers.aws.cloudformation import sections
from ebbtide.reconcilers.aws.cloudformation.sections import LANGUAGE_EXTENSIONS, PLACEHOLDER, Entry
from ebbtide.watchers.resources import Json

#: A logical ID may have this many characters.
LONGEST_NAME = 255
PSEUDO_PARAMETERS = {
    *("AWS::AccountId", "AWS::NotificationARNs", "AWS::NoValue", "AWS::Partition"),
    *("AWS::Region", "AWS::StackId", "AWS::StackName", "AWS::URLSuffix"),
}
#: This is a variable of `Fn::Sub`. With an exclamation mark it is plain text.
_VARIABLE = re.compile(r"\$\{\s*([^!\s{}][^\s{}]*)\s*\}")
#: Each function, or attribute of a resource, looks for a name in one of these.
_SOUGHT = {
    "Ref": "parameter or resource",
    "Fn::Sub": "parameter or resource",
    "Fn::GetAtt": "resource",
    "DependsOn": "resource",
    "Fn::If": "condition",
    "Condition": "condition",
}


class Reference(NamedTuple):
    """This is one use of a name."""

    function: str
    name: str
    #: CloudFormation may never look at it, because it is under a condition.
    is_conditional: bool = False


class _Names:
    """This holds the names that a section declares. Of a loop's, only the ends are known."""

    def __init__(self, entries: Iterable[Entry], *more: str) -> None:
        self._whole = set(more)
        #: This maps each known start of a name to the endings that it may have.
        self._endings = defaultdict[str, tuple[str, ...]](tuple)
        for entry in entries:
            first, *others = PLACEHOLDER.split(entry.name)
            if (entry.type or "").endswith("::MODULE"):  # Its resources' names begin with its own.
                self._endings[first] += ("",)
            elif others:
                self._endings[first] += (others[-1],)
            else:
                self._whole.add(first)

    def __contains__(self, name: str) -> bool:
        starts = (name[:length] for length in range(min(len(name), LONGEST_NAME) + 1))
        return name in self._whole or any(name.endswith(self._endings.get(s, ())) for s in starts)


def missing_outputs(template: Json, names: Iterable[str]) -> list[str]:
    """Return those of the names that cannot be outputs of the template."""
    if _may_gain_names(template):
        return []
    outputs = _Names(sections.entries(template.get("Outputs")))
    return [name for name in names if name not in outputs]


def unresolved(template: Json, *, conditional: bool = False) -> list[str]:
    """Return a phrase for each reference to nothing, among those that are conditional or not."""
    if _may_gain_names(template):
        return []
    resources = list(sections.entries(template["Resources"]))
    declared = {
        "resource": _Names(resources),
        "condition": _Names(sections.entries(template.get("Conditions"))),
        "parameter or resource": _Names(
            resources, *template.get("Parameters", ()), *PSEUDO_PARAMETERS
        ),
    }
    return [
        f"{section}.{entry.name}: {use.function} refers to {use.name}, "
        f"but there is no {sought} of that name"
        for section in ("Conditions", "Resources", "Outputs")
        for entry in sections.entries(template.get(section))
        for use in dict.fromkeys(_references_of(entry))
        if use.is_conditional == conditional and not PLACEHOLDER.search(use.name)
        if use.name not in declared[sought := _SOUGHT[use.function]]
    ]


def _may_gain_names(template: Json) -> bool:
    """Return whether a transform may add resources, outputs or conditions, as SAM's does."""
    others = set(sections.transforms(template)) - {LANGUAGE_EXTENSIONS}
    return bool(others) or "Fn::Transform" in sections.strings(template)


def _references_of(entry: Entry) -> Iterator[Reference]:
    """Yield the references in an entry's attributes and in its functions."""
    body = entry.body if isinstance(entry.body, dict) else {}
    is_conditional = "Condition" in body
    for attribute in "Condition", "DependsOn":
        for name in sections.strings(body.get(attribute)):
            if not isinstance(body[attribute], dict) and name not in entry.identifiers:
                yield Reference(attribute, name, is_conditional and attribute != "Condition")
    yield from _references(entry.body, frozenset(entry.identifiers), is_conditional)


def _references(node: object, local: frozenset[str], is_conditional: bool) -> Iterator[Reference]:
    """Yield the references of all functions in a node, but none to the `local` names of loops."""
    if isinstance(node, list):
        for item in node:
            yield from _references(item, local, is_conditional)
    elif isinstance(node, dict):
        for key, value in node.items():
            for name in _names_in(key, value) if len(node) == 1 else ():
                if name not in local:
                    yield Reference(key, name, is_conditional)
            loop = sections.loop_of(key, value)
            inner = local | {loop[0]} if loop else local
            yield from _references(value, inner, is_conditional or key == "Fn::If")


def _names_in(function: str, argument: object) -> list[str]:
    """Return the names that one call of a function spells out."""
    match function, argument:
        case ("Ref", str(name)) | ("Fn::If", [str(name), _, _]):
            return [name]
        case "Fn::GetAtt", str(path) | [str(path), *_]:
            return [path.partition(".")[0]]
        case "Fn::Sub", str(text):
            return [each.partition(".")[0] for each in _VARIABLE.findall(text)]
        case "Fn::Sub", [str(text), dict(own)] if not any(map(_is_computed, own)):
            return [each.partition(".")[0] for each in _VARIABLE.findall(text) if each not in own]
    return []


def _is_computed(key: str) -> bool:
    return sections.is_loop(key) or bool(PLACEHOLDER.search(key))
