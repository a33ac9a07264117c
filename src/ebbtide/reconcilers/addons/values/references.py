"""This module reads the control plane and the infrastructure cluster that a Cluster refers to."""

import asyncio
from collections.abc import Iterator
from typing import NamedTuple

from ebbtide.reconcilers.addons.api.clusters import Cluster, for_templates
from ebbtide.reconcilers.clients import clusterapi
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden, NotFound
from ebbtide.watchers.resources import Json, Key, Resource

_FIELDS = {"ControlPlane": "controlPlaneRef", "InfrastructureCluster": "infrastructureRef"}


class ClusterReference(NamedTuple):
    #: Templates find the object under this key of `.ClusterValues`.
    field: str
    #: The resource has no version, which is read from its CRD.
    resource: Resource
    name: str


class ReferencedObjects(NamedTuple):
    documents: dict[str, Json]
    #: This says why an object is absent, if the administrator can fix that.
    hint: str


def references(cluster: Cluster) -> Iterator[ClusterReference]:
    for field, path in _FIELDS.items():
        if ref := clusterapi.reference(cluster.document, path):
            yield ClusterReference(field, ref.resource._replace(version=""), ref.key.name)


class ReferenceReader:
    """This reads referenced objects once a period. Their kinds are unknown, so none is watched."""

    def __init__(self, client: Client, period: float) -> None:
        self._client = client
        self._period = period
        self._expires = 0.0
        self._versions: dict[Resource, str] = {}
        self._read: dict[tuple[str, ClusterReference], Json | None] = {}

    async def of(self, cluster: Cluster) -> ReferencedObjects:
        """Return what a Cluster refers to. Raise `ApiError` if it is unknown whether one exists."""
        if (now := asyncio.get_running_loop().time()) >= self._expires:
            self._expires, self._versions, self._read = now + self._period, {}, {}
        documents, hint = {}, ""
        for ref in references(cluster):
            key = cluster.uid, ref
            if key not in self._read:
                self._read[key] = await self._try(ref, cluster.key.namespace)
            if document := self._read[key]:
                documents[ref.field] = document
            elif document is None:
                hint = f" ({ref.field} is absent, as the operator may not get {ref.resource})"
        return ReferencedObjects(documents, hint)

    async def _try(self, ref: ClusterReference, namespace: str) -> Json | None:
        """Return the object, an empty one if there is none, or None if reading it is forbidden."""
        try:
            return await self._get(ref, namespace)
        except NotFound:
            return {}
        except Forbidden:
            return None

    async def _get(self, ref: ClusterReference, namespace: str) -> Json:
        if not (version := self._versions.get(ref.resource)):
            version = await clusterapi.storage_version(self._client, ref.resource)
            self._versions[ref.resource] = version
        resource = ref.resource._replace(version=version)
        raw = await live.find(self._client, resource, Key(namespace, ref.name))
        return for_templates(raw) if raw else {}
