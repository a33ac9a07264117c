"""This module creates and deletes SleepOverrides for a user, and waits for their effect."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta
from http import HTTPStatus

import structlog
from prometheus_client import Counter

from ebbtide.reconcilers.framework.formats.times import Clock, format_time, parse_long_duration
from ebbtide.reconcilers.schedules.api.overrides import (
    OVERRIDES,
    PORTAL,
    Override,
    SleepOverride,
    new_override,
)
from ebbtide.reconcilers.schedules.timetable.windows import DueState
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Conflict, NotFound, Unreachable
from ebbtide.watchers.resources import Key
from ebbtide.web.portal.auth.access import Access, Right
from ebbtide.web.portal.auth.signin import User
from ebbtide.web.portal.models import LONGEST_OVERRIDE, OverrideInfo, Reason, WakeRequest
from ebbtide.web.portal.problems import Problem, RateLimit, bad_request, too_many
from ebbtide.web.portal.services import endings
from ebbtide.web.portal.services.namespaces import Namespaces, describe_override

log = structlog.get_logger()

MOST_WRITES = 120
#: One user may have this many requests waiting. The limit for all users is five times this.
MOST_WAITS = 50
POLL_SECONDS = 1.0


class Actions:
    def __init__(
        self, client: Client, access: Access, namespaces: Namespaces, writes: Counter, clock: Clock
    ) -> None:
        self._client = client
        self._access = access
        self._namespaces = namespaces
        self._writes = writes
        self._clock = clock
        self._limit = RateLimit(MOST_WRITES, "changes by one user")
        #: This has a user's name once for each of their requests that is waiting.
        self._waiting: list[str] = []

    async def wake(self, user: User, namespace: str, request: WakeRequest) -> OverrideInfo:
        await self._namespaces.status(user, namespace)
        now = self._clock()
        until = request.until or now + parse_long_duration(request.length or "")
        if until < now + timedelta(seconds=1):
            raise bad_request("That time has passed. Choose one in the future.")
        if until > now + LONGEST_OVERRIDE:
            raise bad_request(f"Choose a time within the next {LONGEST_OVERRIDE.days} days.")
        return await self._replace(user, namespace, DueState.UP, until, request.reason)

    async def stay_up(self, user: User, namespace: str, request: Reason) -> OverrideInfo:
        until = endings.end_of_night(await self._namespaces.status(user, namespace), self._clock())
        return await self._replace(user, namespace, DueState.UP, until, request.reason)

    async def sleep(self, user: User, namespace: str, request: Reason) -> OverrideInfo:
        until = endings.end_of_sleep(await self._namespaces.status(user, namespace), self._clock())
        return await self._replace(user, namespace, DueState.DOWN, until, request.reason)

    async def cancel(self, user: User, key: Key) -> None:
        self._limit.count(user.name)
        await self._access.require(user, Right("delete", OVERRIDES, *key), is_write=True)
        await self._delete(user, await self._override(key))

    async def read(self, user: User, key: Key, seconds: int) -> OverrideInfo:
        await self.require_reading(user, key)
        return await self.wait(user, key, seconds)

    async def require_reading(self, user: User, key: Key) -> None:
        await self._access.require(user, Right("get", OVERRIDES, *key))

    async def wait(self, user: User, key: Key, seconds: int) -> OverrideInfo:
        """Return an override. With `seconds`, raise a `Problem` unless its namespace follows."""
        info = describe_override(await self._override(key))
        if not seconds:
            return info
        if self._waiting.count(user.name) >= MOST_WAITS or len(self._waiting) >= 5 * MOST_WAITS:
            raise too_many(f"{key.name} stays in force, but too many requests are waiting.")
        self._waiting.append(user.name)
        try:
            async with asyncio.timeout(seconds):
                while info.progress in ("Pending", "InProgress"):
                    await asyncio.sleep(POLL_SECONDS)
                    with suppress(Unreachable):
                        info = describe_override(await self._override(key))
        except TimeoutError:
            message = f"{key.name} stays in force. {info.message or 'No operator has answered.'}"
            raise Problem(HTTPStatus.GATEWAY_TIMEOUT, "The wait has timed out", message) from None
        finally:
            self._waiting.remove(user.name)
        if info.progress == "NoEffect":
            raise Problem(HTTPStatus.CONFLICT, "The override has no effect", info.message)
        return info

    async def _replace(
        self, user: User, namespace: str, state: DueState, until: datetime, reason: str
    ) -> OverrideInfo:
        """Create an override, and then delete those that the same user has made there before."""
        self._limit.count(user.name)
        await self._access.require(user, Right("create", OVERRIDES, namespace), is_write=True)
        earlier = [
            each for each in await self._namespaces.overrides(namespace) if each.is_from(user.name)
        ]
        body = new_override(namespace, state, until, reason, user=user.name, made_by=PORTAL)
        created = Override.from_json(SleepOverride, await self._client.create(OVERRIDES, body))
        self._writes.labels("Created").inc()
        log.info(
            "override created",
            user=user.name,
            override=str(created.key),
            state=state,
            until=format_time(until),
        )
        # These go last, so that the schedule does not decide in between.
        may_delete = Right("delete", OVERRIDES, namespace)
        if earlier and await self._access.allows(user, may_delete, is_write=True):
            for each in earlier:
                await self._delete(user, each)
        return describe_override(created)

    async def _delete(self, user: User, override: Override) -> None:
        with suppress(NotFound, Conflict):
            await self._client.delete(OVERRIDES, override.key, uid=override.uid)
            self._writes.labels("Deleted").inc()
            log.info("override deleted", user=user.name, override=str(override.key))

    async def _override(self, key: Key) -> Override:
        with suppress(NotFound):
            override = Override.from_json(SleepOverride, await self._client.get(OVERRIDES, key))
            if override.spec and not override.is_automatic:
                return override
        message = f"There is no override {key}. It may have been replaced or cancelled."
        raise Problem(HTTPStatus.NOT_FOUND, "That override is gone", message)
