"""Counts the calls that 200 AWS objects cost until they are Ready, and the writes afterwards."""

import argparse
import asyncio
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from ebbtide.sandbox.control_plane import Sandbox
from tests.support import chart
from tests.support.aws import objects as a
from tests.support.aws.wire import Wire, writes
from tests.support.cluster import Cluster
from tests.support.operator import Program, write_kubeconfig
from tests.support.servers import proxy as kube
from tests.support.waiting import eventually

MOST_CALLS = 10
RESYNCS = 3


def manifests(namespaces, count):
    """The example in each namespace, cut off at `count`."""
    return [obj for namespace in namespaces for obj in a.example(namespace).values()][:count]


def calls_by_stack(wire):
    names = (
        call.parameters["StackName"] for call in wire.calls if call.service == "cloudformation"
    )
    return Counter(name.split("/")[1] if name.startswith("arn:") else name for name in names)


async def count_ready(cluster):
    await asyncio.sleep(1)
    found = [obj for kind in a.KINDS for obj in await cluster.list(a.aws(kind, ""))]
    conditions = [c for obj in found for c in obj["status"].get("conditions", [])]
    return sum(c["type"] == "Ready" and c["status"] == "True" for c in conditions)


async def measure(sandbox, count):
    async with (
        Cluster.of(sandbox) as cluster,
        kube.FaultProxy.before(sandbox) as proxy,
        Wire.before(sandbox.variables["AWS_ENDPOINT_URL"]) as wire,
    ):
        user = {"token": chart.token(sandbox, controllers="aws")}
        kubeconfig = write_kubeconfig(sandbox.directory / "operator", proxy.url, user)
        variables = sandbox.variables | {"AWS_ENDPOINT_URL": wire.url}

        def operator(*flags):
            log, flags = (
                sandbox.directory / "ebbtide.log",
                ("--controllers=aws", "--no-leader-elect", *flags),
            )
            return Program.running(kubeconfig, log, *flags, variables=variables)

        namespaces = [await cluster.namespace() for _ in range(-(-count // len(a.KINDS)))]
        async with operator() as program:
            await program.ready()
            started = time.monotonic()
            await cluster.create(*manifests(namespaces, count))
            await eventually(lambda: count_ready(cluster), count, timeout=1800)
            seconds, calls = time.monotonic() - started, calls_by_stack(wire)
            memory = psutil.Process(program.process.pid).memory_info().rss / 2**20
        print(f"{count} objects were Ready in {seconds:.0f} s, in {memory:.0f} MiB.")
        mean, most = calls.total() / count, max(calls.values())
        print(f"CloudFormation calls for each: mean {mean:.1f}, most {most}.")

        wire.calls.clear()
        proxy.calls.clear()

        async def resyncs():
            await asyncio.sleep(1)
            read = calls_by_stack(wire)
            return len(read) == count and min(read.values()) >= RESYNCS

        async with operator("--aws-resync-period=5s", "--aws-rate-limit=100"):
            await eventually(resyncs, timeout=1800)
        to_aws, to_kubernetes = len(wire.seen(writes)), len(proxy.seen(kube.writes()))
        print(f"Writes afterwards: {to_aws} to AWS, {to_kubernetes} to Kubernetes.")
        return most <= MOST_CALLS and not (to_aws or to_kubernetes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=200)
    count = parser.parse_args().objects
    with (
        tempfile.TemporaryDirectory(prefix="ebbtide-bench-") as directory,
        Sandbox(Path(directory), extras=["aws"]).running(pods=False) as sandbox,
    ):
        if not asyncio.run(measure(sandbox, count)):
            sys.exit(f"The limits are {MOST_CALLS} calls for each, and no write afterwards.")


if __name__ == "__main__":
    main()
