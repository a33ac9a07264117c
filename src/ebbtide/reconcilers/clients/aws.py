"""This module calls AWS, and returns plain JSON. It lets no error of botocore through.

AwsError
├── Unavailable   AWS throttled the call or did not answer, or the credentials have expired.
│                 The call should be tried again, and a write may already have landed.
└── Refused       AWS refused the call, and will do so again until something changes.
"""

import asyncio
import os
import re
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import AsyncExitStack, aclosing
from functools import partial
from typing import Any, NamedTuple

import aiohttp
from aiobotocore.config import AioConfig
from aiobotocore.credentials import AioDeferredRefreshableCredentials
from aiobotocore.paginate import AioPaginator
from aiobotocore.session import get_session
from botocore import exceptions, loaders, xform_name
from botocore.credentials import CredentialProvider
from botocore.model import OperationModel, ServiceModel
from botocore.parsers import ResponseParserError
from prometheus_client import CollectorRegistry, Counter, Histogram

from ebbtide import __version__
from ebbtide.reconcilers.framework.runtime.errors import (
    ClientError,
    PermanentError,
    TransientError,
)
from ebbtide.watchers.resources import Json

EACH_SERVICE = "*"
TRIES = 3
CONNECT_TIMEOUT = 5
READ_TIMEOUT = 20
#: A session lasts at least this many seconds. No call takes as long, so the clients of the session
#: before last are idle, and can be closed.
SHORTEST_SESSION = 2 * TRIES * (CONNECT_TIMEOUT + READ_TIMEOUT)

#: All sessions share the descriptions of AWS's services, which are megabytes of JSON.
_DESCRIPTIONS = loaders.create_loader()
#: These operations have pages, but botocore has no paginator for them.
_MORE_PAGINATORS = {
    ("cloudformation", "DescribeStackResourceDrifts"): {
        "input_token": "NextToken",
        "output_token": "NextToken",
        "result_key": "StackResourceDrifts",
    },
}

_EXPIRED = re.compile("ExpiredToken|RequestExpired|InvalidClientTokenId|UnrecognizedClient")
# These errors are transient, although their status is 400 or 403. Any call can fail with the last:
# it is STS's answer to a renewal of IRSA's credentials when it cannot reach the cluster's issuer.
_TRANSIENT = re.compile(
    "Throttl|TooManyRequests|RequestLimitExceeded|SlowDown|^(Request)?Expired|RequestTimeout"
    "|PriorRequestNotComplete|IDPCommunicationError"
)
# A request ID differs every time, so it would make each failure a change of the status.
_REQUEST_ID = re.compile(r"[,;]? ?(Extended )?Request ?(ID|Token): [\w+/=-]+", re.IGNORECASE)


class AwsError(ClientError):
    """A call to AWS failed. `code` is AWS's name for the error."""

    def __init__(self, operation: str, code: str, message: str) -> None:
        super().__init__(f"{operation}: {code}: {without_request_ids(message)}")
        self.code = code


class Unavailable(AwsError, TransientError):
    """The call may succeed if it is made again."""


class Refused(AwsError, PermanentError):
    """The call will fail until somebody changes the object, the account or the credentials."""


def without_request_ids(message: str) -> str:
    return _REQUEST_ID.sub("", message)


def tags_of(pairs: list[Json] | None) -> dict[str, str]:
    """Return AWS's list of tags as a mapping."""
    return {pair["Key"]: pair.get("Value", "") for pair in pairs or ()}


class Role(NamedTuple):
    """A client assumes this role, and does so again before the credentials expire."""

    arn: str
    #: CloudTrail shows this name with each call.
    session_name: str
    external_id: str | None = None


class _Metrics:
    def __init__(self, registry: CollectorRegistry | None) -> None:
        self.requests = Counter(
            "ebbtide_aws_requests_total",
            "This counts the calls to AWS by their error code, which is OK for a success.",
            ["service", "operation", "code"],
            registry=registry,
        )
        self.duration = Histogram(
            "ebbtide_aws_request_duration_seconds",
            "This measures how long calls to AWS take, with their retries.",
            ["service"],
            buckets=(0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60),
            registry=registry,
        )


