"""Keeps a service from reaching, or asking for, any address but 127.0.0.1."""

import socket
import sys
from typing import Any

from oslo_utils import netutils

_WITH_ADDRESS = {"socket.bind", "socket.connect", "socket.sendto"}
_WITH_HOST = {"socket.getaddrinfo", "socket.gethostbyaddr", "socket.gethostbyname"}


def confine() -> None:
    sys.addaudithook(_refuse_others)
    socket.getfqdn = lambda name="": "sandbox"
    # These learn the machine's address by connecting a socket to an outside one.
    netutils.get_my_ipv4 = lambda: "127.0.0.1"
    netutils.get_my_ipv6 = lambda: "::1"


def _refuse_others(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _WITH_HOST:
        host = arguments[0]
    elif event in _WITH_ADDRESS and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", None):
        raise OSError(f"The sandbox keeps to 127.0.0.1, and refuses {event} for {host}")
