"""This module reduces a cloud's entry in a tenant's clouds.yaml to what is safe to give the SDK.

Other keys would make the SDK import code, read files or fetch URLs. None of those reaches it.
"""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from openstack.config import vendors

from ebbtide.reconcilers.clients.openstack.errors import BadLogin
from ebbtide.watchers.resources import Json

#: These may be in `auth`, or beside it.
AUTH = (
    *("auth_url", "username", "user_id", "password"),
    *("project_name", "project_id", "tenant_name", "tenant_id"),
    *(
        f"{whose}domain_{what}"
        for whose in ("", "user_", "project_", "default_")
        for what in ("name", "id")
    ),
    *(f"application_credential_{what}" for what in ("id", "name", "secret")),
)
#: The SDK passes any other text through `str.format`, with the whole configuration.
_MAY_HAVE_BRACES = {*AUTH} - {"auth_url"}
_READ = (
    *AUTH,
    *("auth_type", "auth_plugin", "identity_api_version", "profile", "cloud", "verify", "insecure"),
    *("*region_name", "*interface", "*endpoint_type"),
)
#: These change neither who logs in nor where requests go. `cacert` is a path on another machine.
_PASSED_OVER = (
    *("*cacert", "*_api_version", "*_default_microversion", "*timeout", "*retries", "*retry_delay"),
    *("*rate_limit", "*concurrency", "cache", "timing", "split_loggers", "log_*", "operation_log"),
    *("networks", "*_network", "private", "nat_*", "force_ipv4", "prefer_ipv6", "default_domain"),
    *("image_format", "image_api_use_tasks", "disable_vendor_agent", "*_source", "*floating_ip"),
    *("name", "description", "status", "message"),
)


def allowed(entry: Json) -> Json:
    """Return the keys of a cloud's entry that a login depends on, or raise `BadLogin`."""
    kept: Json = {}
    refused = []
    for key, value in entry.items():
        name = _spelling(key)
        if name == "auth":
            kept[name] = _auth(value)
        elif name == "regions":
            kept[name] = value and _regions(value)
        elif _matches(name, _READ):
            kept[key] = value and _setting(name, value)
        elif not _matches(name, _PASSED_OVER):
            refused.append(key)
    refuse(refused)
    return {key: value for key, value in kept.items() if value}


def refuse(keys: Iterable[object]) -> None:
    """Raise `BadLogin` with the names of these keys, unless there are none."""
    if names := sorted(str(key)[:64] for key in keys):
        raise BadLogin(f"clouds.yaml may not have {', '.join(names[:10])}: remove it")


def _spelling(key: object) -> str:
    return str(key).replace("-", "_")


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _auth(given: object) -> Json:
    if not (isinstance(given, dict) and all(isinstance(v, str | None) for v in given.values())):
        raise BadLogin("auth must be a mapping of strings")
    auth = {key: value for key, value in given.items() if value}
    refuse(key for key in auth if _spelling(key) not in (*AUTH, "default_domain"))
    return {key: _setting(_spelling(key), value) for key, value in auth.items()}


def _regions(given: object) -> list[Json]:
    regions = []
    for region in given if isinstance(given, list) else [None]:
        match {"name": region} if isinstance(region, str) else region:
            case {"name": str(name), **more} if isinstance(
                values := more.get("values") or {}, dict
            ):
                regions.append({"name": _setting("regions", name), "values": allowed(values)})
            case _:
                raise BadLogin("regions must be a list of names, or of a name and values each")
    return regions


def _setting(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise BadLogin(f"{name[:64]} must be a single value")
    if name not in _MAY_HAVE_BRACES and ("{" in value or "}" in value):
        kind = "a plain http or https URL" if name == "auth_url" else "plain text"
        raise BadLogin(f"{name[:64]} must be {kind}, without braces")
    if name in ("profile", "cloud"):
        _check_profile(value)
    # The SDK reads these differently with and without quotes, which are gone by now.
    if name == "insecure" and value.lower() in ("yes", "on"):
        raise BadLogin("insecure must be true or false")
    return value


def _check_profile(name: str) -> None:
    """Raise `BadLogin` unless the SDK has the whole of a profile, and so would fetch nothing."""
    advice = "put the cloud's auth.auth_url and region_name in its place"
    if name not in vendors.profiles():
        raise BadLogin(
            "the profile must be one that openstacksdk ships, "
            f"and not one at a URL or in clouds-public.yaml: {advice}"
        )
    if url := (vendors.get_profile(name) or {}).get("profile"):
        raise BadLogin(f"the profile {name} is kept at {url}, which is not fetched: {advice}")
