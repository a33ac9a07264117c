"""Times one HelmOp to 50 clusters beside plain `helm install` of the same releases."""

import asyncio
import json
import statistics
import time

import psutil

from benchmarks.two_clusters import main
from tests.support import chart
from tests.support.addons import charts
from tests.support.addons.team import RELEASE, Team
from tests.support.cluster import Cluster
from tests.support.operator import Program, write_kubeconfig
from tests.support.servers.files import Files
from tests.support.servers.proxy import FaultProxy, writes
from tests.support.waiting import eventually

CONCURRENCY = 4
CIDR = "${ .ClusterValues.Cluster.spec.clusterNetwork.pods.cidrBlocks | first }"


def cidrs(count):
    return {f"c{index}": f"10.{index}.0.0/16" for index in range(count)}


async def plain(team, count, file):
    slots = asyncio.Semaphore(CONCURRENCY)

    async def install(name, cidr):
        async with slots:
            flags = "--create-namespace", f"--set-json=color={json.dumps(cidr)}"
            await team.helm("install", "main", file, *flags, cluster=f"plain-{name}")

    started = time.monotonic()
    await asyncio.gather(*(install(*each) for each in cidrs(count).items()))
    return time.monotonic() - started


async def operated(team, count):
    for name, cidr in cidrs(count).items():
        await team.add_cluster(name, clusterNetwork={"pods": {"cidrBlocks": [cidr]}})
    started = time.monotonic()
    obj = await team.helm_op(on=cidrs(count), helm={"values": {"color": CIDR}}, wait=None)

    async def ready():
        await asyncio.sleep(0.25)
        return await team.cluster.status(obj, "readyClusters")

    await eventually(ready, count, timeout=900)
    seconds = time.monotonic() - started
    assert {name: await team.shown(cluster=name) for name in cidrs(count)} == cidrs(count)
    return seconds


async def measure(sandbox, count, rounds):
    workload = sandbox.workload
    (file := sandbox.directory / "demo.tgz").write_bytes(charts.chart())
    async with (
        Cluster.of(sandbox) as cluster,
        Cluster.of(workload) as remote,
        FaultProxy.before(sandbox) as proxy,
        Files().serving() as files,
    ):
        (repository := charts.Repository(files)).publish()
        user = {"token": chart.token(sandbox, controllers="addons")}
        kubeconfig = write_kubeconfig(sandbox.directory / "operator", proxy.url, user)

        def operator(*flags):
            flags += "--controllers=addons", "--no-leader-elect", f"--helm={sandbox.bin / 'helm'}"
            flags += (f"--helm-concurrency={CONCURRENCY}",)
            return Program.running(kubeconfig, sandbox.directory / "ebbtide.log", *flags)

        times = []
        for number in range(1, rounds + 1):
            team = Team(cluster, await cluster.namespace(), None, workload, remote, repository)
            floor = await plain(team, count, file)
            async with operator() as program:
                await program.ready()
                times.append((floor, await operated(team, count)))
                memory = psutil.Process(program.process.pid).memory_info().rss / 2**20
            print(
                f"{number}: Helm {floor:.1f} s, operator {times[-1][1]:.1f} s in {memory:.0f} MiB"
            )
            if number < rounds:
                await team.clean_up()
        floor, own = map(statistics.median, zip(*times, strict=True))
        print(f"The ratio of the medians is {own / floor:.2f}.")

        proxy.calls.clear()
        async with operator("--addons-resync-period=2s") as team.operator:
            await team.operator.ready()
            await team.passes_again(team.manifest(RELEASE), 3 * count)
            runs = await team.operator.metric("ebbtide_helm_runs_total") or 0
        written = len(proxy.seen(writes()))
        print(
            f"In a restart and {3 * count} more passes: {runs:.0f} runs of Helm, {written} writes."
        )
        return own / floor, runs, written


if __name__ == "__main__":
    main(measure, __doc__, rounds=7)
