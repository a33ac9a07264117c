"""This module finds the cluster and its credentials, and reloads them before they expire."""

import asyncio
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import structlog
import yaml

from ebbtide.watchers.errors import Unauthorized
from ebbtide.watchers.transport.library import (
    Configuration,
    load_incluster_config,
    load_kube_config,
)

log = structlog.get_logger()

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
RELOAD_PERIOD = 60.0
RETRY_PERIOD = 5.0
# A plugin that caches hands back the same token until the very end of its life.
SHORTEST_PAUSE = 0.5
PLUGIN_TIMEOUT = 60.0


@dataclass(frozen=True)
class Login:
    """This holds the credentials as they were last read. Its times are on the monotonic clock."""

    configuration: Configuration
    context: str | None
    reload_at: float
    expires_at: float = float("inf")

    @property
    def authorization(self) -> str | None:
        header = self.configuration.api_key.get("BearerToken")
        # A token file usually ends in a newline, which a header may not hold.
        return header.strip() if header else None


class Credentials:
    """This reads the token again every minute, before it expires, and after a 401."""

    def __init__(self, kubeconfig: str | None, login: Login) -> None:
        self._kubeconfig = kubeconfig
        self._login = login
        self._reloading = asyncio.Lock()

    @classmethod
    async def load(cls, kubeconfig: Path | None = None) -> Self:
        """Load credentials from `kubeconfig`, then `KUBECONFIG`, then the Pod, then
        `~/.kube/config`.
        """
        paths = str(kubeconfig or os.environ.get("KUBECONFIG", "")) or None
        if paths is None and "KUBERNETES_SERVICE_HOST" not in os.environ:
            paths = str(Path.home() / ".kube" / "config")
        return cls(paths, await _log_in(paths, context=None))

    @property
    def server(self) -> str:
        return str(self._login.configuration.host)

    @property
    def pod_namespace(self) -> str | None:
        """Return the namespace of this process's Pod, or None if it runs outside the cluster."""
        file = SERVICE_ACCOUNT / "namespace"
        return file.read_text().strip() if self._kubeconfig is None and file.exists() else None

    async def run(self) -> None:
        """Reload ahead of time, so that a slow plugin holds up no request, nor a Lease renewal."""
        while True:
            login = self._login
            await asyncio.sleep(max(login.reload_at - time.monotonic(), SHORTEST_PAUSE))
            try:
                await self.replace(login)
            except Unauthorized as error:
                log.warning("credentials not reloaded", error=str(error))
                await asyncio.sleep(RETRY_PERIOD)

    async def current(self) -> Login:
        if time.monotonic() >= self._login.expires_at:
            return await self.replace(self._login)
        return self._login

    async def replace(self, stale: Login) -> Login:
        """Read the credentials again, unless another request has just done so."""
        async with self._reloading:
            if self._login is stale:
                # The context is pinned: `kubectl config use-context` must not move us.
                login = await _log_in(self._kubeconfig, context=stale.context)
                if login.configuration.host != self.server:
                    raise Unauthorized(f"The kubeconfig no longer points at {self.server}.")
                self._login = login
            return self._login


async def _log_in(paths: str | None, *, context: str | None) -> Login:
    if paths is not None and not _any_exists(paths):
        raise Unauthorized(
            f"There is no kubeconfig at {paths}. Pass --kubeconfig or set KUBECONFIG; "
            "`ebbtide sandbox up` starts a local cluster."
        )
    configuration = Configuration()
    try:
        if paths is None:
            load_incluster_config(
                configuration,
                try_refresh_token=False,
                token_filename=str(SERVICE_ACCOUNT / "token"),
                cert_filename=str(SERVICE_ACCOUNT / "ca.crt"),
            )
            return Login(configuration, None, time.monotonic() + RELOAD_PERIOD)
        async with asyncio.timeout(PLUGIN_TIMEOUT):
            loader = await load_kube_config(paths, context, configuration, persist_config=False)
    except Exception as error:  # noqa: BLE001 - the loader raises whatever a malformed file trips.
        source = f"the kubeconfig {paths}" if paths else "the Pod's ServiceAccount"
        raise Unauthorized(f"Cannot use {source}: {_without_secrets(error)}") from None

    now = time.monotonic()
    context = (loader.current_context or {}).get("name")
    if (expiry := getattr(loader, "exec_plugin_expiry", None)) is None:
        return Login(configuration, context, now + RELOAD_PERIOD)
    lifetime = expiry.timestamp() - time.time()
    margin = min(RELOAD_PERIOD, lifetime / 2)
    return Login(configuration, context, now + lifetime - margin, now + lifetime)


def _any_exists(paths: str) -> bool:
    return any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep))


def _without_secrets(error: Exception) -> str:
    """Describe an error in a kubeconfig without quoting the entry, which may hold a token."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1} is not valid YAML."
    if isinstance(error, TimeoutError):
        return f"its credential plugin gave no answer in {PLUGIN_TIMEOUT:.0f} s."
    if isinstance(error, TypeError | AttributeError | KeyError | AssertionError):
        return "it does not have the shape of a kubeconfig."
    return re.sub(r"/\{.*\}", "", str(error), flags=re.DOTALL)
