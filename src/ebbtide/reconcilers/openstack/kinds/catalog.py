"""This module lists the area's kinds. A new kind is added here, and nowhere else."""

from typing import Any

from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.kinds.instance_set.kind import InstanceSetKind
from ebbtide.reconcilers.openstack.kinds.key_pair import KeyPairKind
from ebbtide.reconcilers.openstack.kinds.load_balancer.kind import LoadBalancerKind
from ebbtide.reconcilers.openstack.kinds.network import NetworkKind
from ebbtide.reconcilers.openstack.kinds.port import PortKind
from ebbtide.reconcilers.openstack.kinds.router import RouterKind
from ebbtide.reconcilers.openstack.kinds.security_group import SecurityGroupKind
from ebbtide.reconcilers.openstack.kinds.server_group import ServerGroupKind
from ebbtide.reconcilers.openstack.kinds.volume import VolumeKind

KINDS: tuple[OpenStackKind[Any, Any], ...] = (
    SecurityGroupKind(),
    InstanceSetKind(),
    LoadBalancerKind(),
    PortKind(),
    VolumeKind(),
    NetworkKind(),
    RouterKind(),
    KeyPairKind(),
    ServerGroupKind(),
)
MODELS = [kind.model for kind in KINDS]
