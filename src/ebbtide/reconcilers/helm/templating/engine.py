"""This module borrows Go's template engine, Sprig and Masterminds' semver from `helm template`."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any

from ebbtide.reconcilers.helm.program import Helm, HelmError

LONGEST_RUN = 10.0
LARGEST_MEMORY = 512 * 2**20

# The output is in base64, because Helm would erase "<no value>" and parse the text.
_MAIN = """
{{- $output := dict }}
{{- $_ := include "run" (dict "input" (.Files.Get "input.json" | mustFromJson) "output" $output) }}
output: {{ mustToJson $output | b64enc | quote }}
"""


async def evaluate(
    helm: Helm, program: str, input_: object, partials: Mapping[str, str] | None = None
) -> Any:
    """Run a Go template that reads `.input` and fills `.output`, and return that output.

    The template can include each of the `partials` as run/templates/NAME.
    """
    files = {
        "Chart.yaml": "{apiVersion: v2, name: run, version: 0.0.0}",
        "input.json": json.dumps(input_),
        "templates/main.yaml": _MAIN,
        "templates/_run": '{{ define "run" }}' + program + "{{ end }}",
        **{f"templates/{name}": text for name, text in (partials or {}).items()},
    }
    chart = {f"run/{name}": text for name, text in files.items()}
    printed = await helm.run(
        "template", "./run", files=chart, timeout=LONGEST_RUN, memory=LARGEST_MEMORY
    )
    if not (found := re.search(r'^output: "(.*)"$', printed, re.MULTILINE)):
        raise HelmError("helm printed no result")
    return json.loads(base64.b64decode(found[1]))


def literal(value: Any) -> str:
    """Return a JSON value as an expression of a template, in which integers stay integers.

    The input of `evaluate` arrives with every number as a float, which `printf "%d"` refuses.
    """
    if isinstance(value, dict):
        return f"(dict {' '.join(f'{literal(k)} {literal(v)}' for k, v in value.items())})"
    if isinstance(value, list):
        return f"(list {' '.join(map(literal, value))})"
    # Go reads a string as JSON writes it, except for the escapes of a surrogate pair.
    return "nil" if value is None else json.dumps(value, ensure_ascii=False)
