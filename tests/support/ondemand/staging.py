"""A namespace that wakes on request, with an operator and a waker on the sandbox.

No slice may hold a loopback address. So the wakers' Service has one from a range that is reserved
for documentation, nothing connects to it, and a test reads the slice as an ingress would.
"""

from contextlib import AsyncExitStack

import pytest

from ebbtide.sandbox.processes import free_range
from tests.support import objects as o
from tests.support.ondemand import objects as n
from tests.support.ondemand.wakers import RunningWaker
from tests.support.waiting import eventually

WAKER_ADDRESS, POD_ADDRESS = "192.0.2.1", "192.0.2.100"


class Staging:
    def __init__(self, cluster, home, start, kubeconfigs, stack):
        self.cluster = cluster
        self.wakers = n.endpoint_slice(home, "waker", n.endpoint(WAKER_ADDRESS, pod="waker-a"))
        self.ports = free_range(8)
        self._home, self._start, self._stack = home, start, stack
        self._kubeconfig, self._waker_kubeconfig = kubeconfigs

    async def start(self, **flags):
        own = {"waker_service": f"{self._home}/waker", "waker_ports": self.ports}
        own["kubeconfig"] = self._kubeconfig
        return await self._start(**{k: v for k, v in (own | flags).items() if v is not None})

    async def start_waker(self, **flags):
        running = RunningWaker.running(self._waker_kubeconfig, self.ports, **flags)
        return await self._stack.enter_async_context(running)

    async def shop(self, **spec):
        """Return a new namespace with a Deployment behind an Ingress, and a policy of its own."""
        ns = await self.cluster.namespace()
        spec = {"wakeOnRequest": {}, "gracePeriod": "0s"} | spec
        await self.cluster.create(
            o.deployment(ns, replicas=1), n.service(ns), n.ingress(ns), self.policy(ns, **spec)
        )
        return ns

    def policy(self, ns, **spec):
        return o.policy(ns, namespaces=[ns], **spec)

    async def slices(self, ns):
        found = await self.cluster.list(n.endpoint_slice(ns), labelSelector=n.OURS)
        head = {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice"}
        return {each["metadata"]["name"]: each | head for each in found}

    async def port(self, ns, service="web"):
        """Wait for a Service's slice, and return the waker's port in it."""

        async def found():
            return (await self.slices(ns)).get(f"{service}-ebbtide-v4")

        return (await eventually(found))["ports"][0]["port"]

    async def replicas(self, ns):
        return await self.cluster.replicas(o.deployment(ns))

    async def reaches(self, ns, state):
        await eventually(lambda: self.cluster.state(ns), state)

    async def reported(self, ns, *path):
        found = await self.cluster.sleep_status(ns)
        for step in path:
            found = (found or {}).get(step)
        return found


@pytest.fixture
async def staging(cluster, start, kubeconfig_of):
    kubeconfigs = kubeconfig_of(on_demand=True), kubeconfig_of(on_demand=True, server="waker")
    async with AsyncExitStack() as stack:
        staging = Staging(cluster, await cluster.namespace("home"), start, kubeconfigs, stack)
        await cluster.create(staging.wakers)
        yield staging
