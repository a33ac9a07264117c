"""This module builds a login from a tenant's clouds.yaml.

openstacksdk's loader says what the file means. It is given only the keys that the allowlist lets
through, and reads neither the operator's variables nor its files.
"""

import re
import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from keystoneauth1.exceptions import AuthPluginException
from openstack.config import OpenStackConfig
from openstack.config.cloud_region import CloudRegion
from openstack.exceptions import ConfigException

from ebbtide.reconcilers.clients.openstack import allowlist
from ebbtide.reconcilers.clients.openstack.errors import BadLogin
from ebbtide.reconcilers.framework.formats import documents
from ebbtide.watchers.resources import Json

LARGEST_FILE = 64 * 1024
LARGEST_BUNDLE = 512 * 1024

#: Ebbtide sends requests to these services, and to Keystone only at `auth_url`.
_SERVICES = ("compute", "network", "image", "block-storage", "load-balancer")
_TYPES = ("password", "v3password", "v3applicationcredential")
_SCOPE = ("project_name", "project_id", "project_domain_name", "project_domain_id")
_APPLICATION = ("application_credential_id", "application_credential_name")
_SECRET = "application_credential_secret"
#: A user or a project that has no domain of its own gets the first of these that is given.
_SHARED_DOMAINS = (
    *("domain_name", "domain_id"),
    *("default_domain_name", "default_domain_id", "default_domain"),
)
_NEEDS_V3 = "only version 3 of Keystone's API is supported"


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
    config = _Config(_in_region(entry, region)).resolve()
    auth = dict(config.get_auth_args())
    interface = _for_all_services("interface", [config.get_interface(s) for s in _SERVICES])
    if (interface := interface.removesuffix("URL")) not in ("public", "internal", "admin"):
        raise BadLogin("interface must be public, internal or admin")
    verify, _ = config.get_requests_verify_args()
    return Login(
        auth_url=_url(auth.pop("auth_url")),
        auth=tuple(sorted(auth.items())),
        region=_for_all_services("region", [config.get_region_name(s) for s in _SERVICES]) or None,
        interface=interface,
        verify=str(verify).lower() not in ("false", "no", "off"),
        cacert=_certificates(_text(secret, "cacert")),
    )


class _Config(OpenStackConfig):
    """This is the SDK's loader, with one cloud and no other source of settings."""

    def __init__(self, entry: Json) -> None:
        super().__init__(load_yaml_config=False, load_envvars=False)
        self.cloud_config = {"clouds": {"tenant": entry}}

    def resolve(self) -> CloudRegion:
        """Return the cloud with its profile, its region and its old spellings applied."""
        try:
            return self.get_one("tenant")
        except (ConfigException, AuthPluginException) as error:
            raise BadLogin(f"clouds.yaml: {error}") from None

    def _handle_domain_id(self, cloud: Json) -> Json:
        """Leave the domains to `_with_domains`.

        The SDK would add `domain_id` beside `user_domain_name`, and only the ID would be sent.
        """
        return cloud

    def auth_config_hook(self, config: Json) -> Json:
        """Check the login, just before the SDK loads the plugin that `auth_type` names."""
        if config["auth_type"] not in _TYPES:
            raise BadLogin(f"auth_type must be one of {', '.join(_TYPES)}")
        # The SDK is about to move these into `auth`, where they could no longer be left out.
        beside = {key: config.pop(key) for key in allowlist.AUTH if key in config}
        auth = _with_domains(beside | config["auth"])
        _require(auth, ["auth_url"])
        _url(auth["auth_url"])
        # Cluster API's files have a secret without the type, or with a project.
        if config["auth_type"] == "v3applicationcredential" or _SECRET in auth:
            _require(auth, [_SECRET], _APPLICATION)
            # An application credential carries its own project, and Keystone refuses a second.
            type_, unused = "v3applicationcredential", [*_SCOPE, "password"]
            if auth.keys() & {"application_credential_id", "user_id"}:
                unused.append("username")  # It is not sent, but the SDK would want its domain.
        else:
            _check_password_login(auth, config.get("identity_api_version", "3"))
            # Unlike v3password, this takes Horizon's project, which has an ID and a bare name.
            type_, unused = "password", [*_APPLICATION]
        used = {key: value for key, value in auth.items() if key not in unused}
        return config | {"auth_type": type_, "auth": used}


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
            # The other sections, such as `cache`, never reach the SDK.
            allowlist.refuse(others.keys() & {"metrics"})
            return clouds
    raise BadLogin("it needs the key clouds.yaml, with a mapping `clouds`")


def _in_region(entry: Json, region: str | None) -> Json:
    """Return the allowed keys of an entry, with none of its regions but the one that is used.

    That is `region` or else `region_name`, whether it is listed or not, or else the first listed.
    """
    unused = ("regions", "region_name", "region-name") if region else ("regions",)
    kept = allowlist.allowed({key: value for key, value in entry.items() if key not in unused})
    given = entry.get("regions") or []
    listed = given if isinstance(given, list) else [given]
    # The SDK reads `region_name` as a list with commas, and would let `regions` override it.
    named = kept.get("region_name") or kept.get("region-name") or ""
    if name := region or named.partition(",")[0]:
        listed = [r for r in listed if isinstance(r, dict) and r.get("name") == name] or [name]
    return kept | allowlist.allowed({"regions": listed[:1]})


def _for_all_services(setting: str, values: Sequence[object]) -> str:
    if len(found := {str(value or "") for value in values}) > 1:
        raise BadLogin(f"clouds.yaml must give one {setting} for all of {', '.join(_SERVICES)}")
    return found.pop()


def _with_domains(auth: dict[str, str]) -> dict[str, str]:
    """Give the user and the project the shared domain, unless they have one of their own."""
    for key in filter(auth.__contains__, _SHARED_DOMAINS):
        for whose in "user", "project":
            if auth.keys().isdisjoint(_domain_of(whose)):
                auth[f"{whose}_domain_{'name' if key.endswith('name') else 'id'}"] = auth[key]
    return {key: value for key, value in auth.items() if key not in _SHARED_DOMAINS}


def _domain_of(whose: str) -> list[str]:
    return [f"{whose}_domain_name", f"{whose}_domain_id"]


def _check_password_login(auth: Mapping[str, str], version: str) -> None:
    # The version only explains a failure. Version 3 is used if it can identify the user.
    if version.startswith("2") and auth.keys().isdisjoint(["user_id", *_domain_of("user")]):
        raise BadLogin(f"identity_api_version is 2, but {_NEEDS_V3}")
    _require(auth, ["password"], ["username", "user_id"], ["project_id", "project_name"])
    for whose in "user", "project":
        if f"{whose}_id" not in auth:
            _require(auth, _domain_of(whose))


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
            if re.search(r"/v[12](\.[0-9]+)?$", root):
                raise BadLogin(f"auth.auth_url ends in {root.rpartition('/')[2]}, but {_NEEDS_V3}")
            return root if root.endswith("/v3") else f"{root}/v3"
    raise BadLogin("auth.auth_url must be a plain http or https URL")


def _certificates(text: str) -> str:
    try:
        if text.strip():
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, TypeError, ValueError):
        raise BadLogin("cacert must hold certificates in PEM") from None
    return text.strip()
