"""Borrows Go's template engine, Sprig and Masterminds' semver from `helm template`."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ebbtide.reconcilers.helm.program import Helm, HelmError

LONGEST_RUN = 10.0
LARGEST_MEMORY = 512 * 2**20

# As base64, or Helm would erase "<no value>" and parse the text.
_MAIN = """
{{- $output := dict }}
{{- $_ := include "run" (dict "input" (.Files.Get "input.json" | mustFromJson) "output" $output) }}
output: {{ mustToJson $output | b64enc | quote }}
"""

_HIGHEST = """
{{- $best := "" }}
{{- range .input.versions }}
  {{- if semverCompare $.input.constraint . }}
    {{- if or (not $best) (gt ((semver .).Compare (semver $best)) 0) }}{{ $best = . }}{{ end }}
  {{- end }}
{{- end }}
{{- $_ := set .output "version" $best }}
"""
_PART = r"(0|[1-9][0-9]{0,17}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SUFFIXES = rf"(-{_PART}(\.{_PART})*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?"
_LOOSE = re.compile(rf"v?[0-9]{{1,18}}(\.[0-9]{{1,18}}){{0,2}}{_SUFFIXES}")
EXACT = re.compile(rf"[0-9]+\.[0-9]+\.[0-9]+{_SUFFIXES}")


async def evaluate(
    helm: Helm, program: str, input_: object, partials: Mapping[str, str] | None = None
) -> Any:
    """`program` reads `.input` and fills `.output`. It includes a partial as run/templates/NAME."""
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


async def highest(helm: Helm, constraint: str, versions: Iterable[str]) -> str:
    """In the source's own spelling, or nothing. Raises `HelmError` for a bad constraint."""
    valid = [version for version in versions if len(version) <= 128 and _LOOSE.fullmatch(version)]
    input_ = {"constraint": constraint or "*", "versions": valid}
    return str((await evaluate(helm, _HIGHEST, input_))["version"])
