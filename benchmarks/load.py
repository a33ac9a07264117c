"""One operator with every area, and 1,000 teams that move in, sleep, wake and move out.

`docs/performance.md` gives the method and the current figures.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aiohttp
import uvloop

from benchmarks import neighbours
from benchmarks.neighbours import stamp
from benchmarks.sleep_and_wake import deployment, deployments, peak_mib, sixteen_at_a_time, size_of
from benchmarks.vitals import Vitals
from ebbtide.reconcilers import areas
from ebbtide.sandbox.control_plane import Sandbox
from ebbtide.sandbox.openstack import boot
from tests.support import chart
from tests.support import objects as o
from tests.support.aws import objects as a
from tests.support.aws.team import Cloud
from tests.support.aws.wire import Wire
from tests.support.cluster import Cluster, collection, path
from tests.support.openstack import wire as openstack
from tests.support.openstack.project import Project
from tests.support.operator import Program, write_kubeconfig
from tests.support.servers.proxy import hang_up
from tests.support.waiting import eventually

PER_TEAM = 10
DAY = timedelta(hours=6)
LONGEST_PHASE = 1500
#: When further schedules are due, in seconds after all the teams' are.
LATECOMERS = -10, -5, 3, 6, 15, 25, 35
MOST_LATE = 1.0
MOST_CPU_FOR_TEN_TIMES = 12
#: The heap after the last teams have left, over that after the first, who warm the operator up.
MOST_LEFT = 1.1
#: Resident memory after a crowd has left, over that after an earlier one of the same size.
#: The C heap alone swings by 4% either way. If nothing were used again, this would be 1.3.
MOST_RESIDENT_AGAIN = 1.1


def daily(when):
    return f"{when.minute} {when.hour} * * *"


def hours(schedule, morning, evening):
    """Return the fields that keep a schedule of either kind awake between two times of day."""
    if schedule["kind"] == "SleepPolicy":
        return {"awake": [f"Daily {morning:%H:%M}-{evening:%H:%M}"]}
    return {"upscale": daily(morning), "downscale": daily(evening)}


async def patiently(probe, expected):
    """Seldom, as each look is a list of thousands."""

    async def look():
        await asyncio.sleep(2)
        return await probe()

    await eventually(look, expected, timeout=LONGEST_PHASE)


class Teams:
    """Each has a namespace, and a policy or a lightsout schedule. All depend on one namespace.

    Of ten teams, five have a cloud object, and one of those is a database.
    """

    def __init__(self, cluster, project, cloud, size, prefix):
        self._cluster, self._project, self._cloud = cluster, project, cloud
        self._names = [f"{prefix}-{number}" for number in range(size)]
        self._late = {f"{prefix}-late-{n}": seconds for n, seconds in enumerate(LATECOMERS)}
        self._with_database = set(self._names[::10])
        self._morning, self._shared = datetime.now(UTC) - timedelta(hours=1), f"{prefix}-shared"
        depending = {"ebbtide.io/depends-on": self._shared}
        self._schedules = [
            *(o.policy(namespace=n, dependsOn=[self._shared]) for n in self._names[: size // 2]),
            *(o.schedule(namespace=n, annotations=depending) for n in self._names[size // 2 :]),
        ]
        self._others = [o.schedule(namespace=name) for name in self._late]
        for each in *self._schedules, *self._others:
            each["spec"] |= hours(each, self._morning, self._morning + DAY)
        self._in_clouds = [
            *(
                a.aws("Postgres", n, sleep="Stop", deletionPolicy="Delete")
                for n in self._names[::10]
            ),
            *(a.aws("SQSQueue", n) for first in (1, 2, 3) for n in self._names[first::10]),
            *(self._group(name) for name in self._names[4::10]),
        ]

    def _group(self, name):
        version, spec = "openstack.ebbtide.io/v1alpha1", {"name": name, "allowSelfIPv4": True}
        return o.manifest(version, "SecurityGroup", name, "main", spec=spec)

    async def move_in(self):
        login = {"clouds.yaml": json.dumps(self._project.clouds), "cloudName": "openstack"}
        shared = o.namespace(self._shared, labels={"ebbtide.io/shared": "true"})
        await self._cluster.create(shared, service := o.deployment(self._shared))
        # No controller runs here, so this makes it Ready as soon as it is scaled up.
        await self._cluster.patch_status(service, replicas=3, readyReplicas=3)
        for manifests in (
            map(o.namespace, [*self._names, *self._late]),
            (
                o.manifest("v1", "Secret", n, "openstack", stringData=login)
                for n in self._names[4::10]
            ),
            [*self._in_clouds, *self._schedules, *self._others],
            (deployment(k, name) for name in self._names for k in range(PER_TEAM)),
            (deployment(0, name) for name in self._late),
        ):
            await sixteen_at_a_time(self._cluster.create, manifests)
        self._others.append(o.policy(namespace=self._shared, awake=[]))
        await self._cluster.create(self._others[-1])
        await patiently(lambda: self._count(self._in_clouds, is_ready), len(self._in_clouds))

    async def set_bedtime(self):
        """The first whole minute by which the operator will have read every edit."""
        soonest = datetime.now(UTC) + timedelta(seconds=15 + len(self._names) / 25)
        due = soonest.replace(second=0, microsecond=0) + timedelta(minutes=1)
        for name, seconds in self._late.items():
            since, until = due + timedelta(seconds=seconds), due + timedelta(hours=5)
            await self._cluster.create(o.override(name, "Down", stamp(until), since=stamp(since)))
        await self._edit(self._morning, due)
        return due.timestamp()

    async def lateness(self, due):
        """Of the first write to any team, and of each latecomer's, as a watch delivers them."""

        async def first_write(due, url):
            await asyncio.sleep(due - 2 - time.time())
            await self._cluster.next_change(url)
            return time.time() - due

        return await asyncio.gather(
            first_write(due, collection(o.deployment(""))),
            *(first_write(due + s, collection(o.deployment(n))) for n, s in self._late.items()),
        )

    async def fall_asleep(self):
        await patiently(self._awake, Counter())
        await patiently(lambda: self._cluster.replicas(o.deployment(self._shared)), 0)
        await patiently(self._databases, {"stopped": len(self._with_database)})

    async def wake_those_without_a_database(self):
        await self._edit(now := datetime.now(UTC), now + DAY)
        others = {name: PER_TEAM for name in self._names if name not in self._with_database}
        await patiently(self._awake, others)
        assert await self._cluster.replicas(o.deployment(self._shared)) == 3

    async def wake_the_rest(self):
        await patiently(self._awake, dict.fromkeys(self._names, PER_TEAM))
        assert await self._databases() == {"available": len(self._with_database)}
        for each in await deployments(self._cluster):
            if self._is_team(each.key.namespace):
                assert (each.replicas, each.saved) == (size_of(each.key.name), None), each

    async def move_out(self):
        ours = [*self._in_clouds, *self._schedules, *self._others]
        await sixteen_at_a_time(self._cluster.delete, ours)
        await patiently(lambda: self._count(ours, bool), 0)
        assert (await self._databases(), await self._project.all("groups")) == ({}, [])
        await sixteen_at_a_time(self._remove, [*self._names, *self._late, self._shared])

    async def _remove(self, name):
        """As the namespace controller would, which does not run here."""
        published = (o.manifest("v1", kind, name, "") for kind in ("ConfigMap", "Secret"))
        for example in (
            o.deployment(name),
            o.override(name, "", ""),
            o.sleep_status(name),
            *published,
        ):
            await self._cluster.request("DELETE", collection(example))
        ending = await self._cluster.request("DELETE", path(o.namespace(name)))
        await self._cluster.request("PUT", f"{path(ending)}/finalize", ending | {"spec": {}})

    async def _edit(self, morning, evening):
        def edit(schedule):
            return self._cluster.patch(schedule, spec=hours(schedule, morning, evening))

        await sixteen_at_a_time(edit, self._schedules)

    def _is_team(self, namespace):
        return namespace not in self._late and namespace != self._shared

    async def _count(self, manifests, counts):
        kinds = {(each["apiVersion"], each["kind"]) for each in manifests}
        lists = [await self._cluster.list(o.manifest(*kind, "", "")) for kind in kinds]
        return sum(bool(counts(obj)) for found in lists for obj in found)

    async def _awake(self):
        """By namespace. The server picks them out, which costs far less than a whole list."""
        query = {"labelSelector": f"!{o.MANAGED_BY}", "resourceVersion": "0"}
        found = await self._cluster.names(o.deployment(""), **query)
        return Counter(namespace for namespace, _ in found if self._is_team(namespace))

    async def _databases(self):
        page = await self._cloud.rds.describe_db_clusters()
        assert not page.get("Marker"), "the emulator has begun to page"
        return Counter(each["Status"] for each in page["DBClusters"])


