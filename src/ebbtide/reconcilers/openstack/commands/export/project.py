"""This module reads everything that a project has."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from ebbtide.reconcilers.clients.openstack.clouds import Cloud
from ebbtide.reconcilers.clients.openstack.errors import NotFound
from ebbtide.reconcilers.openstack.engine.reader import list_members, search
from ebbtide.reconcilers.openstack.kinds.catalog import KINDS
from ebbtide.reconcilers.openstack.resources.base import ResourceType, creation_time
from ebbtide.reconcilers.openstack.resources.neutron import NETWORK
from ebbtide.reconcilers.openstack.resources.octavia import POOL
from ebbtide.watchers.resources import Json


@dataclass(frozen=True)
class Project:
    """This holds a project's resources as the cloud returned them."""

    #: This has the project's own resources by type and ID, the oldest first.
    resources: dict[ResourceType, dict[str, Json]]
    #: This has the members of each pool, by the pool's ID.
    members: dict[str, list[Json]]
    #: This has the name of each network that the project can see, by its ID.
    network_names: dict[str, str]

    def all(self, type_: ResourceType) -> list[Json]:
        return list(self.resources.get(type_, {}).values())

    def get(self, type_: ResourceType, id_: str | None) -> Json | None:
        return self.resources.get(type_, {}).get(id_ or "")

    def grouped(self, type_: ResourceType, field: str) -> dict[str, list[Json]]:
        """Return the resources of a type by the value of one of their fields."""
        groups = defaultdict(list)
        for raw in self.all(type_):
            groups[raw[field]].append(raw)
        return groups


async def read_project(cloud: Cloud) -> Project:
    """Read the project, or raise `OpenStackError`. A service that the cloud lacks is skipped."""
    id_, resources = await cloud.project(), {}
    for type_ in dict.fromkeys(type_ for kind in KINDS for type_ in kind.types):
        if await cloud.offers(type_.service):
            with suppress(NotFound):  # Neutron may lack the extension.
                listed = await search(cloud, type_, type_.project_query(id_))
                own = (raw for raw in listed if type_.is_in_project(raw, id_))
                ordered = sorted(own, key=lambda raw: (creation_time(raw), raw["id"]))
                resources[type_] = {raw["id"]: raw for raw in ordered}
    members = {
        pool["id"]: await list_members(cloud, pool) for pool in resources.get(POOL, {}).values()
    }
    names = {raw["id"]: raw["name"] for raw in await search(cloud, NETWORK, {})}
    return Project(resources, members, names)
