"""The cluster as it is seen from outside its machine."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager, contextmanager

import aiohttp
from platformdirs import user_cache_path

from ebbtide.sandbox import tools
from tests.support.cluster import Cluster, Refused, collection
from tests.support.node.commands import PATIENCE
from tests.support.node.machine import Machine
from tests.support.waiting import eventually


async def patiently(probe, expected=...):
    """`eventually`, for a node: it waits for minutes, and leaves the CPU to the Pods."""

    async def unhurried():
        await asyncio.sleep(0.2)
        return await probe()

    return await eventually(unhurried, expected, timeout=PATIENCE / 2)


class NodeCluster(Cluster):
    async def request(self, method, url, body=None, **params):
        # For a moment after a CRD is installed, the server answers 429 for its kind.
        async with asyncio.timeout(PATIENCE):
            while True:
                try:
                    return await super().request(method, url, body, **params)
                except Refused as refusal:
                    if refusal.status != 429:
                        raise
                await asyncio.sleep(0.5)

    async def text(self, url):
        async with self._session.get(url) as response:
            if not response.ok:
                raise Refused(response.status, await response.text())
            return await response.text()

    @asynccontextmanager
    async def watching(self, obj):
        """Every later version of one object, with none left out."""
        selector = {"fieldSelector": f"metadata.name={obj['metadata']['name']}"}
        listing = await self.request("GET", collection(obj), **selector)
        since = {"watch": "true", "resourceVersion": listing["metadata"]["resourceVersion"]}
        async with self._session.get(collection(obj), params=selector | since) as response:
            response.raise_for_status()
            yield (json.loads(line)["object"] async for line in response.content)


class Node:
    def __init__(self, machine, images):
        self.machine = machine
        self.images = images

    @classmethod
    @contextmanager
    def running(cls, directory, images):
        """With the operator's image loaded, and no CRDs."""
        # The machine has no network, so whatever needs one comes first.
        programs, operator = tools.install(print), images.archive(images.operator)
        with Machine.running(directory) as machine:
            machine.variables["PATH"] = f"{programs}:{machine.variables['PATH']}"
            machine.variables["KUBECONFIG"] = str(directory / "control-plane/kubeconfig")
            machine.run(
                *("env", f"XDG_CACHE_HOME={user_cache_path()}"),
                *(sys.executable, "-m", "tests.support.node.boot"),
                *(directory, images.archive(images.pause)),
            )
            machine.run("ctr", "--namespace=k8s.io", "images", "import", operator)
            yield cls(machine, images)

    @asynccontextmanager
    async def cluster(self):
        async with aiohttp.ClientSession(
            "http://localhost",
            connector=aiohttp.UnixConnector(str(self.machine.directory / "api.sock")),
            timeout=aiohttp.ClientTimeout(total=PATIENCE),
        ) as session:
            yield NodeCluster(session)

    async def run(self, *command):
        return await asyncio.to_thread(self.machine.run, *command)

    def describe(self):
        """For the report of a failure."""
        operator = "--namespace=ebbtide-system", "--selector=app.kubernetes.io/name=ebbtide"
        questions = [
            ("get", "pods,events", "--all-namespaces"),
            ("logs", *operator, "--prefix", "--tail=40", "--ignore-errors"),
        ]
        answers = [self.machine.run("kubectl", *question) for question in questions]
        return "\n".join([*answers, self.machine.last_log_lines()])

    @asynccontextmanager
    async def cordoned(self):
        """No new Pod starts within the block."""
        await self.run("kubectl", "cordon", "node")
        try:
            yield
        finally:
            await self.run("kubectl", "uncordon", "node")

    async def kill(self, pod):
        """SIGKILL, which the API has no way to send without a SIGTERM first."""
        [container] = pod["status"]["containerStatuses"]
        task = container["containerID"].removeprefix("containerd://")
        await self.run("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", task)
