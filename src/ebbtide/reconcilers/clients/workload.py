"""This module connects to a workload cluster with a kubeconfig that a tenant wrote.

Some keys of a kubeconfig run a program or read a file. A kubeconfig with such a key is refused,
and any other is rebuilt from the few keys that are known to be safe.
"""

import base64
import json
import re
import ssl
import tempfile
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Self

import aiohttp
from yarl import URL

from ebbtide.reconcilers.clients.hosts import guarded_socket, is_among, is_metadata
from ebbtide.reconcilers.framework.formats.documents import Unreadable, decode, parse
from ebbtide.reconcilers.framework.formats.wording import size
from ebbtide.watchers.client import CONNECT_TIMEOUT, ApiRequest, Client, encode
from ebbtide.watchers.resources import Json
from ebbtide.watchers.transport.proxies import proxy_for

LARGEST_KUBECONFIG = 256 * 2**10
LARGEST_REPLY = 32 * 2**20

_CLUSTER_KEYS = ("server", "certificate-authority-data", "tls-server-name")
_USER_KEYS = ("client-certificate-data", "client-key-data", "token")
_INSECURE, _PROXY = "insecure-skip-tls-verify", "proxy-url"
_HARMLESS = ("extensions", "disable-compression")


class BadKubeconfig(Exception):
    """A kubeconfig is refused. The text follows the words "The kubeconfig", and has no secret."""


@dataclass(frozen=True)
class Kubeconfig:
    """This holds the safe keys of the cluster and the user of a kubeconfig's current context."""

    cluster: Json = field(repr=False)
    user: Json = field(repr=False)

    @classmethod
    def read(
        cls, data: bytes, *, also_allowed: Collection[str] = (), hosts: Collection[str] = ()
    ) -> Self:
        """Parse and check a kubeconfig, or raise `BadKubeconfig`.

        `also_allowed` names further keys that the cluster may have. If `hosts` is not empty, the
        server and the kubeconfig's proxy must be on one of those hosts.
        """
        if len(data) > LARGEST_KUBECONFIG:
            raise BadKubeconfig(f"is larger than {size(LARGEST_KUBECONFIG)}")
        try:
            config: Any = next(filter(None, parse(decode(data))), None)
            context = _entry(config, "context", config.get("current-context"))
            cluster = _entry(config, "cluster", context["cluster"])
            user = _entry(config, "user", context["user"])
        except Unreadable as error:
            raise BadKubeconfig(f"cannot be read: {error.discreet}") from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise BadKubeconfig("has no current context with a cluster and a user") from None
        cluster, user = _only(cluster, [*_CLUSTER_KEYS, *also_allowed]), _only(user, _USER_KEYS)
        _check_url("server", cluster.get("server", ""), ["https"], hosts)
        if _PROXY in cluster:
            _check_url(_PROXY, cluster[_PROXY], ["http", "https"], hosts)
        elif proxy := proxy_for(cluster["server"]):
            cluster[_PROXY] = proxy  # Helm does not inherit the operator's variables.
        if not re.fullmatch("[ -~]*", user.get("token", "")):
            raise BadKubeconfig("has a token that no header can hold")
        return cls(cluster, user)

    def as_text(self) -> str:
        """Return a kubeconfig file that has only this cluster and this user."""
        return json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "only",
                "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
                "clusters": [{"name": "only", "cluster": self.cluster}],
                "users": [{"name": "only", "user": self.user}],
            }
        )

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Client]:
        """Yield a client of the cluster, whose connections are closed after the block."""
        connector = aiohttp.TCPConnector(ssl=self._tls(), socket_factory=guarded_socket)
        jar = aiohttp.DummyCookieJar()
        async with aiohttp.ClientSession(connector=connector, cookie_jar=jar) as session:
            yield Client(_Connection(self, session), largest_reply=LARGEST_REPLY)

    def _tls(self) -> ssl.SSLContext:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As for Helm, a CA need not be a root.
        try:
            if authority := self.cluster.get("certificate-authority-data"):
                tls.load_verify_locations(cadata=base64.b64decode(authority).decode())
            elif self.cluster.get(_INSECURE):
                tls.check_hostname = False
                tls.verify_mode = ssl.CERT_NONE
            else:
                tls.load_default_certs()
            if "client-certificate-data" in self.user:
                pair = (self.user.get(f"client-{part}-data", "") for part in ("certificate", "key"))
                # OpenSSL loads a key only from a file, and prompts if it is given no password.
                with tempfile.NamedTemporaryFile(buffering=0) as file:
                    file.write(b"\n".join(map(base64.b64decode, pair)))
                    tls.load_cert_chain(file.name, password="")
        except (ssl.SSLError, TypeError, ValueError):
            raise BadKubeconfig("has a certificate or a key that is not PEM in base64") from None
        return tls


def _entry(config: Json, kind: str, name: str | None) -> Json:
    """Return the context, cluster or user of this name, or the only one if there is no name."""
    [entry] = (each[kind] for each in config[f"{kind}s"] if not name or each["name"] == name)
    return dict(entry)


def _only(entry: Json, allowed: Collection[str]) -> Json:
    """Return the entry's allowed keys, or raise `BadKubeconfig` if it has an unsafe one."""
    kept = {key: value for key, value in entry.items() if value and key not in _HARMLESS}
    for key, value in kept.items():
        if key in (_INSECURE, _PROXY) and key not in allowed:
            raise BadKubeconfig(f"has {key}, which --allow-kubeconfig-keys does not allow")
        if key not in allowed:
            raise BadKubeconfig(f"has {str(key)[:40]}, which is refused: embed a token or a key")
        if not isinstance(value, bool if key == _INSECURE else str):
            raise BadKubeconfig(f"has a value of the wrong type for {key}")
    return {key: value if key == _INSECURE else value.strip() for key, value in kept.items()}


def _check_url(key: str, text: str, schemes: Collection[str], hosts: Collection[str]) -> None:
    host = None
    with suppress(ValueError):
        url = URL(text)
        has_extras = url.query_string or url.fragment or (key == "server" and "@" in text)
        host = url.host if url.scheme in schemes and url.port and not has_extras else None
    if not host:
        raise BadKubeconfig(f"needs a plain {' or '.join(schemes)} URL as its {key}")
    if hosts and not is_among(host, hosts):
        raise BadKubeconfig(f"leads to {host}, which --workload-hosts does not allow")
    with suppress(ValueError):
        if is_metadata(host):
            raise BadKubeconfig(f"leads to {host}, a link-local or metadata address")


class _Connection:
    """This sends the requests of a `Client` to a workload cluster, and follows no redirect."""

    def __init__(self, kubeconfig: Kubeconfig, session: aiohttp.ClientSession) -> None:
        self.server: str = kubeconfig.cluster["server"].rstrip("/")
        self._kubeconfig = kubeconfig
        self._session = session

    async def send(self, request: ApiRequest, timeout: float) -> aiohttp.ClientResponse:
        cluster, headers = self._kubeconfig.cluster, request.headers()
        if token := self._kubeconfig.user.get("token"):
            headers["Authorization"] = f"Bearer {token}"
        return await self._session.request(
            request.method,
            self.server + request.path,
            params=request.query,
            headers=headers,
            data=encode(request.body),
            allow_redirects=False,
            proxy=cluster.get(_PROXY),
            server_hostname=cluster.get("tls-server-name"),
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_TIMEOUT),
        )
