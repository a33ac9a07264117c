"""One namespace with too many overrides and another with huge Deployments, beside quiet teams.

It is the first part of `make bench-load`. `docs/performance.md` gives the method and the figures.
"""

import asyncio
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import uvloop

from benchmarks.sleep_and_wake import deployment, peak_mib, sixteen_at_a_time
from benchmarks.vitals import Vitals
from ebbtide.sandbox.control_plane import Sandbox
from tests.support import objects as o
from tests.support.cluster import Cluster, collection
from tests.support.operator import Program
from tests.support.waiting import eventually

OVERRIDES = 2000
EDITS_A_SECOND = 10
QUIET_TEAMS = 20
MOST_SECONDS_TO_WAKE = 1.0
LARGE_DEPLOYMENTS = 250
MOST_MIB = 150


def stamp(when):
    return when.strftime("%Y-%m-%dT%H:%M:%SZ")


def running(sandbox):
    log = sandbox.directory / "log" / "ebbtide.log"
    return Program.running(sandbox.kubeconfig, log, "--operator-namespace=default")


async def noisy_tenant(sandbox, cluster):
    """Returns what was over its limit. One schedule covers the noisy namespace and the others."""
    quiet = [f"quiet-{number}" for number in range(QUIET_TEAMS)]
    tonight = datetime.now(UTC) + timedelta(hours=2)
    overrides = [
        o.override(
            "noisy",
            "Up",
            stamp(tonight + timedelta(seconds=2 * number + 1)),
            since=stamp(tonight + timedelta(seconds=2 * number)),
            name=f"late-{number}",
        )
        for number in range(OVERRIDES)
    ]
    await cluster.create(*map(o.namespace, ["noisy", *quiet]))
    await cluster.create(*(deployment(0, name) for name in ["noisy", *quiet]))
    await cluster.create(schedule := o.schedule(namespaces=["noisy", *quiet], **o.ALWAYS_DOWN))

    async def make_noise():
        began = time.monotonic()
        for edit in count():
            until = stamp(tonight + timedelta(hours=2, seconds=edit))
            await cluster.patch(overrides[0], spec={"until": until})
            await asyncio.sleep(began + edit / EDITS_A_SECOND - time.monotonic())

    async def seconds_to_wake(name):
        assert await cluster.replicas(deployment(0, name)) == 0
        began = time.monotonic()
        await cluster.create(o.override(name, "Up", stamp(tonight)))
        await eventually(lambda: cluster.replicas(deployment(0, name)))
        return time.monotonic() - began

    await sixteen_at_a_time(cluster.create, overrides)
    async with running(sandbox) as program:
        await program.ready()
        await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
        async with Vitals(program, cluster).watched() as vitals, asyncio.TaskGroup() as tasks:
            noise, seconds = tasks.create_task(make_noise()), []
            for name in quiet:
                await asyncio.sleep(1)
                seconds.append(await seconds_to_wake(name))
            noise.cancel()
    await cluster.request("DELETE", collection(overrides[0]))
    print(f"Beside {OVERRIDES:,} overrides, teams woke in {min(seconds):.2f}-{max(seconds):.2f} s")
    print(f"  {vitals.summary()}")
    is_late = max(seconds) > MOST_SECONDS_TO_WAKE
    return vitals.missed() + ["the noisy tenant made another wake late"] * is_late


async def large_objects(sandbox, cluster):
    """Returns what was over its limit. No schedule covers these Deployments."""

    def large(number):
        manifest = deployment(number, "large")
        [container] = manifest["spec"]["template"]["spec"]["containers"]
        container["env"].append({"name": "BLOB", "value": "x" * 1_000_000})
        return manifest

    await cluster.create(o.namespace("large"))
    for number in range(LARGE_DEPLOYMENTS):
        await cluster.create(large(number))
    async with running(sandbox) as program:
        await program.ready()
        await eventually(program.passes)
        peak = peak_mib(program.process.pid)
    print(f"With {LARGE_DEPLOYMENTS} Deployments of 1 MB, the peak was {peak:.0f} MiB")
    return [f"large objects took over {MOST_MIB} MiB"] * (peak > MOST_MIB)


async def measure(sandbox):
    async with Cluster.of(sandbox) as cluster:
        return await noisy_tenant(sandbox, cluster) + await large_objects(sandbox, cluster)


def run():
    """Returns what was over its limit."""
    with (
        tempfile.TemporaryDirectory(prefix="ebbtide-bench-") as directory,
        Sandbox(Path(directory)).running(pods=False) as sandbox,
    ):
        return uvloop.run(measure(sandbox))


if __name__ == "__main__":
    sys.exit("\n".join(run()) or None)
