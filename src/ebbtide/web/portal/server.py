"""This module puts the portal together, and turns each error into a page or into JSON."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry, Counter

from ebbtide.reconcilers.framework.formats.times import Clock, wall_clock
from ebbtide.reconcilers.framework.formats.wording import size
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Forbidden, Invalid
from ebbtide.watchers.informer import dead_watches
from ebbtide.web.portal import api, openapi, pages
from ebbtide.web.portal.auth import guards
from ebbtide.web.portal.auth.access import Access
from ebbtide.web.portal.auth.signin import SignIn
from ebbtide.web.portal.models import Error
from ebbtide.web.portal.problems import Problem
from ebbtide.web.portal.rendering import ASSETS, page
from ebbtide.web.portal.requests import LARGEST_BODY, SERVICES, USER, Services
from ebbtide.web.portal.services.actions import Actions
from ebbtide.web.portal.services.caches import PortalCaches, unavailable
from ebbtide.web.portal.services.namespaces import Namespaces
from ebbtide.web.portal.services.savings import Savings
from ebbtide.web.portal.settings import PortalSettings

log = structlog.get_logger()

#: A user may be in hundreds of groups, which the proxy lists in one header.
LARGEST_HEADER = 32 * 2**10
_HTTP_ERRORS = {
    HTTPStatus.NOT_FOUND: "There is nothing at this address.",
    HTTPStatus.METHOD_NOT_ALLOWED: "This address does not take that method.",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: f"A request's body may have {size(LARGEST_BODY)}.",
}


class Portal:
    def __init__(
        self,
        settings: PortalSettings,
        client: Client,
        registry: CollectorRegistry,
        clock: Clock = wall_clock,
    ) -> None:
        def counter(name: str, text: str, label: str, *values: str) -> Counter:
            made = Counter(f"ebbtide_portal_{name}_total", text, [label], registry=registry)
            for value in values:  # `increase` would miss the first count of a new series.
                made.labels(value)
            return made

        self._requests = counter(
            "requests", "This counts the replies by their status.", "code", "200", "500", "503"
        )
        reviews = counter(
            "access_reviews", "This counts the access reviews.", "result", "Allowed", "Denied"
        )
        writes = counter(
            "overrides", "This counts the writes of overrides.", "change", "Created", "Deleted"
        )
        self._settings = settings
        self._sign_in = SignIn(settings, client)
        self._caches = caches = PortalCaches(client, settings)
        access = Access(client, reviews)
        namespaces = Namespaces(client, caches, access)

        self.app = web.Application(
            middlewares=[self._answer],
            client_max_size=LARGEST_BODY,
            handler_args={"max_field_size": LARGEST_HEADER, "handler_cancellation": True},
        )
        self.app[SERVICES] = Services(
            settings=settings,
            caches=caches,
            namespaces=namespaces,
            actions=Actions(client, access, namespaces, writes, clock),
            savings=Savings(caches, access, namespaces, settings),
            clock=clock,
        )
        self.app.add_routes([*_PUBLIC, *pages.ROUTES, *api.ROUTES])

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Watch the cluster during the block. A task that dies cancels it."""
        async with asyncio.TaskGroup() as tasks:
            informers = [tasks.create_task(each.run()) for each in self._caches.informers]
            yield
            for each in informers:
                each.cancel()

    def dead(self) -> list[str]:
        return dead_watches(self._caches.informers)

    def unready(self) -> list[str]:
        return self._caches.unready()

    @web.middleware
    async def _answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            await self._admit(request)
            response = await handler(request)
        except web.HTTPRedirection as redirect:
            response = web.Response(
                status=redirect.status, headers={"Location": redirect.headers["Location"]}
            )
        except Exception as error:  # noqa: BLE001 - `_problem_of` logs what is unexpected.
            response = _error_reply(request, _problem_of(error))
        response.headers.update(guards.HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        self._requests.labels(response.status).inc()
        return response

    async def _admit(self, request: web.Request) -> None:
        guards.check_host(request, self._settings)
        if any(request.match_info.handler is each.handler for each in _PUBLIC):
            return
        is_write = request.method not in ("GET", "HEAD")
        request[USER] = await self._sign_in.user(request, is_write=is_write)
        if is_write:
            guards.check_origin(request, self._settings, request[USER])


async def _static(request: web.Request) -> web.Response:
    if (asset := ASSETS.get(request.match_info["name"])) is None:
        raise web.HTTPNotFound
    # During a rollout, an old replica may be asked for a new version.
    cache = "max-age=31536000, immutable" if str(request.rel_url) == asset.url else "no-cache"
    return web.Response(body=asset.body, content_type=asset.type, headers={"Cache-Control": cache})


async def _describe_api(_: web.Request) -> web.Response:
    return web.json_response(openapi.description())


#: These routes say nothing about the cluster, and need no sign-in.
_PUBLIC = [web.get("/static/{name}", _static), web.get(f"{api.PREFIX}/openapi.json", _describe_api)]


def _problem_of(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case web.HTTPException():
            status = HTTPStatus(error.status)
            return Problem(status, status.phrase, _HTTP_ERRORS.get(status, status.description))
        case Forbidden() | Invalid():
            log.warning("request refused", error=str(error))
            message = f"Kubernetes has refused the portal's request: {error}"
            return Problem(HTTPStatus.BAD_GATEWAY, "The cluster has refused that", message)
        case ApiError():
            log.warning("request failed", error=str(error))
            return unavailable("The portal gets no answer from Kubernetes. Try again in a moment.")
    log.error("request failed", exc_info=error)
    message = "The portal has met an unexpected error, which its log describes."
    return Problem(HTTPStatus.INTERNAL_SERVER_ERROR, "Something has gone wrong", message)


def _error_reply(request: web.Request, problem: Problem) -> web.Response:
    if request.path.startswith("/api/"):
        error = Error(status=problem.status, title=problem.title, detail=problem.message)
        response = api.json_reply(error, problem.status, openapi.PROBLEM)
    else:
        is_passing = problem.status == HTTPStatus.SERVICE_UNAVAILABLE and request.method == "GET"
        response = page(request, "problem", problem.status, problem=problem, is_passing=is_passing)
    if problem.status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    if problem.status == HTTPStatus.TOO_MANY_REQUESTS:
        response.headers["Retry-After"] = "60"
    return response
