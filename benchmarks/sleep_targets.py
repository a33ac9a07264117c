"""Times the sleep and the waking of 1,000 AWS resources beside a direct script, on an emulator."""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil

from ebbtide.sandbox.control_plane import Sandbox
from tests.support import chart
from tests.support import objects as o
from tests.support.aws.team import Cloud
from tests.support.aws.wire import Wire, writes
from tests.support.cluster import Cluster
from tests.support.operator import Program, write_kubeconfig
from tests.support.servers import proxy as kube
from tests.support.targets.legacy import STATES, Legacy
from tests.support.waiting import eventually

MOST_RATIO = 1.25
#: The resources repeat this pattern of types.
MIX = "EC2Instance", "EC2Instance", "EC2Instance", "AutoScalingGroup", "DBInstance"
SERVERS, DATABASES = ("EC2Instance", "AutoScalingGroup"), ("DBInstance",)
CALLS_AT_ONCE = 4
RESYNC_SECONDS, RESYNCS = 10, 3


class Script:
    """This keeps the operator's order and rate limit. It saves nothing, and checks no tag."""

    def __init__(self, cloud, rate):
        self._cloud, self._rate = cloud, rate
        self._next_turn = defaultdict(float)

    async def run(self, *, is_night):
        for types in (SERVERS, DATABASES) if is_night else (DATABASES, SERVERS):
            await asyncio.gather(*(self._change_all(type_, is_night) for type_ in types))

    async def states(self, type_):
        """Return the state of every resource of one type, by its ID."""
        await self._wait_for_turn(type_)
        if type_ == "EC2Instance":
            groups = (await self._cloud.ec2.describe_instances())["Reservations"]
            return {i["InstanceId"]: i["State"]["Name"] for g in groups for i in g["Instances"]}
        if type_ == "DBInstance":
            found = (await self._cloud.rds.describe_db_instances())["DBInstances"]
            return {each["DBInstanceIdentifier"]: each["DBInstanceStatus"] for each in found}
        found = (await self._cloud.autoscaling.describe_auto_scaling_groups())["AutoScalingGroups"]
        return {
            each["AutoScalingGroupName"]: (
                each["MinSize"],
                each["DesiredCapacity"],
                each["MaxSize"],
            )
            for each in found
        }

    async def has_arrived(self, type_, is_night):
        return set((await self.states(type_)).values()) == {STATES[type_][is_night]}

    async def _change_all(self, type_, is_night):
        queue = iter(await self.states(type_))

        async def work():
            for id_ in queue:
                await self._wait_for_turn(type_)
                await self._change(type_, id_, is_night)

        await asyncio.gather(*(work() for _ in range(CALLS_AT_ONCE)))
        await eventually(lambda: self.has_arrived(type_, is_night))

    async def _change(self, type_, id_, is_night):
        verb = "stop" if is_night else "start"
        if type_ == "EC2Instance":
            await getattr(self._cloud.ec2, f"{verb}_instances")(InstanceIds=[id_])
        elif type_ == "DBInstance":
            await getattr(self._cloud.rds, f"{verb}_db_instance")(DBInstanceIdentifier=id_)
        else:
            least, desired, most = STATES[type_][is_night]
            await self._cloud.autoscaling.update_auto_scaling_group(
                AutoScalingGroupName=id_, MinSize=least, DesiredCapacity=desired, MaxSize=most
            )

    async def _wait_for_turn(self, type_):
        now = time.monotonic()
        turn = max(self._next_turn[type_], now - 1)
        self._next_turn[type_] = turn + 1 / self._rate
        await asyncio.sleep(turn - now)


