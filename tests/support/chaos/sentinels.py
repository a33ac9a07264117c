"""Namespaces that show at once if the operator takes a cache that it has not filled for empty.

The end of a run cannot show that: a workload that was wrongly put to sleep is soon woken again.
So each of the operator's writes to these workloads is judged on its way to the API server.
"""

import asyncio
from contextlib import asynccontextmanager

from tests.support import objects as o
from tests.support.aws import objects as a
from tests.support.chaos.team import PATIENCE
from tests.support.targets.legacy import Legacy
from tests.support.waiting import eventually

DAY, NIGHT = {"awake": ["Daily 00:00-24:00"]}, {"awake": []}
FAR_AHEAD = "2099-01-01T00:00:00Z"


class Sentinels:
    def __init__(self, installation):
        self._it, self._cluster = installation, installation.cluster
        #: Each write that put to sleep what was due awake, or broke the order of the application,
        #: its database, its Auto Scaling group and its dependency.
        self.harm = []
        #: How often the application has been woken, with its database's status checked.
        self.mornings = 0
        self._is_day = True
        self._last_sent = {}

    async def arrive(self):
        """The watches of two kinds keep no order, so each step waits until it has been seen."""
        cluster = self._cluster
        names = [await cluster.namespace("s") for _ in range(5)]
        overridden, self_governed, by_policy, self._shared, self.ns = names
        self._promised = overridden, self_governed, by_policy
        self._web, self._database = (
            o.deployment(self.ns, replicas=1),
            a.aws("Postgres", self.ns, sleep="Stop", deletionPolicy="Delete"),
        )
        self._schedule = o.policy(
            self.ns, namespaces=[self.ns], dependsOn=[self._shared], gracePeriod="0s", **DAY
        )
        self._it.proxy.observers.append(self._judge)
        self._legacy = Legacy(self._it.cloud, f"sandbox/{self.ns}")
        self._group = await self._legacy.make("AutoScalingGroup", name=self.ns)
        kinds = [*a.KINDS, "AWSSleepTarget"]
        await cluster.create(a.grant(self.ns, namespaces=[self.ns], kinds=kinds))
        await cluster.create(*(o.deployment(name, replicas=1) for name in names))
        self._objects = [
            o.override(overridden, "Up", FAR_AHEAD),
            o.schedule(namespace=self_governed, **o.ALWAYS_UP),
            o.policy(namespace=by_policy, **DAY),
            o.schedule(overridden, namespaces=self._promised, grace="0s", **o.ALWAYS_DOWN),
            self._database,
            o.sleep_target(self.ns, types=["AutoScalingGroup"]),
            self._schedule,
            o.policy(namespace=self._shared, gracePeriod="0s", **NIGHT),
        ]
        for each in self._objects:
            await cluster.create(each)
            await eventually(lambda each=each: cluster.status(each), timeout=PATIENCE)
        outputs = await eventually(
            lambda: cluster.status(self._database, "outputs"), timeout=PATIENCE
        )
        self._identifier = outputs["ClusterIdentifier"]

    async def leave(self):
        for each in reversed(self._objects):
            await self._cluster.delete(each)
            await eventually(lambda each=each: self._cluster.get(each), None, timeout=PATIENCE)

    @asynccontextmanager
    async def living(self):
        """The application and its cloud resources sleep and wake by turns, and end awake."""
        is_over = False

        async def live():
            while not is_over:
                await self.fall_asleep()
                await self.ask_to_wake()
                await self.wait_until_awake()

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(live())
            yield
            is_over = True

    async def fall_asleep(self):
        self._is_day = False
        await self._set_hours(NIGHT)
        await eventually(self._state, (0, 0, "stopped", self._group.asleep), timeout=PATIENCE)

    async def ask_to_wake(self):
        self._is_day = True
        await self._set_hours(DAY)

    async def wait_until_awake(self):
        await eventually(self._state, (1, 1, "available", self._group.awake), timeout=PATIENCE)

    def is_about_them(self, call):
        """Of a call to Kubernetes or to a cloud."""
        return self.ns in repr(vars(call)) or self._identifier in repr(vars(call))

    async def _set_hours(self, hours):
        async with self._it.api_server_lock:
            await self._cluster.patch(self._schedule, spec=hours)

    async def _state(self):
        async with self._it.api_server_lock:
            counts = [
                await self._cluster.replicas(o.deployment(n)) for n in (self.ns, self._shared)
            ]
            return *counts, await self._database_status(), await self._legacy.state(self._group)

    async def _database_status(self):
        rds = self._it.cloud.rds
        reply = await rds.describe_db_clusters(DBClusterIdentifier=self._identifier)
        return reply["DBClusters"][0]["Status"]

    async def _judge(self, call):
        if (call.method, call.plural) != ("PATCH", "deployments"):
            return
        replicas = call.body.get("spec", {}).get("replicas")
        if call.namespace in self._promised or (
            call.namespace in (self.ns, self._shared) and replicas == 0 and self._is_day
        ):
            self.harm.append(("due awake", call))
        elif call.namespace == self.ns and replicas:
            self.mornings += 1
            if (status := await self._database_status()) != "available":
                self.harm.append((f"its database is {status}", call))
            if (size := await self._legacy.state(self._group)) != self._group.awake:
                self.harm.append((f"its Auto Scaling group has the size {size}", call))
        if call.namespace in (self.ns, self._shared) and replicas is not None:
            self._last_sent[call.namespace] = replicas
            if (self._last_sent.get(self.ns, 1), self._last_sent.get(self._shared, 1)) == (1, 0):
                self.harm.append(("it runs without its dependency", call))
