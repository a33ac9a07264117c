"""This module applies, deletes and waits for an add-on's objects on the workload cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from ebbtide.reconcilers.clients.projects import not_served
from ebbtide.reconcilers.clusterstacks.api.inventory import Entry, Identity
from ebbtide.reconcilers.clusterstacks.classes.allowed import OWNED
from ebbtide.reconcilers.clusterstacks.clusteraddons.rendering import NAMESPACE, foreign_namespace
from ebbtide.reconcilers.clusterstacks.releases.stages import CannotEvaluate, Wait
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.helm.releases.cluster import WorkloadCluster
from ebbtide.reconcilers.helm.releases.history import RELEASE_NAME
from ebbtide.reconcilers.helm.releases.redaction import redact, spellings
from ebbtide.watchers.errors import ApiError, Throttled, Unauthorized, Unreachable
from ebbtide.watchers.formats.managedfields import applied_values
from ebbtide.watchers.resources import CRDS, Json, Key, key_of

#: cluster-stack-operator applies under this name. Under any other, a field that a new chart has
#: lost would stay, because that operator would still own it.
FIELD_MANAGER = "kubectl"


class ObjectError(Exception):
    """One object cannot be applied or deleted, though others may. The text is safe to show."""


def is_namespace(entry: Entry) -> bool:
    return entry.identity[:2] == ("", "Namespace")


def is_crd(entry: Entry) -> bool:
    return entry.identity[:2] == (CRDS.group, CRDS.kind)


def is_ours(live: Json) -> bool:
    """Return whether an object still has the add-ons' label, and no Helm release has taken it."""
    labels, annotations = (live["metadata"].get(key) or {} for key in ("labels", "annotations"))
    return OWNED in labels.items() and RELEASE_NAME not in annotations


def fields_digest(live: Json) -> str:
    """Return a digest that changes when somebody changes a field that was applied."""
    if live["kind"] == "Secret":  # What was applied as stringData is stored as data.
        live = live | {"stringData": live.get("data")}
    # The UID salts the digest, so that a Secret's values cannot be guessed from it.
    return digest(live["metadata"]["uid"], applied_values(live, FIELD_MANAGER), length=10)


class Workload:
    """This is one reconcile's access to the add-ons' objects. Its methods raise `ApiError`."""

    def __init__(self, cluster: WorkloadCluster) -> None:
        self._cluster = cluster
        #: These objects are as the API server returned them when this reconcile applied them.
        self.applied: dict[Identity, Json] = {}

    async def find(self, entry: Entry) -> Json | None:
        """Return the live object, or None if it or its kind is certainly absent."""
        resource = await self._cluster.resource_in_any_version(entry.api_version, entry.kind)
        return resource and await self._cluster.find(resource, Key(NAMESPACE, entry.name))

    async def apply(self, manifest: Json) -> Json:
        """Apply an object and return it as it is stored, or raise `ObjectError`."""
        entry, metadata = Entry.of(manifest), manifest["metadata"]
        with _as_object_error(manifest):
            if (resource := await self._cluster.resource(entry.api_version, entry.kind)) is None:
                raise ObjectError(not_served(entry.api_version, entry.kind))
            if resource.namespaced:
                _check_namespace(manifest)
            metadata = metadata | {"namespace": NAMESPACE if resource.namespaced else ""}
            body = manifest | {"metadata": metadata}
            live = await self._cluster.client.apply(resource, body, manager=FIELD_MANAGER)
        self.applied[entry.identity] = live
        return live

    async def find_rendered(self, manifest: Json) -> Json | None:
        """Return the live object that a manifest names, or raise `ObjectError`."""
        with _as_object_error(manifest):
            entry = Entry.of(manifest)
            resource = await self._cluster.resource_in_any_version(entry.api_version, entry.kind)
            if resource and resource.namespaced:
                _check_namespace(manifest)
            return await self.find(entry)

    async def delete(self, live: Json) -> None:
        """Delete an object without waiting for it to go, or raise `ObjectError`."""
        with _as_object_error(live):
            resource = await self._cluster.resource(live["apiVersion"], live["kind"])
            if resource and "deletionTimestamp" not in live["metadata"]:
                await self._cluster.remove(resource, key_of(live), live["metadata"]["uid"])

    async def unmet(self, wait: Wait) -> str:
        """Return a clause that says why a wait is not over, or nothing if it is."""
        objects = {}
        for each in wait.objects:
            if (resource := await self._cluster.resource(each.api_version, each.kind)) is None:
                return not_served(each.api_version, each.kind)
            key = Key((each.namespace or NAMESPACE) if resource.namespaced else "", each.name)
            if (live := await self._cluster.find(resource, key)) is None:
                return f"there is no {each.kind} {key}"
            objects[each.key] = live
        expression = " ".join(wait.conditions.split())[:300]
        try:
            return "" if wait.is_met(objects) else f"`{expression}` is false"
        except CannotEvaluate as error:
            return f"`{expression}` cannot be evaluated: {error}"


def _check_namespace(manifest: Json) -> None:
    if namespace := foreign_namespace(manifest):
        raise ObjectError(f"it names the namespace {namespace}, but add-ons go to {NAMESPACE}")


@contextmanager
def _as_object_error(obj: Json) -> Iterator[None]:
    """Raise an error of the block as `ObjectError`, unless it would strike every object."""
    try:
        yield
    except (Unreachable, Unauthorized, Throttled):
        raise
    except ApiError as error:
        secret = [obj.get("data"), obj.get("stringData")] if obj["kind"] == "Secret" else []
        text = redact(spellings(secret), str(error))
        # The server quotes a whole immutable field, and only then says what is wrong with it.
        raise ObjectError(text if len(text) <= 500 else f"{text[:300]} ... {text[-150:]}") from None
