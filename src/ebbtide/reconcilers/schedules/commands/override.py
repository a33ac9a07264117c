"""This module implements `ebbtide wake` and `ebbtide sleep`."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from ebbtide.reconcilers.framework.api.conditions import READY, Condition, find_condition
from ebbtide.reconcilers.framework.commands.cluster import check_that_it_exists, connect
from ebbtide.reconcilers.framework.commands.failure import (
    Failure,
    explain,
    missing_crd,
    no_such_namespace,
)
from ebbtide.reconcilers.framework.commands.terminal import local_time, say, with_local_times
from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.reconcilers.schedules.api.overrides import (
    COMMAND,
    OVERRIDES,
    Override,
    SleepOverride,
    new_override,
)
from ebbtide.reconcilers.schedules.api.sleepstatus import NamespaceStatus
from ebbtide.reconcilers.schedules.commands import sleepstatuses
from ebbtide.reconcilers.schedules.commands.ending import Ending
from ebbtide.reconcilers.schedules.timetable.windows import DueState
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Forbidden, NotFound, NotServed, Unreachable
from ebbtide.watchers.namespaces import NAMESPACES
from ebbtide.watchers.resources import Key, key_of

POLL_SECONDS = 0.5
#: Even without --wait, it is worth a moment to learn that the override has no effect.
FIRST_ANSWER_TIMEOUT = timedelta(seconds=5)


@dataclass(frozen=True, kw_only=True)
class Request:
    """A Request is what one `ebbtide wake` or `ebbtide sleep` asks for."""

    state: DueState
    namespaces: Sequence[str]
    selector: str | None
    #: This is None for `--cancel`.
    ending: Ending | None
    reason: str
    #: The command waits this long for the namespaces to follow. None means that it does not wait.
    timeout: timedelta | None

    @property
    def word(self) -> str:
        return "awake" if self.state is DueState.UP else "asleep"


def override(kubeconfig: Path | None, request: Request) -> None:
    async def run() -> None:
        async with connect(kubeconfig) as client:
            await _Command(client, request, await client.user_name()).run()

    asyncio.run(run())


class _Command:
    def __init__(self, client: Client, request: Request, user: str) -> None:
        self._client = client
        self._request = request
        self._user = user
        #: A namespace that fails does not keep the others from being done.
        self._problems: list[str] = []
        self._is_answered = True

    async def run(self) -> None:
        created = []
        for namespace in await self._namespaces():
            try:
                if self._request.ending is None:
                    await self._cancel(namespace)
                else:
                    created.append(await self._replace(namespace, self._request.ending))
            except NotServed:
                raise Failure(missing_crd(OVERRIDES)) from None
            except NotFound:
                self._problems.append(no_such_namespace(namespace))
            except ApiError as error:
                self._problems.append(explain(error))
            except Failure as failure:
                self._problems += failure.args
        await self._await(created)
        if self._problems:
            raise Failure(*self._problems)

    async def _namespaces(self) -> list[str]:
        if (selector := self._request.selector) is None:
            return list(dict.fromkeys(self._request.namespaces))
        items = self._client.items(NAMESPACES, query={"labelSelector": selector})
        if names := [raw["metadata"]["name"] async for raw in items]:
            return names
        raise Failure(f"No namespace has the labels {selector}.")

    async def _replace(self, namespace: str, ending: Ending) -> Key:
        """Create the override, and then delete those that this user's commands made before."""
        request, (own, others) = self._request, await self._overrides(namespace)
        planned = await self._planned_change(namespace)
        if (until := ending.instant(wall_clock(), planned)) is None:
            await check_that_it_exists(self._client, namespace)
            raise Failure(
                f"--extend: {namespace} is not {request.word} with a planned end. "
                "Use --for or --until instead."
            )
        reasons = (each.spec.reason for each in own if each.spec and _is_unexpired(each))
        reason = request.reason or (next(reasons, "") if ending.is_extension else "")
        body = new_override(
            namespace, request.state, until, reason, user=self._user, made_by=COMMAND
        )
        key = key_of(await self._client.create(OVERRIDES, body))
        say(f"Created SleepOverride {key}: {request.state} until {local_time(until)}.")
        # These go last, so that the schedule does not decide in between.
        with suppress(Forbidden):
            await self._delete(own, "Replaced")
        self._name(others)
        if planned and until <= planned and not any(map(_is_unexpired, own)):
            say(
                f"{namespace} is {request.word} until {local_time(planned)} anyway, so this "
                "override changes nothing. To go past that time, use --until or --extend."
            )
        return key

    async def _cancel(self, namespace: str) -> None:
        await check_that_it_exists(self._client, namespace)
        own, others = await self._overrides(namespace)
        await self._delete(own, "Cancelled")
        if not any(map(_is_unexpired, own)):
            say(f"You have no override in {namespace} to cancel.")
        self._name(others)

    async def _overrides(self, namespace: str) -> tuple[list[Override], list[Override]]:
        """Return the overrides that this user's commands have made, and other people's."""
        own, others = list[Override](), list[Override]()
        async for raw in self._client.items(OVERRIDES, namespace=namespace):
            each = Override.from_json(SleepOverride, raw)
            if each.is_from(self._user):
                own.append(each)
            elif not each.is_automatic:
                others.append(each)
        return own, others

    async def _delete(self, overrides: list[Override], verb: str) -> None:
        for each in overrides:
            with suppress(NotFound):
                await self._client.delete(OVERRIDES, each.key, uid=each.uid)
                if _is_unexpired(each):
                    say(f"{verb} your {_describe(each)}.")

    def _name(self, others: list[Override]) -> None:
        for each in filter(_is_unexpired, others):
            say(f"{each.user or 'Somebody'} also has an override here: {_describe(each)}.")

    async def _planned_change(self, namespace: str) -> datetime | None:
        """Return when a namespace is due to leave the requested state, if it is in that state."""
        status = NamespaceStatus()
        with suppress(NotServed, Forbidden):
            status = (await sleepstatuses.read(self._client, namespace)).get(namespace, status)
        is_there = status.goal == self._request.word.title()
        planned = status.next_change.time if is_there and status.next_change else None
        return planned if planned and planned > wall_clock() else None

    async def _await(self, keys: list[Key]) -> None:
        limit, pending = self._request.timeout, list(keys)
        with suppress(TimeoutError):
            async with asyncio.timeout(None if limit is None else limit.total_seconds()):
                while pending:
                    prefix = f"{pending[0].namespace}: " if len(keys) > 1 else ""
                    try:
                        latest = await self._first_answer(pending[0], prefix)
                        while limit is not None and not (latest and latest.status == "True"):
                            latest = await self._next_answer(pending[0], prefix, latest)
                    except Failure as failure:
                        self._problems += failure.args
                    pending.pop(0)
        self._problems += [
            f"The wait for {key.namespace} has timed out. The override stays in force."
            for key in pending
            if not (await self._override(key)).is_ready
        ]

    async def _first_answer(self, key: Key, prefix: str) -> Condition | None:
        if self._is_answered:
            with suppress(TimeoutError):
                async with asyncio.timeout(FIRST_ANSWER_TIMEOUT.total_seconds()):
                    return await self._next_answer(key, prefix, None)
            print("No operator has answered yet. Is one running?", file=sys.stderr)
            self._is_answered = False
        return None

    async def _next_answer(self, key: Key, prefix: str, latest: Condition | None) -> Condition:
        """Print and return the override's Ready condition, once it says something new."""
        while True:
            with suppress(Unreachable):
                override = await self._override(key)
                status = override.status
                # It is pending for a moment if the operator's clock is behind the API server's.
                if status.phase != "Pending" and (
                    ready := find_condition(status.conditions, READY)
                ):
                    message = with_local_times(ready.message)
                    if override.has_no_effect:
                        raise Failure(
                            f"{prefix}The override stays, but has no effect for now. {message}"
                        )
                    is_done = ready.status == "True"
                    if is_done or not latest or ready.message != latest.message:
                        say(f"{prefix}{'' if is_done else 'Waiting: '}{message}")
                        return ready
            await asyncio.sleep(POLL_SECONDS)

    async def _override(self, key: Key) -> Override:
        try:
            return Override.from_json(SleepOverride, await self._client.get(OVERRIDES, key))
        except NotFound:
            raise Failure(f"The SleepOverride {key} has been replaced or deleted.") from None


def _is_unexpired(override: Override) -> bool:
    return override.is_unexpired(wall_clock())


def _describe(override: Override) -> str:
    window = override.window(None)
    assert window is not None
    assert override.spec is not None
    start = f" from {local_time(window.start)}" if window.start > wall_clock() else ""
    why = f" ({override.spec.reason})" if override.spec.reason else ""
    end = local_time(override.status.until or window.end)
    return f"{override}, {window.state}{start} until {end}{why}"
