"""This module reads the objects that `valuesFrom` and `downstreamResources` name."""

import base64
import json
from dataclasses import dataclass, field
from functools import reduce

from ebbtide.reconcilers.addons.api.addonrelease import HelmReleaseSpec, as_json
from ebbtide.reconcilers.addons.api.options import ValuesKeyRef
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.documents import GoLoader, Unreadable, decode, parse
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.helm.releases.cluster import WorkloadCluster
from ebbtide.reconcilers.helm.releases.redaction import spellings
from ebbtide.reconcilers.helm.releases.values import merged
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.kinds import CONFIG_MAPS, SECRETS
from ebbtide.watchers.resources import Json, Key, Resource

_CONTENT = ("type", "data", "binaryData")
#: A change of these fields needs no upgrade.
_NOT_IN_DIGEST = (
    *("createNamespace", "namespaceLabels", "namespaceAnnotations"),
    *("allowedTargetNamespaceSelector", "source"),
)


@dataclass(repr=False)
class ReleaseInputs:
    """This holds everything that goes into a release, with the referenced objects read."""

    deployment: HelmReleaseSpec
    #: This holds the content of each downstream resource, by kind and name.
    copies: dict[tuple[Resource, str], Json] = field(default_factory=dict)
    #: These are the entries of `valuesFrom` in order, each as text and parsed. Helm gets the text,
    #: because Go reads YAML slightly differently.
    layers: list[tuple[str, Json]] = field(default_factory=list)
    #: These texts come from Secrets, and must appear in no message.
    secrets: set[str] = field(default_factory=set)

    @property
    def digest(self) -> str:
        """Return a digest that changes exactly when the release needs an upgrade."""
        own, source = as_json(self.deployment), self.deployment.source
        options = {name: value for name, value in own.items() if name not in _NOT_IN_DIGEST}
        texts = [text for text, _ in self.layers]
        return digest(source.repo, source.chart, options, texts, list(self.copies.values()))

    @property
    def values(self) -> Json:
        base: Json = json.loads(self.deployment.values)
        return reduce(merged, (values for _, values in self.layers), base)


async def gather(
    management: Client, namespace: str, workload: WorkloadCluster, wanted: HelmReleaseSpec
) -> ReleaseInputs:
    """Read what a release refers to, on both clusters. `namespace` is the HelmOp's."""
    inputs = ReleaseInputs(wanted)
    for each in wanted.downstream_resources:
        resource = SECRETS if each.kind.lower() == "secret" else CONFIG_MAPS
        try:
            raw = await management.get(resource, Key(namespace, each.name))
        except NotFound:
            message = f"downstreamResources: there is no {resource.kind} {namespace}/{each.name}"
            raise Progressing("ReferenceNotFound", message) from None
        inputs.copies[resource, each.name] = content_of(raw)
    for entry in wanted.values_from:
        for resource, ref in (
            (CONFIG_MAPS, entry.config_map_key_ref),
            (SECRETS, entry.secret_key_ref),
        ):
            if ref:
                inputs.layers.append(layer := await _layer(workload, inputs, resource, ref))
                if resource is SECRETS:
                    inputs.secrets.update(spellings(layer[1]))
    return inputs


def content_of(raw: Json) -> Json:
    return {name: raw[name] for name in _CONTENT if name in raw}


async def _layer(
    workload: WorkloadCluster, inputs: ReleaseInputs, resource: Resource, ref: ValuesKeyRef
) -> tuple[str, Json]:
    key = Key(ref.namespace or inputs.deployment.release.namespace, ref.name)
    name, where = ref.key or "values.yaml", f"{resource.kind} {key}"
    raw = inputs.copies.get((resource, ref.name)) or await workload.find(resource, key)
    if raw is None:
        raise Progressing(
            "ReferenceNotFound", f"valuesFrom: there is no {where} on the workload cluster"
        )
    if (value := (raw.get("data") or {}).get(name)) is None:
        raise Progressing("ReferenceNotFound", f"valuesFrom: the {where} has no key {name}")
    try:
        text = decode(base64.b64decode(value) if resource is SECRETS else value.encode())
        documents = [each for each in parse(text, GoLoader) if each is not None]
    except Unreadable:  # Its message may quote the text.
        documents = [""]
    if not all(isinstance(each, dict) for each in documents):
        raise Stalled(
            "InvalidReference", f"valuesFrom: {name} of the {where} is not a YAML mapping"
        )
    return text, reduce(merged, documents, {})
