"""This module checks the values of a Stack's parameters against what its template declares.

`AllowedPattern` is left to CloudFormation, which reads it as a regular expression of Java.
"""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from operator import gt, lt

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.watchers.resources import Json

#: CloudFormation allows this many bytes in the value of a parameter.
LONGEST_VALUE = 4096


def mistakes(
    template: Json, values: Mapping[str, str | None], secret: Collection[str] = ()
) -> list[str]:
    """Return a phrase for each parameter that is unknown, missing or wrong, its name first.

    A value is None if it is not known yet. The values of the `secret` parameters are never quoted.
    """
    declared = template.get("Parameters", {})
    found = [f"{name} is not in the template" for name in values if name not in declared]
    for name, parameter in declared.items():
        if name not in values and "Default" not in parameter:
            found.append(f"{name} has no value")
        elif (value := values.get(name)) is not None and (fault := _fault(parameter, value)):
            is_hidden = name in secret or _text(parameter.get("NoEcho")).lower() == "true"
            is_quoted = not is_hidden and len(value) <= 100
            found.append(f"{name} {fault}, not {value!r}" if is_quoted else f"{name} {fault}")
    return found


def _fault(parameter: Json, value: str) -> str | None:
    if len(value.encode()) > LONGEST_VALUE:
        return f"is longer than {LONGEST_VALUE:,} bytes"
    if "{{resolve:" in value:
        return None
    allowed = parameter.get("AllowedValues")
    choices = [_text(each) for each in allowed] if isinstance(allowed, list) else []
    is_allowed, beyond = not choices or value in choices, None
    match parameter.get("Type"):
        case "String":
            if bound := _broken_bound(parameter, "Length", len(value)):
                beyond = f"must have {bound} characters"
        case "Number":
            if (number := _number(value)) is None:
                return "must be a number"
            is_allowed |= number in [_number(each) for each in choices]
            if bound := _broken_bound(parameter, "Value", number):
                beyond = f"must be {bound}"
        case "CommaDelimitedList":
            is_allowed |= {item.strip() for item in value.split(",")} <= set(choices)
        case _:
            return None
    if is_allowed:
        return beyond
    return f"must be one of its AllowedValues ({listing(choices, limit=10, separator=', ')})"


def _broken_bound(parameter: Json, measure: str, amount: float) -> str | None:
    """Return a phrase for the MinLength, MaxLength, MinValue or MaxValue that is not kept."""
    for end, words, is_beyond in ("Min", "at least", lt), ("Max", "at most", gt):
        text = _text(parameter.get(end + measure))
        if (bound := _number(text)) is not None and is_beyond(amount, bound):
            return f"{words} {text}"
    return None


def _text(value: object) -> str:
    """Return a value of a template as CloudFormation compares it: `true` is the text "true"."""
    return value if isinstance(value, str) else json.dumps(value)


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return float(text)
    return None
