"""This module reads a downscaler's flags and variables from its Deployment or CronJob."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.formats.wording import joined
from ebbtide.reconcilers.schedules.migration.conversion import Conversion
from ebbtide.reconcilers.schedules.migration.objects import Found, Snapshot
from ebbtide.reconcilers.schedules.migration.tools import GO, PY, Tool
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import CRON_JOBS
from ebbtide.reconcilers.schedules.targets.workloads import DEPLOYMENTS
from ebbtide.watchers.kinds import CONFIG_MAPS
from ebbtide.watchers.resources import Json, Key

#: Both tools read these variables, each in place of the flag of the same name.
_VARIABLES = (
    "default-uptime",
    "default-downtime",
    "upscale-period",
    "downscale-period",
    "exclude-namespaces",
    "exclude-deployments",
)
_PY_VARIABLES = (
    "downtime-replicas",
    "grace-period",
    "include-resources",
    "namespace",
    "matching-labels",
    "admission-controller",
)


@dataclass(frozen=True)
class Installation:
    """An Installation holds the settings that a downscaler has for the whole cluster."""

    tool: Tool
    #: These are listed by their names without dashes in front. A bare switch has the value "true".
    flags: Mapping[str, str] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_go(self) -> bool:
        return self.tool is GO

    @cached_property
    def variables(self) -> dict[str, str]:
        """Return the variables that the tool reads, by the names of their flags."""
        flags = _VARIABLES if self.is_go else _VARIABLES + _PY_VARIABLES
        names = {flag: flag.upper().replace("-", "_") for flag in flags}
        return {flag: self.environment[n] for flag, n in names.items() if self.environment.get(n)}

    def value(self, flag: str, default: str = "") -> str:
        return self.flags.get(flag, self.variables.get(flag, default))

    def items(self, flag: str, default: str = "") -> list[str]:
        return [item for each in self.value(flag, default).split(",") if (item := each.strip())]

    @cached_property
    def kinds(self) -> set[str]:
        """Return the plurals of the kinds that the tool puts to sleep."""
        return {each.lower() for each in self.items("include-resources", "deployments")}

    @cached_property
    def excluded_namespaces(self) -> list[str]:
        default = "kube-system,kube-downscaler" if self.is_go else "kube-system"
        is_ignored = self.items("namespace") and not self.is_go
        return [] if is_ignored else self.items("exclude-namespaces", default)

    def covers_namespace(self, name: str) -> bool:
        is_listed = name in self.items("namespace") or not self.items("namespace")
        return is_listed and not any(self._matches(each, name) for each in self.excluded_namespaces)

    def covers(self, workload: Found) -> bool:
        """Return whether a workload passes the lists of kinds, names and labels."""
        name, labels = workload.key.name, [f"{k}={v}" for k, v in workload.labels.items()]
        if self.is_go:
            is_named = any(self._matches(each, name) for each in self.items("exclude-deployments"))
            is_skipped = is_named or workload.is_controlled
        else:
            names = self.items(
                "exclude-deployments", "py-kube-downscaler,kube-downscaler,downscaler"
            )
            is_skipped = name in names or any(
                each.get("kind") == "Stack" for each in workload.owners
            )
        patterns = self.items("matching-labels")
        has_label = any(self._matches(each, label) for each in patterns for label in labels)
        return (
            workload.resource.plural in self.kinds
            and not is_skipped
            and (has_label or not patterns)
        )

    def _matches(self, pattern: str, text: str) -> bool:
        try:
            return bool((re.search if self.is_go else re.fullmatch)(pattern, text))
        except re.error as error:
            raise Failure(
                f"The regular expression {pattern!r} of {self.tool.name} cannot be read: {error}."
            ) from None


def owners(tool: Tool, snapshot: Snapshot) -> list[tuple[Found, Json]]:
    """Return the Deployments and CronJobs that run a downscaler, each with its container."""
    found = ((each, tool.container_in(each)) for each in snapshot.all(DEPLOYMENTS, CRON_JOBS))
    return [
        (each, c) for each, c in found if c and "webhook" not in f"{each.key.name} {c.get('image')}"
    ]


def read(tool: Tool, snapshot: Snapshot, conversion: Conversion) -> Installation:
    match owners(tool, snapshot):
        case []:
            other = PY if tool is GO else GO
            for owner, _ in owners(other, snapshot):
                raise Failure(
                    f"{owner} runs {other.name}, which gives other meanings to the same "
                    f"annotations. Use --from {other.name}."
                )
            conversion.remark(
                tool.name,
                "Its Deployment was not found, so its built-in defaults are assumed: only "
                "Deployments sleep, and only where an annotation asks for that.",
            )
            return Installation(tool)
        case [(owner, container)]:
            environment = dict(_environment(owner, container, snapshot, conversion))
            words = [*(container.get("command") or ()), *(container.get("args") or ())]
            expanded = [
                re.sub(r"\$\((\w+)\)", lambda m: environment.get(m[1], m[0]), str(w)) for w in words
            ]
            return Installation(tool, dict(_flags(expanded)), environment)
        case several:
            raise Failure(
                f"{tool.name} is installed more than once: "
                f"{joined([str(each) for each, _ in several])}. "
                "Convert one at a time, from files that have only that one."
            )


def _flags(words: list[str]) -> Iterator[tuple[str, str]]:
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        if word.startswith("-"):
            name, has_value, value = word.lstrip("-").partition("=")
            yield name, value if has_value else "true" if following.startswith("-") else following


def _environment(
    owner: Found, container: Json, snapshot: Snapshot, conversion: Conversion
) -> Iterator[tuple[str, str]]:
    def data_of(reference: Json | None) -> Json:
        name = (reference or {}).get("name", "")
        if config_map := snapshot.get(CONFIG_MAPS, Key(owner.key.namespace, name)):
            return dict(config_map.get("data", default={}))
        if not (reference and reference.get("optional")):
            source = (
                f"the ConfigMap {name}, which was not found"
                if name
                else "a Secret, which is not read"
            )
            conversion.remark(
                owner, f"It takes variables from {source}. Check the result for them."
            )
        return {}

    for source in container.get("envFrom") or ():
        data = data_of(source.get("configMapRef"))
        yield from ((source.get("prefix", "") + name, str(value)) for name, value in data.items())
    for variable in container.get("env") or ():
        source = variable.get("valueFrom") or {}
        if "value" in variable:
            yield variable["name"], str(variable["value"])
        elif source.keys() & {"configMapKeyRef", "secretKeyRef"}:
            reference = source.get("configMapKeyRef")
            if (data := data_of(reference)) and reference and reference["key"] in data:
                yield variable["name"], str(data[reference["key"]])
