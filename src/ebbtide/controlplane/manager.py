"""This module runs the operator. It owns every task, and a task that dies ends the process."""

import asyncio
import secrets
import socket
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

import structlog
from prometheus_client import CollectorRegistry, ProcessCollector

from ebbtide import __version__
from ebbtide.controlplane import leader
from ebbtide.controlplane.gauges import Gauges
from ebbtide.controlplane.leader import Election
from ebbtide.controlplane.server import serving
from ebbtide.controlplane.settings import ManagerSettings
from ebbtide.controlplane.timers import Timers
from ebbtide.controlplane.workers import WorkerMetrics, Workers
from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.api.metadata import lease_name
from ebbtide.reconcilers.framework.api.settings import Settings
from ebbtide.reconcilers.framework.commands.failure import missing_crd
from ebbtide.reconcilers.framework.formats.times import Clock, wall_clock
from ebbtide.reconcilers.framework.runtime.events import EventRecorder
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.client import Client, ClientMetrics
from ebbtide.watchers.errors import ApiError, Unauthorized, Unreachable
from ebbtide.watchers.informer import Informer, State, dead_watches
from ebbtide.watchers.resources import Key
from ebbtide.watchers.transport.connection import Connection
from ebbtide.watchers.transport.credentials import Credentials

log = structlog.get_logger()

CONTACT_TRIES = 3
SYNC_CHECK_PERIOD = 0.05
EVENT_FLUSH_SECONDS = 1.0


async def run(
    settings: ManagerSettings,
    area_settings: Mapping[str, Settings],
    stopping: asyncio.Event,
    *,
    clock: Clock = wall_clock,
) -> None:
    """Run the areas until `stopping` is set and their reconciles have ended."""
    credentials = await Credentials.load(settings.kubeconfig)
    namespace = settings.operator_namespace or credentials.pod_namespace
    identity = f"{socket.gethostname()}_{secrets.token_hex(8)}"
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    client_metrics, worker_metrics = ClientMetrics(registry), WorkerMetrics(registry)
    gauges, timers = Gauges(registry, settings.shard), Timers()

    # Leases get a pool of their own, so that no burst of writes can delay a renewal.
    async with (
        Connection(credentials) as main,
        Connection(credentials) as spare,
        AsyncExitStack() as exit_stack,
    ):
        client = Client(main, client_metrics, read_only=settings.dry_run)
        lease_client = Client(spare, client_metrics, timeout=leader.REQUEST_TIMEOUT)
        events = EventRecorder(client, instance=identity, clock=clock, registry=registry)
        running: list[_RunningArea] = []
        clients: dict[type, object] = {}
        for name in settings.controllers:
            context = ManagerContext(
                area=name,
                client=client,
                events=events,
                registry=registry,
                clock=clock,
                stopping=stopping,
                dry_run=settings.dry_run,
                shard=settings.shard,
                operator_namespace=namespace,
                predecessor_namespaces=settings.predecessor_namespaces,
                watch_seconds=settings.watch_timeout,
                exit_stack=exit_stack,
                clients=clients,
            )
            controllers = areas.load(name).controllers(context, area_settings[name])
            workers = [Workers(c, worker_metrics, timers, settings.shard) for c in controllers]
            election = None
            if settings.leader_elect and not settings.dry_run:
                lease = Key(namespace or "default", lease_name(name, settings.shard))
                election = Election(lease_client, lease, identity)
            running.append(_RunningArea(context, workers, election))
            gauges.follow(name, context.informers, workers, election)

        log.info(
            "starting",
            version=__version__,
            server=credentials.server,
            shard=settings.shard,
            dry_run=settings.dry_run,
        )
        if namespace is None and not settings.dry_run:
            log.warning(
                "no operator namespace",
                advice="If Ebbtide also runs inside this cluster, pass its --operator-namespace. "
                "Otherwise both will act, and this one may put the other to sleep.",
            )
        await _check_connection(lease_client)
        async with (
            serving(
                settings.http_address,
                health=lambda: [line for area in running for line in area.dead()],
                readiness=lambda: [line for area in running for line in area.unready()],
                registry=registry,
            ),
            asyncio.TaskGroup() as tasks,
        ):
            informers = [informer for area in running for informer in area.informers]
            services = [tasks.create_task(informer.run()) for informer in informers]
            services += [tasks.create_task(each.run()) for each in (events, credentials, timers)]
            await asyncio.wait([tasks.create_task(area.run()) for area in running])
            for service in services:
                service.cancel()
    log.info("stopped")


async def _check_connection(client: Client) -> None:
    """Raise an error at start-up if the address or the token is wrong. Later, informers retry."""
    for tries_left in reversed(range(CONTACT_TRIES)):
        try:
            await client.version()
        except (Unreachable, Unauthorized):
            if not tries_left:
                raise
            await asyncio.sleep(1)
            continue
        except ApiError:
            pass  # Even an error shows that the server can be reached.
        return


class _RunningArea:
    """This class runs one area's workers, and answers the probes for that area."""

    def __init__(
        self, context: ManagerContext, workers: list[Workers], election: Election | None
    ) -> None:
        self.informers = context.informers
        self._context = context
        self._workers = workers
        self._election = election

    async def run(self) -> None:
        # A replica whose caches do not fill must not keep the Lease from one whose caches do.
        if not await self._wait_for_caches():
            return
        if self._election:
            await self._election.lead(self._work, self._context.stopping)
        else:
            await self._work()

    async def _wait_for_caches(self) -> bool:
        said: list[str] = []
        # Each controller waits for the optional kinds that it needs.
        while pending := [i for i in self.informers if not (i.optional or i.is_usable)]:
            if self._context.stopping.is_set():
                return False
            problems = [_describe(i) for i in pending if i.state is not State.STARTING]
            for problem in set(problems) - set(said):
                log.warning("waiting", reason=problem)
            said = problems
            await asyncio.sleep(SYNC_CHECK_PERIOD)
        return True

    async def _work(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for workers in self._workers:
                tasks.create_task(workers.run(self._context.stopping))
        await self._context.events.flush(EVENT_FLUSH_SECONDS)

    def dead(self) -> list[str]:
        """Return one sentence for each watch or worker that is stuck, for `/healthz`."""
        return [
            *dead_watches(self.informers),
            *(
                f"a worker of {workers.name} is dead"
                for workers in self._workers
                if workers.is_stuck
            ),
        ]

    def unready(self) -> list[str]:
        """Return why the area is not ready.

        A standby is ready too, or a rolling update would wait for it for ever.
        """
        problems = [_describe(informer) for informer in self.informers if not _is_ready(informer)]
        if self._election and self._election.error:
            problems.append(
                f"the Lease {self._election.key} is out of reach (see --operator-namespace): "
                f"{self._election.error}"
            )
        return problems


def _is_ready(informer: Informer[Any]) -> bool:
    if not informer.optional:
        return informer.state is State.SYNCED
    return informer.cache_state.is_known if informer.fails_readiness else informer.is_usable


def _describe(informer: Informer[Any]) -> str:
    return missing_crd(informer.resource) if informer.state is State.ABSENT else informer.describe()
