"""This module renders a release's class chart with Helm, and checks the objects in it."""

from pathlib import Path
from typing import Any

from ebbtide.reconcilers.clients.clusterapi import CLASSES
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.stack_models import AppliedObject
from ebbtide.reconcilers.clusterstacks.classes.allowed import ALLOWED, OWNED
from ebbtide.reconcilers.clusterstacks.releases.assets import BadRelease
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.documents import GoLoader, Unreadable, flatten, parse
from ebbtide.reconcilers.helm.program import Helm, HelmError
from ebbtide.watchers.resources import Json, key_of

#: This annotation holds a digest of the rendered object, which changes when a field is removed.
RENDERED = "ebbtide.io/rendered"
MOST_OBJECTS = 200


async def render(helm: Helm, chart: Path, release: ReleaseName, namespace: str) -> list[Json]:
    """Return the chart's objects, with the ClusterClass after its templates.

    Raise `BadRelease` if the chart cannot be rendered, or has an object that is not allowed.
    """
    try:
        options = f"--namespace={namespace}", "--skip-tests"
        text = await helm.run("template", release.family, str(chart), *options)
        objects = [_checked(document, namespace) for document in flatten(parse(text, GoLoader))]
    except (HelmError, Unreadable) as error:
        raise BadRelease(f"{chart.name} cannot be rendered: {error}") from None
    if len(objects) > MOST_OBJECTS:
        raise BadRelease(f"its chart has more than {MOST_OBJECTS} objects")
    if len({status_entry(obj).identity for obj in objects}) < len(objects):
        raise BadRelease("its chart has two objects of one kind and name")
    if not any(obj["kind"] == CLASSES.kind for obj in objects):
        raise BadRelease("its chart has no ClusterClass")
    return sorted(objects, key=lambda obj: obj["kind"] == CLASSES.kind)


def _checked(document: Any, namespace: str) -> Json:
    """Return a rendered document as it is to be applied, or raise `BadRelease`."""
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


def status_entry(obj: Json, **fields: str) -> AppliedObject:
    """Return the entry of `status.resources` for a rendered object."""
    group, _, version = obj["apiVersion"].partition("/")
    return AppliedObject(
        group=group, version=version, kind=obj["kind"], **key_of(obj)._asdict(), **fields
    )
