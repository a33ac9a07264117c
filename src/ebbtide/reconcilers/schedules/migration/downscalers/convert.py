"""This module converts a downscaler's settings to a policy for the cluster, and its exceptions."""

import re
from datetime import datetime, timedelta

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.formats.wording import joined
from ebbtide.reconcilers.schedules.api.overrides import OVERRIDES
from ebbtide.reconcilers.schedules.migration import marks, policies
from ebbtide.reconcilers.schedules.migration.conversion import (
    Behaviour,
    Conversion,
    Hours,
    Unconvertible,
)
from ebbtide.reconcilers.schedules.migration.downscalers import installation, records
from ebbtide.reconcilers.schedules.migration.downscalers.rules import Level, Rules, level_of
from ebbtide.reconcilers.schedules.migration.objects import WORKLOAD_TYPES, Found, Snapshot
from ebbtide.reconcilers.schedules.migration.tools import Tool
from ebbtide.reconcilers.schedules.planning.coverage import SYSTEM_NAMESPACES
from ebbtide.reconcilers.schedules.targets.autoscalers import SCALED_OBJECTS
from ebbtide.reconcilers.schedules.targets.workload_parts.downscalers import PREFIX, RECORD
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import (
    CRON_JOBS,
    DAEMON_SETS,
    SCALED_JOBS,
)
from ebbtide.reconcilers.schedules.targets.workloads import SLEEP_REPLICAS
from ebbtide.watchers.formats.selectors import DNS_LABEL
from ebbtide.watchers.kinds import PODS
from ebbtide.watchers.namespaces import NAMESPACES
from ebbtide.watchers.resources import Json, Key

NAME = "downscaler"
#: No field of a policy does what these flags do.
_LOST_FLAGS = {
    "deployment-time-annotation": (
        "A workload's grace period starts when Ebbtide finds it running at night."
    ),
    "scale-children": "A policy does not scale what a workload owns.",
    "admission-controller": (
        "Delete its Kyverno Policies or Gatekeeper constraints, or new Jobs stay blocked."
    ),
    "dry-run": "The downscaler has changed nothing so far, but the policies will.",
}


def convert(tool: Tool, snapshot: Snapshot, now: datetime) -> Conversion:
    return _Converter(tool, snapshot, now).convert()


