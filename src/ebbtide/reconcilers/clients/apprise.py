"""This module sends a message through Apprise, in a process of its own.

Apprise loads over a hundred plugins, blocks while it sends, and logs parts of its URL. In a process
of its own it takes none of the operator's memory, can be killed, and writes to no log.
"""

import asyncio
import json
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from ebbtide.reconcilers.framework.runtime.errors import PermanentError, TransientError

TIMEOUT = 30.0
_INVALID = "invalid"
_PARTLY = "Only some of the URL's recipients have accepted the message."


async def check(url: str) -> None:
    """Raise `PermanentError` unless Apprise accepts the URL. Nothing is sent."""
    await _run({"url": url})


async def send(url: str, *, title: str, body: str, tone: str) -> None:
    """Send a message, or raise a `ClientError` whose text has no part of the URL.

    It is a `PermanentError` if some recipients have the message, so that a retry would repeat it.
    """
    await _run({"url": url, "title": title, "body": body, "tone": tone})


async def _run(request: Mapping[str, str]) -> None:
    # The URL goes through a pipe, because other processes can read a command line.
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
    )
    try:
        async with asyncio.timeout(TIMEOUT):
            output, _ = await process.communicate(json.dumps(request).encode())
    except TimeoutError:
        raise TransientError(f"The service did not answer within {TIMEOUT:g} s.") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        raise TransientError(f"Apprise ended with the status {process.returncode}.")
    if (problem := output.decode().strip()) == _INVALID:
        raise PermanentError("Apprise does not accept the URL.")
    if problem == _PARTLY:
        raise PermanentError(problem)
    if problem:
        raise TransientError(problem)


def _deliver(request: Mapping[str, str]) -> str:
    """Do what `_run` asks for, and return what went wrong, or an empty string."""
    import apprise

    if (service := apprise.Apprise.instantiate(request["url"])) is None:
        return _INVALID
    if "body" not in request:
        return ""
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        # A service would refuse a message that is too long, and each retry of it too.
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    # The result is one for the whole URL. Only this call of a plugin tells of each recipient.
    accepted, mark_delivered = [], service.mark_delivered

    def note_recipient(key: object, per_message: bool = False) -> None:
        accepted.append(not per_message)
        mark_delivered(key, per_message)

    vars(service)["mark_delivered"] = note_recipient
    result = apprise.Apprise(service).notify(
        request["body"], request["title"], request["tone"], body_format=apprise.NotifyFormat.TEXT
    )
    if result:
        return ""
    if any(accepted):
        return _PARTLY
    logged = " ".join(each.message for each in result.logs())
    if status := re.search(r"error=([1-5][0-9][0-9])\b", logged):
        return f"The service answered with the HTTP status {status[1]}."
    if "connection" in logged.lower():
        return "The connection to the service failed or timed out."
    return "The service did not accept the message."


if __name__ == "__main__":
    print(_deliver(json.load(sys.stdin)))