def is_ready(obj):
    conditions = obj.get("status", {}).get("conditions", [])
    return any((c["type"], c["status"]) == ("Ready", "True") for c in conditions)


async def live(teams, cluster, vitals, aws):
    """Returns the operator's CPU time, and how late it was."""
    spent = []

    async def events_stop():
        async def count():
            page = await cluster.request("GET", "/api/v1/events", limit=1)
            return page["metadata"].get("remainingItemCount")

        async def have_stopped():
            before = await count()
            await asyncio.sleep(3)
            return before == await count()

        await patiently(have_stopped, True)

    @asynccontextmanager
    async def phase(name):
        began, cpu = time.monotonic(), vitals.cpu_seconds()
        yield
        seconds = time.monotonic() - began
        await events_stop()
        spent.append(vitals.cpu_seconds() - cpu)
        print(f"  {name}: {seconds:.0f} s, {spent[-1]:.1f} s of CPU, {vitals.mib():.0f} MiB")

    async with phase("move in"):
        await teams.move_in()
    async with phase("wait for the night, and sleep"):
        due = await teams.set_bedtime()
        late = await teams.lateness(due)
        await teams.fall_asleep()
        print(f"  all asleep {time.time() - due:.0f} s after the time")
    print("  late by", ", ".join(f"{seconds:.2f}" for seconds in late), "s")
    async with phase("wake while AWS is dead"):
        aws.inject(hang_up)
        await teams.wake_those_without_a_database()
    async with phase("wake the rest"):
        aws.heal()
        await teams.wake_the_rest()
    async with phase("move out"):
        await teams.move_out()
    return sum(spent), max(late)


