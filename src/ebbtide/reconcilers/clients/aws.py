"""AWS as plain JSON. No error of botocore gets past here.

AwsError
├── Unavailable    throttled, expired or unanswered: try again; a write may have landed
└── Refused        AWS said no, and will again until something changes
"""

import asyncio
import os
import re
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import AsyncExitStack
from typing import Any

import aiohttp
from aiobotocore.config import AioConfig
from aiobotocore.session import get_session
from botocore import exceptions, loaders, xform_name
from prometheus_client import CollectorRegistry, Counter, Histogram

from ebbtide import __version__
from ebbtide.reconcilers.framework.runtime.errors import (
    ClientError,
    PermanentError,
    TransientError,
)
from ebbtide.watchers.resources import Json

TRIES = 3
CONNECT_TIMEOUT = 5
READ_TIMEOUT = 20
#: Longer than any call lasts, so the clients of two sessions ago are idle.
SHORTEST_SESSION = 2 * TRIES * (CONNECT_TIMEOUT + READ_TIMEOUT)

#: Of AWS's services. They are megabytes of JSON, which each session would read for itself.
_DESCRIPTIONS = loaders.create_loader()

_EXPIRED = re.compile("ExpiredToken|RequestExpired|InvalidClientTokenId|UnrecognizedClient")
# They come with a status of 400 or 403. Any call can fail with the last, which is STS's answer to
# the renewal of IRSA's credentials when it cannot reach the cluster's issuer.
_PASSING = re.compile(
    "Throttl|TooManyRequests|RequestLimitExceeded|SlowDown|^(Request)?Expired|RequestTimeout"
    "|PriorRequestNotComplete|IDPCommunicationError"
)
# It differs every time, and would make each failure a change of status.
_REQUEST_ID = re.compile(r"[,;]? ?(Extended )?Request ?(ID|Token): [\w+/=-]+", re.IGNORECASE)


class AwsError(ClientError):
    def __init__(self, operation: str, code: str, message: str) -> None:
        super().__init__(f"{operation}: {code}: {without_request_ids(message)}")
        self.code = code


class Unavailable(AwsError, TransientError):
    pass


class Refused(AwsError, PermanentError):
    pass


def without_request_ids(message: str) -> str:
    return _REQUEST_ID.sub("", message)


def tags_of(pairs: list[Json] | None) -> dict[str, str]:
    return {pair["Key"]: pair.get("Value", "") for pair in pairs or ()}


