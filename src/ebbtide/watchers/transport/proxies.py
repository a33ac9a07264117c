"""This module finds the proxy that the environment names for an address."""

import ipaddress
import urllib.request
from urllib.parse import urlsplit


def proxy_for(server: str) -> str | None:
    url = urlsplit(server)
    host = url.hostname or ""
    proxies = urllib.request.getproxies()
    if not (proxy := proxies.get(url.scheme)) or host == "localhost":
        return None
    # As in client-go, NO_PROXY may hold *.domain, host:port, and networks such as a Service range.
    entries = [entry.strip().removeprefix("*.") for entry in proxies.get("no", "").split(",")]
    if "*" in entries or any(_is_in(host, each) for each in ("127.0.0.0/8", "::1", *entries)):
        return None
    port = url.port or (443 if url.scheme == "https" else 80)
    names = (entry.lower().lstrip(".").removesuffix(f":{port}").strip("[]") for entry in entries)
    if any(name and f".{host}".endswith(f".{name}") for name in names):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_in(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False
