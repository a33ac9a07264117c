"""This module keeps a service from using or looking up any address but 127.0.0.1."""

import socket
import sys
from typing import Any

from oslo_utils import netutils

_EVENTS_WITH_ADDRESS = {"socket.bind", "socket.connect", "socket.sendto"}
_EVENTS_WITH_HOST = {"socket.getaddrinfo", "socket.gethostbyaddr", "socket.gethostbyname"}


def confine() -> None:
    """Make this process's socket calls fail for every host but 127.0.0.1."""
    sys.addaudithook(_refuse_other_hosts)
    socket.getfqdn = lambda name="": "sandbox"
    # The originals learn the machine's address by connecting a socket to an outside address.
    netutils.get_my_ipv4 = lambda: "127.0.0.1"
    netutils.get_my_ipv6 = lambda: "::1"


def _refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS_WITH_HOST:
        host = arguments[0]
    elif event in _EVENTS_WITH_ADDRESS and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", None):
        raise OSError(f"The sandbox keeps to 127.0.0.1, and refuses {event} for {host}")
