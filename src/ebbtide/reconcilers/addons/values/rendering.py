"""This module renders a HelmOp's values, in Fleet's order and with Go's reading of YAML."""

import asyncio
import json
import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self

import yaml

from ebbtide.reconcilers.addons.api.addonrelease import LARGEST_VALUES
from ebbtide.reconcilers.addons.api.clusters import Cluster
from ebbtide.reconcilers.addons.api.options import HelmOptions
from ebbtide.reconcilers.addons.values.context import visible
from ebbtide.reconcilers.addons.values.surprises import surprises
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.wording import size
from ebbtide.reconcilers.helm.program import Helm, HelmError
from ebbtide.reconcilers.helm.templating import engine
from ebbtide.reconcilers.helm.templating.delimiters import BadTemplate, define_check, translate
from ebbtide.watchers.resources import Json

_LABEL = "global.fleet.clusterLabels."
MOST_WARNINGS = 10

# fromYaml reads only mappings, so the first document is nested under a key.
_PROGRAM = r"""
{{- $results := list }}
{{- range $context := .input.contexts }}
  {{- $parsed := list }}
  {{- range $.input.partials }}
    {{- $text := include (print "run/templates/" .) $context }}
    {{- $text = regexReplaceAll `\A(\s*(#.*)?\n)*---(\s|\z)` $text "" }}
    {{- $text = regexSplit `(?m)^(---|\.\.\.)(\s|\z)` $text 2 | first }}
    {{- $text = regexReplaceAll `(?m)^(.)` $text " $1" }}
    {{- $parsed = append $parsed (set (print "value:\n" $text | fromYaml) "text" $text) }}
  {{- end }}
  {{- $results = append $results $parsed }}
{{- end }}
{{- $_ := set .output "results" $results }}
"""


class RenderedValues(NamedTuple):
    #: These are the values as JSON, unless there is an error.
    values: str = ""
    error: str = ""
    #: These sentences name the values that are unlikely to be what their template meant.
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class ValueTemplates:
    """This holds the `values` and `templateValues` for one cluster, before they are rendered."""

    values: Json
    template_values: Mapping[str, str]
    #: This is True if the result depends on the context.
    is_templated: bool

    @classmethod
    def of(cls, helm: HelmOptions, cluster: Cluster) -> Self:
        values = _with_labels(helm.values, visible(cluster.labels, labels=True))
        if helm.disable_pre_process:
            return cls(values, {}, False)
        is_templated = "${" in json.dumps([values, list(helm.template_values.values())])
        return cls(values, helm.template_values, is_templated)

    @cached_property
    def digest(self) -> str:
        return digest(self.values, self.template_values, self.is_templated)

    @cached_property
    def parts(self) -> list[tuple[str | None, str]]:
        """Return each template with its key in `templateValues`, or with None for `values`."""
        keyed = sorted(self.template_values.items())
        if not self.is_templated or "${" not in json.dumps(self.values):
            return [*keyed]
        text = yaml.dump(self.values, Dumper=_TemplateDumper, width=2**30, allow_unicode=True)
        return [(None, text), *keyed]

    def where(self, index: int, line: int) -> str:
        """Return the user's name for a line of one of the `parts`."""
        key, text = self.parts[index]
        if key is not None:
            return f"{_field(key)}, line {line}"
        path, node = ["values"], yaml.compose(text)
        while isinstance(node, yaml.MappingNode) and node.value:
            above = [pair for pair in node.value if pair[0].start_mark.line < line]
            name, node = (above or node.value)[-1]
            path.append(name.value)
        return ".".join(path)


