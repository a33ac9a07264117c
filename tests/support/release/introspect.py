"""A script that prints, as JSON, the commands, variables and constants of the `ebbtide` package.

It names no module of that package, so it works on any commit, however the modules are arranged.
"""

import json
import pkgutil
import re
import runpy
import typing
from contextlib import suppress
from importlib import import_module
from unittest.mock import patch

import typer
from pydantic_settings import BaseSettings


def root_command():
    with patch.object(typer.Typer, "__call__", autospec=True) as call, suppress(SystemExit):
        runpy.run_module("ebbtide", run_name="__main__")
    return typer.main.get_command(call.call_args.args[0])


def commands(command, name="ebbtide", parent=None):
    context = command.context_class(command, parent=parent, **command.context_settings)
    found, required, position = {}, [], 0
    for parameter in command.get_params(context):
        spellings = [*parameter.opts, *parameter.secondary_opts]
        if parameter.param_type_name == "argument":
            position += 1
            spellings = [f"argument {position}"]
        found |= dict.fromkeys(spellings, _described(parameter, context))
        required += spellings if parameter.required else []
    yield name, found | {"required": required}
    for word in command.list_commands(context) if hasattr(command, "list_commands") else ():
        yield from commands(command.get_command(context, word), f"{name} {word}", context)


def _described(parameter, context):
    is_switch = getattr(parameter, "is_flag", False)
    variables = parameter.envvar
    usage, _ = parameter.get_help_record(context) or ("", "")
    choices = re.search(r"[\w-]+(\|[\w-]+)+", usage)
    described = {
        "takes": "nothing" if is_switch else "a value",
        "repeats": parameter.multiple,
        "variables": [variables] if isinstance(variables, str) else variables,
        "enum": choices and choices[0].split("|"),
        "default": not (is_switch or parameter.required) and _text(parameter.default),
    }
    return {key: value for key, value in described.items() if value}


def _text(default):
    return "" if default is None else str(default)


def modules(name="ebbtide"):
    """Without the sandbox, parts of which import packages that are installed elsewhere."""
    module = import_module(name)
    yield module
    for each in pkgutil.iter_modules(getattr(module, "__path__", ())):
        if each.name not in ("sandbox", "__main__"):
            yield from modules(f"{name}.{each.name}")


def variables(model=BaseSettings):
    """Of every model of settings that has been imported."""
    for name, field in model.model_fields.items():
        alias = field.validation_alias or model.model_config["env_prefix"] + name
        described = {"default": "(required)" if field.is_required() else _text(field.default)}
        if typing.get_origin(field.annotation) is typing.Literal:
            described["enum"] = list(typing.get_args(field.annotation))
        for spelling in getattr(alias, "choices", [alias]):
            yield spelling.upper(), described
    for subclass in model.__subclasses__():
        # The servers are other processes, with their own defaults for some of the same variables.
        if not subclass.__name__.startswith(("Waker", "Portal")):
            yield from variables(subclass)


if __name__ == "__main__":
    values = [value for module in modules() for value in vars(module).values()]
    found = {
        "commands": dict(commands(root_command())),
        "variables": dict(sorted(dict(variables()).items())),
        "constants": [value for value in values if isinstance(value, str)],
    }
    print(json.dumps(found))
