"""This module defines the area's settings, which are flags of `ebbtide run`."""

import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator
from pydantic_settings import NoDecode

from ebbtide.reconcilers.framework.api.models import Like
from ebbtide.reconcilers.framework.api.settings import (
    Metavar,
    Namespaces,
    Ports,
    Seconds,
    Settings,
    within,
    words,
)
from ebbtide.watchers.formats.selectors import DNS_LABEL
from ebbtide.watchers.resources import Key, Resource

WAKER_PORTS = "20000-21999"
#: The commands and the portal use the PriceList of this name, unless they are given another.
DEFAULT_PRICES = "default"
IngressName = Literal["traefik", "istio", "envoy-gateway", "ingress-nginx"]

_ENTRY = re.compile(
    r"(?P<group>[a-z0-9.-]+\.[a-z0-9-]+)/(?P<version>v[a-z0-9]+)/(?P<plural>[a-z0-9-]+)"
    r"/(?P<kind>[A-Z][A-Za-z0-9]*)(?P<delete>:delete)?"
)


class AllowedKind(NamedTuple):
    """The administrator lets a schedule's `customResources` name this kind."""

    resource: Resource
    may_delete: bool = False


def _allowed_kinds(text: str) -> tuple[AllowedKind, ...]:
    found: dict[str, AllowedKind] = {}
    for word in words(text):
        if not (match := _ENTRY.fullmatch(word)):
            raise ValueError(
                f"{word[:200]!r} is not GROUP/VERSION/PLURAL/KIND, such as "
                "postgresql.cnpg.io/v1/clusters/Cluster, with or without :delete"
            )
        resource = Resource(match["group"], match["version"], match["plural"], match["kind"])
        if str(resource) in found:
            raise ValueError(f"names {resource} twice")
        found[str(resource)] = AllowedKind(resource, bool(match["delete"]))
    return tuple(found.values())


def _service(text: str) -> Key:
    if not (match := re.fullmatch(f"(?P<namespace>{DNS_LABEL})/(?P<name>{DNS_LABEL})", text)):
        raise ValueError(f"{text[:200]!r} is not NAMESPACE/NAME, such as ebbtide/ebbtide-waker")
    return Key(match["namespace"], match["name"])


def _readable(path: Path) -> Path:
    try:
        path.open("rb").close()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    return path


_Service = Annotated[Key, BeforeValidator(_service)]
_Url = Annotated[str, Like(r"https?://[^\s?#]+", "an address like https://host.example:9090")]
_File = Annotated[Path, AfterValidator(_readable)]


class ScheduleSettings(Settings):
    custom_resources: Annotated[
        tuple[AllowedKind, ...], NoDecode, BeforeValidator(_allowed_kinds), Field(default="")
    ]
    """Let a schedule's customResources name these kinds, separated by commas. Write each as
    GROUP/VERSION/PLURAL/KIND, and add :delete if its objects may be deleted."""
    gitops_namespaces: Namespaces
    """Let namespace schedules change Argo CD and Flux objects in these namespaces, separated by
    commas, as well as in their own."""
    longest_override: Annotated[Seconds, Field(default="0s")]
    """End every SleepOverride after this long. With 0s there is no limit."""
    portal_url: Annotated[_Url | None, Metavar("URL")] = None
    """Link to the portal at this address in notifications. Without it, they give a command."""
    max_ledgers_of_deleted_namespaces: int = Field(10_000, ge=1)
    """Keep the SleepLedgers of at most this many deleted namespaces. The oldest go first."""
    waker_service: Annotated[_Service | None, NoDecode, Metavar("NAMESPACE/NAME")] = None
    """Send the requests for sleeping Services to the ready endpoints of this Service, which selects
    the Pods of `ebbtide waker`. Without it, nothing wakes on request."""
    waker_ports: Annotated[Ports, Field(default=WAKER_PORTS)]
    """Give each port of a sleeping Service one of these ports. The wakers must listen on them."""
    waker_cluster_role: Annotated[str, Metavar("NAME")] = ""
    """Make this ClusterRole the owner of the EndpointSlices that lead to the wakers, so that they
    are deleted with it. Without it, each is owned by its Service."""
    max_awake_on_request: int = Field(25, ge=0)
    """Let requests keep at most this many namespaces of the cluster awake outside their hours."""
    idle_preset: Annotated[IngressName | None, Metavar("INGRESS")] = None
    """Count requests by the metrics of traefik, istio, envoy-gateway or ingress-nginx."""
    idle_query: Annotated[str, Field(max_length=4000), Metavar("PROMQL")] = ""
    """Count requests with this query instead of a preset. It gives the number of requests in the
    last $window, with the label namespace."""
    prometheus_url: Annotated[_Url | None, Metavar("URL")] = None
    """Ask the Prometheus at this address which namespaces get requests. Without it, no namespace
    counts as idle."""
    prometheus_token_file: Annotated[_File | None, Metavar("PATH")] = None
    """Send Prometheus the bearer token in this file, which is read again for each query."""
    prometheus_ca_file: Annotated[_File | None, Metavar("PATH")] = None
    """Also trust the CAs in this file when connecting to Prometheus."""
    idle_threshold: float = Field(0, ge=0, allow_inf_nan=False)
    """Count a namespace as idle while it gets at most this many requests a minute."""
    idle_without_series: bool = False
    """Count a namespace that has an Ingress or an HTTPRoute, but no series, as idle. The query must
    still return some other namespace. Set this only if every request passes through the ingress
    controller that the query reads."""
    idle_poll_period: Annotated[Seconds, Field(default="1m"), within("100ms", "5m")]
    """Query Prometheus this often."""

    @field_validator("prometheus_url")
    @classmethod
    def _has_one_query(cls, url: str | None, info: ValidationInfo) -> str | None:
        if "idle_preset" not in info.data or "idle_query" not in info.data:
            return url  # That mistake is reported already.
        given = bool(info.data["idle_preset"]) + bool(info.data["idle_query"])
        if url and given != 1:
            raise ValueError("needs exactly one of --idle-preset and --idle-query")
        if given and not url:
            raise ValueError("--idle-preset and --idle-query need this, or --prometheus-url")
        return url