async def render(
    helm: Helm, templates: ValueTemplates, contexts: Sequence[Json]
) -> list[RenderedValues] | None:
    """Return one result for each context.

    An error ends the whole run of Helm. So None is returned if one of several contexts failed, and
    the caller has to render them one by one.
    """
    if not templates.parts:
        return [_encoded(templates.values)] * len(contexts)
    check = secrets.token_hex(16)  # It is random, so that no template can redefine it.
    partials = {}
    for index, (_, text) in enumerate(templates.parts):
        try:
            partials[f"_{index}"] = translate(text, name=f"/_{index}", check=check)
        except BadTemplate as error:
            message = f"{templates.where(index, error.line)}: {error}"
            return [RenderedValues(error=message)] * len(contexts)
    input_ = {"contexts": contexts, "partials": list(partials)}
    try:
        output = await engine.evaluate(
            helm, _PROGRAM, input_, partials | {"_check": define_check(check)}
        )
    except HelmError as error:
        if len(contexts) > 1 and not str(error).startswith("parse error"):
            return None
        return [RenderedValues(error=_explained(templates, str(error)))] * len(contexts)
    return await asyncio.to_thread(lambda: [_assembled(templates, e) for e in output["results"]])


def _field(key: str | None) -> str:
    return "values" if key is None else f"templateValues.{key}"


def _assembled(templates: ValueTemplates, parsed: list[Json]) -> RenderedValues:
    """Put the rendered parts of one context together into its values."""
    values = dict(templates.values)
    for (key, _), result in zip(templates.parts, parsed, strict=True):
        if "Error" in result:
            # The line of the key that it was nested under does not count.
            message = re.sub(r"line (\d+)", lambda m: f"line {int(m[1]) - 1}", result["Error"])
            reason = message.rpartition("yaml: ")[2]
            return RenderedValues(error=f"{_field(key)}: the result is not YAML: {reason}")
        if key is not None:
            values[key] = result["value"]
        elif isinstance(result["value"], dict | None):
            values = result["value"] or {}
        else:
            return RenderedValues(error="values: the result is not a mapping")
    if (encoded := _encoded(values)).error:
        return encoded
    warnings = (
        warning
        for (key, template), result in zip(templates.parts, parsed, strict=True)
        for warning in surprises(_field(key), template, result["text"], result["value"])
    )
    return encoded._replace(warnings=tuple(islice(warnings, MOST_WARNINGS)))


def _encoded(values: Json) -> RenderedValues:
    text = json.dumps(values, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    # Helm reads it as YAML, which has no surrogate pairs, and takes these only as escapes.
    text = re.sub(
        "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda m: f"\\u{ord(m[0]):04x}", text
    )
    if len(text.encode(errors="replace")) > LARGEST_VALUES:
        return RenderedValues(error=f"values: the result is larger than {size(LARGEST_VALUES)}")
    return RenderedValues(text)


def _explained(templates: ValueTemplates, message: str) -> str:
    """Return Go's error with the user's name for its place, and without Ebbtide's own template."""
    if places := list(re.finditer(r"/_(\d+):(\d+)(:\d+)?\)?:? ", message)):
        last = places[-1]
        reason = re.sub(r'^executing "[^"]*" at <.*?>: ', "", message[last.end() :])
        with suppress(IndexError):
            return f"{templates.where(int(last[1]), int(last[2]))}: {reason}"
    # Helm names no place for `fail`, or for a limit.
    reason = re.sub(r"^execution error at \(.*?\): ", "", message)
    keys = [key for key, text in templates.parts if reason == message or "fail" in text]
    return f"{' or '.join(map(_field, keys or [None]))}: {reason}"


def _with_labels(value: Any, labels: Mapping[str, str]) -> Any:
    """Replace each `global.fleet.clusterLabels.KEY` with that label.

    This is Fleet's older syntax, which works only for the values of mappings.
    """
    if isinstance(value, list):
        return [_with_labels(item, labels) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: labels.get(inner.removeprefix(_LABEL), "")
        if isinstance(inner, str) and inner.startswith(_LABEL)
        else _with_labels(inner, labels)
        for key, inner in value.items()
    }


class _TemplateDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Leave a template unquoted where possible, so that it may give a number or a list.

        All other text is quoted, as Go would read `y` or `1e3` as something other than text.
        """
        style = '"' if "${" not in text else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_TemplateDumper.add_representer(str, _TemplateDumper.represent_text)
