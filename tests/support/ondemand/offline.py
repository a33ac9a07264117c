"""Runs a real waker whose API server is a list in memory."""

import asyncio
import itertools
from contextlib import asynccontextmanager
from types import SimpleNamespace

from prometheus_client import CollectorRegistry

from ebbtide.sandbox.processes import free_range
from ebbtide.web.waker.server import Waker
from ebbtide.web.waker.settings import WakerSettings
from tests.support import objects as o
from tests.support.clock import at, stamp
from tests.support.ondemand import objects as n
from tests.support.waiting import eventually

NOW = "Mon 22:04"
SECRET = "Postgres shop/orders: <b>password</b> was refused"
RULES = {
    "mode": "Button",
    "durationSeconds": 3600,
    "timeoutSeconds": 1800,
    "timezone": "Europe/Berlin",
}


def _transition(start, seconds=None):
    ended = {"endTime": stamp(start), "durationSeconds": seconds} if seconds else {}
    head = {"state": "Awake", "policy": {"kind": "SleepPolicy", "name": "office"}}
    times = {"dueTime": stamp(start), "startTime": stamp(start)}
    return head | {"cause": {"reason": "Request"}} | times | ended


def asleep(**rules):
    return {
        "state": "Asleep",
        "nextChange": {"state": "Awake", "time": stamp("Tue 06:00")},
        "history": [_transition("Mon 06:00", 370)],
        "wakeOnRequest": RULES | rules,
    }


def waking(since="Mon 22:00", **rules):
    stages = {"Databases": "Done", "Dependencies": "InProgress", "Workloads": "Pending"}
    blocker = {"stage": "Databases", "name": "orders", "message": SECRET, "since": stamp(since)}
    return {
        "state": "Waking",
        "stages": [{"name": name, "state": state} for name, state in stages.items()],
        "waitingFor": [blocker],
        "history": [_transition(since), _transition("Mon 06:00", 370)],
        "wakeOnRequest": RULES | rules,
    }


class Offline:
    """This is the waker's client. The namespace `shop` has the first port, and `lab` the second."""

    def __init__(self):
        self.ports = free_range(3)
        self.shop = int(self.ports.partition("-")[0])
        self.lab, self.unused = self.shop + 1, self.shop + 2
        self.registry = CollectorRegistry()
        self.now = at(NOW)
        #: These are the objects that the waker has applied.
        self.applied = []
        #: This is awaited with each of them first.
        self.on_apply = None
        self._versions = itertools.count(1)
        self._events = {"SleepStatus": asyncio.Queue(), "EndpointSlice": asyncio.Queue()}

    @classmethod
    @asynccontextmanager
    async def running(cls, **flags):
        offline = cls()
        settings = WakerSettings(ports=offline.ports, **flags)
        waker = Waker(settings, offline, offline.registry, clock=lambda: offline.now)
        async with waker.running():
            for namespace in "shop", "lab":
                await offline.set_port(namespace, getattr(offline, namespace))
                await offline.set_status(asleep(), namespace)
            await eventually(waker.unready, [])
            yield offline

    async def set_status(self, status, namespace="shop"):
        await self._send("MODIFIED", o.sleep_status(namespace) | {"status": status})

    async def set_port(self, namespace, port, event="MODIFIED"):
        await self._send(event, n.endpoint_slice(namespace) | {"ports": [{"port": port}]})

    def count(self, name, **labels):
        return self.registry.get_sample_value(f"ebbtide_waker_{name}", labels)

    async def _send(self, event, obj):
        obj["metadata"] |= {"uid": "1", "resourceVersion": str(next(self._versions))}
        self._events[obj["kind"]].put_nowait((event, obj))
        await self._events[obj["kind"]].join()

    async def pages(self, resource, **_):
        yield SimpleNamespace(metadata=SimpleNamespace(version="0"), objects=tuple)

    async def watch(self, resource, **_):
        while True:
            yield await self._events[resource.kind].get()
            self._events[resource.kind].task_done()

    async def apply(self, resource, body, manager):
        if self.on_apply:
            await self.on_apply(body)
        self.applied.append(body)
