"""This module reads a status, and writes it only when it has changed."""

from collections.abc import Iterable, Set
from contextlib import suppress
from datetime import datetime
from typing import Any, ClassVar, Self

import structlog
from pydantic import Field, PrivateAttr, ValidationError

from ebbtide.reconcilers.framework.api.conditions import (
    Conditions,
    ConditionUpdate,
    conditions_from,
)
from ebbtide.reconcilers.framework.api.models import EditableStatusModel
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Json, key_of
from ebbtide.watchers.store import T

log = structlog.get_logger()

GENERATION = "observedGeneration"

_Path = tuple[str | int, ...]


class StoredStatus(EditableStatusModel):
    """A StoredStatus is a whole status, which anybody or any version may have written."""

    _unreadable: Json | None = PrivateAttr(None)

    @classmethod
    def read(cls, raw: Json) -> Self:
        """Read an object's status, leaving out only the fields or list items that are invalid."""
        stored = original = raw["status"] if isinstance(raw.get("status"), dict) else {}
        dropped: list[_Path] = []
        while True:
            try:
                status = cls.model_validate(stored)
                break
            except ValidationError as error:
                paths = {_present_part(stored, each["loc"]) for each in error.errors()}
                stored = {} if () in paths else _without(stored, paths)
                dropped += paths
        if dropped:
            status._unreadable = {
                k: value for k, value in original.items() if stored.get(k) != value
            }
            names = sorted(".".join(map(str, path)) for path in dropped)
            log.warning("status fields dropped", object=str(key_of(raw)), fields=names[:20])
        return status

    @property
    def unreadable(self) -> Json:
        """Return the stored value of each field that `read` could not read whole."""
        return self._unreadable or {}

    def editable_copy(self) -> Self:
        """Return a copy to change. The status of a cached object must never be changed."""
        return self.model_copy(deep=True)

    def to_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


class Status(StoredStatus):
    #: Ebbtide has added these fields to a borrowed kind, and that kind's upstream CRD drops them.
    prunable: ClassVar[frozenset[str]] = frozenset()

    # With no observedGeneration at all, kstatus would call a brand-new object healthy.
    observed_generation: int = -1
    """The status describes this generation of the spec."""
    conditions: Conditions = Field(default_factory=list)
    """The conditions say whether the object is ready, and if not, why."""

    def set_conditions(
        self, updates: Iterable[ConditionUpdate], *, generation: int, now: datetime
    ) -> None:
        """Replace all conditions. A transition time moves only when a condition's status does."""
        self.conditions = conditions_from(
            updates, previous=self.conditions, generation=generation, now=now
        )


def _present_part(node: Any, location: _Path) -> _Path:
    """Return as much of an error's location as exists. For a missing field that is its parent."""
    for depth, step in enumerate(location):
        try:
            node = node[step]
        except (LookupError, TypeError):
            return location[:depth]
    return location


def _without(node: Any, paths: Set[_Path], here: _Path = ()) -> Any:
    """Return a copy of a JSON value that lacks what lies at these paths."""
    if isinstance(node, dict):
        kept = (name for name in node if (*here, name) not in paths)
        return {name: _without(node[name], paths, (*here, name)) for name in kept}
    if isinstance(node, list):
        kept = (index for index in range(len(node)) if (*here, index) not in paths)
        return [_without(node[index], paths, (*here, index)) for index in kept]
    return node


def merge_patch(old: Json, new: Json) -> Json:
    """Return the merge patch that turns `old` into `new`."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for name, value in new.items():
        if value != old.get(name):
            nested = isinstance(value, dict) and isinstance(old.get(name), dict)
            patch[name] = merge_patch(old[name], value) if nested else value
    return patch


async def write_status(informer: Informer[T], obj: T, *, old: Status, new: Status) -> None:
    """Write what differs between `old` and `new`, and repair the fields that could not be read."""
    cached: Status = getattr(obj, "status", old)
    stored = old.to_json() | cached.unreadable
    if merge_patch(stored, _as_pruned(new, stored)):
        with suppress(NotFound):
            patch = {"status": merge_patch(stored, new.to_json())}
            await informer.patch(obj, patch, subresource="status")


def _as_pruned(new: Status, stored: Json) -> Json:
    """Return a status as the server would store it, so that a pruned field causes no write."""
    pruned = new.prunable - stored.keys()
    kept = {name: value for name, value in new.to_json().items() if name not in pruned}
    if GENERATION in pruned and not any(GENERATION in c for c in stored.get("conditions", ())):
        for condition in kept.get("conditions", ()):
            condition.pop(GENERATION, None)
    return kept
