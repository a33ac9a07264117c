"""This module collects the manifests of an export, and lets each refer to the earlier ones."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from ebbtide.reconcilers.framework.api.models import Model, mistakes
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.openstack.api.common import OpenStackResource
from ebbtide.reconcilers.openstack.commands.export.project import Project
from ebbtide.reconcilers.openstack.resources.base import ResourceType
from ebbtide.reconcilers.openstack.resources.neutron import FLOATING_IP, NETWORK, PORT
from ebbtide.watchers.resources import Json


class Export:
    """This holds the manifests that have been written so far."""

    def __init__(self, project: Project, *, namespace: str | None, common: Json) -> None:
        """Every spec gets the fields in `common`."""
        self.project = project
        self.manifests: list[Json] = []
        self.warnings: list[str] = []
        #: This has the ports of each server or router, by its ID.
        self.ports = project.grouped(PORT, "device_id")
        self._namespace = {"namespace": namespace} if namespace else {}
        self._common = common
        #: This has the name of the object that imports each resource, by its type and ID.
        self._objects: dict[tuple[ResourceType, str], str] = {}
        self._taken: set[tuple[ResourceType, str]] = set()
        self._floating_ips = project.grouped(FLOATING_IP, "port_id")
        self._network_names = Counter(project.network_names.values())

    def add_all(
        self,
        model: type[OpenStackResource],
        type_: ResourceType,
        resources: Sequence[Json],
        spec_of: Callable[[Json, "Export"], Json],
    ) -> None:
        """Add a manifest for each resource that can be imported, and a warning for each other."""
        # A marked resource's object usually has its name, and applying the export would edit it.
        marked = (type_.without_marker(raw) for raw in resources if type_.marker_of(raw))
        self._taken.update((type_, _object_name(raw)) for raw in marked)
        # Security groups refer to each other, so all objects are named before any is written.
        accepted = [raw for raw in resources if self._accept(model, type_, raw, spec_of(raw, self))]
        for raw in accepted:
            self._name(type_, raw)
        for raw in accepted:
            self.manifests.append(
                self._manifest(model, self._objects[type_, raw["id"]], spec_of(raw, self))
            )

    def has(self, type_: ResourceType, id_: str | None) -> bool:
        return (type_, id_) in self._objects

    def reference(self, type_: ResourceType, id_: str) -> Json:
        """Return a reference to a resource's object, or else its ID."""
        return {"ref": self._objects[type_, id_]} if self.has(type_, id_) else {"id": id_}

    def network(self, id_: str) -> Json:
        """Return a reference to a network's object, or else its name if that is unique."""
        name = self.project.network_names.get(id_)
        is_known_by_name = name and self._network_names[name] == 1 and not self.has(NETWORK, id_)
        return {"name": name} if is_known_by_name else self.reference(NETWORK, id_)

    def floating_ip(self, port_id: str) -> Json | None:
        """Return the field `floatingIP` for a port that has one which no object owns."""
        for raw in self._floating_ips.get(port_id, ())[:1]:
            if not FLOATING_IP.marker_of(raw):
                return {"network": self.network(raw["floating_network_id"])} | fields(
                    description=raw["description"]
                )
        return None

    def _accept(
        self, model: type[OpenStackResource], type_: ResourceType, raw: Json, spec: Json
    ) -> bool:
        obstacle = type_.import_obstacle(raw)
        if type_.marker_of(raw):
            obstacle = "it already belongs to an object of Ebbtide's"
        try:
            model.model_validate(self._manifest(model, "name", spec))
        except ValidationError as error:
            obstacle = obstacle or f"no spec can describe it ({listing(mistakes(error))})"
        if obstacle:
            id_ = "" if raw["name"] in (None, "", raw["id"]) else f" ({raw['id']})"
            self.warnings.append(f"{type_.subject(raw)}{id_} is left out: {obstacle}.")
        return not obstacle

    def _name(self, type_: ResourceType, raw: Json) -> None:
        """Choose the name of a resource's object, which is as near to its own as is allowed."""
        name = _object_name(raw)
        if not name or (type_, name) in self._taken:
            name = f"{name or type_.name.replace(' ', '-')}-{digest(raw['id'], length=8)}"
        self._taken.add((type_, name))
        self._objects[type_, raw["id"]] = name

    def _manifest(self, model: type[OpenStackResource], name: str, spec: Json) -> Json:
        return {
            "apiVersion": model.resource.api_version,
            "kind": model.resource.kind,
            "metadata": {"name": name} | self._namespace,
            "spec": self._common | spec,
        }


def _object_name(raw: Json) -> str:
    words = re.findall("[a-z0-9]+", (raw["name"] or "").lower())
    return "-".join(words)[:54].rstrip("-")


def fields(**values: Any) -> Json:
    """Return the fields that are not empty."""
    return {name: value for name, value in values.items() if value not in (None, "", [], {})}


def copied(
    model: type[Model], raw: Json, names: Iterable[str], defaults: Mapping[str, Any] | None = None
) -> Json:
    """Return the fields that have the same names in a spec and in OpenStack.

    They come in the model's order and spelling, without those that are empty or have their default.
    """
    wanted, usual = set(names), defaults or {}
    return fields(
        **{
            field.alias or name: raw.get(name)
            for name, field in model.model_fields.items()
            if name in wanted and raw.get(name) != usual.get(name)
        }
    )
