"""This times the operator against a baseline: the same patches, 16 at a time, from a bare client.

`docs/performance.md` gives the method and the current figures. Linux only, for the peak memory.
"""

import argparse
import asyncio
import json
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import aclosing
from pathlib import Path

import aiohttp
import uvloop
from rich.console import Console
from rich.table import Table

from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.records.fieldowners import first_write, second_write
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.reconcilers.schedules.targets.workloads import DEPLOYMENTS, Workload
from ebbtide.sandbox.control_plane import Sandbox
from ebbtide.watchers.client import FIELD_MANAGER
from tests.support import objects
from tests.support.cluster import Cluster
from tests.support.operator import Program
from tests.support.sleepstatuses import with_full_history
from tests.support.waiting import eventually

CONCURRENCY = 16
PER_NAMESPACE = 50
LONGEST_PHASE = 900
HIGHEST_RATIO = 1.15

SCHEDULE = objects.schedule(namespaceSelector={"matchLabels": {"env": "dev"}}, **objects.ALWAYS_UP)
PHASES = {"sleep": objects.ALWAYS_DOWN, "wake": objects.ALWAYS_UP}

console = Console(highlight=False)


def most_mib(size):
    return 100 if size <= 10_000 else 200


def rounds_for(size):
    """Return how many rounds to run. On a shared machine, single rounds vary widely."""
    return 9 if size <= 1000 else 7 if size <= 10_000 else 1


