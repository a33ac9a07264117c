"""The base of all settings. A flag wins over its `EBBTIDE_*` variable."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ebbtide.reconcilers.framework.formats.times import parse_duration
from ebbtide.watchers.selectors import DNS_LABEL


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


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
    if len(text) > 63 or not re.fullmatch(DNS_LABEL, text):
        raise ValueError(f"{text[:64]!r} is not a name: use up to 63 of a-z, 0-9 and '-'")
    return text


Name = Annotated[str, BeforeValidator(_name)]
Seconds = Annotated[float, NoDecode, BeforeValidator(seconds)]
PollPeriod = Annotated[Seconds, Field(default="2s"), within("10ms", "30s")]
ResyncPeriod = Annotated[Seconds, Field(default="5m"), within("100ms", "1h")]
_Host = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9*.-]+$|^[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:]*$")
]
#: With * as a wildcard.
Hosts = Annotated[frozenset[_Host], NoDecode, BeforeValidator(words), Field(default="")]


class Settings(BaseSettings):
    """Every value arrives as the text that a person typed, and so do the defaults."""

    model_config = SettingsConfigDict(
        env_prefix="EBBTIDE_", env_ignore_empty=True, frozen=True, extra="ignore"
    )


class CloudSettings(Settings):
    #: The installation in every ownership marker.
    cluster_name: Name | None = None