async def measure(sandbox, services, sizes):
    """Returns what was over its limit."""
    endpoint, everything = sandbox.variables["AWS_ENDPOINT_URL"], ",".join(areas.NAMES)
    user = {"token": chart.token(sandbox, controllers=everything)}
    authority = {"certificate-authority": str(sandbox.pki.ca)}
    kubeconfig = write_kubeconfig(sandbox.directory / "operator", sandbox.server, user, authority)
    flags = [
        *(f"--controllers={everything}", "--operator-namespace=default", "--aws-rate-limit=25"),
        *("--local", f"--release-dir={sandbox.directory}", f"--helm={sandbox.bin / 'helm'}"),
    ]
    async with (
        Cluster.of(sandbox) as cluster,
        Cloud.at(endpoint, sandbox.variables["AWS_REGION"]) as cloud,
        Wire.before(endpoint) as aws,
        openstack.Wire.before(services) as wire,
        aiohttp.ClientSession() as session,
        Program.running(
            kubeconfig,
            sandbox.directory / "log" / "ebbtide.log",
            *flags,
            variables=sandbox.variables | {"AWS_ENDPOINT_URL": aws.url},
        ) as program,
    ):
        project = Project(session, services, wire)
        await project.set_up()
        unlimited = {"security_group": -1, "security_group_rule": -1}
        await project.admin.put("network", f"/quotas/{project.id}", {"quota": unlimited})
        await program.ready()
        cpu, late, blocks, resident = [], [], [], {}
        async with Vitals(program, cluster).watched() as vitals:
            print(f"With no objects: {vitals.mib():.0f} MiB")
            for turn, size in enumerate(sizes):
                print(f"{size:,} teams")
                teams = Teams(cluster, project, cloud, size, f"t{turn}")
                seconds, latest = await live(teams, cluster, vitals, aws)
                cpu.append(seconds / size)
                late.append(latest)
                blocks.append(await program.metric("ebbtide_python_allocated_blocks"))
                resident.setdefault(size, []).append(vitals.mib())
                print(f"  heap in use afterwards: {blocks[-1]:,.0f} blocks")
        print(f"Peak: {peak_mib(program.process.pid):.0f} MiB")
    print("CPU for each team:", ", ".join(f"{1000 * each:.0f} ms" for each in cpu))
    print(vitals.summary())
    checks = {
        "a transition was late": max(late) > MOST_LATE,
        "the cost grew faster than the size": 10 * max(cpu) > MOST_CPU_FOR_TEN_TIMES * cpu[0],
        "the heap did not shrink again": blocks[-1] > MOST_LEFT * blocks[0],
        "freed memory was not used again": any(
            mib[-1] > MOST_RESIDENT_AGAIN * mib[0] for mib in resident.values()
        ),
    }
    return [*vitals.missed(), *(what for what, is_missed in checks.items() if is_missed)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teams", type=int, nargs="+", default=[100, 1000, 1000])
    sizes = parser.parse_args().teams
    missed = neighbours.run()
    with (
        tempfile.TemporaryDirectory(prefix="ebbtide-bench-") as directory,
        Sandbox(Path(directory), extras=["aws", "cluster-api"]).running(pods=False) as sandbox,
    ):
        os.environ.update(sandbox.variables)
        services = boot.start(sandbox.directory, sandbox.processes, lambda _: None)
        missed += uvloop.run(measure(sandbox, services, sizes))
    sys.exit("\n".join(missed) or None)


if __name__ == "__main__":
    main()
