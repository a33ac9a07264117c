"""Times 20 servers until they are Ready, beside a direct script, and counts a settled pass."""

import argparse
import asyncio
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from ebbtide.reconcilers.clients.openstack.clouds import THREADS_FOR_A_CLOUD
from ebbtide.sandbox.control_plane import Sandbox
from ebbtide.sandbox.openstack import boot
from tests.support import chart
from tests.support import objects as o
from tests.support.cluster import Cluster
from tests.support.openstack.project import Project
from tests.support.openstack.team import SMALL, Team, example, named
from tests.support.openstack.wire import Wire, writes
from tests.support.operator import Program, write_kubeconfig
from tests.support.servers import proxy as kube
from tests.support.waiting import eventually

MOST_RATIO = 1.25
POLL_SECONDS = 2


async def directly(project, count):
    """The same ports and servers, with as many requests at a time, and one list for each poll."""
    slots = asyncio.Semaphore(THREADS_FOR_A_CLOUD)
    (image,) = await project.list("image", "/images", name=SMALL["imageName"])
    (flavor,) = [
        f for f in await project.list("compute", "/flavors") if f["name"] == SMALL["flavorName"]
    ]
    disk = {
        "uuid": image["id"],
        "source_type": "image",
        "destination_type": "volume",
        "volume_size": 10,
        "volume_type": "ceph-ssd",
        "boot_index": 0,
        "delete_on_termination": True,
    }

    async def create(name):
        address = {
            "network_id": project.network_id,
            "fixed_ips": [{"subnet_id": project.subnet_id}],
        }
        async with slots:
            port = await project.create("network", "/ports", "port", **address)
        server = {
            "name": name,
            "flavorRef": flavor["id"],
            "networks": [{"port": port}],
            "block_device_mapping_v2": [disk],
        }
        async with slots:
            await project.post("compute", "/servers", {"server": server})

    await asyncio.gather(*(create(f"s{number}") for number in range(count)))
    while {s["status"] for s in await project.list("compute", "/servers/detail")} != {"ACTIVE"}:  # noqa: ASYNC110
        await asyncio.sleep(POLL_SECONDS)


class Bench:
    def __init__(self, cluster, session, cloud, wire):
        self._cluster, self._session, self._cloud, self._wire = cluster, session, cloud, wire

    async def team(self):
        project, namespace = (
            Project(self._session, self._cloud, self._wire),
            await self._cluster.namespace(),
        )
        await project.set_up()
        await project.add_network()
        data = {"clouds.yaml": json.dumps(project.clouds)}
        await self._cluster.create(
            o.manifest("v1", "Secret", namespace, "openstack", stringData=data)
        )
        return Team(self._cluster, namespace, None, project)

    async def time_the_script(self, count):
        team = await self.team()
        started = time.monotonic()
        await directly(team.project, count)
        return time.monotonic() - started

    async def time_the_operator(self, count):
        team = await self.team()
        _, instances, _ = example(team.ns)
        del instances["spec"]["sharedConfig"]["securityGroups"]
        instances["spec"]["instanceConfig"] = named(*(f"s{number}" for number in range(count)))
        started = time.monotonic()
        await self._cluster.create(instances)

        async def is_ready():
            await asyncio.sleep(0.2)
            return await self._cluster.condition(instances, "Ready") == "Ready"

        await eventually(is_ready, timeout=1800)
        seconds = time.monotonic() - started
        assert await team.states() == ["ACTIVE"] * count
        return seconds, team, instances


async def measure(sandbox, cloud, count, rounds):
    async with (
        Cluster.of(sandbox) as cluster,
        kube.FaultProxy.before(sandbox) as proxy,
        aiohttp.ClientSession() as session,
        Wire.before(cloud) as wire,
    ):
        user = {"token": chart.token(sandbox, controllers="openstack")}
        kubeconfig = write_kubeconfig(sandbox.directory / "operator", proxy.url, user)
        flags = "--controllers=openstack", "--cluster-name=bench", "--openstack-resync-period=1h"
        bench, floors, times, settled = Bench(cluster, session, cloud, wire), [], [], {}
        async with Program.running(
            kubeconfig, sandbox.directory / "ebbtide.log", *flags
        ) as operator:
            await operator.ready()
            for size in 2, *[count] * rounds:  # The first also warms the services up.
                floors.append(await bench.time_the_script(size))
                seconds, team, instances = await bench.time_the_operator(size)
                times.append(seconds)
                wire.calls.clear()
                proxy.calls.clear()
                team.operator = operator
                await team.reconcile_now(instances)
                written = len(wire.seen(writes)) + len(
                    proxy.seen(kube.writes("instancesets", "secrets"))
                )
                settled[size] = len(wire.calls), written
                print(
                    f"{size} servers: script {floors[-1]:.1f} s, operator {seconds:.1f} s",
                    flush=True,
                )
    ratio = statistics.median(times[1:]) / statistics.median(floors[1:])
    print(f"The ratio of the medians is {ratio:.2f}.")
    for size, (requests, written) in settled.items():
        print(f"A settled pass over {size} servers: {requests} requests, {written} writes.")
    return ratio <= MOST_RATIO and settled[count] == (settled[2][0], 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="ebbtide-bench-") as directory,
        Sandbox(Path(directory)).running(pods=False) as sandbox,
    ):
        cloud = boot.start(sandbox.directory, sandbox.processes, print)
        if not asyncio.run(measure(sandbox, cloud, options.servers, options.rounds)):
            sys.exit(
                f"The limits are a ratio of {MOST_RATIO}, and no write or read for each server."
            )


if __name__ == "__main__":
    main()
