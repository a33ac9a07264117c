"""This module finds values that are as Fleet renders them, but unlikely to be what was meant.

A template's result is read as YAML, so the label "1.30" becomes the number 1.3.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ebbtide.reconcilers.framework.formats.documents import ManifestLoader, Unreadable, parse

#: Go prints a float like this from a million on, and every number that a template sees is a float.
_EXPONENT = re.compile(r"-?[0-9](?:\.[0-9]{1,17})?e[+-][0-9]{2}")
_ACTION = re.compile(r"\$\{[^{}]*\}")
#: These actions print nothing themselves.
_CONTROL = re.compile(r"\$\{[-\s]*((if|else|range|with|end)\b|/\*|\$\w+\s*:?=)[^{}]*\}")
#: These stand for what an action prints: a value as YAML or JSON, or any other text.
_DATA, _TEXT = "$data", "$text"

#: A path has the keys and the list indexes that lead to a scalar.
_Path = tuple[str | int, ...]


class _SpellingLoader(ManifestLoader):
    """This keeps numbers, booleans and nulls as they are written."""


class _TemplateLoader(_SpellingLoader):
    """This reads a mapping as a tuple of pairs, as each branch of an `if` may give the same key."""


for _tag in "int", "float", "bool", "null":
    _SpellingLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", ManifestLoader.construct_yaml_str)
_TemplateLoader.add_constructor(
    "tag:yaml.org,2002:map", lambda loader, node: tuple(loader.construct_pairs(node, deep=True))
)


class _Source:
    """This says what a template's author has typed at each path."""

    def __init__(self, template: str) -> None:
        text, controls = _CONTROL.subn("", template)
        #: A condition or a loop moves the items of a list.
        self._ignores_indexes = controls > 0
        text = _ACTION.sub(lambda m: _DATA if re.search("Yaml|Json", m[0]) else _TEXT, text)
        if text.strip() != _TEXT:  # An action on a line of its own prints whole entries.
            text = re.sub(r"(?m)^[ \t]*(\$(data|text)[ \t]*)+$", "", text)
        #: This is a tree of keys. Each node has its scalars under the key None.
        self._root: dict[Any, Any] = {}
        with suppress(Unreadable):  # Then nothing is known to have been typed.
            for document in parse(text, _TemplateLoader):
                self._add(self._root, document)

    def at(self, path: _Path) -> set[str]:
        """Return the scalars that the template has at a path, with a marker for each action."""
        nodes = [self._root]
        for step in path:
            keys = {self._key(step), _TEXT}
            nodes = [node[key] for node in nodes for key in keys if key in node]
        return {scalar for node in nodes for scalar in node.get(None, ())}

    def _add(self, node: dict[Any, Any], value: object) -> None:
        if isinstance(value, list | tuple):
            for step, child in enumerate(value) if isinstance(value, list) else value:
                self._add(node.setdefault(self._key(step), {}), child)
        else:
            node.setdefault(None, set()).add(str(value))

    def _key(self, step: object) -> str | int:
        if isinstance(step, int):
            return 0 if self._ignores_indexes else step
        return _TEXT if _TEXT in str(step) else str(step)  # A printed key could be any.


# Every cluster of a HelmOp has the same templates.
_source_of = lru_cache(maxsize=32)(_Source)


def surprises(field: str, template: str, text: str, value: Any) -> Iterator[str]:
    """Yield a sentence for each scalar that a template printed and that has changed its meaning.

    `text` is what the template gave, and `value` is Go's reading of that.
    """
    try:
        [spelled] = parse(text, _SpellingLoader)
    except (Unreadable, ValueError):  # Go reads some YAML that Python does not.
        return
    source = _source_of(template)
    for path, before, after in _scalars((), spelled, value):
        if surprise := _surprise(before, after, source.at(path)):
            steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
            yield f"{(field + ''.join(steps))[:200]}: {surprise}"


def _surprise(before: str, after: Any, typed: set[str]) -> str | None:
    """Return the warning for one scalar, if it needs one. `typed` is the template at its path."""
    if before in typed:  # What the author has typed, such as the mode 0644, is meant as YAML.
        return None
    if isinstance(after, str):
        found = [n for n in _EXPONENT.findall(after) if not any(n in each for each in typed)]
        advice = "add `| int64` to its template"
        return f"a number is printed as {found[0]}: {advice}" if found else None
    read = json.dumps(after)
    if after is None:  # A null from `toYaml` is real, and so is one where nothing was printed.
        is_changed, read = bool(before) and _TEXT in typed, "no value"
    else:
        is_changed = read != before.lower() and not _EXPONENT.fullmatch(before)
    advice = "add `| quote` to keep it as text"
    return f"{before[:64]} is read as {read}: {advice}" if is_changed else None


def _scalars(path: _Path, spelled: Any, value: Any) -> Iterator[tuple[_Path, str, Any]]:
    match spelled, value:
        case dict(), dict():
            for key in filter(value.__contains__, spelled):
                yield from _scalars((*path, key), spelled[key], value[key])
        case list(), list():
            for index, pair in enumerate(zip(spelled, value, strict=False)):
                yield from _scalars((*path, index), *pair)
        case str(), str() | int() | float() | None:
            yield path, spelled, value
