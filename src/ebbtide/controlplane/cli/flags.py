"""This module generates the flags of `ebbtide run`, `waker` and `web` from their settings."""

import inspect
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from pydantic.fields import FieldInfo
from typer.core import TyperCommand

from ebbtide.controlplane.settings import (
    ManagerSettings,
    PortalProcessSettings,
    WakerProcessSettings,
)
from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.api.settings import VARIABLE_ONLY, Metavar, flag, variable
from ebbtide.reconcilers.framework.formats.wording import joined

_METAVARS: dict[object, str] = {int: "NUMBER", float: "NUMBER", Path: "PATH", Path | None: "PATH"}


class Setting(NamedTuple):
    """A Setting is one field of the settings, as the help and the reference show it."""

    name: str
    field: FieldInfo

    @property
    def has_flag(self) -> bool:
        return VARIABLE_ONLY not in self.field.metadata

    @property
    def is_switch(self) -> bool:
        return self.field.annotation is bool

    @property
    def flag(self) -> str:
        """Return the flag. A switch that is on by default also gets one that turns it off."""
        on = flag(self.name)
        return f"{on}/{flag('no_' + self.name)}" if self.field.default is True else on

    @property
    def variables(self) -> list[str]:
        """Return the environment variables that give the setting, the strongest first."""
        aliases = getattr(self.field.validation_alias, "choices", [variable(self.name)])
        return [alias.upper() for alias in aliases]

    @property
    def metavar(self) -> str:
        given = (each.word for each in self.field.metadata if isinstance(each, Metavar))
        return next(given, _METAVARS.get(self.field.annotation, "TEXT"))

    @property
    def default(self) -> str:
        """Return the default as somebody would type it, or an empty string if there is none."""
        if self.field.is_required() or not self.field.default:
            return ""
        return "on" if self.is_switch else str(self.field.default)

    @property
    def description(self) -> str:
        return " ".join((self.field.description or "").split())

    @property
    def help(self) -> str:
        """Return the description, with the variables and the default as Typer shows them."""
        default = f"; default: {self.default}" if self.default else ""
        return f"{self.description}  [env var: {', '.join(self.variables)}{default}]"


@cache
def sections() -> dict[str, list[Setting]]:
    """Return every setting under a heading that names the areas which read it."""
    readers: dict[Setting, list[str]] = {}
    first: dict[str, Setting] = {}
    for area in areas.load_all():
        for name, field in area.settings.model_fields.items():
            setting = first.setdefault(name, Setting(name, field))
            readers.setdefault(setting, []).append(area.name)
    found = {"The process": [Setting(*each) for each in ManagerSettings.model_fields.items()]}
    for setting, names in sorted(readers.items(), key=lambda each: len(each[1])):
        heading = f"The {'area' if len(names) == 1 else 'areas'} {joined(names)}"
        found.setdefault(heading, []).append(setting)
    return found


def _all_settings() -> list[Setting]:
    return [setting for settings in sections().values() for setting in settings]


class RunCommand(TyperCommand):
    """This command lists its flags under the headings of `sections`, and then its variables."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        records = {each.name: each.get_help_record(ctx) for each in self.get_params(ctx)}
        for heading, settings in sections().items():
            with formatter.section(heading):
                formatter.write_dl([records.pop(each.name) for each in settings if each.has_flag])
        with formatter.section("Settings that are only variables"):
            formatter.write_dl(
                [(each.variables[0], each.help) for each in _all_settings() if not each.has_flag]
            )
        with formatter.section("Options"):
            formatter.write_dl(list(records.values()))


def run(**given: Any) -> None:
    """Run the operator. Each flag can also be given as a variable, and the flag wins."""
    from ebbtide.controlplane.cli import run as command

    command.run({name: value for name, value in given.items() if value is not None})


def waker_settings() -> list[Setting]:
    return [Setting(*each) for each in WakerProcessSettings.model_fields.items()]


def waker(**given: Any) -> None:
    """Answer the requests for sleeping Services with a page, from which they can be woken.

    The operator sends those requests here if its --waker-service selects this process. Each flag
    can also be given as a variable, and the flag wins.
    """
    from ebbtide.controlplane.cli import waker as command

    command.run({name: value for name, value in given.items() if value is not None})


def portal_settings() -> list[Setting]:
    return [Setting(*each) for each in PortalProcessSettings.model_fields.items()]


def web(**given: Any) -> None:
    """Serve the portal, in which people see, wake and put to sleep their namespaces.

    Without --public-url, it listens on loopback and acts as the user of your kubeconfig. Each flag
    can also be given as a variable, and the flag wins. The secret that a proxy shares with the
    portal is given only as the variable EBBTIDE_PROXY_SECRET.
    """
    from ebbtide.controlplane.cli import web as command

    command.run({name: value for name, value in given.items() if value is not None})


def _parameters(settings: Iterable[Setting]) -> Iterator[inspect.Parameter]:
    """Yield a parameter for each flag. The models hold the defaults and read the variables."""
    for setting in (each for each in settings if each.has_flag):
        option = typer.Option(
            setting.flag,
            help=setting.help,
            metavar=None if setting.is_switch else setting.metavar,
            show_default=False,
            show_envvar=False,
            # Every other command declares this flag with its variable, and so does this one.
            envvar=setting.variables if setting.name == "kubeconfig" else None,
        )
        type_ = bool | None if setting.is_switch else str | None
        kind = inspect.Parameter.KEYWORD_ONLY
        yield inspect.Parameter(
            setting.name, kind, default=None, annotation=Annotated[type_, option]
        )


for _command, _settings in (
    (run, _all_settings()),
    (waker, waker_settings()),
    (web, portal_settings()),
):
    _command.__signature__ = inspect.Signature(list(_parameters(_settings)))  # type: ignore[attr-defined]
