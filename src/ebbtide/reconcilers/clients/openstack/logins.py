"""This module builds a login from the allowed keys of a tenant's clouds.yaml.

The SDK's own loader never sees the file, as some of its keys import code, read files or fetch URLs.
"""

import re
import ssl
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ebbtide.reconcilers.clients.openstack.errors import BadLogin
from ebbtide.reconcilers.framework.formats import documents
from ebbtide.watchers.resources import Json

LARGEST_FILE = 64 * 1024
LARGEST_BUNDLE = 512 * 1024

_USER = ("username", "user_id", "user_domain_name", "user_domain_id")
_SCOPE = ("project_name", "project_id", "project_domain_name", "project_domain_id")
_APPLICATION = ("application_credential_id", "application_credential_name")
_ALIASES = {"tenant_name": "project_name", "tenant_id": "project_id"}
#: In a login to a project, these keys give the domain of both the project and the user.
_DOMAIN = ("domain_name", "domain_id", "default_domain_name", "default_domain_id", "default_domain")
_AUTH = {"auth_url", "password", "application_credential_secret", *_USER, *_SCOPE, *_APPLICATION}
_TYPES = ("password", "v3password", "v3applicationcredential")
_READ = {"auth", "auth_type", "region_name", "regions", "interface", "endpoint_type", "verify"}
#: Keys with these endings are ignored. `cacert` is a path on the author's own machine.
_IGNORED = ("cacert", "_api_version")


class _Loader(documents.Loader):
    """This reads numbers and booleans as text, because a password may be 0123 or `no`."""


for _tag in "int", "float", "bool":
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_str)


@dataclass(frozen=True)
class Login:
    """This holds everything that is needed to log in to one project."""

    auth_url: str
    #: These are the arguments of keystoneauth's plugin.
    auth: tuple[tuple[str, str], ...] = field(repr=False)
    region: str | None
    interface: str
    verify: bool
    cacert: str = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.auth_url).netloc


def read(
    secret: Mapping[str, bytes],
    *,
    cloud: str | None = None,
    region: str | None = None,
    default: str = "",
) -> Login:
    """Return the login in a Secret's keys clouds.yaml, cloudName and cacert, or raise `BadLogin`.

    `cloud` and `region` override the Secret. `default` names the cloud if nothing else does.
    """
    clouds = _clouds(_text(secret, "clouds.yaml"))
    name = (
        cloud
        or _text(secret, "cloudName").strip()
        or (next(iter(clouds)) if len(clouds) == 1 else default)
    )
    if not isinstance(entry := clouds.get(name), dict):
        raise BadLogin(
            f"cloudName must be one of the clouds in clouds.yaml: {', '.join(map(str, clouds))}"
        )
    _refuse_others(key for key in entry if key not in _READ and not str(key).endswith(_IGNORED))
    auth = _auth(entry)
    interface = str(entry.get("interface") or entry.get("endpoint_type") or "public")
    interface = interface.removesuffix("URL")
    if interface not in ("public", "internal", "admin"):
        raise BadLogin("interface must be public, internal or admin")
    return Login(
        auth_url=_url(auth.pop("auth_url", "")),
        auth=tuple(sorted(auth.items())),
        region=region or _region(entry),
        interface=interface,
        verify=str(entry.get("verify")).lower() not in ("false", "no", "off"),
        cacert=_certificates(_text(secret, "cacert")),
    )


def _text(secret: Mapping[str, bytes], key: str) -> str:
    limit = LARGEST_BUNDLE if key == "cacert" else LARGEST_FILE
    if len(data := secret.get(key, b"")) > limit:
        raise BadLogin(f"{key} is larger than {limit // 1024} KiB")
    try:
        return documents.decode(data)
    except documents.Unreadable as error:
        raise BadLogin(f"{key}: {error}") from None


def _clouds(text: str) -> Json:
    try:
        parsed = [each for each in documents.parse(text, _Loader) if each is not None]
    except documents.Unreadable as error:
        raise BadLogin(f"clouds.yaml: {error.discreet}") from None
    match parsed:
        case [{"clouds": dict(clouds), **others}] if clouds:
            _refuse_others(others)
            return clouds
    raise BadLogin("it needs the key clouds.yaml, with a mapping `clouds`")


def _refuse_others(keys: Iterable[object]) -> None:
    if names := sorted(str(key)[:64] for key in keys):
        raise BadLogin(f"clouds.yaml may not have {', '.join(names)}: remove it")


def _auth(entry: Json) -> dict[str, str]:
    """Return the arguments for a login with a password or with an application credential."""
    type_, given = entry.get("auth_type") or "password", entry.get("auth")
    if type_ not in _TYPES:
        raise BadLogin(f"auth_type must be one of {', '.join(_TYPES)}")
    if not (isinstance(given, dict) and all(isinstance(v, str | None) for v in given.values())):
        raise BadLogin("auth must be a mapping of strings")
    auth: dict[str, str] = {
        _ALIASES.get(str(key), str(key)): value for key, value in given.items() if value
    }
    _refuse_others(auth.keys() - _AUTH - set(_DOMAIN))
    for key in _DOMAIN:
        if value := auth.pop(key, None):
            suffix = "name" if key.endswith("name") else "id"
            for whose in "user", "project":
                if not auth.keys() & {f"{whose}_domain_name", f"{whose}_domain_id"}:
                    auth[f"{whose}_domain_{suffix}"] = value
    if type_ == "v3applicationcredential" or "application_credential_secret" in auth:
        _require(auth, ["application_credential_secret"], _APPLICATION)
        # An application credential carries its own project, and Keystone refuses a second.
        return {key: value for key, value in auth.items() if key not in (*_SCOPE, "password")}
    _require(auth, ["password"], ["username", "user_id"], ["project_id", "project_name"])
    for whose in "user", "project":
        if f"{whose}_id" not in auth:
            _require(auth, [f"{whose}_domain_name", f"{whose}_domain_id"])
    return {key: value for key, value in auth.items() if key not in _APPLICATION}


def _require(auth: Mapping[str, str], *choices: Sequence[str]) -> None:
    """Raise `BadLogin` unless `auth` has at least one key from each of the choices."""
    for keys in choices:
        if auth.keys().isdisjoint(keys):
            hint = " (Horizon leaves it out: add it)" if "password" in keys else ""
            raise BadLogin(f"clouds.yaml has no auth.{' or auth.'.join(keys)}{hint}")


def _url(text: str) -> str:
    with suppress(ValueError):
        url = urlsplit(text)
        is_plain = not (url.username or url.query or re.search(r"[{}\s\\]", text))
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and is_plain:
            root = text.rstrip("/")
            return root if root.endswith("/v3") else f"{root}/v3"
    raise BadLogin("auth.auth_url must be a plain http or https URL")


def _region(entry: Json) -> str | None:
    match entry.get("region_name"), entry.get("regions"):
        case (str(name), _) | (None, [str(name)]):
            return name or None
        case None, None:
            return None
    raise BadLogin("clouds.yaml must name one region, or the object must set spec.region")


def _certificates(text: str) -> str:
    try:
        if text.strip():
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, TypeError, ValueError):
        raise BadLogin("cacert must hold certificates in PEM") from None
    return text.strip()
