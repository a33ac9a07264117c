"""This module defines the settings of the process, and reads those of the areas."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field
from pydantic_settings import NoDecode

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.api.metadata import DEFAULT_SHARD
from ebbtide.reconcilers.framework.api.models import NamespaceName
from ebbtide.reconcilers.framework.api.settings import (
    Metavar,
    Name,
    Namespaces,
    Seconds,
    Settings,
    within,
)
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.options import KUBECONFIG_HELP
from ebbtide.reconcilers.framework.commands.settings import read_settings
from ebbtide.web.portal.settings import PortalSettings
from ebbtide.web.waker.settings import WakerSettings


class Address(NamedTuple):
    #: None means every interface.
    host: str | None
    port: int


def _address(text: str) -> Address:
    with suppress(ValueError):
        url = urlsplit(f"//{text}")
        if url.port is not None and url.netloc == text:
            return Address(url.hostname, url.port)
    raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8080")


class LogSettings(Settings):
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """Log only lines of this level or above: debug, info, warning or error."""
    log_format: Literal["auto", "json", "console"] = "auto"
    """Write logs as json or console. With auto, a terminal gets console."""


class ManagerSettings(LogSettings):
    controllers: Annotated[
        tuple[str, ...],
        NoDecode,
        BeforeValidator(areas.parse_names),
        Field(
            default=areas.DEFAULT,
            description=f"Run these areas, separated by commas: {', '.join(areas.NAMES)}.",
        ),
        Metavar("AREAS"),
    ]
    shard: Name = DEFAULT_SHARD
    """Reconcile only the objects whose label ebbtide.io/shard has this value."""
    kubeconfig: Path | None = Field(default=None, description=KUBECONFIG_HELP)
    http_address: Annotated[
        Address,
        NoDecode,
        BeforeValidator(_address),
        Field(default="127.0.0.1:8080"),
        Metavar("HOST:PORT"),
    ]
    """Serve the probes and the metrics at this address."""
    leader_elect: bool = True
    """Act only while holding the Lease."""
    operator_namespace: Annotated[NamespaceName | None, Metavar("NAMESPACE")] = None
    """Keep the Leases in this namespace, and never put it to sleep. In a Pod, the default is the
    Pod's namespace."""
    predecessor_namespaces: Namespaces
    """Look for the Leases of the operators that Ebbtide replaces only in these namespaces,
    separated by commas. Without it, every namespace counts."""
    watch_timeout: Annotated[Seconds, Field(default="60s"), within("1s", "1h")]
    """End each watch request after at least this long, and start another."""
    dry_run: bool = False
    """Keep watching and log what would change, but write nothing."""


class WakerProcessSettings(LogSettings, WakerSettings):
    kubeconfig: Path | None = Field(default=None, description=KUBECONFIG_HELP)
    http_address: Annotated[
        Annotated[Address, BeforeValidator(_address)] | None, NoDecode, Metavar("HOST:PORT")
    ] = None
    """Serve the probes and the metrics at this address. Without it, they are not served."""


class PortalProcessSettings(LogSettings, PortalSettings):
    kubeconfig: Path | None = Field(default=None, description=KUBECONFIG_HELP)
    http_address: Annotated[
        Address,
        NoDecode,
        BeforeValidator(_address),
        Field(default="127.0.0.1:8090"),
        Metavar("HOST:PORT"),
    ]
    """Serve the portal at this address. Without --public-url, it must be on loopback."""
    metrics_address: Annotated[
        Annotated[Address, BeforeValidator(_address)] | None, NoDecode, Metavar("HOST:PORT")
    ] = None
    """Serve the probes and the metrics at this address. Without it, they are not served."""


def read_all(flags: Mapping[str, Any]) -> tuple[ManagerSettings, dict[str, Settings]]:
    """Return the settings of the process, and those of each area that it is to run."""
    settings, area_settings = read_settings(ManagerSettings, flags), {}
    for area in map(areas.load, settings.controllers):
        if settings.dry_run and not area.can_dry_run:
            raise Failure(f"--dry-run: the area {area.name} has no dry run. Use `ebbtide plan`.")
        area_settings[area.name] = read_settings(area.settings, flags)
    return settings, area_settings
