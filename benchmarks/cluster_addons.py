"""Times a stack's add-ons on 50 clusters beside `helm template | kubectl apply --server-side`."""

import asyncio
import os
import statistics
import time
from functools import partial

import psutil

from benchmarks.two_clusters import main
from ebbtide.reconcilers.helm import archives
from ebbtide.reconcilers.helm.program import RENDERERS
from tests.support import chart, objects
from tests.support.cluster import Cluster
from tests.support.clusterstacks import releases
from tests.support.clusterstacks.team import ADDON, RELEASE
from tests.support.clusterstacks.workloads import Team
from tests.support.operator import Program, write_kubeconfig
from tests.support.servers.proxy import FaultProxy, writes
from tests.support.waiting import eventually

STAGES = "cni", "metrics", "csi", "ccm"
#: The scs stack has 53 objects in four stages.
OBJECTS_IN_A_STAGE = 13
VALUES = "values: |\n  name: {{ .Cluster.metadata.namespace }}-{{ .Cluster.metadata.name }}"


def addons():
    """All clusters share one API server, so each object has its cluster's name in its own."""

    def of(stage):
        name = f"{{{{ .Values.name }}}}-{stage}"
        configs = (
            objects.manifest("v1", "ConfigMap", "", f"{name}-{number}", data={"text": "x" * 1000})
            for number in range(OBJECTS_IN_A_STAGE - 1)
        )
        return releases.chart(objects.deployment("", name, 0), *configs, overwrite=VALUES)

    return releases.stages("v1", **{stage: of(stage) for stage in STAGES})


async def piped(workload, charts, names, concurrency):
    """The values are given, so this pays nothing for rendering them, or for checking readiness."""
    slots = asyncio.Semaphore(concurrency)
    variables = {"HOME": str(charts.parent), "KUBECONFIG": str(workload.kubeconfig)}

    async def start(program, *arguments, **streams):
        command = workload.bin / program, *arguments, "--namespace=kube-system"
        return await asyncio.create_subprocess_exec(*command, env=variables, **streams)

    async def install(name):
        async with slots:
            for stage in STAGES:
                reader, writer = os.pipe()
                template = "template", "cluster-addon", charts / stage, f"--set=name={name}"
                apply = "apply", "--server-side", "--force-conflicts", "--validate=false", "-f", "-"
                both = (
                    await start("helm", *template, stdout=writer),
                    await start("kubectl", *apply, stdin=reader, stdout=asyncio.subprocess.DEVNULL),
                )
                for end in reader, writer:
                    os.close(end)
                assert [await each.wait() for each in both] == [0, 0]

    started = time.monotonic()
    await asyncio.gather(*map(install, names))
    return time.monotonic() - started


async def operated(team, count):
    """The time runs from the release's creation until every ClusterAddon is Ready."""
    for number in range(count):
        await team.add_cluster(f"c{number}")
    started = time.monotonic()
    await team.offer("v1", addons())

    async def ready():
        await asyncio.sleep(0.25)
        metric, labels = "ebbtide_object_condition", {"kind": ADDON, "type": "Ready"}
        return await team.operator.metric(metric, namespace=team.ns, **labels)

    await eventually(ready, count, timeout=900)
    seconds = time.monotonic() - started
    assert len(await team.present()) == count * len(STAGES) * (OBJECTS_IN_A_STAGE - 1)
    return seconds


async def settled(team, operator, proxy, count):
    """Return the runs of Helm and the writes, to either cluster, in a restart and three resyncs."""

    async def versions():
        found = [
            await team.remote.list(team.there("", *kind))
            for kind in (("ConfigMap",), ("Deployment", "apps/v1"))
        ]
        return {each["metadata"]["resourceVersion"] for listed in found for each in listed}

    # A release renders its class at each resync, whatever the number of its Clusters.
    await team.annotate(team.of(RELEASE), "ebbtide.io/paused", "true")
    before = await versions()
    proxy.calls.clear()
    async with operator(team, "--clusterstacks-resync-period=5s") as team.operator:
        await team.operator.ready()
        await eventually(lambda: team.passes(team.addon))
        await team.passes_again(team.addon, 3 * count)
        runs = await team.renderings()
    return runs, len(proxy.seen(writes("clusteraddons", "clusters"))) + len(
        await versions() - before
    )


async def measure(sandbox, count, rounds):
    workload, charts = sandbox.workload, sandbox.directory / "charts"
    (file := sandbox.directory / "addons.tgz").write_bytes(addons()[1][releases.addon_name()])
    archives.unpack(file, charts)
    async with (
        Cluster.of(sandbox) as cluster,
        Cluster.of(workload) as remote,
        FaultProxy.before(sandbox) as proxy,
    ):
        user = {"token": chart.token(sandbox, controllers="clusterstacks", cluster_addons=True)}
        kubeconfig = write_kubeconfig(sandbox.directory / "operator", proxy.url, user)

        def operator(team, *flags):
            flags += "--controllers=clusterstacks", "--cluster-addons", "--no-leader-elect"
            flags += "--local", f"--release-dir={team.directory}", f"--helm={sandbox.bin / 'helm'}"
            return Program.running(kubeconfig, sandbox.directory / "ebbtide.log", *flags)

        times = []
        for number in range(1, rounds + 1):
            ns = await cluster.namespace()
            team = Team(cluster, ns, None, sandbox.directory / ns, workload, remote)
            # The operator renders two charts at a time, and applies to all clusters at once.
            floors = [
                await piped(workload, charts, [f"p{n}-{ns}-{i}" for i in range(count)], n)
                for n in (RENDERERS, count)
            ]
            async with operator(team) as team.operator:
                await team.operator.ready()
                times.append((min(floors), await operated(team, count)))
                memory = psutil.Process(team.operator.process.pid).memory_info().rss / 2**20
                # Each ClusterAddon's last write brings one more reconcile, which must be over.
                await eventually(
                    partial(team.operator.metric, "controller_runtime_active_workers"), 0
                )
            print(
                f"{number}: piped {floors[0]:.1f} s ({RENDERERS} at a time) and {floors[1]:.1f} s "
                f"({count} at a time), operator {times[-1][1]:.1f} s in {memory:.0f} MiB"
            )
            if number < rounds:
                await team.clean_up()
                await cluster.clean_up()
        floor, own = map(statistics.median, zip(*times, strict=True))
        print(f"The ratio of the medians is {own / floor:.2f}.")
        runs, written = await settled(team, operator, proxy, count)
        print(
            f"In a restart and {3 * count} reconciles: {runs:.0f} runs of Helm, {written} writes."
        )
        return own / floor, runs, written


if __name__ == "__main__":
    main(measure, __doc__, rounds=3)
