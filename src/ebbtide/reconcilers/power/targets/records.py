"""This module keeps the record of what a sleep target has stopped, and at what size.

A record is a cluster-scoped object. So no team can forge one, and it outlasts its namespace and the
operator's. It exists only while something is asleep. Its fields are a stored format.
"""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from typing import Literal

from pydantic import Field

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.metadata import DEFAULT_SHARD, SHARD
from ebbtide.reconcilers.framework.api.models import Column, CustomResource, StatusModel
from ebbtide.reconcilers.framework.api.objects import CachedObject
from ebbtide.reconcilers.framework.api.permissions import WATCH_AND_PATCH, Permission
from ebbtide.reconcilers.framework.api.status import Status, merge_patch
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.reconcile.reconciler import FINALIZER
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.resources import Json, Key


class SavedResource(StatusModel):
    type: str
    """The resource is of this type."""
    id: str
    """The cloud knows the resource by this ID."""
    uid: str
    """This ID stays with the resource if it is renamed, and no later resource gets it."""
    stage: CloudStage
    """The resource stops and starts in this stage."""
    size: dict[str, int] = Field(default_factory=dict)
    """The resource had this size before it was stopped. A switch is written as 0 or 1."""
    instance_types: dict[str, int] | None = None
    """This counts the resource's machines by their type, as they were before it was stopped."""
    nodes: int = 0
    """This many of the cluster's Nodes belonged to the resource before it was stopped."""
    state: Literal["Stopping", "Asleep", "Starting", "Started", "Refused", "GaveUp"] = "Stopping"
    """`Stopping`, `Asleep` and `Starting` are the usual steps. `Started` means that the resource
    runs but is not ready yet. `Refused` means that the cloud has refused to stop it. `GaveUp` means
    that it did not stop, or did not stay stopped. In `Refused` or `GaveUp`, it is not stopped again
    in the same night."""
    restarts_at: Time | None = None
    """The cloud will start the resource by itself at this time."""
    undone: int = 0
    """Something else has started the resource this many times tonight."""
    tries: int = 0
    """Ebbtide has asked the cloud this many times for the present stop or start."""
    tried_at: Time | None = None
    """Ebbtide last asked the cloud at this time. In the state `Started`, this is when Ebbtide first
    saw the resource running."""
    reason: str = ""
    """This word says why the last try has failed."""
    message: str = ""
    """This explains the reason to people."""

    @property
    def key(self) -> str:
        return f"{self.type}/{self.id}"


class RecordSpec(StatusModel):
    namespace: str
    """The sleep target is in this namespace."""
    target: str
    """The sleep target has this name."""
    location: str
    """The resources are in this account or project, and this region."""
    access: dict[str, str] = Field(default_factory=dict)
    """Ebbtide reaches that location with these settings, such as a role. None of them is secret."""
    wake_order: int = 0
    """The sleep target had this wake order."""
    reconcile_at: str = ""
    """The sleep target's annotation `ebbtide.io/reconcile-at` had this value."""
    resources: dict[str, SavedResource] = Field(default_factory=dict)
    """These are the resources to wake. Each key is TYPE/ID."""

    @property
    def target_key(self) -> Key:
        return Key(self.namespace, self.target)

    def required_access(self, name: str) -> str:
        """Return one of the settings in `access`, or raise `Stalled` if somebody has removed it."""
        if name not in self.access:
            message = f"Nothing is changed until the sleep record has spec.access.{name} again."
            raise Stalled("RecordUnreadable", message)
        return self.access[name]

    def to_json(self) -> Json:
        # The server fills in the defaults, so they are sent too, or each would look like a change.
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class RecordResource(CustomResource):
    """This is the base of the models of the sleep records."""

    columns = (
        Column("Namespace", ".spec.namespace"),
        Column("Target", ".spec.target"),
        Column("Location", ".spec.location"),
        Column("Age", ".metadata.creationTimestamp", "date"),
    )

    spec: RecordSpec
    """The spec lists what is asleep. Only Ebbtide should write it."""

    @classmethod
    def permission(cls) -> Permission:
        return Permission(cls.resource, (*WATCH_AND_PATCH, "create", "delete"))


