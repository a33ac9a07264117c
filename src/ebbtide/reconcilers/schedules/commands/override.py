"""This module implements `ebbtide wake` and `ebbtide sleep`."""

import asyncio
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from ebbtide.reconcilers.framework.api.conditions import READY, STALLED, Condition, find_condition
from ebbtide.reconcilers.framework.commands.cluster import check_namespace, connect, duration
from ebbtide.reconcilers.framework.commands.failure import Failure, missing_crd
from ebbtide.reconcilers.framework.commands.terminal import say
from ebbtide.reconcilers.framework.formats.times import format_time, wall_clock
from ebbtide.reconcilers.schedules.api.overrides import OVERRIDES, Override, SleepOverride
from ebbtide.reconcilers.schedules.timetable.windows import DueState
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden, NotFound, NotServed, Unreachable
from ebbtide.watchers.resources import Json, Key, key_of

#: The overrides that these commands make have this label. Each replaces the earlier ones.
MADE_BY, COMMAND = "app.kubernetes.io/managed-by", "ebbtide-cli"
POLL_SECONDS = 0.5
#: Even without --wait, it is worth a moment to learn that the override has no effect.
FIRST_ANSWER_TIMEOUT = timedelta(seconds=5)


def override(
    kubeconfig: Path | None,
    namespace: str,
    state: str,
    *,
    length: str,
    reason: str,
    timeout: str | None,
) -> None:
    """Create a SleepOverride. With a `timeout`, wait until the namespace has followed it."""
    check_namespace(namespace, "NAMESPACE")
    if (lasts := duration("--for", length)) < timedelta(seconds=1):
        raise Failure("--for: must be at least 1s.")
    limit = None if timeout is None else duration("--timeout", timeout)
    spec = {"state": state, "until": format_time(wall_clock() + lasts), "reason": reason}
    asyncio.run(_override(kubeconfig, namespace, spec, limit))


async def _override(
    kubeconfig: Path | None, namespace: str, spec: Json, limit: timedelta | None
) -> None:
    async with connect(kubeconfig) as client:
        key = await _replace(client, namespace, spec)
        print(f"Created SleepOverride {key}: {spec['state']} until {spec['until']}.", flush=True)
        try:
            async with asyncio.timeout(None if limit is None else limit.total_seconds()):
                latest = await _first_answer(client, key)
                while limit is not None and not (latest and latest.status == "True"):
                    latest = await _next_answer(client, key, latest)
        except TimeoutError:
            state = "awake" if spec["state"] == DueState.UP else "asleep"
            message = (
                f"The namespace {namespace} is still not {state}. The override stays in force."
            )
            raise Failure(message) from None


async def _replace(client: Client, namespace: str, spec: Json) -> Key:
    """Create the override, and then delete those that these commands made before."""
    metadata = {
        "namespace": namespace,
        "generateName": "wake-" if spec["state"] == DueState.UP else "sleep-",
        "labels": {MADE_BY: COMMAND},
    }
    body = {"apiVersion": OVERRIDES.api_version, "kind": OVERRIDES.kind, "metadata": metadata}
    query = {"labelSelector": f"{MADE_BY}={COMMAND}"}
    try:
        earlier = [raw async for raw in client.items(OVERRIDES, namespace=namespace, query=query)]
        created = await client.create(OVERRIDES, body | {"spec": spec})
    except NotServed:
        raise Failure(missing_crd(OVERRIDES)) from None
    except NotFound:
        raise Failure(f"There is no namespace {namespace}. Check its spelling.") from None
    # These go last, so that the schedule does not decide in between.
    for raw in earlier:
        with suppress(NotFound, Forbidden):
            await client.delete(OVERRIDES, key_of(raw), uid=raw["metadata"]["uid"])
    return key_of(created)


async def _first_answer(client: Client, key: Key) -> Condition | None:
    with suppress(TimeoutError):
        async with asyncio.timeout(FIRST_ANSWER_TIMEOUT.total_seconds()):
            return await _next_answer(client, key, None)
    print("No operator has answered yet. Is one running?", file=sys.stderr)
    return None


async def _next_answer(client: Client, key: Key, latest: Condition | None) -> Condition:
    """Print and return the override's Ready condition, once it says something new."""
    while True:
        with suppress(Unreachable):
            status = Override.from_json(SleepOverride, await client.get(OVERRIDES, key)).status
            # It is pending for a moment if the operator's clock is behind the API server's.
            if status.phase != "Pending" and (ready := find_condition(status.conditions, READY)):
                if find_condition(status.conditions, STALLED) or status.phase in (
                    "Superseded",
                    "Expired",
                ):
                    raise Failure(f"The override stays, but has no effect for now. {ready.message}")
                is_done = ready.status == "True"
                if is_done or not latest or ready.message != latest.message:
                    say(ready.message if is_done else f"Waiting: {ready.message}")
                    return ready
        await asyncio.sleep(POLL_SECONDS)