def deployment(number, namespace=None):
    """About 3.5 kB as the server returns it."""
    name = f"app-{number}"
    labels = {"app.kubernetes.io/name": name, "app.kubernetes.io/part-of": "shop", "tier": "web"}
    namespace = namespace or f"team-{number // PER_NAMESPACE}"
    manifest = objects.deployment(namespace, name, size_of(name), labels=labels)
    manifest["spec"]["template"]["spec"]["containers"][0] |= {
        "env": [{"name": f"SETTING_{n}", "value": f"value-{n}"} for n in range(10)],
        "ports": [{"name": "http", "containerPort": 8080}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
    }
    return manifest


def size_of(name):
    return int(name.removeprefix("app-")) % 5 + 1


async def sixteen_at_a_time(function, items):
    queue = iter(items)

    async def work():
        for item in queue:
            await function(item)

    await asyncio.gather(*(work() for _ in range(CONCURRENCY)))


async def deployments(cluster):
    found, page = [], {"metadata": {"continue": ""}}
    while "continue" in page["metadata"]:
        query = {"limit": 500, "continue": page["metadata"]["continue"]}
        page = await cluster.request("GET", DEPLOYMENTS.path(), **query)
        found += [Workload.from_json(DEPLOYMENTS, raw) for raw in page["items"]]
    return found


async def verify(cluster, phase, size, *, is_applied):
    found = await deployments(cluster)
    assert len(found) == size
    for workload in found:
        count = size_of(workload.key.name)
        expected = (0, count) if phase == "sleep" else (count, None)
        assert (workload.replicas, workload.saved) == expected, workload
        if is_applied or phase == "wake":
            owners = workload.field_owners
            assert (len(owners.theirs), len(owners.ours), owners.recorded) == (1, 0, None), workload


async def writes_for(cluster, workload, phase, claim):
    """Returns the URL and body of each write. A dry run shows what the second has to undo."""
    step = Step(Action.SLEEP, workload, claim) if phase == "sleep" else workload.restore_step()
    patch = step.patch(wall_clock())
    patch, manager = first_write(workload.field_owners, patch, is_waking=step.is_waking)
    patch["metadata"]["resourceVersion"] = workload.resource_version
    path = DEPLOYMENTS.path(*workload.key)
    writes = [(f"{path}?fieldManager={manager}" if manager else path, json.dumps(patch))]
    if workload.field_owners.is_applied:
        raw = await cluster.request("PATCH", path, patch, dryRun="All", fieldManager=FIELD_MANAGER)
        written = Workload.from_json(DEPLOYMENTS, raw)
        patch = second_write(written.field_owners, raw, is_marked=written.is_marked)
        writes.append((path, json.dumps(patch)))
    return writes


async def baseline(sandbox, cluster, phase, claim):
    """The bodies are built before the clock starts, and the replies are read but not parsed."""
    requests = []

    async def prepare(workload):
        requests.append(await writes_for(cluster, workload, phase, claim))

    await sixteen_at_a_time(prepare, await deployments(cluster))
    headers = {
        "Authorization": f"Bearer {sandbox.pki.admin_token}",
        "Content-Type": "application/merge-patch+json",
        "User-Agent": FIELD_MANAGER,  # So that the objects are the same size as the operator's.
    }
    connector = aiohttp.TCPConnector(ssl=sandbox.pki.tls())
    async with aiohttp.ClientSession(
        sandbox.server, headers=headers, connector=connector
    ) as session:

        async def send(writes):
            for url, body in writes:
                async with session.patch(url, data=body, raise_for_status=True) as reply:
                    await reply.read()

        started = time.perf_counter()
        await sixteen_at_a_time(send, requests)
        return time.perf_counter() - started


async def operator(cluster, phase):
    """Return the time from the schedule's edit until its status says that nothing is left."""
    started = time.perf_counter()
    edited = await cluster.patch(SCHEDULE, spec=PHASES[phase])
    # Polling would add up to half a second, which is a tenth of the shortest phase.
    async with asyncio.timeout(LONGEST_PHASE), aclosing(cluster.changes(edited)) as changes:
        async for schedule in changes:
            status = schedule["status"]
            is_current = status["observedGeneration"] == edited["metadata"]["generation"]
            if is_current and "scalingProgress" not in status:
                return time.perf_counter() - started
    raise AssertionError("the watch of the schedule has ended")


async def events_sent(program, count):
    async def have_arrived():
        await asyncio.sleep(0.5)
        sent = await program.metric("rest_client_requests_total", code="201") or 0
        return sent + await program.metric("ebbtide_events_dropped_total") >= count

    await eventually(have_arrived, timeout=LONGEST_PHASE)


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def measure(sandbox, size, rounds, *, is_applied):
    seconds, peaks = defaultdict(list), []

    async def record(who, phase, timing):
        seconds[who, phase].append(await timing)
        console.print(f"  {who} {phase}: {seconds[who, phase][-1]:.2f} s", style="dim")
        await verify(cluster, phase, size, is_applied=is_applied)

    async with Cluster.of(sandbox) as cluster:
        console.print(f"{'Applying' if is_applied else 'Creating'} {size:,} Deployments")
        teams = range(-(-size // PER_NAMESPACE))
        namespaces = [objects.namespace(f"team-{n}", labels={"env": "dev"}) for n in teams]
        await sixteen_at_a_time(cluster.create, namespaces)
        make = cluster.apply if is_applied else cluster.create
        await sixteen_at_a_time(make, map(deployment, range(size)))
        await sixteen_at_a_time(cluster.create, [with_full_history(f"team-{n}") for n in teams])
        claim = Claim("office", "", (await cluster.create(SCHEDULE))["metadata"]["uid"])

        for _ in range(rounds):
            for phase in PHASES:
                await record("baseline", phase, baseline(sandbox, cluster, phase, claim))
            log = sandbox.directory / "log" / "ebbtide.log"
            async with Program.running(sandbox.kubeconfig, log) as program:
                await eventually(program.passes, timeout=LONGEST_PHASE)
                for done, phase in enumerate(PHASES, start=1):
                    await record("operator", phase, operator(cluster, phase))
                    await events_sent(program, size * done)
                peaks.append(peak_mib(program.process.pid))
                program.process.terminate()
                await program.process.wait()
    return {key: statistics.median(values) for key, values in seconds.items()}, max(peaks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[1000, 10_000])
    parser.add_argument(
        "--applied-sizes",
        type=int,
        nargs="*",
        default=[1000],
        help="sizes of the runs in which every Deployment is applied server-side",
    )
    parser.add_argument(
        "--rounds", type=int, help="by default 9 up to 1,000, 7 up to 10,000, and 1 above"
    )
    arguments = parser.parse_args()
    runs = [(size, False) for size in arguments.sizes]
    runs += [(size, True) for size in arguments.applied_sizes]

    table = Table("Deployments", "Phase", "Baseline", "Operator", "Ratio", "Peak memory", box=None)
    missed = []
    for size, is_applied in runs:
        name = f"{size:,} applied" if is_applied else f"{size:,}"
        rounds = arguments.rounds or rounds_for(size)
        with (
            tempfile.TemporaryDirectory(prefix="ebbtide-bench-") as directory,
            Sandbox(Path(directory)).running(pods=False) as sandbox,
        ):
            seconds, peak = uvloop.run(measure(sandbox, size, rounds, is_applied=is_applied))
        for phase in PHASES:
            bare, ours = seconds["baseline", phase], seconds["operator", phase]
            figures = f"{bare:.2f} s", f"{ours:.2f} s", f"{ours / bare:.2f}", f"{peak:.0f} MiB"
            table.add_row(name, phase, *figures)
            if ours / bare > HIGHEST_RATIO:
                missed.append(f"{name} {phase}: over {HIGHEST_RATIO} times the baseline")
        if peak > most_mib(size):
            missed.append(f"{name}: over {most_mib(size)} MiB")
    console.print(table)
    sys.exit("\n".join(missed) or None)


if __name__ == "__main__":
    main()