class RecordObject(CachedObject[RecordSpec, Status]):
    """This is a sleep record as an informer keeps it."""

    @property
    def target_key(self) -> Key:
        return Key(self.raw_spec["namespace"], self.raw_spec["target"])

    def index(self) -> Iterable[Hashable]:
        """Return the location and the lasting ID of each resource that has a saved size."""
        spec = self.spec
        return [(spec.location, r.uid) for r in spec.resources.values() if r.size] if spec else ()


def record_key(target: Key) -> Key:
    """Return the key of a target's record, which a restored copy of the target finds again."""
    name = f"{target.namespace}.{target.name}"
    return Key("", name if len(name) <= 253 else f"{target.namespace}.{digest(target.name)}")


class SleepRecord:
    """This reads and writes the record of one target. A write fails if another has come between."""

    def __init__(
        self, client: Client, model: type[RecordResource], target: Key, stored: RecordObject | None
    ) -> None:
        """Raise `Stalled` if the stored record cannot be read."""
        if stored and stored.spec is None:
            message = f"Nothing is changed until {stored} is repaired: {stored.problem}."
            raise Stalled("RecordUnreadable", message)
        self._client = client
        self._model = model
        self._key = record_key(target)
        self.stored = stored

    @classmethod
    async def read(cls, client: Client, model: type[RecordResource], target: Key) -> "SleepRecord":
        """Read the record from the API server, because a cache may lack what was just stopped."""
        try:
            raw = await client.get(model.resource, record_key(target))
        except NotFound:
            return cls(client, model, target, None)
        return cls(client, model, target, RecordObject.from_json(model, raw))

    @property
    def spec(self) -> RecordSpec | None:
        return self.stored.spec if self.stored else None

    @property
    def resources(self) -> Mapping[str, SavedResource]:
        return self.spec.resources if self.spec else {}

    @property
    def is_deleting(self) -> bool:
        return self.stored is not None and self.stored.is_deleting

    async def write(self, spec: RecordSpec, shard: str) -> None:
        """Store the spec if it has changed, or delete the record if it has no resource left."""
        client, resource, stored = self._client, self._model.resource, self.stored
        labels = {SHARD: None if shard == DEFAULT_SHARD else shard}
        if not spec.resources:
            await self._delete()
            return
        if stored is None:
            # With the finalizer, deleting a record or its CRD wakes the resources first.
            metadata = {"name": self._key.name, "finalizers": [FINALIZER]}
            head = {"apiVersion": resource.api_version, "kind": resource.kind}
            body: Json = {"metadata": metadata | {"labels": merge_patch({}, labels)}}
            raw = await client.create(resource, head | body | {"spec": spec.to_json()})
        elif (patch := merge_patch(stored.raw_spec, spec.to_json())) or stored.shard != shard:
            body = {"metadata": {"labels": labels}, "spec": patch}
            if not (FINALIZER in stored.finalizers or stored.is_deleting):
                body["metadata"]["finalizers"] = [*stored.finalizers, FINALIZER]
            raw = await client.patch(resource, self._key, body, version=stored.resource_version)
        else:
            return
        self.stored = RecordObject.from_json(self._model, raw)

    async def _delete(self) -> None:
        if stored := self.stored:
            client, resource = self._client, self._model.resource
            # The resources go in the first write, in case the process dies before the second.
            others = [name for name in stored.finalizers if name != FINALIZER]
            patch = {"metadata": {"finalizers": others}, "spec": {"resources": None}}
            version = stored.resource_version
            with suppress(NotFound):
                if self.resources or FINALIZER in stored.finalizers:
                    raw = await client.patch(resource, self._key, patch, version=version)
                    version = raw["metadata"]["resourceVersion"]
                await client.delete(resource, self._key, uid=stored.uid, version=version)
        self.stored = None
