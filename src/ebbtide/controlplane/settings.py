"""The settings of `ebbtide run`, and the reading of every area's."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import NoDecode

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.api.metadata import DEFAULT_SHARD
from ebbtide.reconcilers.framework.api.models import NamespaceName, mistakes
from ebbtide.reconcilers.framework.api.settings import Name, Seconds, Settings, flag, within, words
from ebbtide.reconcilers.framework.commands.failure import Failure


class Address(NamedTuple):
    #: None means every interface.
    host: str | None
    port: int


def _address(text: str) -> Address:
    with suppress(ValueError):
        url = urlsplit(f"//{text}")
        if url.port is not None and url.netloc == text:
            return Address(url.hostname, url.port)
    raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8080")


Namespaces = Annotated[
    frozenset[NamespaceName], NoDecode, BeforeValidator(words), Field(default="")
]


class ManagerSettings(Settings):
    controllers: Annotated[
        tuple[str, ...], NoDecode, BeforeValidator(areas.parse_names), Field(default="schedules")
    ]
    shard: Name = DEFAULT_SHARD
    kubeconfig: Path | None = None
    http_address: Annotated[
        Address, NoDecode, BeforeValidator(_address), Field(default="127.0.0.1:8080")
    ]
    leader_elect: bool = True
    operator_namespace: NamespaceName | None = None
    gitops_namespaces: Namespaces
    predecessor_namespaces: Namespaces
    watch_timeout: Annotated[Seconds, Field(default="60s"), within("1s", "1h")]
    dry_run: bool = False
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "console"] = "auto"


F = TypeVar("F", bound=Settings)


def read(model: type[F], flags: Mapping[str, Any]) -> F:
    """A mistake is named as it was given: as a flag, or as a variable."""
    try:
        return model(**flags)
    except ValidationError as error:
        lines = []
        for detail, mistake in zip(error.errors(), mistakes(error), strict=True):
            name = str(detail["loc"][0]).removeprefix("ebbtide_")
            is_flag = name in flags or detail["type"] == "missing"
            given_as = flag(name) if is_flag else f"EBBTIDE_{name.upper()}"
            lines.append(f"{given_as}: {mistake.partition(': ')[2]}")
        raise Failure(*lines) from None


def read_all(flags: Mapping[str, Any]) -> tuple[ManagerSettings, dict[str, Settings]]:
    """Those of the process, and those of each area that it is to run."""
    settings, of_areas = read(ManagerSettings, flags), {}
    for area in map(areas.load, settings.controllers):
        if settings.dry_run and not area.can_dry_run:
            raise Failure(f"--dry-run: the {area.name} controller has none. Use `ebbtide plan`.")
        of_areas[area.name] = read(area.settings, flags)
    return settings, of_areas
