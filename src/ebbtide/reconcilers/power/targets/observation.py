"""This module gathers all that the decisions about one target's resources rest on."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.runtime.errors import ClientError
from ebbtide.reconcilers.power import nodes
from ebbtide.reconcilers.power.drivers.base import (
    CloudResource,
    Driver,
    Power,
    Remark,
    first_refusal,
)
from ebbtide.reconcilers.power.nodes import Node
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.reconcilers.power.targets.cloud import CloudAccess
from ebbtide.reconcilers.power.targets.lists import NodeList, ResourceList, SharedLists
from ebbtide.reconcilers.power.targets.models import MOST_RESOURCES
from ebbtide.reconcilers.power.targets.records import SavedResource
from ebbtide.reconcilers.power.targets.selection import Goal, Intent
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Forbidden

#: A resource is refused for these reasons until a Pod has gone, which no watch reports.
POD_RUNNING, RUNS_OPERATOR = "PodRunning", "RunsOperator"


@dataclass(kw_only=True)
class Observed:
    """This is one resource, with all that is known about it."""

    resource: CloudResource
    driver: Driver
    #: The record has this entry for the resource.
    saved: SavedResource | None = None
    stage: CloudStage
    goal: Goal
    nodes: list[Node] = field(default_factory=list)
    #: This says why the resource must not be stopped now.
    refusal: Remark | None = None
    #: This says why a resource that has been started cannot be used yet.
    not_ready: Remark | None = None


@dataclass
class Observation:
    resources: list[Observed] = field(default_factory=list)
    #: These types could not be listed, so nothing is known about their resources.
    unlisted: dict[str, ClientError] = field(default_factory=dict)
    #: The cloud has not listed the resources of these entries, and has not said that they are gone.
    unreadable: dict[str, ClientError] = field(default_factory=dict)
    #: The resources of these entries no longer exist.
    gone: list[SavedResource] = field(default_factory=list)
    #: The target matches this many resources, which is too many. It is 0 otherwise.
    too_many: int = 0
    #: This says why the Nodes could not be listed.
    nodes_error: ApiError | None = None

    @property
    def listed(self) -> list[CloudResource]:
        return [each.resource for each in self.resources]


@dataclass(frozen=True, kw_only=True)
class Observer:
    """An Observer reads a cloud and the cluster, and writes to neither."""

    client: Client
    access: CloudAccess
    lists: SharedLists
    #: A list must have begun at this time on the event loop's clock, or later.
    since: float
    #: This returns whether another target's record has a saved size for a resource.
    is_saved_elsewhere: Callable[[CloudResource], bool] = lambda _: False

    async def observe(
        self, intent: Intent, record: Mapping[str, SavedResource], now: datetime
    ) -> Observation:
        """Return the resources that the target selects, and those of its record that exist."""
        observation, selector = Observation(), intent.selector
        found: list[tuple[CloudResource, SavedResource | None]] = []
        types = {each.type for each in record.values()}.union(selector.types if selector else ())
        for type_ in sorted(types):
            try:
                found += await self._find(self.access.drivers[type_], intent, record)
            except ClientError as error:
                observation.unlisted[type_] = error
        await self._look_for_missing(observation, record, {e.key for _, e in found if e})
        if len(found) > MOST_RESOURCES:
            observation.too_many = len(found)
            found = [(resource, saved) for resource, saved in found if saved]

        cluster = NodeList(())
        try:
            if any(_may_be_nodes(*each) for each in found):
                cluster = await self._nodes()
        except ApiError as error:  # This must not delay a start.
            observation.nodes_error = error
        for resource, saved in found:
            driver, own = self.access.drivers[resource.type], cluster.of(resource)
            stage = saved.stage if saved else CloudStage.NODES if own else driver.stage
            goal = intent.goal(resource, stage, now)
            seen = Observed(
                resource=resource, driver=driver, saved=saved, stage=stage, goal=goal, nodes=own
            )
            if selector:
                seen.refusal = selector.refusal(resource) or self._refusal_in_cluster(seen)
            if goal is Goal.SLEEP and resource.power is Power.ON and not seen.refusal:
                seen.refusal = await self._pod_that_would_be_lost(seen, observation.nodes_error)
            observation.resources.append(seen)
        await self._check_readiness(observation)
        return observation

    async def _find(
        self, driver: Driver, intent: Intent, record: Mapping[str, SavedResource]
    ) -> list[tuple[CloudResource, SavedResource | None]]:
        """Return the resources of one type, each with its entry in the record."""
        entries = [each for each in record.values() if each.type == driver.type]
        listed = await self._list(driver, untagged=False)
        if not all(map(listed.find, entries)):  # One may have lost its tag, and must still wake.
            listed = await self._list(driver, untagged=True)
        found: dict[str, tuple[CloudResource, SavedResource | None]] = {}
        if selector := intent.selector:
            found |= {r.id: (r, None) for r in listed.tagged(selector.owner) if selector.claims(r)}
        found |= {r.id: (r, saved) for saved in entries if (r := listed.find(saved))}
        return [found[id_] for id_ in sorted(found)]

    async def _look_for_missing(
        self, observation: Observation, record: Mapping[str, SavedResource], found: Container[str]
    ) -> None:
        """For each entry that is missing from the lists, ask whether its resource was deleted."""

        async def ask(key: str, saved: SavedResource) -> None:
            try:
                await self.access.drivers[saved.type].confirm_gone(saved.id)
                observation.gone.append(saved)
            except ClientError as error:
                observation.unreadable[key] = error

        # One after another, the timeouts of a cell that is down would delay every other start.
        async with asyncio.TaskGroup() as tasks:
            for key, saved in record.items():
                if saved.key not in found and saved.type not in observation.unlisted:
                    tasks.create_task(ask(key, saved))

    async def _list(self, driver: Driver, *, untagged: bool) -> ResourceList:
        async def read() -> ResourceList:
            return ResourceList(await driver.find(untagged=untagged))

        key = self.access.identity, driver.type, driver.variant, untagged
        return await self.lists.get(key, read, since=self.since)

    async def _nodes(self) -> NodeList:
        async def read() -> NodeList:
            return NodeList(await nodes.list_nodes(self.client))

        return await self.lists.get(nodes.NODES, read, since=self.since)

    def _refusal_in_cluster(self, seen: Observed) -> Remark | None:
        return first_refusal(
            (
                any(node.is_control_plane for node in seen.nodes),
                "ControlPlane",
                "It runs this cluster's control plane.",
            ),
            (
                any(node.is_of_cluster_api for node in seen.nodes),
                "GroupMember",
                "It is a machine of Cluster API, whose health check would replace it.",
            ),
            (
                not seen.saved and self.is_saved_elsewhere(seen.resource),
                "StoppedByOtherTarget",
                "Another sleep target has saved its size, and has yet to wake it.",
            ),
        )

    async def _pod_that_would_be_lost(
        self, seen: Observed, nodes_error: ApiError | None
    ) -> Remark | None:
        if not _may_be_nodes(seen.resource, seen.saved):
            return None
        try:
            if nodes_error:
                raise nodes_error
            pod = await nodes.first_pod_on(self.client, seen.nodes)
        except Forbidden as error:
            return Remark("NodesUnknown", f"Ebbtide cannot tell whether Pods run on it: {error}")
        if pod is None:
            return None
        return Remark(RUNS_OPERATOR if pod.is_operator else POD_RUNNING, f"It is kept up by {pod}.")

    async def _check_readiness(self, observation: Observation) -> None:
        """Set `not_ready` on each resource that has been started for the morning."""
        started = defaultdict[Driver, list[Observed]](list)
        for seen in observation.resources:
            if seen.saved and seen.goal is Goal.WAKE and seen.resource.power is Power.ON:
                started[seen.driver].append(seen)
        for driver, group in started.items():
            resources = [seen.resource for seen in group]
            try:
                remarks = await driver.not_ready(resources)
            except ClientError as error:
                unknown = Remark("ReadinessUnknown", str(error))
                remarks = {each.id: unknown for each in resources}
            for seen in group:
                missing = None if observation.nodes_error else _missing_nodes(seen)
                seen.not_ready = remarks.get(seen.resource.id) or missing


def _may_be_nodes(resource: CloudResource, saved: SavedResource | None) -> bool:
    return bool(resource.machines or resource.node_label or (saved and saved.nodes))


def _missing_nodes(seen: Observed) -> Remark | None:
    """Say how many Nodes have yet to be Ready, if the resource had some when it was stopped."""
    assert seen.saved is not None
    wanted = min(seen.saved.nodes, seen.resource.size.get("desired", 1))
    ready = sum(node.is_ready for node in seen.nodes)
    message = f"It has {ready} of {counted(wanted, 'Node')} Ready."
    return Remark("NodesNotReady", message) if ready < wanted else None
