"""This module keeps a pool of authenticated connections to the API server."""

import ssl
from pathlib import Path
from typing import Self

import aiohttp

from ebbtide.watchers.client import CONNECT_TIMEOUT, ApiRequest, encode
from ebbtide.watchers.errors import Unauthorized
from ebbtide.watchers.transport.credentials import Credentials, Login
from ebbtide.watchers.transport.library import RESTClientObject
from ebbtide.watchers.transport.proxies import proxy_for

# Each watch keeps a connection, and so does each write that waits for a slow webhook.
POOL_SIZE = 300


class Connection:
    def __init__(self, credentials: Credentials) -> None:
        self.server = credentials.server
        self._credentials = credentials
        self._pools: list[RESTClientObject] = []
        self._login: Login | None = None
        self._certificates: list[bytes] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for pool in self._pools:
            await pool.close()

    async def send(self, request: ApiRequest, timeout: float) -> aiohttp.ClientResponse:
        """Send a request, twice if the token is stale. Return the response whatever its status."""
        headers = request.headers()

        async def send_as(login: Login) -> aiohttp.ClientResponse:
            token = login.authorization
            pool = await self._pool_for(login)
            response: aiohttp.ClientResponse = await pool.request(
                request.method,
                self.server + request.path,
                query_params=dict(request.query),
                headers=headers | {"Authorization": token} if token else headers,
                body=encode(request.body) if request.is_apply else request.body,
                _preload_content=False,
                _request_timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_TIMEOUT),
            )
            return response

        login = await self._credentials.current()
        response = await send_as(login)
        if response.status == 401:
            response.release()
            response = await send_as(await self._credentials.replace(login))
        return response

    async def _pool_for(self, login: Login) -> RESTClientObject:
        """Return the connection pool, which is replaced when the certificates change."""
        if login is not self._login:
            try:
                certificates = _certificates(login)
                if not self._pools or certificates != self._certificates:
                    self._pools.append(_new_pool(login))
            except OSError as error:
                raise Unauthorized(f"Cannot load the cluster's certificates: {error}") from error
            self._login, self._certificates = login, certificates
            # The pool before this one may still carry watches. Older ones no longer do.
            if len(self._pools) > 2:
                await self._pools.pop(0).close()
        return self._pools[-1]


def _certificates(login: Login) -> list[bytes]:
    files = (login.configuration.ssl_ca_cert, login.configuration.cert_file)
    return [Path(file).read_bytes() for file in files if file]


def _new_pool(login: Login) -> RESTClientObject:
    configuration = login.configuration
    # Python 3.13 refuses the CAs of many older clusters, which kubectl accepts.
    configuration.disable_strict_ssl_verification = True
    # aiohttp would look the proxy up in a thread on every request, and use it for loopback too.
    configuration.trust_env = False
    configuration.proxy = configuration.proxy or proxy_for(str(configuration.host))
    pool = RESTClientObject(configuration, maxsize=POOL_SIZE)
    # A cluster's CA may be an intermediate one, which kubectl accepts. No setting reaches this.
    if isinstance(tls := getattr(pool.pool_manager.connector, "_ssl", None), ssl.SSLContext):
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return pool
