"""This module picks the version that fits a constraint, with Helm's own semver library."""

import re
from collections.abc import Iterable

from ebbtide.reconcilers.helm.program import Helm
from ebbtide.reconcilers.helm.templating.engine import evaluate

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


async def highest(helm: Helm, constraint: str, versions: Iterable[str]) -> str:
    """Return the highest version that fits, as the source spells it, or nothing if none does.

    A constraint that is not valid raises `HelmError`.
    """
    valid = [version for version in versions if len(version) <= 128 and _LOOSE.fullmatch(version)]
    input_ = {"constraint": constraint or "*", "versions": valid}
    return str((await evaluate(helm, _HIGHEST, input_))["version"])
