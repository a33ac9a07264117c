"""This module lists what the sections of a tenant's template declare, before AWS transforms it.

A loop is not expanded, as its collection may depend on the account. Its body is listed once.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ebbtide.watchers.resources import Json

#: This transform provides `Fn::ForEach`. It builds only on what the template itself contains.
LANGUAGE_EXTENSIONS = "AWS::LanguageExtensions"
#: A loop puts its current item in the place of this, in a key.
PLACEHOLDER = re.compile(r"[$&]\{[^{}]*\}")
#: This spans all that loops may replace in a key. One loop's item can complete the placeholder of
#: another, so the text between two placeholders is not fixed either.
_COMPUTED = re.compile(r"([^$&]*)[$&].*\}([^}]*)", re.DOTALL)


class Entry(NamedTuple):
    """This is one resource, output or condition, or the body that a loop repeats for several."""

    name: str
    body: Any
    #: These are the identifiers of the loops around it.
    identifiers: tuple[str, ...]

    @property
    def type(self) -> str | None:
        """Return a resource's type, or None unless it is written out where no loop can alter it."""
        match self.body:
            case {"Type": str(type_)} if not self.name.startswith("Fn::"):
                is_computed = any(is_loop(k) or "{" in k for k in (*self.body, type_))
                return None if is_computed else type_
        return None


def is_loop(key: str) -> bool:
    return key.startswith("Fn::ForEach")


def loop_of(key: str, value: object) -> tuple[str, Json] | None:
    """Return the identifier and the body of a well-formed loop, or None for anything else."""
    match value:
        case [str(identifier), list() | dict(), dict(body)] if is_loop(key):
            return identifier, body
    return None


def entries(section: object, identifiers: tuple[str, ...] = ()) -> Iterator[Entry]:
    """Yield the entries of a section, and those of its loops."""
    for name, body in section.items() if isinstance(section, dict) else ():
        if loop := loop_of(name, body):
            yield from entries(loop[1], (*identifiers, loop[0]))
        else:
            yield Entry(name, body, identifiers)


def resource_types(template: Json) -> Iterator[str | None]:
    """Yield the type of each resource. None stands for types that only AWS will know."""
    resources = template.get("Resources")
    if not (resources and isinstance(resources, dict)) or any(map(is_loop, template)):
        yield None
    yield from (entry.type for entry in entries(resources))


def transforms(template: Json) -> list[str]:
    """Return the names of the transforms that are applied to the whole template."""
    given = template.get("Transform", [])
    listed = given if isinstance(given, list) else [given]
    return [str(each.get("Name") if isinstance(each, dict) else each) for each in listed]


def keys_in_loops(node: object, *, is_inside: bool = False) -> Iterator[str]:
    """Yield every key that is inside a loop, at any depth."""
    if isinstance(node, list):
        for item in node:
            yield from keys_in_loops(item, is_inside=is_inside)
    elif isinstance(node, dict):
        for key, value in node.items():
            if is_inside:
                yield key
            yield from keys_in_loops(value, is_inside=is_inside or is_loop(key))


def may_become(key: str, word: str) -> bool:
    """Return whether a loop could turn a key with placeholders into this word."""
    ends = _COMPUTED.fullmatch(key)
    return ends is not None and word.startswith(ends[1]) and word.endswith(ends[2])


def strings(node: object) -> Iterator[str]:
    """Yield every key and every string value in a part of a template."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for child in (*node, *node.values()) if isinstance(node, dict) else node:
            yield from strings(child)
