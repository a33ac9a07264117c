"""This module defines the base of all settings. A flag wins over its `EBBTIDE_*` variable."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, InstanceOf
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ebbtide.reconcilers.framework.api.models import Like, NamespaceName
from ebbtide.reconcilers.framework.formats.times import parse_duration
from ebbtide.watchers.formats.selectors import is_namespace_name

MOST_PORTS = 10_000


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def variable(name: str) -> str:
    """Return the environment variable of a setting or a flag."""
    return "EBBTIDE_" + name.upper().replace("-", "_")


class Metavar(NamedTuple):
    """A Metavar annotates a setting with the word that stands for its value in `--help`."""

    word: str


#: A setting with this annotation has no flag, as a command line is visible to other processes.
VARIABLE_ONLY = object()


def words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def seconds(text: str) -> float:
    return parse_duration(text).total_seconds()


def within(shortest: str, longest: str) -> AfterValidator:
    def check(value: float) -> float:
        if not seconds(shortest) <= value <= seconds(longest):
            raise ValueError(f"must be between {shortest} and {longest}")
        return value

    return AfterValidator(check)


def _name(text: str) -> str:
    if not is_namespace_name(text):
        raise ValueError(f"{text[:64]!r} is not a name: use up to 63 of a-z, 0-9 and '-'")
    return text


def _ports(text: str) -> range:
    match = re.fullmatch(r"([0-9]{1,5})-([0-9]{1,5})", text)
    ports = range(int(match[1]), int(match[2]) + 1) if match else range(0)
    if not (ports and ports[0] >= 1024 and ports[-1] <= 65535):
        raise ValueError(
            f"{text[:64]!r} is not a range of ports between 1024 and 65535, such as 20000-21999"
        )
    if len(ports) > MOST_PORTS:
        raise ValueError(f"has {len(ports):,} ports, and at most {MOST_PORTS:,} are allowed")
    return ports


Ports = Annotated[InstanceOf[range], NoDecode, BeforeValidator(_ports), Metavar("FIRST-LAST")]
Name = Annotated[str, BeforeValidator(_name), Metavar("NAME")]
Seconds = Annotated[float, NoDecode, BeforeValidator(seconds), Metavar("DURATION")]
PollPeriod = Annotated[Seconds, Field(default="2s"), within("10ms", "30s")]
ResyncPeriod = Annotated[Seconds, Field(default="5m"), within("100ms", "1h")]
_Host = Annotated[
    str,
    Like(
        r"([A-Za-z0-9*.-]+|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:]*)",
        "a host, like example.com or *.example.com",
    ),
]
#: A host may have * as a wildcard.
Hosts = Annotated[
    frozenset[_Host], NoDecode, BeforeValidator(words), Field(default=""), Metavar("HOSTS")
]
Namespaces = Annotated[
    frozenset[NamespaceName],
    NoDecode,
    BeforeValidator(words),
    Field(default=""),
    Metavar("NAMESPACES"),
]


class Settings(BaseSettings):
    """Each field becomes a flag and a variable, and its docstring becomes the flag's help.

    Every value arrives as the text that a person typed, and so do the defaults.
    """

    model_config = SettingsConfigDict(
        env_prefix="EBBTIDE_",
        env_ignore_empty=True,
        frozen=True,
        extra="ignore",
        use_attribute_docstrings=True,
    )


class CloudSettings(Settings):
    cluster_name: Name | None = None
    """Name this installation in the ownership markers of cloud resources. Never change it."""
