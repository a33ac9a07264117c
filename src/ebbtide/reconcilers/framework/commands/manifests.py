"""This module reads manifest files as people save them, and validates Ebbtide's kinds."""

import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from ebbtide.reconcilers.framework.api.models import CustomResource, Model, mistakes
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.terminal import warn
from ebbtide.reconcilers.framework.formats.documents import (
    GoLoader,
    Unreadable,
    decode,
    flatten,
    parse,
)
from ebbtide.watchers.resources import Json, Resource

LARGEST_FILE = 4 * 2**20
SUFFIXES = (".yaml", ".yml", ".json")
#: `plan` reads these kinds of other projects, by group. It would leave a misspelt one out.
_ALSO_READ = {
    "v1": ("Namespace", "ConfigMap"),
    "apps": ("Deployment", "StatefulSet"),
    "batch": ("CronJob",),
    "autoscaling": ("HorizontalPodAutoscaler",),
    "policy": ("PodDisruptionBudget",),
    "cluster.x-k8s.io": ("Cluster", "ClusterClass"),
}


@dataclass
class Manifests:
    objects: list[CustomResource] = field(default_factory=list)
    #: These objects are of other projects' kinds.
    others: list[Json] = field(default_factory=list)
    #: These folders were given too, and are in a format that is an area's own.
    folders: list[Path] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _places: dict[int, str] = field(default_factory=dict, compare=False)

    def add(self, obj: CustomResource, where: str) -> None:
        self.objects.append(obj)
        self._places[id(obj)] = where

    def check(self) -> None:
        """Print the warnings, and raise `Failure` if there are errors."""
        for warning in self.warnings:
            warn(warning)
        if self.errors:
            raise Failure(*self.errors)

    def where(self, obj: CustomResource) -> str:
        """Return an object's file, kind and name, with which a message about it begins."""
        return self._places.get(id(obj), f"{obj.kind} {obj.metadata.name}")


class _Metadata(Model):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    labels: dict[str, str | None] = Field(default_factory=dict)
    annotations: dict[str, str | None] = Field(default_factory=dict)


class _Other(Model):
    """This model checks the parts of any object that `plan` relies on. kubectl checks them too."""

    metadata: _Metadata = _Metadata()


def read(paths: Sequence[Path], kinds: Sequence[type[CustomResource]]) -> Manifests:
    """Read and validate manifests. A path is a file, a folder, or `-` for standard input."""
    manifests = Manifests()
    for path in paths:
        for file in files(path):
            try:
                documents = flatten(parse(_text(file), GoLoader))
                for number, document in enumerate(documents, start=1):
                    _check(document, kinds, manifests, file=file, number=number)
            except Unreadable as error:
                manifests.errors.append(f"{file}: {error}")
    return manifests


def files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.suffix.lower() in SUFFIXES)


def as_stored(raw: Json, metadata: Json | None = None, *, namespaced: bool = True) -> Json:
    """Return a manifest with the metadata that the API server would add, so that it can be cached.

    Whatever `metadata` has replaces those additions.
    """
    given = {name: value for name, value in (raw.get("metadata") or {}).items() if value}
    added = {
        "uid": "",
        "resourceVersion": "",
        "generation": 1,
        "creationTimestamp": "1970-01-01T00:00:00Z",
    }
    namespace = given.pop("namespace", "default")
    added |= {"namespace": namespace} if namespaced else {}
    return raw | {"metadata": given | added | (metadata or {})}


def as_written(raw: Json) -> Json:
    """Return a manifest as `as_stored` does, but keep all of its metadata for templates to read."""
    return as_stored(raw, {"name": ""} | (raw.get("metadata") or {}))


def is_of_kind(raw: Json, resource: Resource) -> bool:
    """Return whether a manifest is of a resource's group and kind, in any version."""
    return (raw["apiVersion"].partition("/")[0], raw["kind"]) == (resource.group, resource.kind)


def _text(file: Path) -> str:
    try:
        if file == Path("-"):
            data = sys.stdin.buffer.read(LARGEST_FILE + 1)
        else:
            with file.open("rb") as stream:
                data = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from error
    if len(data) > LARGEST_FILE:
        raise Unreadable(f"is larger than {LARGEST_FILE // 2**20} MiB: split it")
    return decode(data)


def _check(
    document: Any,
    kinds: Sequence[type[CustomResource]],
    manifests: Manifests,
    *,
    file: Path,
    number: int,
) -> None:
    match document:
        case {"apiVersion": str(api_version), "kind": str(kind)}:
            pass
        case _:
            manifests.errors.append(f"{file}: object {number} needs an apiVersion and a kind")
            return
    where = f"{file}: {kind} {_name(document) or f'(object {number})'}"
    by_name = {model.resource.kind: model for model in kinds}
    if (model := by_name.get(kind)) is None:
        if found := _mistakes_of_other(document, kinds):
            manifests.errors += [f"{where}: {mistake}" for mistake in found]
        else:
            manifests.others.append(document)
    elif api_version != model.resource.api_version:
        manifests.errors.append(f"{where}: apiVersion: must be {model.resource.api_version}")
    else:
        try:
            obj = model.model_validate(document | {"status": None})
        except ValidationError as error:
            manifests.errors += [f"{where}: {mistake}" for mistake in mistakes(error)]
        else:
            manifests.add(obj, where)
            # A bare `argoCD:` looks as if it switched something on, but the server drops it.
            blank = [name for name, value in (document.get("spec") or {}).items() if value is None]
            dropped = [f"spec.{name}: has no value, so it counts as absent" for name in blank]
            manifests.warnings += [f"{where}: {warning}" for warning in obj.warnings() + dropped]


def _mistakes_of_other(document: Json, kinds: Sequence[type[CustomResource]]) -> list[str]:
    """Return the mistakes in an object whose kind is none of Ebbtide's."""
    group, kind = document["apiVersion"].partition("/")[0], document["kind"]
    ours = {model.resource.kind: model for model in kinds if model.resource.group == group}
    also_read = _ALSO_READ.get(group, ())
    meant = [each for each in (*ours, *also_read) if _letters(each) == _letters(kind)]
    if not (meant or any(each.shares_group for each in ours.values())):
        meant = get_close_matches(kind, ours, n=1) or list(ours)
    if meant and kind not in also_read:
        return [f"kind: is not known: write {' or '.join(meant)}"]
    try:
        metadata = _Other.model_validate(document, extra="ignore").metadata
    except ValidationError as error:
        return list(mistakes(error))
    is_named = metadata.name or metadata.generate_name
    return ["metadata.name: is required"] if kind in also_read and not is_named else []


def _letters(kind: str) -> str:
    plain = unicodedata.normalize("NFKC", kind).lower()
    return "".join(filter(str.isalnum, plain)).removesuffix("s")


def _name(document: dict[str, Any]) -> str:
    match document.get("metadata"):
        case {"namespace": str(namespace), "name": str(name)}:
            return f"{namespace}/{name}"
        case {"name": str(name)}:
            return name
    return ""
