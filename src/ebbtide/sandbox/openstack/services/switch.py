"""This module has a driver for Neutron that reports every port as bound and active."""

from typing import Any

from neutron_lib.plugins.ml2 import api


class SandboxMechanismDriver(api.MechanismDriver):
    connectivity = "l2"

    def initialize(self) -> None:
        pass

    def bind_port(self, context: Any) -> None:
        segment = context.segments_to_bind[0][api.ID]
        context.set_binding(segment, "ovs", {"port_filter": True}, status="ACTIVE")
