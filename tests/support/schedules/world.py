"""Objects in memory, for testing decisions with no server."""

import copy
import itertools

from ebbtide.reconcilers.schedules.api.calendars import CALENDARS, Calendar, HolidayCalendar
from ebbtide.reconcilers.schedules.api.kinds import SCHEDULE_KINDS
from ebbtide.reconcilers.schedules.api.overrides import OVERRIDES, Override, SleepOverride
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.planning.budgets import BUDGETS, DisruptionBudget
from ebbtide.reconcilers.schedules.planning.coverage import Coverage
from ebbtide.reconcilers.schedules.planning.decide import decide
from ebbtide.reconcilers.schedules.planning.inventory import Inventory
from ebbtide.reconcilers.schedules.planning.night import Night
from ebbtide.reconcilers.schedules.planning.pods import PodSummary
from ebbtide.reconcilers.schedules.planning.steps import Action, startable
from ebbtide.reconcilers.schedules.records.marks import PolicyKey
from ebbtide.reconcilers.schedules.settings import AllowedKind
from ebbtide.reconcilers.schedules.targets.registry import target_kinds
from ebbtide.watchers.namespaces import NAMESPACES, Namespace
from ebbtide.watchers.resources import Key, Resource, key_of
from ebbtide.watchers.store import Store
from tests.support.clock import at

BROKERS = Resource("example.com", "v1", "brokers", "Broker")
_TARGET_KINDS = target_kinds([AllowedKind(BROKERS)])
_TRANSFORMS = {
    **{kind.resource: kind.transform for kind in _TARGET_KINDS},
    CALENDARS: lambda _, raw: Calendar.from_json(HolidayCalendar, raw),
    OVERRIDES: lambda _, raw: Override.from_json(SleepOverride, raw),
    **{m.resource: lambda _, raw, m=m: Schedule.from_json(m, raw) for m in SCHEDULE_KINDS},
    NAMESPACES: Namespace.from_json,
    BUDGETS: DisruptionBudget.from_json,
}
_RESOURCES = {resource.kind: resource for resource in _TRANSFORMS}


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for name, value in patch.items():
        new[name] = merged(new.get(name), value)
    return {name: value for name, value in new.items() if value is not None}


def id_of(schedule):
    return (PolicyKey if schedule["kind"].endswith("Policy") else Key)(*key_of(schedule))


class World:
    def __init__(self, *manifests, **options):
        self._raw = {}
        self._serial = itertools.count(1)
        self._stores = {kind: Store() for kind in _RESOURCES}
        self._stores |= {k.resource.kind: Store(k.target_type.index) for k in _TARGET_KINDS}
        self._stores |= {m.resource.kind: Store(Schedule.index) for m in SCHEDULE_KINDS}
        self.pods, self.unreadable = {}, []
        inventory = Inventory(
            schedules={m.resource: self._stores[m.resource.kind] for m in SCHEDULE_KINDS},
            namespaces=self._stores["Namespace"],
            targets={kind: self._stores[kind.resource.kind] for kind in _TARGET_KINDS},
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
        self._stores[resource.kind].put(_TRANSFORMS[resource](resource, raw))
        self.coverage.overrides.forget(key_of(raw).namespace)
        self.coverage.reset()

    def plan(self, schedule, when, *, already_slept=()):
        now, night, scope = at(when), None, self.coverage.scope(id_of(schedule))
        if scope and scope.timetable.state(now) == "Down":
            night = Night(scope.timetable.period(now).last_downscale, frozenset(already_slept))
        return decide(id_of(schedule), self.coverage, night, now)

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
                self.patch(raw, **step.patch(at(when), str(id_of(schedule))))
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
