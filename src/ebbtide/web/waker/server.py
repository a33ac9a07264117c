"""This module answers each request, and owns the waker's tasks."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge

from ebbtide.reconcilers.framework.formats.times import Clock, wall_clock
from ebbtide.watchers.client import Client
from ebbtide.watchers.informer import dead_watches
from ebbtide.web.waker.caches import Environment, WakerCaches
from ebbtide.web.waker.connections import Listeners
from ebbtide.web.waker.replies import Format, reply
from ebbtide.web.waker.settings import WakerSettings
from ebbtide.web.waker.views import View
from ebbtide.web.waker.visitors import BUTTON_BODY, Visitor, classify, wants_page, way_back
from ebbtide.web.waker.wakes import WakeRequests

#: The button's reply waits this many seconds for the operator, so that the next page shows the wake
#: whichever replica serves it.
LONGEST_WAIT_FOR_ANSWER = 5.0


class Waker:
    def __init__(
        self,
        settings: WakerSettings,
        client: Client,
        registry: CollectorRegistry,
        clock: Clock = wall_clock,
    ) -> None:
        def counter(name: str, text: str, label: str, values: list[str]) -> Counter:
            made = Counter(f"ebbtide_waker_{name}_total", text, [label], registry=registry)
            for value in values:  # `increase` would miss the first count of a new series.
                made.labels(value)
            return made

        visits = counter(
            "requests", "This counts requests, by who has sent them.", "visitor", list(Visitor)
        )
        writes = counter(
            "writes", "This counts the writes that ask for a wake.", "result", ["Written", "Failed"]
        )
        self._refusals = counter(
            "refusals",
            "This counts the connections and requests that were past a limit, or were not HTTP.",
            "reason",
            ["TooManyConnections", "HeadTooLarge", "TooSlow", "Malformed"],
        )
        self._visits = {each: visits.labels(each) for each in Visitor}
        self._settings = settings
        self._clock = clock
        self._tasks = asyncio.TaskGroup()
        self._caches = WakerCaches(client, settings.shard)
        self._wakes = WakeRequests(client, self._caches, self._tasks, writes, clock)
        self._listeners = Listeners(self._answer, settings.max_connections, self._refusals)
        self._is_listening = False
        Gauge(
            "ebbtide_waker_connections", "This many connections are open.", registry=registry
        ).set_function(lambda: len(self._listeners.open))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Listen and watch during the block. A task that dies cancels it."""
        # The ports come first, so that no outgoing connection can take one of them.
        async with (
            self._listeners.serving(self._settings.address, self._settings.ports),
            self._tasks as tasks,
        ):
            informers = [tasks.create_task(each.run()) for each in self._caches.informers]
            self._is_listening = True
            yield
            self._is_listening = False
            for each in informers:
                each.cancel()

    def dead(self) -> list[str]:
        return dead_watches(self._caches.informers)

    def unready(self) -> list[str]:
        """Return why the waker is not ready. Once filled, its caches outlast an API server."""
        if not self._is_listening:
            return ["it is not listening"]
        return [each.describe() for each in self._caches.informers if not each.is_usable]

    async def _answer(self, request: web.BaseRequest, port: int) -> web.Response:
        method, target, headers = request.method, request.raw_path, request.headers
        # A client that takes the waker for a proxy names another host here.
        if method == "CONNECT" or not target.startswith(("/", "*")):
            self._refusals.labels("Malformed").inc()
            return web.Response(status=400, text="This server is not a proxy.\n")
        namespace = self._caches.namespace_at(port)
        environment = self._caches.environment(namespace)
        visitor = classify(method, target, headers, environment.ignored_agents)
        if visitor is Visitor.BUTTON and await _body(request) != BUTTON_BODY:
            visitor = Visitor.CLIENT
        self._visits[visitor].inc()
        if _wakes(visitor, environment):
            self._wakes.ask(namespace)
        if visitor is Visitor.BUTTON:
            await self._wakes.wait_for_answer(namespace, LONGEST_WAIT_FOR_ANSWER)
            environment = self._caches.environment(namespace)

        view = View.of(environment, self._wakes.progress(namespace), self._clock())
        format_ = _format(request)
        if visitor is Visitor.BUTTON and format_ is Format.PAGE_AFTER_POST:
            # After a redirect, reloading the page does not press the button again.
            location = {"Location": way_back(target, headers)}
            return web.Response(status=303, headers=reply(view, Format.TEXT).headers | location)
        own, body = reply(view, format_)
        status = self._status(method, visitor, environment, format_)
        return web.Response(status=status, headers=own, body=body)

    def _status(
        self, method: str, visitor: Visitor, environment: Environment, format_: Format
    ) -> int:
        """Return a reply's status. With a 200, the sender of a POST would think it delivered."""
        if method not in ("GET", "HEAD"):
            return 503
        if visitor is Visitor.LOAD_BALANCER:
            return 200
        if visitor is Visitor.PROBE:
            return environment.probe_status
        is_browser = (method, format_) == ("GET", Format.PAGE) and visitor is not Visitor.ROBOT
        return self._settings.page_status if is_browser else 503


def _wakes(visitor: Visitor, environment: Environment) -> bool:
    if not environment.can_be_woken:
        return False
    # While it goes to sleep, its own last Pods may still be calling each other.
    is_automatic = environment.wakes_on_any_request and environment.state == "Asleep"
    return visitor is Visitor.BUTTON or (visitor is Visitor.CLIENT and is_automatic)


def _format(request: web.BaseRequest) -> Format:
    if wants_page(request.headers):
        return Format.PAGE if request.method in ("GET", "HEAD") else Format.PAGE_AFTER_POST
    return Format.JSON if "json" in request.headers.get("Accept", "") else Format.TEXT


async def _body(request: web.BaseRequest) -> bytes:
    """Read a body that is as long as the button's. The connection's lifetime limits the wait."""
    try:
        return await request.content.readexactly(len(BUTTON_BODY))
    except (asyncio.IncompleteReadError, ConnectionError):
        return b""
