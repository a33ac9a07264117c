"""This module sets and restores the fields of any object, which it names by JSON Pointers.

In a pointer, `*` stands for every child. The record of the former values has lightsout's format.
Ebbtide adds `created` to it, so that no empty parent is left behind.
"""

import json
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from jsonpointer import JsonPointer, JsonPointerException

from ebbtide.watchers.resources import Json

Path = tuple[str, ...]
_ABSENT: Any = object()
#: A document of an unforeseen shape can raise these. That must fail no more than the one object.
MALFORMED = (ValueError, LookupError, AttributeError, TypeError, RecursionError)


class FieldSetting(NamedTuple):
    """This is a field and the value that it is to have."""

    path: Path
    value: Any


def parse_pointer(text: str) -> Path:
    try:
        return tuple(JsonPointer(text).parts)
    except JsonPointerException:
        raise ValueError("must be a JSON Pointer like /spec/replicas, with ~1 for a /") from None


def pointer(path: Path) -> str:
    return str(JsonPointer.from_parts(path).path)


def is_settable(path: Path) -> bool:
    """Return whether a schedule may set a field, which rules out the status and most metadata."""
    match path:
        case ("metadata", "labels" | "annotations", key):
            return key != "*" and not key.startswith(("lightsout.techsupport.mk/", "ebbtide.io/"))
    return bool(path) and path[0] not in ("*", "apiVersion", "kind", "metadata", "status")


def holds(document: Json, setting: FieldSetting) -> bool:
    """Return whether the path matches at least one field, and every match has the value."""
    found = [value for _, value in _matches(document, setting.path)]
    return bool(found) and all(value == setting.value for value in found)


def is_reachable(document: Json, path: Path) -> bool:
    """Return whether the path matches a field that exists or can be added."""
    return next(_matches(document, path), None) is not None


def lost(document: Json, settings: Iterable[FieldSetting], record: Json) -> list[str]:
    """Return the fields that a sleep has added, and that are absent all the same."""
    places = (match for setting in settings for match in _matches(document, setting.path))
    absent = (pointer(path) for path, value in places if value is _ABSENT)
    return [text for text in absent if text in record and not record[text]["present"]]


def applied(document: Json, settings: Iterable[FieldSetting], record: Json) -> tuple[Json, Json]:
    """Return the document with the settings applied, and the record of its former values.

    An entry that the record already has is never overwritten.
    """
    document, record = deepcopy(document), dict(record)
    for setting in settings:
        for path, old in list(_matches(document, setting.path)):
            entry: Json = {"present": False} if old is _ABSENT else {"present": True, "value": old}
            parents = (path[:n] for n in range(1, len(path)))
            if created := next((p for p in parents if _get(document, p) is _ABSENT), None):
                entry["created"] = pointer(created)
            record.setdefault(pointer(path), entry)
            _put(document, path, deepcopy(setting.value))
    return document, record


def restored(document: Json, record: Json) -> Json:
    """Return the document with each recorded field as it was."""
    document = deepcopy(document)
    for text, entry in reversed(record.items()):
        path = parse_pointer(text)
        if entry["present"]:
            for place, _ in list(_matches(document, path)):  # An item of a list may have gone.
                _put(document, place, deepcopy(entry.get("value")))
            continue
        shortest = len(parse_pointer(entry.get("created") or text))
        while isinstance(parent := _get(document, path[:-1]), dict):
            parent.pop(path[-1], None)
            path = path[:-1]
            if parent or len(path) < max(shortest, 1):
                break
    return document


def read_record(text: str | None) -> Json | None:
    """Parse the record of former values, or return None if it is invalid.

    Anybody who may edit the object can write one, so its paths are checked.
    """
    try:
        record: Json = json.loads(text or "{}")
        for key, entry in record.items():
            parse_pointer(entry.get("created", ""))
            if not (is_settable(parse_pointer(key)) and isinstance(entry["present"], bool)):
                return None
    except MALFORMED:
        return None
    return record


def _matches(node: Any, path: Path, above: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield the path and the value of each field that a path matches and that can be set."""
    if not path:
        yield above, node
        return
    names: Iterable[str] = ()
    if isinstance(node, list):
        names = [str(index) for index in range(len(node)) if path[0] in ("*", str(index))]
    elif isinstance(node, dict) or node is _ABSENT:
        children = [] if node is _ABSENT else [name for name in node if name != "*"]
        names = children if path[0] == "*" else [path[0]]
    for name in names:
        yield from _matches(_get(node, (name,)), path[1:], (*above, name))


def _get(node: Any, path: Path) -> Any:
    for name in path:
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        node = node.get(name, _ABSENT) if isinstance(node, dict) else _ABSENT
    return node


def _put(node: Any, path: Path, value: Any) -> None:
    for name in path[:-1]:
        node = node[int(name)] if isinstance(node, list) else node.setdefault(name, {})
    node[int(path[-1]) if isinstance(node, list) else path[-1]] = value
