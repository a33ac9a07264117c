"""This module reads and writes `metadata.managedFields` as pairs of a manager and a field."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

from ebbtide.watchers.resources import Json

#: These keys lead to a field in `fieldsV1`, such as `("f:spec", "f:replicas")`.
FieldPath = tuple[str, ...]

APPLY, UPDATE = "Apply", "Update"


class Manager(NamedTuple):
    """This identifies one entry of `managedFields`."""

    name: str
    operation: str
    api_version: str
    subresource: str

    @classmethod
    def of(cls, entry: Json) -> Self:
        return cls(
            entry.get("manager", ""),
            entry["operation"],
            entry["apiVersion"],
            entry.get("subresource", ""),
        )

    def is_same_as(self, other: "Manager") -> bool:
        """Return whether both name one entry. For an apply, the API version does not count."""
        if self.operation == APPLY:
            return self == other._replace(api_version=self.api_version)
        return self == other


class OwnedField(NamedTuple):
    manager: Manager
    path: FieldPath


def field_path(*names: str) -> FieldPath:
    return tuple(f"f:{name}" for name in names)


def owned_fields(entries: Iterable[Json], under: FieldPath = ()) -> Iterator[OwnedField]:
    """Yield who owns the field `under` and each field inside it."""
    for entry in entries:
        node = entry.get("fieldsV1")
        for key in under:
            node = node.get(key) if node else None
        if node is not None:
            manager = Manager.of(entry)
            yield from (OwnedField(manager, path) for path in _members(node, under) if path)


def to_entries(fields: Iterable[OwnedField]) -> list[Json]:
    """Return the entries of `managedFields` that state these owners."""
    return changed([], remove=(), add=fields)


def changed(
    entries: list[Json], *, remove: Iterable[OwnedField], add: Iterable[OwnedField]
) -> list[Json]:
    """Return a copy of the entries in which some fields have lost or gained an owner."""
    heads = {Manager.of(entry): entry for entry in entries}
    paths = {
        manager: set(_members(entry.get("fieldsV1") or {}, ())) - {()}
        for manager, entry in heads.items()
    }
    for manager, path in remove:
        paths[manager].discard(path)
    for manager, path in sorted(add):
        known = next((each for each in paths if each.is_same_as(manager)), manager)
        paths.setdefault(known, set()).add(path)
    return [
        (heads.get(manager) or _head(manager)) | {"fieldsV1": _tree(own)}
        for manager, own in paths.items()
        if own
    ]


def patched_paths(patch: Json, above: FieldPath = ()) -> Iterator[tuple[FieldPath, bool]]:
    """Yield each field that a merge patch names, and whether it sets it or else removes it."""
    for name, value in patch.items():
        path = above + field_path(name)
        if value and isinstance(value, dict):
            yield from patched_paths(value, path)
        elif value != {}:
            yield path, value is not None


def _members(node: Json, path: FieldPath) -> Iterator[FieldPath]:
    # A field with children is owned itself only if it has the child ".".
    if not node or "." in node:
        yield path
    for key, child in node.items():
        if key != ".":
            yield from _members(child, (*path, key))


def _tree(paths: set[FieldPath]) -> Json:
    root: Json = {}
    for path in sorted(paths):
        node = root
        for depth, key in enumerate(path):
            if path[:depth] in paths:
                node["."] = {}
            node = node.setdefault(key, {})
    return root


def _head(manager: Manager) -> Json:
    head = {
        "manager": manager.name,
        "operation": manager.operation,
        "apiVersion": manager.api_version,
        "fieldsType": "FieldsV1",
    }
    return head | ({"subresource": manager.subresource} if manager.subresource else {})


def applied_values(obj: Json, manager: str) -> Json:
    """Return the values of the fields that a manager has applied and still owns.

    The keys are those of `fieldsV1`. Empty values are left out, because a manifest has them where
    it expects a controller to fill something in, such as a `caBundle`.
    """
    own: Json = {}
    others = []
    for entry in obj["metadata"].get("managedFields") or ():
        if (entry.get("manager"), entry["operation"]) == (manager, APPLY):
            own = entry.get("fieldsV1") or {}
        else:
            others.append(entry.get("fieldsV1") or {})
    return _values_of(obj, own, others) if own else {}


def _values_of(value: Any, own: Json, others: list[Json]) -> Any:
    if not (keys := own.keys() - {"."}):
        # An empty mapping in a manifest looks like an atomic one, but others own fields inside it.
        return None if any(each.keys() - {"."} for each in others) else value
    found = {
        key: _values_of(_child(value, key), own[key], [each[key] for each in others if key in each])
        for key in keys
    }
    return {key: each for key, each in found.items() if each not in (None, "", [], {})}


def _child(value: Any, key: str) -> Any:
    """Return the field, the keyed item or the member of a set that a key of `fieldsV1` names."""
    type_, _, name = key.partition(":")
    if type_ == "f":
        return value.get(name) if isinstance(value, dict) else None
    wanted, items = json.loads(name), value if isinstance(value, list) else []
    if type_ == "k":
        return next((item for item in items if wanted.items() <= item.items()), None)
    return wanted if wanted in items else None