class AwsClient:
    """This calls any AWS service in one region, within a rate limit, and counts the calls.

    Credentials and endpoints come from the usual `AWS_*` variables and files.
    """

    def __init__(
        self, *, region: str | None, rates: Mapping[str, float], registry: CollectorRegistry | None
    ) -> None:
        """`rates` limits the calls in each second, by service. `EACH_SERVICE` is for all others."""
        self._rates = rates
        self._next_turn: dict[str, float] = {}
        self._config = AioConfig(
            region_name=region or os.environ.get("AWS_REGION"),
            connect_timeout=CONNECT_TIMEOUT,
            read_timeout=READ_TIMEOUT,
            retries={"mode": "standard", "total_max_attempts": TRIES},
            user_agent_appid=f"ebbtide-{__version__}",
        )
        self._session = _BotoSession(self._config)
        self._retired: _BotoSession | None = None
        self._renewed_at = -float("inf")
        self._metrics = _Metrics(registry)
        self._derived: list[AwsClient] = []

    @property
    def region(self) -> str | None:
        """Return the region that was given, or else the one in the user's AWS configuration."""
        return self._session.region

    def derive(self, *, region: str, role: Role | None, rate: float) -> "AwsClient":
        """Return a client with a rate limit of its own, which is counted and closed with this one.

        It assumes `role` with this client's credentials.
        """
        other = AwsClient(region=region, rates={EACH_SERVICE: rate}, registry=None)
        other._metrics = self._metrics
        other._session = _BotoSession(other._config, role and _AssumedRole(self, role))
        self._derived.append(other)
        return other

    async def close(self) -> None:
        for each in filter(None, (*self._derived, self._session, self._retired)):
            await each.close()

    async def call(
        self, service: str, operation: str, /, *, acting_as: Json | None = None, **parameters: Any
    ) -> Json:
        """Make one call and return its reply, or raise `AwsError`.

        To make it as another role, give `acting_as` the `Credentials` that AssumeRole returned.
        """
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
            self._metrics.requests.labels(service, operation, code).inc()
            self._metrics.duration.labels(service).observe(time.monotonic() - started)

    async def pages(
        self, service: str, operation: str, **parameters: Any
    ) -> AsyncGenerator[Json, None]:
        """Yield an operation's pages. Each one is a `call`, so it is rate-limited and counted."""
        paginator = AioPaginator(
            partial(self.call, service, operation), *_pagination_of(service, operation)
        )
        try:
            async with aclosing(aiter(paginator.paginate(**parameters))) as pages:
                async for page in pages:
                    yield page
        except exceptions.PaginationError:
            raise Unavailable(operation, "PaginationError", "a page was sent twice") from None

    async def items(
        self, service: str, operation: str, *, key: str, **parameters: Any
    ) -> list[Any]:
        """Return the list under `key` of every page. An error on any page is raised."""
        pages = self.pages(service, operation, **parameters)
        return [item async for page in pages for item in _list_in(page, key, operation)]

    async def _send(
        self, service: str, operation: str, acting_as: Json | None, parameters: Json
    ) -> Json:
        try:
            async with AsyncExitStack() as stack:
                if acting_as:
                    opening = self._session.client_as(service, acting_as)
                    client = await stack.enter_async_context(opening)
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
        except ResponseParserError:  # Its message quotes the reply, which may be a proxy's page.
            raise Unavailable(operation, "InvalidReply", "the reply was not that of AWS") from None
        except (exceptions.BotoCoreError, aiohttp.ClientError, OSError) as error:
            raise Unavailable(operation, type(error).__name__, str(error)) from None

    async def _wait_for_turn(self, service: str) -> None:
        if rate := self._rates.get(service) or self._rates.get(EACH_SERVICE):
            now = asyncio.get_running_loop().time()
            # The calls of one second may go at once.
            turn = max(self._next_turn.get(service, -float("inf")), now - 1)
            self._next_turn[service] = turn + 1 / rate
            await asyncio.sleep(max(0, turn - now))

    async def _renew(self) -> None:
        """Start a new session. botocore renews a role's credentials, but reads a file only once."""
        if time.monotonic() - self._renewed_at >= SHORTEST_SESSION:
            idle, self._retired = self._retired, self._session
            self._session = _BotoSession(self._config, self._session.provider)
            self._renewed_at = time.monotonic()
            if idle:
                await idle.close()


