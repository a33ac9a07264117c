"""This module gives a handler what it works with, and reads a request's input within limits."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from aiohttp import web
from pydantic import ValidationError

from ebbtide.reconcilers.framework.api.models import Model, mistakes
from ebbtide.reconcilers.framework.formats.times import Clock
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.watchers.formats.selectors import is_namespace_name, is_object_name
from ebbtide.watchers.resources import Key
from ebbtide.web.portal.auth.signin import User
from ebbtide.web.portal.problems import bad_request
from ebbtide.web.portal.services.actions import Actions
from ebbtide.web.portal.services.caches import PortalCaches
from ebbtide.web.portal.services.namespaces import Namespaces
from ebbtide.web.portal.services.savings import Savings
from ebbtide.web.portal.settings import PortalSettings

LARGEST_BODY = 16 * 2**10
BODY_TIMEOUT = 10.0

ModelT = TypeVar("ModelT", bound=Model)


@dataclass(frozen=True, kw_only=True)
class Services:
    settings: PortalSettings
    caches: PortalCaches
    namespaces: Namespaces
    actions: Actions
    savings: Savings
    clock: Clock


SERVICES = web.AppKey("services", Services)
USER = web.RequestKey("user", User)


def namespace_of(request: web.Request) -> str:
    name = request.match_info["namespace"]
    if not is_namespace_name(name):
        raise bad_request(f"{name[:64]!r} is not a namespace's name.")
    return name


def override_of(request: web.Request) -> Key:
    name = request.match_info["name"]
    if not is_object_name(name):
        raise bad_request(f"{name[:64]!r} is not an override's name.")
    return Key(namespace_of(request), name)


async def body_of(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(BODY_TIMEOUT):
            return await request.read()
    except TimeoutError:
        raise bad_request(f"The request's body did not arrive in {BODY_TIMEOUT:g} s.") from None


def validated(model: type[ModelT], given: Mapping[str, Any] | bytes) -> ModelT:
    """Read JSON, or the fields of a form or a query. An empty field counts as absent."""
    try:
        if isinstance(given, bytes):
            return model.model_validate_json(given or b"{}")
        return model.model_validate({name: value for name, value in given.items() if value != ""})
    except ValidationError as error:
        raise bad_request(f"{listing([each[:200] for each in mistakes(error)])}.") from None
