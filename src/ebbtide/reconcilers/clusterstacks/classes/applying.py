"""Renders a release's class chart, and applies and removes its objects."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ebbtide.reconcilers.clients.clusterapi import CLASSES
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.stack_models import AppliedObject
from ebbtide.reconcilers.clusterstacks.releases.assets import BadRelease
from ebbtide.reconcilers.framework.api.metadata import ADOPT
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.documents import GoLoader, Unreadable, flatten, parse
from ebbtide.reconcilers.framework.runtime.live import find
from ebbtide.reconcilers.helm.program import Helm, HelmError
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, NotFound, NotServed
from ebbtide.watchers.resources import Json, Key, Resource, key_of

OWNED = ("clusterstack.x-k8s.io/instance", "owned")
#: A digest of the rendered object, which tells when a field has left the chart.
RENDERED = "ebbtide.io/rendered"
MOST_OBJECTS = 200

_KINDS = {
    "bootstrap.cluster.x-k8s.io": ["KubeadmConfigTemplate"],
    "controlplane.cluster.x-k8s.io": ["KubeadmControlPlaneTemplate", "KamajiControlPlaneTemplate"],
    "infrastructure.cluster.x-k8s.io": [
        *("OpenStackClusterTemplate", "OpenStackMachineTemplate"),
        *("DockerClusterTemplate", "DockerMachineTemplate", "DockerMachinePoolTemplate"),
        *("Metal3ClusterTemplate", "Metal3MachineTemplate", "Metal3DataTemplate"),
    ],
    "openstack.k-orc.cloud": ["Image"],
}
#: All that a chart may create, in any version. Each is namespaced, and none grants a right.
ALLOWED = {
    (CLASSES.group, CLASSES.kind): CLASSES,
    **{(g, k): Resource(g, "", f"{k.lower()}s", k) for g, kinds in _KINDS.items() for k in kinds},
}


class NotApplied(Exception):
    pass


async def render(helm: Helm, chart: Path, release: ReleaseName, namespace: str) -> list[Json]:
    """Raises `BadRelease`. The ClusterClass comes last, after the templates that it names."""
    try:
        options = f"--namespace={namespace}", "--skip-tests"
        text = await helm.run("template", release.family, str(chart), *options)
        objects = [_checked(document, namespace) for document in flatten(parse(text, GoLoader))]
    except (HelmError, Unreadable) as error:
        raise BadRelease(f"{chart.name} cannot be rendered: {error}") from None
    if len(objects) > MOST_OBJECTS:
        raise BadRelease(f"its chart has more than {MOST_OBJECTS} objects")
    if len({entry(obj).identity for obj in objects}) < len(objects):
        raise BadRelease("its chart has two objects of one kind and name")
    if not any(obj["kind"] == CLASSES.kind for obj in objects):
        raise BadRelease("its chart has no ClusterClass")
    return sorted(objects, key=lambda obj: obj["kind"] == CLASSES.kind)


def _checked(document: Any, namespace: str) -> Json:
    match document:
        case {"apiVersion": str(api), "kind": str(kind), "metadata": {"name": str(name), **rest}}:
            labels, annotations = rest.get("labels") or {}, rest.get("annotations") or {}
        case _:
            raise BadRelease("an object of its chart lacks an apiVersion, a kind or a name")
    if (api.partition("/")[0], kind) not in ALLOWED:
        raise BadRelease(f"its chart has the {kind} {name} of {api}, which no chart may create")
    if not (isinstance(labels, dict) and isinstance(annotations, dict)):
        raise BadRelease(f"the labels and annotations of the {kind} {name} must be mappings")
    metadata = {
        "namespace": namespace,
        "name": name,
        "labels": labels | dict([OWNED]),
        "annotations": annotations | {RENDERED: digest(str(document))},
    }
    return {k: v for k, v in document.items() if k != "status"} | {"metadata": metadata}


def entry(obj: Json, **fields: str) -> AppliedObject:
    group, _, version = obj["apiVersion"].partition("/")
    return AppliedObject(
        group=group, version=version, kind=obj["kind"], **key_of(obj)._asdict(), **fields
    )


def holds(live: Any, wanted: Any) -> bool:
    """Whatever defaults the server has added."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(holds(live.get(name), value) for name, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(live) == len(wanted) and all(map(holds, live, wanted))
    # A webhook in Go drops what is empty.
    return wanted is None or live == wanted or (live is None and not wanted)


class ClassApplier:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def apply(self, obj: Json, *, may_take: bool) -> None:
        """Raises `NotApplied`. It writes only if something differs."""
        applied = entry(obj)
        resource = _resource(applied)
        try:
            live = await self._get(resource, key_of(obj))
            if live and not (may_take or _is_owned(live)):
                raise NotApplied(f"it is somebody else's: set {ADOPT}=true here to take it over")
            if live and "deletionTimestamp" in live["metadata"]:
                raise NotApplied("it is being deleted")
            if not holds(live, obj):
                await self._client.apply(resource, obj)
        except NotServed:
            cure = "install Cluster API and its providers"
            raise NotApplied(f"{resource} is not served in {resource.version}: {cure}") from None
        except ApiError as error:
            raise NotApplied(str(error)) from None

    async def remove(self, applied: AppliedObject, namespace: str) -> None:
        """The namespace is the release's own, whatever its status says."""
        if (applied.group, applied.kind) not in ALLOWED:
            return
        key, resource = Key(namespace, applied.name), _resource(applied)
        if (live := await find(self._client, resource, key)) and _is_owned(live):
            with suppress(NotFound):
                await self._client.delete(resource, key, uid=live["metadata"]["uid"])

    async def _get(self, resource: Resource, key: Key) -> Json | None:
        with suppress(NotFound):
            return await self._client.get(resource, key)
        return None


def _resource(applied: AppliedObject) -> Resource:
    return ALLOWED[applied.group, applied.kind]._replace(version=applied.version)


def _is_owned(live: Json) -> bool:
    return OWNED in live["metadata"].get("labels", {}).items()
