"""This module switches off and on the workloads that have no count of replicas.

Each counts as one replica while it is on, and as none while it is off.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from ebbtide.reconcilers.schedules.records import marks
from ebbtide.watchers.formats.managedfields import FieldPath, field_path
from ebbtide.watchers.resources import Json, Resource

CRON_JOBS = Resource("batch", "v1", "cronjobs", "CronJob")
DAEMON_SETS = Resource("apps", "v1", "daemonsets", "DaemonSet")
SCALED_JOBS = Resource("keda.sh", "v1alpha1", "scaledjobs", "ScaledJob")

PAUSED = "autoscaling.keda.sh/paused"
#: A sleeping DaemonSet gets this node selector, which no node matches.
ASLEEP = "ebbtide.io/asleep"


class Position(NamedTuple):
    """This says whether a workload is switched on."""

    is_on: bool
    #: The marks say that a schedule switched it off.
    is_marked: bool
    #: `ORIGINAL_VALUE` has this value, or would have if the workload were switched off now.
    original: str | None = None


class Switch(Protocol):
    """This reads and sets the field by which one kind is switched off."""

    #: The switch changes this field.
    field: FieldPath

    def read(self, spec: Json, annotations: Mapping[str, str]) -> Position:
        """Return whether an object is on, and whether a schedule switched it off."""

    def record(self, original: str | None) -> Json:
        """Return the annotations that record a sleep."""

    def patch(self, original: str | None, *, on: bool) -> Json:
        """Return the merge patch that switches an object on or off."""


class _CronJob:
    field = field_path("spec", "suspend")

    def read(self, spec: Json, annotations: Mapping[str, str]) -> Position:
        is_marked = annotations.get(marks.ORIGINAL_SUSPEND) == marks.SUSPENDED_BY_US
        return Position(not spec.get("suspend"), is_marked)

    def record(self, original: str | None) -> Json:
        return {marks.ORIGINAL_SUSPEND: marks.SUSPENDED_BY_US}

    def patch(self, original: str | None, *, on: bool) -> Json:
        return {"spec": {"suspend": not on}}


class _DaemonSet:
    field = field_path("spec", "template", "spec", "nodeSelector")

    def read(self, spec: Json, annotations: Mapping[str, str]) -> Position:
        is_off = ASLEEP in (spec["template"]["spec"].get("nodeSelector") or ())
        # `kubectl rollout undo` can bring the selector back without the marks.
        return Position(not is_off, is_off or marks.ORIGINAL_VALUE in annotations)

    def record(self, original: str | None) -> Json:
        return {marks.ORIGINAL_VALUE: marks.UNSET}

    def patch(self, original: str | None, *, on: bool) -> Json:
        return {"spec": {"template": {"spec": {"nodeSelector": {ASLEEP: None if on else "true"}}}}}


class _ScaledJob:
    field = field_path("metadata", "annotations", PAUSED)
    #: KEDA reads any other value as true.
    _NOT_PAUSED = (None, "0", "f", "F", "false", "False", "FALSE")

    def read(self, spec: Json, annotations: Mapping[str, str]) -> Position:
        value, recorded = annotations.get(PAUSED), annotations.get(marks.ORIGINAL_VALUE)
        is_on = value in self._NOT_PAUSED
        return Position(is_on, recorded is not None, json.dumps(value) if is_on else recorded)

    def record(self, original: str | None) -> Json:
        return {marks.ORIGINAL_VALUE: original}

    def patch(self, original: str | None, *, on: bool) -> Json:
        former = next((each for each in self._NOT_PAUSED if json.dumps(each) == original), None)
        return {"metadata": {"annotations": {PAUSED: former if on else "true"}}}


SWITCHES: Mapping[Resource, Switch] = {
    CRON_JOBS: _CronJob(),
    DAEMON_SETS: _DaemonSet(),
    SCALED_JOBS: _ScaledJob(),
}
