"""This module defines the portal's settings, which are flags of `ebbtide web`."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, InstanceOf, SecretStr
from pydantic_settings import NoDecode
from yarl import URL

from ebbtide.reconcilers.framework.api.models import LabelKey, Like, ObjectName
from ebbtide.reconcilers.framework.api.settings import (
    VARIABLE_ONLY,
    Metavar,
    Namespaces,
    Settings,
    words,
)
from ebbtide.reconcilers.schedules.settings import DEFAULT_PRICES

SHORTEST_SECRET = 16


def _origin(text: str) -> str:
    """Return an address as a browser writes it in the header Origin."""
    return str(URL(text).origin())


def _networks(text: str) -> tuple[IPv4Network | IPv6Network, ...]:
    try:
        return tuple(map(ip_network, words(text)))
    except ValueError:
        raise ValueError(
            f"{text[:100]!r} is not an address or a network, like 10.0.0.0/8"
        ) from None


def _is_long(secret: SecretStr) -> SecretStr:
    if len(secret.get_secret_value()) < SHORTEST_SECRET:
        raise ValueError(f"must have at least {SHORTEST_SECRET} characters")
    return secret


_PublicUrl = Annotated[
    str,
    Like(r"https?://[^\s/?#@]+/?", "an address without a path, like https://sleep.example.com"),
    AfterValidator(_origin),
]


class PortalSettings(Settings):
    public_url: Annotated[_PublicUrl | None, Metavar("URL")] = None
    """Serve other people, who reach the portal at this address and must sign in. Without it, the
    portal listens only on loopback, and acts as the user of the kubeconfig."""
    proxy_secret: Annotated[
        Annotated[SecretStr, AfterValidator(_is_long)] | None, VARIABLE_ONLY
    ] = None
    """Believe the identity headers of a request only if it has this basic authentication password,
    which is oauth2-proxy's --basic-auth-password. Without it, only tokens sign in."""
    proxy_addresses: Annotated[
        tuple[InstanceOf[IPv4Network] | InstanceOf[IPv6Network], ...],
        NoDecode,
        BeforeValidator(_networks),
        Field(default="127.0.0.1,::1"),
        Metavar("NETWORKS"),
    ]
    """Believe the identity headers of a request only if it comes from one of these addresses or
    networks, separated by commas."""
    user_header: Annotated[str, Metavar("HEADER")] = "X-Forwarded-Email"
    """Take the user's name from this header of the proxy."""
    user_prefix: str = ""
    """Put this before the name from the proxy, as the API server's OIDC settings do."""
    group_prefix: str = ""
    """Put this before each group from the proxy, as the API server's OIDC settings do."""
    token_audiences: Annotated[
        tuple[str, ...],
        NoDecode,
        BeforeValidator(words),
        Field(default="ebbtide", min_length=1),
        Metavar("AUDIENCES"),
    ]
    """Accept a bearer token only if it is for one of these audiences, separated by commas."""
    namespaces: Namespaces
    """Watch only these namespaces, separated by commas. Give this if your kubeconfig may not list
    SleepStatuses in the whole cluster."""
    team_label: Annotated[LabelKey, Metavar("LABEL")] = "team"
    """Show this label of a namespace as its team."""
    price_list: Annotated[ObjectName, Metavar("NAME")] = DEFAULT_PRICES
    """Price the savings with the PriceList of this name."""
