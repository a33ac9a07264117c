"""This module finds the Nodes that a cloud resource stands for, and the Pods that keep them up.

A cloud ends a machine without asking about disruption budgets, and nothing wakes a cluster whose
operator has no node. So a machine is stopped only when no Pod would be lost with it.
"""

from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import aclosing
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.api.permissions import Permission
from ebbtide.watchers.client import Client
from ebbtide.watchers.kinds import PODS
from ebbtide.watchers.resources import Json, Key, Resource, key_of

NODES = Resource("", "v1", "nodes", "Node", namespaced=False)
#: The functions of this module need these permissions.
NODE_PERMISSIONS = (Permission(NODES, ("list",)), Permission(PODS, ("list",)))

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_OPERATOR_LABEL = "app.kubernetes.io/name", "ebbtide"


class Node(NamedTuple):
    """This is what Ebbtide needs to know about a Node."""

    name: str
    #: The cloud knows the machine by this ID, which ends the Node's `providerID`.
    machine: str
    labels: Mapping[str, str]
    is_ready: bool
    is_of_cluster_api: bool

    @classmethod
    def from_json(cls, raw: Json) -> Self:
        metadata, conditions = raw["metadata"], raw.get("status", {}).get("conditions", ())
        return cls(
            name=metadata["name"],
            machine=raw.get("spec", {}).get("providerID", "").rpartition("/")[2],
            labels=metadata.get("labels", {}),
            is_ready=any(
                (each["type"], each["status"]) == ("Ready", "True") for each in conditions
            ),
            is_of_cluster_api="cluster.x-k8s.io/machine" in metadata.get("annotations", {}),
        )

    @property
    def is_control_plane(self) -> bool:
        return "node-role.kubernetes.io/control-plane" in self.labels


class PodOnNode(NamedTuple):
    """This Pod would be lost with its node."""

    key: Key
    node: str
    is_operator: bool

    def __str__(self) -> str:
        whose = "Ebbtide's own " if self.is_operator else ""
        return f"{whose}Pod {self.key} on the node {self.node}"


async def list_nodes(client: Client, selector: str = "") -> list[Node]:
    query = {"labelSelector": selector} if selector else None
    return [Node.from_json(raw) async for raw in client.items(NODES, query=query)]


async def pods_on(client: Client, nodes: Iterable[Node]) -> AsyncGenerator[PodOnNode, None]:
    """Yield the unfinished Pods on these nodes, without those that every node has for itself."""
    for node in nodes:
        query = {"fieldSelector": f"spec.nodeName={node.name},{_UNFINISHED}"}
        async for raw in client.items(PODS, query=query):
            metadata = raw["metadata"]
            is_operator = _OPERATOR_LABEL in metadata.get("labels", {}).items()
            # A static Pod's owner is its Node.
            owners = {owner["kind"] for owner in metadata.get("ownerReferences", ())}
            if is_operator or owners.isdisjoint(("DaemonSet", "Node")):
                yield PodOnNode(key_of(raw), node.name, is_operator)


async def first_pod_on(client: Client, nodes: Iterable[Node]) -> PodOnNode | None:
    """Return one Pod that keeps these nodes up, or None if there is none."""
    async with aclosing(pods_on(client, nodes)) as pods:
        return await anext(pods, None)
