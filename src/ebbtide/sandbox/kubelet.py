"""This module stands in for a kubelet, without running any container.

It reports each Pod as Ready, and the Pod of a Job as Succeeded. The API server removes a Pod that
has no node as soon as it is deleted, so the sandbox needs no Node and no scheduler.
"""

import asyncio
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ebbtide.controlplane import logs
from ebbtide.controlplane.timers import Timers
from ebbtide.controlplane.workers import WorkerMetrics, Workers
from ebbtide.reconcilers.framework.formats.times import format_time, wall_clock
from ebbtide.reconcilers.framework.runtime.controller import Controller, Watch
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.kinds import PODS
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity
from ebbtide.watchers.transport.connection import Connection
from ebbtide.watchers.transport.credentials import Credentials

#: A Pod stays Pending for as long as it has this annotation.
KEEP_PENDING = "sandbox.ebbtide.io/hold"


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingPod(Object):
    """This is what the kubelet needs to know about a Pod in order to report it as started."""

    should_start: bool
    runs_to_completion: bool
    #: Each pair is the name and the image of one container.
    containers: tuple[tuple[str, str], ...]

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        is_kept_pending = KEEP_PENDING in raw["metadata"].get("annotations", {})
        return cls(
            **identity(resource, raw),
            should_start=raw["status"]["phase"] == "Pending" and not is_kept_pending,
            runs_to_completion=raw["spec"]["restartPolicy"] != "Always",
            containers=tuple((c["name"], c["image"]) for c in raw["spec"]["containers"]),
        )


@dataclass(frozen=True)
class Kubelet:
    """This reconciler reports each pending Pod as started."""

    pods: Informer[PendingPod]

    async def reconcile(self, key: Key) -> None:
        if (pod := self.pods.store.get(key)) and pod.should_start:
            with suppress(NotFound):
                await self.pods.patch(pod, {"status": _started_status(pod)}, subresource="status")


def _started_status(pod: PendingPod) -> Json:
    now, is_ready = format_time(wall_clock()), not pod.runs_to_completion
    finished = {"exitCode": 0, "startedAt": now, "finishedAt": now}
    state = {"running": {"startedAt": now}} if is_ready else {"terminated": finished}
    return {
        "phase": "Running" if is_ready else "Succeeded",
        "startTime": now,
        "conditions": [
            {"type": type_, "status": str(is_ready), "lastTransitionTime": now}
            for type_ in ("ContainersReady", "Ready")
        ],
        "containerStatuses": [
            {"name": name, "image": image, "ready": is_ready, "state": state}
            for name, image in pod.containers
        ],
    }


async def run(kubeconfig: Path) -> None:
    """Report the cluster's pending Pods as started, until cancelled."""
    async with Connection(await Credentials.load(kubeconfig)) as connection:
        pending = {"fieldSelector": "status.phase=Pending"}
        pods = Informer(Client(connection), PODS, PendingPod.from_json, query=pending)
        controller = Controller(
            name="kubelet",
            reconciler=Kubelet(pods),
            needs=[pods],
            watches=[Watch(pods, lambda _, new: [new.key] if new else [])],
            workers=4,
            backoff=Backoff(0.005, 5),
        )
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(pods.run())
            tasks.create_task(
                Workers(controller, WorkerMetrics(None), Timers()).run(asyncio.Event())
            )


if __name__ == "__main__":
    logs.configure("info", "json")
    asyncio.run(run(Path(sys.argv[1])))
