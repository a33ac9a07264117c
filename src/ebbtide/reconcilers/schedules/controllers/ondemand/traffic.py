"""This module queries Prometheus once in each period, for all namespaces together."""

import asyncio
from collections.abc import Callable
from datetime import timedelta

import structlog

from ebbtide.reconcilers.clients.web import Web
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Controller, Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.controllers.ondemand.exposure import ExposureCaches
from ebbtide.reconcilers.schedules.ondemand.activity import Activity
from ebbtide.reconcilers.schedules.ondemand.prometheus import NoData, Prometheus
from ebbtide.reconcilers.schedules.settings import ScheduleSettings
from ebbtide.watchers.resources import Key

log = structlog.get_logger()

_QUERY = Key("", "prometheus")


class TrafficReconciler:
    """This has a single key. It is a controller so that only the leader queries Prometheus."""

    def __init__(
        self, manager: ManagerContext, exposure: ExposureCaches, settings: ScheduleSettings
    ) -> None:
        self.activity = Activity(
            timedelta(seconds=settings.idle_poll_period), settings.idle_threshold
        )
        #: This is called after each query, whether or not it has succeeded.
        self.on_polled: Callable[[], None] = lambda: None
        self._clock = manager.clock
        self._exposure = exposure
        self._settings = settings
        web = Web(None)  # The shared client would count these queries as downloads.
        manager.exit_stack.push_async_callback(web.close)
        self._prometheus = Prometheus(web, settings, self.activity.window)
        self._due = 0.0
        self._error = ""

    def controller(self, caches: ScheduleCaches) -> Controller:
        return Controller(
            name="schedules-traffic",
            reconciler=self,
            needs=self._exposure.informers,
            # Every cluster has a namespace, so this starts the first query.
            watches=[handlers.map_objects(caches.namespaces, lambda _: [_QUERY])],
            workers=1,
        )

    async def reconcile(self, key: Key) -> Requeue:
        loop = asyncio.get_running_loop()
        if loop.time() >= self._due:
            self._due = loop.time() + self._settings.idle_poll_period
            now, requests = self._clock(), await self._requests()
            self.activity.record(requests, now)
            self.on_polled()
        return Requeue(after=self._due - loop.time())

    async def _requests(self) -> dict[str, float] | None:
        exposure = self._exposure.exposure
        try:
            requests = await self._prometheus.requests(exposure)
        except NoData as error:
            if str(error) != self._error:
                log.warning("no traffic data", error=str(error))
            self._error = str(error)
            return None
        self._error = ""
        if self._settings.idle_without_series:
            for namespace in exposure.services.namespaces():
                if namespace not in requests and any(exposure.routed_in(namespace)):
                    requests[namespace] = 0
        return requests
