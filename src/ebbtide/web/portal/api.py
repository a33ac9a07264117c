"""This module serves the JSON API. The OpenAPI description is made from its table of operations."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any, NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel

from ebbtide.reconcilers.framework.api.models import Model
from ebbtide.reconcilers.schedules.savings.statement import Statement
from ebbtide.watchers.resources import Key
from ebbtide.web.portal import models
from ebbtide.web.portal.auth.signin import User
from ebbtide.web.portal.models import OverrideInfo
from ebbtide.web.portal.requests import (
    SERVICES,
    USER,
    Services,
    body_of,
    namespace_of,
    override_of,
    validated,
)

PREFIX = "/api/v1"


class Call(NamedTuple):
    """A Call is a request whose user is known, and whose input is valid."""

    request: web.Request
    services: Services
    user: User
    query: Any
    body: Any


class Operation(NamedTuple):
    method: str
    path: str
    #: The function's name is the operation's ID, and its docstring is the description.
    function: Callable[[Call], Awaitable[BaseModel | None]]
    reply: type[BaseModel] | None
    query: type[models.Parameters] = models.Parameters
    body: type[Model] | None = None

    @property
    def status(self) -> HTTPStatus:
        by_method = {"POST": HTTPStatus.CREATED, "DELETE": HTTPStatus.NO_CONTENT}
        return by_method.get(self.method, HTTPStatus.OK)


async def get_identity(call: Call) -> models.Identity:
    """Say who you are, as the portal sees you."""
    return models.Identity(name=call.user.name, groups=sorted(call.user.groups))


async def list_namespaces(call: Call) -> models.Overview:
    """List the namespaces that a policy covers, and that you may see."""
    return await call.services.namespaces.overview(call.user, call.query)


async def get_namespace(call: Call) -> models.Detail:
    """Read a namespace's state, planned changes, overrides and history."""
    namespace, now = namespace_of(call.request), call.services.clock()
    return await call.services.namespaces.detail(call.user, namespace, now)


async def wake(call: Call) -> OverrideInfo:
    """Keep a namespace awake for a while or until a time, in place of your earlier overrides."""
    return await _create(call, call.services.actions.wake)


async def stay_up(call: Call) -> OverrideInfo:
    """Keep a namespace awake until the morning, in place of your earlier overrides."""
    return await _create(call, call.services.actions.stay_up)


async def sleep(call: Call) -> OverrideInfo:
    """Put a namespace to sleep now, in place of your earlier overrides."""
    return await _create(call, call.services.actions.sleep)


async def get_override(call: Call) -> OverrideInfo:
    """Read an override, or wait until its namespace is awake or asleep as it asks."""
    return await call.services.actions.read(call.user, override_of(call.request), call.query.wait)


async def cancel_override(call: Call) -> None:
    """Delete an override."""
    await call.services.actions.cancel(call.user, override_of(call.request))


async def get_savings(call: Call) -> Statement:
    """Read a month's savings in the namespaces that you may see."""
    services = call.services
    return (await services.savings.report(call.user, call.query, services.clock())).statement


async def _create(
    call: Call, action: Callable[[User, str, Any], Awaitable[OverrideInfo]]
) -> OverrideInfo:
    actions, namespace = call.services.actions, namespace_of(call.request)
    if call.query.wait:  # A request that is refused must not have created anything.
        await actions.require_reading(call.user, Key(namespace, ""))
    created = await action(call.user, namespace, call.body)
    if call.query.wait:
        return await actions.wait(call.user, Key(namespace, created.name), call.query.wait)
    return created


_NAMESPACE, _WAIT = "/namespaces/{namespace}", models.WaitQuery
OPERATIONS = (
    Operation("GET", "/identity", get_identity, models.Identity),
    Operation("GET", "/namespaces", list_namespaces, models.Overview, models.OverviewQuery),
    Operation("GET", _NAMESPACE, get_namespace, models.Detail),
    Operation("POST", f"{_NAMESPACE}/wake", wake, OverrideInfo, _WAIT, models.WakeRequest),
    Operation("POST", f"{_NAMESPACE}/stay-up", stay_up, OverrideInfo, _WAIT, models.Reason),
    Operation("POST", f"{_NAMESPACE}/sleep", sleep, OverrideInfo, _WAIT, models.Reason),
    Operation("GET", f"{_NAMESPACE}/overrides/{{name}}", get_override, OverrideInfo, _WAIT),
    Operation("DELETE", f"{_NAMESPACE}/overrides/{{name}}", cancel_override, None),
    Operation("GET", "/savings", get_savings, Statement, models.SavingsQuery),
)


def json_reply(body: BaseModel, status: int, type_: str = "application/json") -> web.Response:
    text = body.model_dump_json(by_alias=True) + "\n"
    return web.Response(status=status, text=text, content_type=type_)


def _handler(operation: Operation) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        query = validated(operation.query, request.query)
        body = validated(operation.body, await body_of(request)) if operation.body else None
        call = Call(request, request.app[SERVICES], request[USER], query, body)
        if (reply := await operation.function(call)) is None:
            return web.Response(status=operation.status)
        return json_reply(reply, operation.status)

    return handle


ROUTES = [web.route(each.method, PREFIX + each.path, _handler(each)) for each in OPERATIONS]