class AwsClient:
    """Credentials and endpoints come from the usual `AWS_*` variables and files."""

    def __init__(
        self, *, region: str | None, rates: Mapping[str, float], registry: CollectorRegistry | None
    ) -> None:
        """`rates` holds the most calls a second for some services."""
        self._rates = rates
        self._next_turn: dict[str, float] = {}
        self._config = AioConfig(
            region_name=region or os.environ.get("AWS_REGION"),
            connect_timeout=CONNECT_TIMEOUT,
            read_timeout=READ_TIMEOUT,
            retries={"mode": "standard", "total_max_attempts": TRIES},
            user_agent_appid=f"ebbtide-{__version__}",
        )
        self._session = _Session(self._config)
        self._retired: _Session | None = None
        self._renewed_at = -float("inf")
        labels = ["service", "operation"]
        self._requests = Counter(
            "ebbtide_aws_requests_total",
            "Calls to AWS, by error code or OK.",
            [*labels, "code"],
            registry=registry,
        )
        self._duration = Histogram(
            "ebbtide_aws_request_duration_seconds",
            "Length of a call to AWS, with its retries.",
            ["service"],
            buckets=(0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60),
            registry=registry,
        )

    async def close(self) -> None:
        for session in filter(None, (self._session, self._retired)):
            await session.close()

    async def call(
        self, service: str, operation: str, *, acting_as: Json | None = None, **parameters: Any
    ) -> Json:
        """`acting_as` takes the `Credentials` that AssumeRole returned."""
        await self._wait_for_turn(service)
        started, code = time.monotonic(), "OK"
        try:
            return await self._send(service, operation, acting_as, parameters)
        except AwsError as error:
            code = error.code
            if _EXPIRED.match(code) and not acting_as:
                await self._renew()
            raise
        finally:
            self._requests.labels(service, operation, code).inc()
            self._duration.labels(service).observe(time.monotonic() - started)

    async def pages(
        self, service: str, operation: str, **parameters: Any
    ) -> AsyncGenerator[Json, None]:
        """For the operations that page by `NextToken`."""
        while True:
            page = await self.call(service, operation, **parameters)
            yield page
            if not page.get("NextToken"):
                return
            parameters["NextToken"] = page["NextToken"]

    async def _send(
        self, service: str, operation: str, acting_as: Json | None, parameters: Json
    ) -> Json:
        try:
            async with AsyncExitStack() as stack:
                if acting_as:
                    client = await stack.enter_async_context(self._session.lend(service, acting_as))
                else:
                    client = await self._session.client(service)
                reply: Json = await getattr(client, xform_name(operation))(**parameters)
                return reply
        except exceptions.ClientError as error:
            raise _from_reply(operation, error.response) from None
        except exceptions.NoCredentialsError:
            advice = "Give the operator a role through IRSA or Pod Identity, or AWS_* variables."
            raise Refused(operation, "NoCredentials", advice) from None
        except exceptions.NoRegionError:
            raise Refused(operation, "NoRegion", "Set --aws-region.") from None
        except exceptions.ParamValidationError:
            # Its message quotes the values, and one may be a secret.
            raise Refused(operation, "InvalidParameter", "a value is not allowed") from None
        except (exceptions.BotoCoreError, aiohttp.ClientError, OSError) as error:
            raise Unavailable(operation, type(error).__name__, str(error)) from None

    async def _wait_for_turn(self, service: str) -> None:
        if rate := self._rates.get(service):
            now = asyncio.get_running_loop().time()
            # A second's worth may go at once.
            turn = max(self._next_turn.get(service, -float("inf")), now - 1)
            self._next_turn[service] = turn + 1 / rate
            await asyncio.sleep(max(0, turn - now))

    async def _renew(self) -> None:
        """botocore renews a role's credentials by itself, but reads a file only once."""
        if time.monotonic() - self._renewed_at >= SHORTEST_SESSION:
            idle, self._retired = self._retired, self._session
            self._session, self._renewed_at = _Session(self._config), time.monotonic()
            if idle:
                await idle.close()


class _Session:
    """One reading of the credentials, and a client for each service that has been called."""

    def __init__(self, config: AioConfig) -> None:
        self._config = config
        self._session: Any = None
        self._clients: dict[str, Any] = {}
        self._lock = asyncio.Lock()
        self._stack = AsyncExitStack()

    async def client(self, service: str) -> Any:
        async with self._lock:
            if service not in self._clients:
                opening = self._open().create_client(service, config=self._config)
                self._clients[service] = await self._stack.enter_async_context(opening)
        return self._clients[service]

    def lend(self, service: str, credentials: Json) -> Any:
        return self._open().create_client(
            service,
            config=self._config,
            aws_access_key_id=credentials["AccessKeyId"],
            aws_secret_access_key=credentials["SecretAccessKey"],
            aws_session_token=credentials["SessionToken"],
        )

    async def close(self) -> None:
        await self._stack.aclose()

    def _open(self) -> Any:
        if self._session is None:
            session = get_session()
            session.register_component("data_loader", _DESCRIPTIONS)
            # The node's role is every Pod's. It is used only if somebody asks for it.
            if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
                session.get_component("credential_provider").remove("iam-role")
            self._session = session
        return self._session


def _from_reply(operation: str, reply: Json) -> AwsError:
    error, status = reply.get("Error", {}), reply.get("ResponseMetadata", {}).get("HTTPStatusCode")
    code = error.get("Code") or f"HTTP{status}"
    is_passing = status in (408, 429) or (status or 0) >= 500 or _PASSING.search(code)
    kind = Unavailable if is_passing else Refused
    return kind(operation, code, error.get("Message") or "")