class Bench:
    def __init__(self, sandbox, cluster, proxy, wire, script, rate):
        self._cluster, self._proxy, self._wire, self._script = cluster, proxy, wire, script
        user = {"token": chart.token(sandbox, controllers="aws")}
        self._kubeconfig = write_kubeconfig(sandbox.directory / "operator", proxy.url, user)
        self._variables = sandbox.variables | {"AWS_ENDPOINT_URL": wire.url}
        self._log = sandbox.directory / "ebbtide.log"
        self._flags = "--controllers=aws", "--no-leader-elect", f"--aws-rate-limit={rate}"

    def _operator(self, *flags):
        flags = *self._flags, "--aws-sleep-targets-only", *flags
        return Program.running(self._kubeconfig, self._log, *flags, variables=self._variables)

    async def time_the_script(self):
        seconds = []
        for is_night in True, False:
            started = time.monotonic()
            await self._script.run(is_night=is_night)
            seconds.append(time.monotonic() - started)
        return seconds

    async def time_the_operator(self, targets):
        """Return the seconds of a sleep and of a waking, and the MiB that the operator has then."""
        seconds = []
        async with self._operator() as program:
            await self._all_show(targets, "observedGeneration", 1)
            for power in "asleep", "awake":
                started = time.monotonic()
                for each in targets:
                    await self._cluster.patch(each, metadata={"annotations": {o.POWER: power}})
                await self._all_show(targets, "power", power)
                seconds.append(time.monotonic() - started)
                for type_ in *SERVERS, *DATABASES:
                    assert await self._script.has_arrived(type_, power == "asleep"), type_
            return seconds, psutil.Process(program.process.pid).memory_info().rss / 2**20

    async def count_when_settled(self, targets):
        """Return the reads of AWS in one resync period, and all writes to AWS and Kubernetes."""
        self._wire.calls.clear()
        self._proxy.calls.clear()
        async with self._operator(f"--aws-resync-period={RESYNC_SECONDS}s"):
            await eventually(lambda: self._wire.calls, timeout=60)
            await asyncio.sleep(RESYNC_SECONDS)
            before = len(self._wire.calls)
            await asyncio.sleep(RESYNC_SECONDS * RESYNCS)
            reads = (len(self._wire.calls) - before) / RESYNCS
        return reads, len(self._wire.seen(writes)) + len(self._proxy.seen(kube.writes()))

    async def _all_show(self, targets, field, value):
        async def shown(target):
            await asyncio.sleep(0.2)
            return await self._cluster.status(target, field)

        for each in targets:
            if await self._cluster.status(each, field) != value:
                await eventually(lambda each=each: shown(each), value, timeout=1800)


async def measure(sandbox, options):
    url, region = sandbox.variables["AWS_ENDPOINT_URL"], sandbox.variables["AWS_REGION"]
    async with (
        Cluster.of(sandbox) as cluster,
        kube.FaultProxy.before(sandbox) as proxy,
        Wire.before(url) as wire,
        Cloud.at(wire.url, region) as cloud,
    ):
        namespace = await cluster.namespace()
        legacy = Legacy(cloud, f"sandbox/{namespace}")
        for number in range(options.resources):
            part = number // len(MIX)
            tags = {f"of-{count}": str(part % count) for count in options.targets}
            await legacy.make(MIX[number % len(MIX)], tags=tags)
        script, is_within_limits = Script(cloud, options.rate), True
        bench = Bench(sandbox, cluster, proxy, wire, script, options.rate)
        for count in options.targets:
            targets = [
                o.sleep_target(
                    namespace, f"t{n}", types=[*SERVERS, *DATABASES], tags={f"of-{count}": str(n)}
                )
                for n in range(count)
            ]
            await cluster.create(*targets)
            floors = await bench.time_the_script()
            times, memory = await bench.time_the_operator(targets)
            reads, written = await bench.count_when_settled(targets)
            print(f"{options.resources} resources in {count} targets, in {memory:.0f} MiB:")
            for name, floor, seconds in zip(("Sleep", "Wake"), floors, times, strict=True):
                ratio = seconds / floor
                print(
                    f"  {name}: script {floor:.1f} s, operator {seconds:.1f} s, {ratio:.2f} times"
                )
                is_within_limits &= ratio <= MOST_RATIO
            print(f"  Settled: {reads:.1f} reads in a period, and {written} writes", flush=True)
            # One list of each type is five calls in all, and a list is shared for half a period.
            is_within_limits &= reads <= 2 * 5 + 1 and not written
            for each in targets:
                await cluster.patch(each, metadata={"finalizers": None})
                await cluster.delete(each)
        return is_within_limits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resources", type=int, default=1000)
    parser.add_argument("--targets", type=int, nargs="+", default=[1, 20])
    parser.add_argument("--rate", type=float, default=20, help="calls a second to each service")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="ebbtide-bench-") as directory,
        Sandbox(Path(directory), extras=["aws"]).running(pods=False) as sandbox,
    ):
        os.environ.update(sandbox.variables)
        if not asyncio.run(measure(sandbox, options)):
            sys.exit(f"The limits are a ratio of {MOST_RATIO}, no write, and no read for a target.")


if __name__ == "__main__":
    main()
