"""This module reads settings from a command's flags and from the environment."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from ebbtide.reconcilers.framework.api.models import mistakes
from ebbtide.reconcilers.framework.api.settings import Settings, flag, variable
from ebbtide.reconcilers.framework.commands.failure import Failure

SettingsT = TypeVar("SettingsT", bound=Settings)


def read_settings(model: type[SettingsT], flags: Mapping[str, Any]) -> SettingsT:
    """Return the settings, or raise a `Failure` that names each wrong flag or variable."""
    try:
        return model(**flags)
    except ValidationError as error:
        lines = []
        for detail, mistake in zip(error.errors(), mistakes(error), strict=True):
            name = str(detail["loc"][0]).removeprefix("ebbtide_")
            is_flag = name in flags or detail["type"] == "missing"
            given_as = flag(name) if is_flag else variable(name)
            lines.append(f"{given_as}: {mistake.partition(': ')[2]}")
        raise Failure(*lines) from None
