"""This module gives each field that a sleep changes back to the field manager that owned it.

A write that changes a field always takes it from its owners, and their next server-side apply
then fails with a conflict. So that write also records the owners in an annotation, and a second
write hands the field back. The process may die between the two.

An object that nobody applies needs no second write. Its field stays ours for the night, and the
morning's write is made in the name of the former owner.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ebbtide.reconcilers.power.names import POWER
from ebbtide.watchers.client import FIELD_MANAGER
from ebbtide.watchers.formats import managedfields
from ebbtide.watchers.formats.managedfields import (
    APPLY,
    UPDATE,
    FieldPath,
    Manager,
    OwnedField,
    field_path,
    owned_fields,
)
from ebbtide.watchers.resources import Json

#: This annotation lists the former owners of the fields that Ebbtide has taken, in the format of
#: `managedFields`. It is a stored format.
RECORD = "ebbtide.io/field-owners"

_LONGEST_MANAGER = 128
_MARKS = ("f:ebbtide.io/", "f:lightsout.techsupport.mk/")
_POWER = field_path("metadata", "annotations", POWER)

Fields = frozenset[OwnedField]


class FieldOwners(NamedTuple):
    """This says who owns those fields of one object that a sleep may change."""

    ours: Fields = frozenset()
    theirs: Fields = frozenset()
    #: The annotation lists these former owners. This is None if there is no annotation.
    recorded: Fields | None = None
    #: These are the likely former owners of Ebbtide's fields, if there is no annotation.
    presumed: Fields = frozenset()
    #: Somebody manages the object with server-side apply.
    is_applied: bool = False

    @classmethod
    def of(cls, raw: Json, fields: Sequence[FieldPath]) -> "FieldOwners":
        """Read from an object's `managedFields` who owns these fields."""
        metadata = raw["metadata"]
        entries = [e for e in metadata.get("managedFields", ()) if e.get("subresource") != "status"]
        found = [
            f for path in fields for f in owned_fields(entries, path) if _may_be_in_manifest(f.path)
        ]
        ours = frozenset(each for each in found if _is_us(each.manager))
        text = metadata.get("annotations", {}).get(RECORD)
        is_applied = any(entry["operation"] == APPLY for entry in entries)
        is_unrecorded = text is None and not is_applied
        owners = cls(
            ours=ours,
            theirs=frozenset(found) - ours,
            recorded=None if text is None else _parse(text),
            presumed=frozenset(_creators(entries, ours) if is_unrecorded else ()),
            is_applied=is_applied,
        )
        return owners if len(found) > 8 else _shared(owners)

    def needs_second_write(self, *, is_marked: bool) -> bool:
        """Return whether fields are due to be given back, or the record is due to be removed."""
        if is_marked:
            return bool(self.ours) and self.is_applied
        return bool(self.ours) or self.recorded is not None


def first_write(owners: FieldOwners, patch: Json, *, is_waking: bool) -> tuple[Json, str]:
    """Add the record to a patch. Also return the field manager to write as, or "" for ours."""
    touched = {
        path: is_set
        for path, is_set in managedfields.patched_paths(patch)
        if _may_be_in_manifest(path)
    }
    if not (touched or (is_waking and owners.recorded is not None)):
        return patch, ""
    record, manager = _record_after(owners, tuple(touched.items()), is_waking=is_waking)
    if not record and owners.recorded is None:
        return patch, manager
    metadata = patch.get("metadata", {})
    annotations = metadata.get("annotations", {}) | {RECORD: _format(record)}
    return patch | {"metadata": metadata | {"annotations": annotations}}, manager


@lru_cache(maxsize=64)
def _record_after(
    owners: FieldOwners, changes: tuple[tuple[FieldPath, bool], ...], *, is_waking: bool
) -> tuple[Fields, str]:
    """Return the record and the field manager for a write that sets or removes these fields."""
    touched = dict(changes)
    taken = {each for each in owners.theirs if _overlaps(each.path, touched)}
    record, manager = set(_outstanding(owners)) | taken, ""
    if is_waking:
        written = [path for path, is_set in touched.items() if is_set]
        removed = touched.keys() - written
        kept = {each.path for each in owners.ours} - touched.keys()
        record = {
            each
            for each in record
            if (each.path in kept or _overlaps(each.path, touched))
            and not any(each.path[: len(path)] == path for path in removed)
        }
        if not (kept or owners.is_applied) and (manager := _sole_updater(owners, record, written)):
            record = set()
    return frozenset(record), manager


