"""This module caches EndpointSlices, and builds the ones that lead to the wakers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.api.metadata import SHARD
from ebbtide.reconcilers.framework.reconcile.children import owner_reference
from ebbtide.reconcilers.schedules.api.slices import MANAGED_BY, MANAGER, SERVICE_NAME, SLICES
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity

_READY = {"ready": True, "serving": True, "terminating": False}
#: Load balancers on AWS and GKE drop an endpoint that lacks its Pod or its node.
_COPIED = "addresses", "targetRef", "nodeName", "zone"


def slice_key(service: Key, family: str) -> Key:
    # ingress-nginx skips a slice whose name does not begin with the Service's.
    return Key(service.namespace, f"{service.name}-ebbtide-{family.removeprefix('IP')}")


class SliceSpec(NamedTuple):
    """A SliceSpec is what the operator decides about one of its slices."""

    service: Key
    family: str
    #: This maps the name of each of the Service's ports to the waker's port.
    ports: Mapping[str, int]
    endpoints: list[Json]
    owner: Object

    def body(self, shard: str) -> Json:
        # The Service's own labels are not copied, as one may be Argo CD's tracking label.
        labels = {SERVICE_NAME: self.service.name, MANAGED_BY: MANAGER, SHARD: shard}
        owner = owner_reference(self.owner, controller=False)
        key = slice_key(self.service, self.family)
        return {
            "apiVersion": SLICES.api_version,
            "kind": SLICES.kind,
            "metadata": key._asdict() | {"labels": labels, "ownerReferences": [owner]},
            "addressType": self.family,
            "ports": [{"name": n, "protocol": "TCP", "port": p} for n, p in self.ports.items()],
            "endpoints": self.endpoints,
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class Slice(Object):
    """This is anybody's EndpointSlice. Only Ebbtide's own and the wakers' keep their endpoints."""

    service: Key
    family: str
    has_ready: bool
    #: The operator of this shard has added it. It is None if the slice is somebody else's.
    shard: str | None
    ports: Mapping[str, int] | None = None
    endpoints: list[Json] | None = None
    owner_uids: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, wakers: Key, resource: Resource, raw: Json) -> Self:
        metadata, endpoints = raw["metadata"], raw.get("endpoints") or []
        labels = metadata.get("labels", {})
        service = Key(metadata["namespace"], labels.get(SERVICE_NAME, ""))
        # An endpoint that does not say whether it is ready counts as ready.
        ready = [each for each in endpoints if each.get("conditions", {}).get("ready") is not False]
        kept: Json = {"shard": None}
        if labels.get(MANAGED_BY) == MANAGER:
            kept = {
                "shard": labels.get(SHARD, ""),
                "ports": {p.get("name", ""): p.get("port", 0) for p in raw.get("ports") or ()},
                "endpoints": endpoints,
                "owner_uids": tuple(each["uid"] for each in metadata.get("ownerReferences", ())),
            }
        elif service == wakers:
            kept["endpoints"] = ready
        return cls(
            **identity(resource, raw),
            service=service,
            family=raw["addressType"],
            has_ready=bool(ready),
            **kept,
        )

    @property
    def is_ebbtides(self) -> bool:
        return self.shard is not None

    def index(self) -> Iterator[Key]:
        yield self.service

    def has(self, spec: SliceSpec) -> bool:
        """Return whether one of Ebbtide's slices needs no write to be as the spec says."""
        actual = self.service, self.ports, self.endpoints, self.owner_uids
        return actual == (spec.service, spec.ports, spec.endpoints, (spec.owner.uid,))


def waker_endpoints(slices: Iterable[Slice]) -> dict[str, list[Json]]:
    """Return the ready endpoints in the slices of the wakers' Service, by address family."""
    found: dict[str, dict[str, Json]] = {}
    for each in slices:
        for endpoint in each.endpoints or ():
            copy = {name: endpoint[name] for name in _COPIED if name in endpoint}
            found.setdefault(each.family, {})[copy["addresses"][0]] = copy | {"conditions": _READY}
    return {family: [copies[a] for a in sorted(copies)] for family, copies in found.items()}
