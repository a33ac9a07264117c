"""This module limits the hosts that the operator connects to for a URL that a tenant chose."""

import ipaddress
import socket
from collections.abc import Collection
from fnmatch import fnmatchcase

import aiohttp

#: Clouds hand out a node's credentials at these addresses, as well as at link-local ones.
_METADATA = [ipaddress.ip_network(each) for each in ("fd00:ec2::/32", "100.100.100.200/32")]


def is_among(host: str, patterns: Collection[str]) -> bool:
    """Return whether the host matches one of the patterns, in which `*` is a wildcard."""
    return any(fnmatchcase(host.lower(), pattern.lower()) for pattern in patterns)


def is_metadata(text: str) -> bool:
    """Return whether an IP address may be a metadata service. Raise `ValueError` for a name."""
    address = ipaddress.ip_address(text.partition("%")[0])
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_link_local or any(address in network for network in _METADATA)


def guarded_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Return a socket for the address, or raise `OSError` if it may be a metadata service."""
    # The check is made this late because a name may resolve to another address each time.
    family, type_, protocol, _, (host, *_) = address
    if is_metadata(str(host)):
        raise OSError(0, "it is a link-local or metadata address")
    return socket.socket(family, type_, protocol)
