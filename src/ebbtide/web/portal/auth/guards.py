"""This module keeps other sites from using the portal through a user's browser."""

from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address

from aiohttp import web

from ebbtide.web.portal.auth.signin import User
from ebbtide.web.portal.problems import Problem
from ebbtide.web.portal.settings import PortalSettings

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, a browser would send a form with the Origin `null`.
    "Referrer-Policy": "same-origin",
    "X-Robots-Tag": "noindex",
}


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address(host or "").is_loopback
    return False


def check_host(request: web.Request, settings: PortalSettings) -> None:
    """Refuse another name for a portal without sign-in. Any site can point its name at loopback."""
    if settings.public_url is None:
        with suppress(ValueError):
            if is_loopback(request.url.host):
                return
        message = "Without --public-url, the portal answers only for localhost and its address."
        raise Problem(HTTPStatus.MISDIRECTED_REQUEST, "This is the wrong address", message)


def check_origin(request: web.Request, settings: PortalSettings, user: User) -> None:
    """Refuse a write that another site has made a browser send."""
    if user.signed_in_by == "Token":
        return  # A browser never adds a token by itself.
    origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
    # Every browser sends Origin with a write, and a script on the same machine need not.
    is_script = origin is None and site is None and user.signed_in_by == "Kubeconfig"
    own = settings.public_url or f"http://{request.host}"
    if not (is_script or (origin == own and site in (None, "same-origin"))):
        message = f"Only the portal's own pages may change anything. Open {own} and try there."
        raise Problem(HTTPStatus.FORBIDDEN, "That came from another site", message)
