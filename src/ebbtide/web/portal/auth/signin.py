"""This module finds out who has sent a request. The portal keeps no passwords and no sessions."""

import hashlib
import hmac
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address
from typing import Literal, NamedTuple

from aiohttp import BasicAuth, web
from cachetools import TTLCache

from ebbtide.watchers.client import Client
from ebbtide.watchers.kinds import TOKEN_REVIEWS
from ebbtide.web.portal.problems import Problem, RateLimit
from ebbtide.web.portal.settings import PortalSettings

#: The answer to a review is believed for this many seconds, except before a write.
REVIEW_SECONDS = 15.0
MOST_TOKEN_REVIEWS = 1200
GROUPS_HEADER = "X-Forwarded-Groups"


class User(NamedTuple):
    name: str
    signed_in_by: Literal["Kubeconfig", "Proxy", "Token"]
    groups: frozenset[str] = frozenset()
    uid: str = ""
    extra: tuple[tuple[str, tuple[str, ...]], ...] = ()


def _unknown(message: str) -> Problem:
    return Problem(HTTPStatus.UNAUTHORIZED, "You are not signed in", message)


class SignIn:
    def __init__(self, settings: PortalSettings, client: Client) -> None:
        self._settings = settings
        self._client = client
        self._owner: User | None = None
        #: Each key is a token's digest. None stands for a token that has been refused.
        self._tokens: TTLCache[bytes, User | None] = TTLCache(maxsize=2000, ttl=REVIEW_SECONDS)
        #: These tokens are exempt from the limit, so that a flood of bad ones spares them.
        self._accepted: TTLCache[bytes, None] = TTLCache(maxsize=2000, ttl=24 * 3600)
        self._reviews = RateLimit(MOST_TOKEN_REVIEWS, "new tokens")

    async def user(self, request: web.Request, *, is_write: bool) -> User:
        """Return the request's user, or raise a `Problem`."""
        if self._settings.public_url is None:
            self._owner = self._owner or User(await self._client.user_name(), "Kubeconfig")
            return self._owner
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return await self._holder(token.strip(), is_write=is_write)
        if self._is_from_proxy(request):
            return self._named_by_proxy(request)
        raise _unknown(f"Sign in at {self._settings.public_url}, or send a bearer token.")

    def _is_from_proxy(self, request: web.Request) -> bool:
        # The address alone proves little: a port-forward or a mesh's sidecar is on loopback too.
        if secret := self._settings.proxy_secret:
            with suppress(ValueError):
                address = ip_address(request.remote or "")
                given = BasicAuth.decode(request.headers.get("Authorization", ""), "utf-8")
                # A user's name may have a colon, which moves its end into the password.
                expected = f":{secret.get_secret_value()}".encode()
                end = f":{given.password}".encode()[-len(expected) :]
                is_near = any(address in network for network in self._settings.proxy_addresses)
                return hmac.compare_digest(end, expected) and is_near
        return False

    def _named_by_proxy(self, request: web.Request) -> User:
        settings = self._settings
        names = request.headers.getall(settings.user_header, [])
        if len(names) != 1 or not names[0] or not names[0].isprintable():
            raise _unknown(f"The proxy must name you once in the header {settings.user_header}.")
        # These names are Kubernetes' own, and system:masters passes every review.
        if (name := settings.user_prefix + names[0]).startswith("system:"):
            raise _unknown("The proxy has given you a name that begins with system:.")
        given = ",".join(request.headers.getall(GROUPS_HEADER, [])).split(",")
        groups = {settings.group_prefix + each.strip() for each in given if each.strip()}
        own = {each for each in groups if each.isprintable() and not each.startswith("system:")}
        return User(name, "Proxy", frozenset([*own, "system:authenticated"]))

    async def _holder(self, token: str, *, is_write: bool) -> User:
        user = None
        if token and token.isascii():
            key = hashlib.sha256(token.encode()).digest()
            try:
                user = self._tokens[key]
                is_known = user is None or not is_write
            except KeyError:
                is_known = False
                if key not in self._accepted:
                    self._reviews.count()
            if not is_known:
                user = self._tokens[key] = await self._review(token)
                self._accepted.pop(key, None)
                if user:
                    self._accepted[key] = None
        if user is None:
            audience = self._settings.token_audiences[0]
            raise _unknown(f"The token is invalid, has expired, or lacks the audience {audience}.")
        return user

    async def _review(self, token: str) -> User | None:
        audiences = self._settings.token_audiences
        status = await self._client.review(TOKEN_REVIEWS, {"token": token, "audiences": audiences})
        # An authenticator that knows nothing of audiences accepts the token, and lists none.
        if not status.get("authenticated") or set(audiences).isdisjoint(
            status.get("audiences", ())
        ):
            return None
        user = status["user"]
        return User(
            user["username"],
            "Token",
            frozenset(user.get("groups", ())),
            user.get("uid", ""),
            tuple((key, tuple(values)) for key, values in user.get("extra", {}).items()),
        )
