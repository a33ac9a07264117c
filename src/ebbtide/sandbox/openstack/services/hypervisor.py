"""This module adapts Nova's fake hypervisor to restarts and to long runs of tests."""

from typing import Any

from nova import objects
from nova.compute import vm_states
from nova.context import get_admin_context
from nova.virt import fake


class SandboxComputeDriver(fake.FakeDriverWithoutFakeNodes):
    """This driver has room for thousands of servers, and finds them again after a restart."""

    vcpus = 100_000
    memory_mb = 100_000 * 1024
    local_gb = 10_000_000
    capabilities = fake.FakeDriver.capabilities | {"supports_migrate_to_same_host": True}

    def init_host(self, host: str) -> None:
        super().init_host(host)
        admin = get_admin_context()
        for server in objects.InstanceList.get_by_host(admin, host, expected_attrs=["info_cache"]):
            if server.vm_state == vm_states.BUILDING:
                continue
            guest = fake.FakeInstance(server.name, server.power_state, server.uuid)
            self.instances[server.uuid] = guest
            for interface in server.get_network_info():
                self._interfaces[interface["id"]] = interface

    def destroy(
        self, context: object, instance: object, network_info: Any, *more: object, **named: object
    ) -> None:
        super().destroy(context, instance, network_info, *more, **named)
        # A port that the driver still remembers cannot be attached to another server.
        for interface in network_info or ():
            self._interfaces.pop(interface["id"], None)
