"""Namespaces that show at once if the operator takes a cache that it has not filled for empty.

The end of a run cannot show that: a workload that was wrongly put to sleep is soon woken again.
So each of the operator's writes to these workloads is judged on its way to the API server.
"""

import asyncio
from contextlib import asynccontextmanager

from tests.support import objects as o
from tests.support.aws import objects as a
from tests.support.chaos.team import PATIENCE
from tests.support.waiting import eventually

FAR_AHEAD = "2099-01-01T00:00:00Z"


class Sentinels:
    def __init__(self, installation):
        self._it, self._cluster = installation, installation.cluster
        #: Each write that put to sleep what was due awake, or woke it before its database.
        self.harm = []
        #: How often the application has been woken, with its database's status checked.
        self.mornings = 0
        self._is_day = True

    async def arrive(self):
        """The watches of two kinds keep no order, so each step waits until it has been seen."""
        cluster = self._cluster
        names = [await cluster.namespace("s") for _ in range(3)]
        overridden, self_governed, self.ns = names
        self._promised = overridden, self_governed
        self._web, self._database = (
            o.deployment(self.ns, replicas=1),
            a.aws("Postgres", self.ns, sleep="Stop", deletionPolicy="Delete"),
        )
        self._schedule = o.schedule(namespace=self.ns, grace="0s", **o.ALWAYS_UP)
        self._it.proxy.observers.append(self._judge)
        await cluster.create(a.grant(self.ns, namespaces=[self.ns], kinds=a.KINDS))
        await cluster.create(*(o.deployment(name, replicas=1) for name in names))
        self._objects = [
            o.override(overridden, "Up", FAR_AHEAD),
            o.schedule(namespace=self_governed, **o.ALWAYS_UP),
            o.schedule(overridden, namespaces=self._promised, grace="0s", **o.ALWAYS_DOWN),
            self._database,
            self._schedule,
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
        """The application and its database sleep and wake by turns, and end awake."""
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
        await self._set_hours(o.ALWAYS_DOWN)
        await eventually(self._state, (0, "stopped"), timeout=PATIENCE)

    async def ask_to_wake(self):
        self._is_day = True
        await self._set_hours(o.ALWAYS_UP)

    async def wait_until_awake(self):
        await eventually(self._state, (1, "available"), timeout=PATIENCE)

    def is_about_them(self, call):
        """Of a call to Kubernetes or to a cloud."""
        return self.ns in repr(vars(call)) or self._identifier in repr(vars(call))

    async def _set_hours(self, hours):
        async with self._it.api_server_lock:
            await self._cluster.patch(self._schedule, spec=hours)

    async def _state(self):
        async with self._it.api_server_lock:
            return await self._cluster.replicas(self._web), await self._database_status()

    async def _database_status(self):
        rds = self._it.cloud.rds
        reply = await rds.describe_db_clusters(DBClusterIdentifier=self._identifier)
        return reply["DBClusters"][0]["Status"]

    async def _judge(self, call):
        if (call.method, call.plural) != ("PATCH", "deployments"):
            return
        replicas = call.body.get("spec", {}).get("replicas")
        if call.namespace in self._promised or (
            call.namespace == self.ns and replicas == 0 and self._is_day
        ):
            self.harm.append(("due awake", call))
        elif call.namespace == self.ns and replicas:
            self.mornings += 1
            if (status := await self._database_status()) != "available":
                self.harm.append((f"its database is {status}", call))
