"""Objects in memory, for testing decisions with no server."""

import copy
import itertools
from functools import partial

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.schedules.api.calendars import CALENDARS, Calendar
from ebbtide.reconcilers.schedules.api.overrides import OVERRIDES, Override
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.schedules import CLUSTER_SCHEDULES, NAMESPACE_SCHEDULES
from ebbtide.reconcilers.schedules.patches import patch_for
from ebbtide.reconcilers.schedules.planning.budgets import BUDGETS, DisruptionBudget
from ebbtide.reconcilers.schedules.planning.coverage import Coverage
from ebbtide.reconcilers.schedules.planning.decide import decide
from ebbtide.reconcilers.schedules.planning.inventory import Inventory
from ebbtide.reconcilers.schedules.planning.night import Night
from ebbtide.reconcilers.schedules.planning.pods import PodSummary
from ebbtide.reconcilers.schedules.planning.steps import Action, startable
from ebbtide.reconcilers.schedules.targets.autoscalers import (
    AUTOSCALERS,
    SCALED_OBJECTS,
    Autoscaler,
    ScaledObject,
)
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.custom import CustomObject
from ebbtide.reconcilers.schedules.targets.gitops import GITOPS_KINDS, GitOpsObject
from ebbtide.reconcilers.schedules.targets.workloads import WORKLOAD_KINDS, Workload
from ebbtide.watchers.namespaces import NAMESPACES, Namespace
from ebbtide.watchers.resources import Resource, key_of
from ebbtide.watchers.store import Store
from tests.support.clock import at

BROKERS = Resource("example.com", "v1", "brokers", "Broker")
_CLOUD = {kind.resource: kind for kind in areas.sleeping_kinds()}
_TYPES = {
    **dict.fromkeys(_CLOUD, CloudTarget),
    SCALED_OBJECTS: ScaledObject,
    BROKERS: CustomObject,
    CALENDARS: Calendar,
    OVERRIDES: Override,
    **dict.fromkeys([CLUSTER_SCHEDULES, NAMESPACE_SCHEDULES], Schedule),
    **dict.fromkeys(WORKLOAD_KINDS, Workload),
    **dict.fromkeys(GITOPS_KINDS, GitOpsObject),
    AUTOSCALERS: Autoscaler,
    NAMESPACES: Namespace,
    BUDGETS: DisruptionBudget,
}
_RESOURCES = {resource.kind: resource for resource in _TYPES}


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for name, value in patch.items():
        new[name] = merged(new.get(name), value)
    return {name: value for name, value in new.items() if value is not None}


class World:
    def __init__(self, *manifests, **options):
        self._raw = {}
        self._serial = itertools.count(1)
        self._stores = {r.kind: Store(getattr(t, "index", None)) for r, t in _TYPES.items()}
        self.pods, self.unreadable = {}, []
        inventory = Inventory(
            cluster_schedules=self._stores[CLUSTER_SCHEDULES.kind],
            namespace_schedules=self._stores[NAMESPACE_SCHEDULES.kind],
            namespaces=self._stores["Namespace"],
            workloads={r.kind: self._stores[r.kind] for r in WORKLOAD_KINDS},
            autoscalers=self._stores[AUTOSCALERS.kind],
            gitops={r.kind: self._stores[r.kind] for r in GITOPS_KINDS},
            scaled_objects=self._stores[SCALED_OBJECTS.kind],
            custom=[self._stores[BROKERS.kind]],
            cloud=[self._stores[r.kind] for r in _CLOUD],
            calendars=self._stores[CALENDARS.kind],
            overrides=self._stores[OVERRIDES.kind],
            pods=self.pods,
            budgets=self._stores[BUDGETS.kind],
            unreadable=lambda: self.unreadable,
        )
        self.coverage = Coverage(inventory, **options)
        self.add(*manifests)

    def add(self, *manifests):
        for manifest in manifests:
            number = next(self._serial)
            created = f"2099-01-01T00:{number // 60:02}:{number % 60:02}Z"
            given = {"uid": f"uid-{number}", "generation": 2, "creationTimestamp": created}
            self._put(merged({"metadata": given}, copy.deepcopy(manifest)))

    def patch(self, obj, **patch):
        self._put(merged(self[obj], patch))

    def remove(self, obj):
        del self._raw[obj["kind"], key_of(obj)]
        self._stores[obj["kind"]].remove(key_of(obj))
        self.coverage.overrides.forget(key_of(obj).namespace)
        self.coverage.reset()

    def __getitem__(self, obj):
        return self._raw[obj["kind"], key_of(obj)]

    def trimmed(self, obj):
        return self._stores[obj["kind"]].get(key_of(obj))

    def _put(self, raw):
        resource = _RESOURCES[raw["kind"]]
        raw["metadata"]["resourceVersion"] = str(next(self._serial))
        self._raw[resource.kind, key_of(raw)] = raw
        transform = _TYPES[resource].from_json
        transform = partial(transform, _CLOUD[resource]) if resource in _CLOUD else transform
        self._stores[resource.kind].put(transform(resource, raw))
        self.coverage.overrides.forget(key_of(raw).namespace)
        self.coverage.reset()

    def plan(self, schedule, when, *, already_slept=()):
        now, night, scope = at(when), None, self.coverage.scope(key_of(schedule))
        if scope and scope.is_down(now):
            night = Night(scope.timetable.period(now).last_downscale, frozenset(already_slept))
        return decide(key_of(schedule), self.coverage, night, now)

    def step(self, schedule, when, **options):
        """Take the steps that may start now, and return their descriptions."""
        for namespace in self.plan(schedule, when, **options).pod_ages:
            self.pods.setdefault(namespace, PodSummary())
        plan = self.plan(schedule, when, **options)
        steps = startable(plan.steps, plan.barriers)
        for step in steps:
            raw = self._raw[step.target.resource.kind, step.target.key]
            if step.action is Action.DELETE:
                self.remove(raw)
            else:
                self.patch(raw, **patch_for(step, at(when), str(key_of(schedule))))
        return [str(step) for step in steps]

    def settle(self, schedules, when, **options):
        """Let the schedules take turns until none has anything to do. Returns what they did."""
        taken = []
        for _ in range(12):
            steps = [text for one in schedules for text in self.step(one, when, **options)]
            if not steps:
                return taken
            taken += steps
        raise AssertionError(f"never settles: {taken[-6:]}")
