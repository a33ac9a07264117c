"""Measures the portal's overview of 2,000 namespaces, for team members and for an administrator.

`docs/performance.md` gives the method and the current figures.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil
import uvloop
from rich.console import Console
from rich.table import Table

from benchmarks.sleep_and_wake import peak_mib, sixteen_at_a_time
from ebbtide.reconcilers.framework.formats.times import format_time, wall_clock
from ebbtide.reconcilers.schedules.savings.months import kept_months
from ebbtide.sandbox.control_plane import Sandbox
from tests.support import chart
from tests.support import objects as o
from tests.support.cluster import Cluster
from tests.support.operator import Endpoints, write_kubeconfig
from tests.support.portal.fixtures import user_roles
from tests.support.portal.portals import (
    PUBLIC_URL,
    SECRET,
    Caller,
    PortalProgram,
    binding,
    from_proxy,
)
from tests.support.sleepstatuses import with_full_history

MOST_CPU_MS, MOST_REVIEWS, MOST_MIB = 300, 101, 120
TEAM_SIZE = 20
#: Each kind of user is in this group, and sees this page.
VISITS = {
    "Overview, administrator": ("admins", "/"),
    "Overview, member of one team": ("team-7", "/"),
    "Overview, bound in every namespace": ("support", "/"),
    "One namespace, member": ("team-7", "/namespaces/env-140"),
    "Savings, member": ("team-7", "/savings"),
    "Savings, administrator": ("admins", "/savings"),
}

console = Console(highlight=False)


async def fill(cluster, size):
    now = wall_clock()

    async def add(number):
        ns, labels = f"env-{number}", {"team": f"team-{number // TEAM_SIZE}", "env": "dev"}
        month = {"labels": labels, "asleepSeconds": 10**6 + number, "millicoreSeconds": 10**9}
        month |= {"mebibyteSeconds": 10**10, "machineSeconds": {"server/m6i.large": 10**6}}
        months = {str(each): month for each in kept_months(now)}
        status = with_full_history(ns)
        status["status"] |= {
            "cause": {"reason": "Schedule"},
            "nextChange": {"state": "Asleep", "time": format_time(now)},
        }
        await cluster.create(
            o.namespace(ns, labels=labels),
            status,
            o.ledger(ns, since=format_time(now), months=months, labels=labels),
            binding(ns, "editor", labels["team"]),
            binding(ns, "viewer", "support"),
            binding(ns, "prices", "system:authenticated"),
        )

    await cluster.create(*user_roles(), binding("", "editor", "admins"), o.price_list())
    await sixteen_at_a_time(add, range(size))


async def visit(portal, probes, user, group, path):
    """Return the portal's milliseconds of CPU, the wall time and the reviews for one page."""

    async def counters():
        times = psutil.Process(portal.process.pid).cpu_times()
        return 1000 * (times.user + times.system), 1000 * time.monotonic()

    metric = "ebbtide_portal_access_reviews_total"
    reviews, before = await probes.metric(metric), await counters()
    reply = await Caller(f"http://{portal.address}", from_proxy(user, group)).get(path)
    cpu, wall = (end - start for start, end in zip(before, await counters(), strict=True))
    assert (reply.status, "env-" in reply.text or "team-7" in reply.text) == (200, True)
    return cpu, wall, await probes.metric(metric) - reviews


async def measure(sandbox, size, rounds):
    token, probes = chart.token(sandbox, for_teams=True, server="web"), Endpoints()
    trust = {"certificate-authority": str(sandbox.pki.ca)}
    config = write_kubeconfig(sandbox.directory / "portal", sandbox.server, {"token": token}, trust)
    flags = f"--public-url={PUBLIC_URL}", f"--metrics-address={probes.address}"
    log, secret = sandbox.directory / "log/portal.log", {"EBBTIDE_PROXY_SECRET": SECRET}
    async with Cluster.of(sandbox) as cluster:
        await fill(cluster, size)
    async with PortalProgram.running(config, log, *flags, variables=secret) as portal:
        await probes.ready()
        await asyncio.sleep(1)
        # Each visit is by a new user, so that no review is answered from the cache.
        found = {
            name: [await visit(portal, probes, f"{name} {n}", *each) for n in range(rounds)]
            for name, each in VISITS.items()
        }
        return found, peak_mib(portal.process.pid)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--namespaces", type=int, default=2000, help="at least 160")
    parser.add_argument("--rounds", type=int, default=11)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="ebbtide-bench-") as directory,
        Sandbox(Path(directory)).running(pods=False) as sandbox,
    ):
        found, peak = uvloop.run(measure(sandbox, arguments.namespaces, arguments.rounds))

    table, missed = Table("Page", "CPU", "at most", "Wall time", "Reviews", box=None), []
    for name, visits in found.items():
        cpu, wall, reviews = zip(*visits, strict=True)
        times = statistics.median(cpu), max(cpu), statistics.median(wall)
        table.add_row(name, *(f"{each:.0f} ms" for each in times), f"{max(reviews):.0f}")
        if name.startswith("Overview") and (max(cpu) > MOST_CPU_MS or max(reviews) > MOST_REVIEWS):
            missed.append(f"{name}: over {MOST_CPU_MS} ms of CPU or {MOST_REVIEWS} reviews")
    console.print(table, f"The portal's peak memory: {peak:.0f} MiB")
    missed += [f"over {MOST_MIB} MiB"] if peak > MOST_MIB else []
    sys.exit("\n".join(missed) or None)


if __name__ == "__main__":
    main()
