"""This module turns a project's resources into manifests that import them. It does no I/O.

A spec has every field that the operator would otherwise reset, so that it changes nothing.
"""

from ebbtide.reconcilers.openstack.api.instance_set import InstanceSet
from ebbtide.reconcilers.openstack.api.key_pair import KeyPair
from ebbtide.reconcilers.openstack.api.load_balancer import LoadBalancer
from ebbtide.reconcilers.openstack.api.network import Network
from ebbtide.reconcilers.openstack.api.port import Port
from ebbtide.reconcilers.openstack.api.router import Router
from ebbtide.reconcilers.openstack.api.security_group import SecurityGroup
from ebbtide.reconcilers.openstack.api.server_group import ServerGroup
from ebbtide.reconcilers.openstack.api.volume import Volume
from ebbtide.reconcilers.openstack.commands.export import neutron, nova, octavia
from ebbtide.reconcilers.openstack.commands.export.export import Export
from ebbtide.reconcilers.openstack.commands.export.project import Project
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.neutron import NETWORK, PORT, ROUTER, SECURITY_GROUP
from ebbtide.reconcilers.openstack.resources.nova import SERVER
from ebbtide.reconcilers.openstack.resources.nova_immutable import KEY_PAIR, SERVER_GROUP
from ebbtide.reconcilers.openstack.resources.octavia import LOAD_BALANCER
from ebbtide.watchers.resources import Json


def of_project(project: Project, *, namespace: str | None, common: Json) -> Export:
    """Return the manifests, each after those that it refers to."""
    export = Export(project, namespace=namespace, common=common)
    # Neutron makes the group `default` for every project, and would make it again.
    groups = [raw for raw in project.all(SECURITY_GROUP) if raw["name"] != "default"]
    ports = [raw for raw in project.all(PORT) if not (PORT.users(raw) or PORT.import_obstacle(raw))]
    volumes = [raw for raw in project.all(VOLUME) if nova.stands_alone(raw, project)]
    export.add_all(Network, NETWORK, project.all(NETWORK), neutron.network)
    export.add_all(Router, ROUTER, project.all(ROUTER), neutron.router)
    export.add_all(SecurityGroup, SECURITY_GROUP, groups, neutron.security_group)
    export.add_all(Port, PORT, ports, neutron.port)
    export.add_all(KeyPair, KEY_PAIR, project.all(KEY_PAIR), nova.key_pair)
    export.add_all(ServerGroup, SERVER_GROUP, project.all(SERVER_GROUP), nova.server_group)
    export.add_all(Volume, VOLUME, volumes, nova.volume)
    export.add_all(InstanceSet, SERVER, project.all(SERVER), nova.instance_set)
    export.add_all(LoadBalancer, LOAD_BALANCER, project.all(LOAD_BALANCER), octavia.load_balancer)
    return export