def second_write(owners: FieldOwners, raw: Json, *, is_marked: bool) -> Json:
    """Return the patch that gives our fields back. A field that had no owner is left with none."""
    paths, record = {each.path for each in owners.ours}, set(_outstanding(owners))
    returned = {each for each in record if each.path in paths}
    entries = raw["metadata"].get("managedFields", [])
    entries = managedfields.changed(entries, remove=owners.ours, add=returned)
    # A field that the night has removed gets its owner back with its value, in the morning.
    left = frozenset(record - returned if is_marked else ())
    # The server takes an empty list for "no change", and one empty entry for "none".
    return {"metadata": {"managedFields": entries or [{}], "annotations": {RECORD: _format(left)}}}


def _is_us(manager: Manager) -> bool:
    return (manager.name, manager.operation, manager.subresource) == (FIELD_MANAGER, UPDATE, "")


@lru_cache(maxsize=256)
def _may_be_in_manifest(path: FieldPath) -> bool:
    """Return whether a manifest might set the field, which is not so for our marks."""
    match path:
        case ("f:metadata", "f:labels" | "f:annotations", key):
            return path == _POWER or not key.startswith(_MARKS)
    return path[0] not in ("f:metadata", "f:status")


def _overlaps(path: FieldPath, others: Iterable[FieldPath]) -> bool:
    """Return whether a path lies inside one of the others, or one of them inside it.

    A list or an atomic map is written and owned as a whole, so either path may be the longer.
    """
    return any(path[: len(other)] == other[: len(path)] for other in others)


def _outstanding(owners: FieldOwners) -> Iterator[OwnedField]:
    """Yield the former owners of the fields that nobody else has written since."""
    rewritten = {each.path for each in owners.theirs}
    return (each for each in owners.recorded or owners.presumed if each.path not in rewritten)


def _sole_updater(owners: FieldOwners, record: set[OwnedField], written: list[FieldPath]) -> str:
    """Return the name of the one manager that an ordinary write can give all of these fields to."""
    versions = {each.manager.api_version for each in owners.ours}
    match list({each.manager for each in record}):
        case [Manager(name, "Update", version, "")] if versions == {version}:
            return name if {each.path for each in record} == set(written) else ""
    return ""


def _creators(entries: list[Json], ours: Fields) -> Iterator[OwnedField]:
    """Yield an owner for each field of a spec that an earlier version took, and kept no record of.

    It is the manager that owns most of the fields beside it. This is never done for a manager that
    applies: if its manifest lacks the field, its next apply would remove the field.
    """
    for _, path in ours:
        if path[0] == "f:spec":
            beside = (each.manager for each in owned_fields(entries, path[:-1]))
            counts = Counter(m for m in beside if not (_is_us(m) or m.subresource))
            yield from (OwnedField(manager, path) for manager, _ in counts.most_common(1))


@lru_cache(maxsize=256)
def _shared(owners: FieldOwners) -> FieldOwners:
    """Return one shared copy of equal values, as thousands of objects have the same owners."""
    return owners


@lru_cache(maxsize=64)
def _format(record: Fields) -> str | None:
    return json.dumps(managedfields.to_entries(record), separators=(",", ":")) if record else None


@lru_cache(maxsize=64)
def _parse(text: str) -> Fields:
    """Read the record, or return an empty one if it is invalid.

    Anybody who may edit the object can spoil the record, and that must not fail its wake-up.
    """
    try:
        return frozenset(each for each in owned_fields(json.loads(text)) if _is_valid(each.manager))
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError):
        return frozenset()


def _is_valid(manager: Manager) -> bool:
    is_text = "".join(manager).isprintable() and len(manager.name.encode()) <= _LONGEST_MANAGER
    return is_text and manager.operation in (APPLY, UPDATE) and not _is_us(manager)