class _AssumedRole(CredentialProvider):  # type: ignore[misc]
    """This gives botocore the credentials of a role, which it then renews in good time."""

    METHOD = "ebbtide-assume-role"

    def __init__(self, source: AwsClient, role: Role) -> None:
        super().__init__()
        self._source = source
        self._role = role

    async def load(self) -> AioDeferredRefreshableCredentials:
        return AioDeferredRefreshableCredentials(self._assume, self.METHOD)

    async def _assume(self) -> Json:
        role = self._role
        request: Json = {"RoleArn": role.arn, "RoleSessionName": role.session_name}
        request |= {"ExternalId": role.external_id} if role.external_id else {}
        given = (await self._source.call("sts", "AssumeRole", **request))["Credentials"]
        return {
            "access_key": given["AccessKeyId"],
            "secret_key": given["SecretAccessKey"],
            "token": given["SessionToken"],
            "expiry_time": given["Expiration"].isoformat(),
        }


class _BotoSession:
    """This holds one reading of the credentials, and a client for each service in use."""

    def __init__(self, config: AioConfig, provider: _AssumedRole | None = None) -> None:
        self.provider = provider
        self._config = config
        self._session: Any = None
        self._clients: dict[str, Any] = {}
        self._lock = asyncio.Lock()
        self._stack = AsyncExitStack()

    @property
    def region(self) -> str | None:
        name: str | None = self._config.region_name or self._open().get_config_variable("region")
        return name

    async def client(self, service: str) -> Any:
        async with self._lock:
            if service not in self._clients:
                opening = self._open().create_client(service, config=self._config)
                self._clients[service] = await self._stack.enter_async_context(opening)
        return self._clients[service]

    def client_as(self, service: str, credentials: Json) -> Any:
        """Return a context manager for a client that uses other credentials."""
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
            # Every Pod can use the node's role, so Ebbtide does so only if it is told to.
            if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
                session.get_component("credential_provider").remove("iam-role")
            if self.provider:
                session.get_component("credential_provider").providers.insert(0, self.provider)
            self._session = session
        return self._session


def _list_in(page: Json, key: str, operation: str) -> list[Any]:
    """Return a page's items. A reply without the list, such as a proxy's, is not an empty list."""
    if not isinstance(items := page.get(key), list):
        raise Unavailable(operation, "InvalidReply", f"the reply has no {key}")
    return items


def _pagination_of(service: str, operation: str) -> tuple[Json, OperationModel]:
    """Return how an operation is paged, and botocore's model of it."""
    known = _DESCRIPTIONS.load_service_model(service, "paginators-1")["pagination"]
    model = ServiceModel(_DESCRIPTIONS.load_service_model(service, "service-2"), service)
    config = known.get(operation) or _MORE_PAGINATORS[service, operation]
    return config, model.operation_model(operation)


def _from_reply(operation: str, reply: Json) -> AwsError:
    """Return the error that an error reply stands for."""
    error, status = reply.get("Error", {}), reply.get("ResponseMetadata", {}).get("HTTPStatusCode")
    code = error.get("Code") or f"HTTP{status}"
    is_transient = status in (408, 429) or (status or 0) >= 500 or _TRANSIENT.search(code)
    kind = Unavailable if is_transient else Refused
    return kind(operation, code, error.get("Message") or "")