class _Converter:
    def __init__(self, tool: Tool, snapshot: Snapshot, now: datetime) -> None:
        self._snapshot = snapshot
        self._now = now
        self._conversion = Conversion()
        self._tool = installation.read(tool, snapshot, self._conversion)
        self._cache: dict[tuple[frozenset[tuple[str, str]], ...], Rules] = {}
        #: The tool scales these workloads itself, and not through KEDA.
        self._should_have_records: set[Found] = set()
        #: The tool would never wake these, as GoKubeDownscaler leaves what it excludes as it is.
        self._left_alone: set[Found] = set()

    def convert(self) -> Conversion:
        conversion, tool = self._conversion, self._tool
        self._remark_on_installation()
        cluster_wide = self._rules({}, {})
        self._remark_on(tool.tool.name, cluster_wide, None)
        default = policies.spec_for(
            conversion, self._usual(cluster_wide), {}, self._settings(cluster_wide)
        )
        policy, excluded = policies.manifest(Key("", NAME), dict(default or {})), set[str]()
        for namespace in self._snapshot.namespaces():
            spec = self._convert_namespace(namespace) if tool.covers_namespace(namespace) else None
            if spec is None:
                excluded.add(namespace)
            elif spec == default and namespace not in SYSTEM_NAMESPACES:
                conversion.governing[namespace] = policy
            elif self._snapshot.in_namespace(namespace, *WORKLOAD_TYPES) or spec != default:
                conversion.governing[namespace] = policies.manifest(Key(namespace, NAME), spec)
                conversion.manifests.append(conversion.governing[namespace])
        if default:
            policy["spec"] = self._namespace_fields(excluded) | default
            conversion.manifests.insert(0, policy)
        self._add_sleepers()
        return conversion

    def _convert_namespace(self, namespace: str) -> Json | None:
        conversion, subject = self._conversion, f"Namespace {namespace}"
        rules = self._rules(self._level_of(namespace), {})
        self._remark_on(subject, rules, self._rules({}, {}))
        if self._snapshot.get(NAMESPACES, Key("", namespace)) is None:
            conversion.remark(
                subject, ("It is not among the files, so it counts as having no annotations.")
            )
        workloads = self._snapshot.in_namespace(namespace, *WORKLOAD_TYPES)
        scalers = self._scalers(namespace)
        behaviours = {each: self._behaviour(each, rules, scalers) for each in workloads}
        for each, behaviour in behaviours.items():
            if behaviour and (each.resource.kind, each.key.name) not in scalers:
                self._should_have_records.add(each)
            elif behaviour is None and self._tool.is_go:
                self._left_alone.add(each)
        spec = policies.spec_for(conversion, self._usual(rules), behaviours, self._settings(rules))
        if spec is None:
            return None
        if policies.is_opt_in(spec):
            conversion.remark(
                subject, f"A new workload sleeps only if it has the label {policies.LABEL}=true."
            )
        if until := rules.excluded_until(rules.namespace):
            metadata = {"name": f"{NAME}-exclude-until", "namespace": namespace}
            head = {
                "apiVersion": OVERRIDES.api_version,
                "kind": OVERRIDES.kind,
                "metadata": metadata,
            }
            conversion.manifests.append(
                head | {"spec": {"state": "Up", "until": format_time(until)}}
            )
        return spec

    def _behaviour(
        self, workload: Found, around: Rules, scalers: dict[tuple[str, str], Found]
    ) -> Behaviour:
        """Return what the tool does with a workload, and note the annotations that it needs."""
        conversion, tool = self._conversion, self._tool
        scaler = scalers.get((workload.resource.kind, workload.key.name))
        # GoKubeDownscaler leaves a workload to its ScaledObject. py-kube-downscaler changes both.
        sources = [scaler] if scaler and tool.is_go else [workload, *([scaler] if scaler else [])]
        acting = [
            r for each in sources if tool.covers(each) and (r := self._rules_of(each)).behaviour
        ]
        if not acting or workload.resource == SCALED_JOBS:
            return None
        rules = acting[0]
        if not isinstance(rules.behaviour, Hours):
            return rules.behaviour
        if any(each.behaviour != rules.behaviour for each in acting):
            return Unconvertible(f"its {scaler} has other hours")
        if until := rules.excluded_until(rules.workload):
            return Unconvertible(
                f"it is excluded until {format_time(until)}, and a policy cannot exclude one "
                "workload "
                f"for a while. Change its label {policies.LABEL} after that"
            )
        has_count = workload.resource not in (CRON_JOBS, DAEMON_SETS)
        if rules.floor and not (has_count or tool.is_go):
            return None
        if (rules.floor and has_count) or workload.resource == DAEMON_SETS:
            conversion.needs(workload, "annotations", SLEEP_REPLICAS, str(rules.floor * has_count))
        for text in (each for each in rules.remarks if each not in around.remarks):
            conversion.remark(workload, text)
        if rules.grace_period != around.grace_period:
            conversion.remark(
                workload, "Its own grace-period is not converted, as a policy has only one."
            )
        return rules.behaviour

    def _scalers(self, namespace: str) -> dict[tuple[str, str], Found]:
        """Return the ScaledObjects that the tool pauses, by the kind and name of their workload."""
        is_included = SCALED_OBJECTS.plural in self._tool.kinds
        return {
            (
                each.get("spec", "scaleTargetRef", "kind") or "Deployment",
                each.get("spec", "scaleTargetRef", "name"),
            ): each
            for each in self._snapshot.in_namespace(namespace, SCALED_OBJECTS)
            if is_included
        }

    def _usual(self, rules: Rules) -> Behaviour:
        """Return what the tool does with a new workload that has no labels or annotations."""
        is_selective = (
            self._tool.items("matching-labels") or not self._settings(rules)["workloadTypes"]
        )
        return None if is_selective else rules.behaviour

    def _settings(self, rules: Rules) -> Json:
        kinds = self._tool.kinds | (
            {"deployments"} if SCALED_OBJECTS.plural in self._tool.kinds else set()
        )
        types = {type_ for kind, type_ in WORKLOAD_TYPES.items() if kind.plural in kinds}
        settings: Json = {
            "workloadTypes": [t for t in dict.fromkeys(WORKLOAD_TYPES.values()) if t in types]
        }
        if not self._tool.is_go:
            settings["includeOwnedWorkloads"] = True
        if rules.grace_period != timedelta(minutes=15):
            settings["gracePeriod"] = f"{rules.grace_period.total_seconds():.0f}s"
        return settings

    def _namespace_fields(self, excluded: set[str]) -> Json:
        tool = self._tool
        names = [each for each in tool.excluded_namespaces if re.fullmatch(DNS_LABEL, each)]
        if patterns := [each for each in tool.excluded_namespaces if each not in names]:
            self._conversion.remark(
                tool.tool.name,
                f"A policy takes no patterns, so it excludes only the namespaces that match "
                f"{joined(patterns)} today. Add later ones to its excludeNamespaces.",
            )
        listed = tool.items("namespace")
        excluded = (excluded | set(names)) - SYSTEM_NAMESPACES
        excluded = excluded.intersection(listed) if listed else excluded
        chosen: Json = {"namespaces": listed} if listed else {"namespaceSelector": {}}
        return chosen | ({"excludeNamespaces": sorted(excluded)} if excluded else {})

    def _add_sleepers(self) -> None:
        conversion = self._conversion
        for found in self._snapshot.all(*records.READERS):
            if records.has_slept(found):
                self._add_sleeper(found)
            elif found in self._should_have_records and marks.is_at(found, 0):
                conversion.remark(found, marks.without_record(found))
        for found in filter(records.has_slept, self._snapshot.all(*records.FOREIGN_KINDS)):
            text = (
                f"It stays asleep, as Ebbtide cannot wake its kind. Its {RECORD} is "
                f"{found.annotations[RECORD]}."
            )
            conversion.remark(found, text)

    def _add_sleeper(self, found: Found) -> None:
        rules = self._rules_of(found)
        try:
            sleeper = records.sleeper(found, rules.floor)
        except Unconvertible:
            sleeper = None
        if sleeper is None:
            self._conversion.remark(
                found,
                f"Its {RECORD} of {found.annotations[RECORD][:20]!r} is not used, because it "
                "is stale "
                "or cannot be read. Check the object, and remove that annotation.",
            )
        else:
            self._conversion.add_sleeper(sleeper, is_wanted=found not in self._left_alone)

    def _remark_on_installation(self) -> None:
        conversion, tool = self._conversion, self._tool
        known = {kind.plural for kind in (*WORKLOAD_TYPES, SCALED_OBJECTS)}
        if others := sorted(tool.kinds - known):
            text = f"A policy does not put these to sleep as the downscaler does: {joined(others)}."
            conversion.remark(tool.tool.name, text)
        if DAEMON_SETS.plural in tool.kinds:
            conversion.remark(
                tool.tool.name,
                f"A new DaemonSet sleeps only with the annotation {SLEEP_REPLICAS}=0.",
            )
        for flag, text in _LOST_FLAGS.items():
            if tool.value(flag) not in ("", "false"):
                conversion.remark(tool.tool.name, f"--{flag} is not converted. {text}")
        for pod in () if tool.is_go else self._snapshot.all(PODS):
            if pod.annotations.get(f"{PREFIX}force-uptime", "").lower() == "true":
                conversion.remark(
                    pod, "Its force-uptime keeps nothing awake any more. Use `ebbtide wake`."
                )

    def _remark_on(self, subject: str, rules: Rules, inherited: Rules | None) -> None:
        """Add what there is to say about a level of settings, but not again what it inherits."""
        said = _remarks(inherited) if inherited else []
        for text in (each for each in _remarks(rules) if each not in said):
            self._conversion.remark(subject, text)

    def _level_of(self, namespace: str) -> Level:
        found = self._snapshot.get(NAMESPACES, Key("", namespace))
        return level_of(found.annotations) if found else {}

    def _rules_of(self, found: Found) -> Rules:
        own = {k: v for k, v in found.annotations.items() if k != RECORD}
        return self._rules(self._level_of(found.key.namespace), level_of(own))

    def _rules(self, namespace: Level, workload: Level) -> Rules:
        """Return the rules for these two levels. Thousands of workloads have the same few."""
        if (key := (frozenset(namespace.items()), frozenset(workload.items()))) not in self._cache:
            self._cache[key] = Rules(self._tool, namespace, workload, self._now)
        return self._cache[key]


def _remarks(rules: Rules) -> list[str]:
    if isinstance(rules.behaviour, Unconvertible):
        return [policies.not_converted(rules.behaviour)]
    if rules.behaviour and rules.floor:
        return [
            *rules.remarks,
            "A new workload sleeps at zero unless it has the annotation "
            f"{SLEEP_REPLICAS}={rules.floor}.",
        ]
    return rules.remarks
