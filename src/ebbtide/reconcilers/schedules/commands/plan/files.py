"""This module reads manifests as if they were a cluster, to see which schedule governs what."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.manifests import Manifests, as_stored
from ebbtide.reconcilers.framework.commands.terminal import note, warn
from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.formats.wording import joined, listing
from ebbtide.reconcilers.schedules.api.calendars import Calendar, Holiday, HolidayCalendar
from ebbtide.reconcilers.schedules.api.common import ScheduleResource
from ebbtide.reconcilers.schedules.api.kinds import SCHEDULE_KINDS
from ebbtide.reconcilers.schedules.api.overrides import Override, SleepOverride
from ebbtide.reconcilers.schedules.api.rules import Schedule, ScheduleRules
from ebbtide.reconcilers.schedules.calendars.listing import Listing
from ebbtide.reconcilers.schedules.calendars.sources import (
    BadCalendar,
    Horizon,
    file_in,
    read_sources,
)
from ebbtide.reconcilers.schedules.planning.coverage import Coverage, precedence, why_it_wins
from ebbtide.reconcilers.schedules.planning.dependencies.graph import SHARED
from ebbtide.reconcilers.schedules.planning.inventory import Inventory
from ebbtide.watchers.namespaces import NAMESPACES, Namespace
from ebbtide.watchers.resources import Json, Key
from ebbtide.watchers.store import Store


class ClusterInFiles:
    """This gives the operator's own coverage for the objects in some files.

    An object counts as older than those after it. A namespace whose manifest is not in the files
    has no labels, except that a schedule may depend on it. If a real cluster's `namespaces` are
    given, there are no others.
    """

    def __init__(
        self, manifests: Manifests, now: datetime, namespaces: Sequence[Namespace] | None = None
    ) -> None:
        self.holidays = _holidays(manifests, now)
        self._inventory = inventory = Inventory(
            schedules={model.resource: Store(Schedule.index) for model in SCHEDULE_KINDS},
            namespaces=Store(),
            targets={},
            calendars=Store(),
            overrides=Store(),
            pods={},
            budgets=Store(),
            unreadable=tuple,
        )
        self._stand_ins: set[str] = set()
        if namespaces is None:
            self._add_namespaces(manifests)
        for namespace in namespaces or ():
            inventory.namespaces.put(namespace)
        #: Each schedule is given as it is in the files, and as the operator would cache it.
        self.schedules: list[tuple[ScheduleResource, Schedule]] = []
        for number, obj in enumerate(manifests.objects):
            if isinstance(obj, ScheduleResource):
                created = datetime(2000, 1, 1, tzinfo=UTC) + timedelta(seconds=number)
                stored = self._with_stand_in if namespaces is None else _stored
                schedule = Schedule.from_json(type(obj), stored(obj, created))
                inventory.schedules[obj.resource].put(schedule)
                self.schedules.append((obj, schedule))
            elif isinstance(obj, HolidayCalendar):
                inventory.calendars.put(Calendar.from_json(HolidayCalendar, _stored(obj, now)))
            elif isinstance(obj, SleepOverride):
                inventory.overrides.put(Override.from_json(SleepOverride, _stored(obj, now)))
        self.coverage = Coverage(inventory)
        self.coverage.unwritten_holidays = self.holidays

    def covered_by(self, schedule: Schedule) -> frozenset[str]:
        scope = self.coverage.scope(schedule.id)
        return scope.namespaces if scope else frozenset()

    def rivals_in(self, namespace: str) -> list[Schedule]:
        """Return the schedules that choose a namespace, in the order of their precedence."""
        own = self._inventory.schedules_in(namespace)
        return sorted([*own, *self.coverage.choosers(namespace)], key=precedence)

    def is_stand_in(self, namespace: str) -> bool:
        return namespace in self._stand_ins

    def print_remarks(self) -> None:
        """Say which schedule governs where several choose a namespace, and warn of mistakes."""
        namespaces = defaultdict[tuple[Key, ...], list[str]](list)
        for name in sorted(each.key.name for each in self._inventory.namespaces):
            if len(rivals := self.rivals_in(name)) > 1 and not self.is_stand_in(name):
                namespaces[tuple(each.id for each in rivals)].append(name)
        for names in namespaces.values():
            self._explain(self.rivals_in(names[0]), listing(names, separator=", "))
        for _, schedule in self.schedules:
            if scope := self.coverage.scope(schedule.id):
                for _, message in scope.dependencies.problems(scope):
                    warn(f"{schedule}: {message}")

    def _explain(self, rivals: list[Schedule], where: str) -> None:
        first, second, *_ = rivals
        if not first.claim.governs_alone:
            warn(
                f"{joined([*map(str, rivals)])} overlap in {where}. A workload there sleeps "
                "whenever one of them is Down"
            )
        elif precedence(first)[:-2] == precedence(second)[:-2]:
            warn(
                f"{first} and {second} overlap in {where}, where the older one governs. This "
                "assumes that the first in the files is the older"
            )
        else:
            losers = joined([*map(str, rivals[1:])])
            why = why_it_wins(first, second)
            note(f"{first} governs {where}, and not {losers}, because it {why}")

    def _add_namespaces(self, manifests: Manifests) -> None:
        metadata: list[Any] = [raw.get("metadata") or {} for raw in manifests.others]
        names = {"default", *(each.get("namespace") or "default" for each in metadata)}
        names.update(obj.metadata.namespace or "default" for obj in manifests.objects)
        schedules = [obj for obj in manifests.objects if isinstance(obj, ScheduleResource)]
        names.update(
            name for each in schedules for name in ScheduleRules.of(each).namespaces.listed
        )
        for name in names - {""}:
            self._add_namespace(name, {})
        for name in {name for each in schedules for name in each.options.depends_on}:
            self._add_namespace(name, {SHARED: "true"})
        for raw, each in zip(manifests.others, metadata, strict=True):
            if raw["kind"] == NAMESPACES.kind and each.get("name"):
                self._add_namespace(each["name"], each.get("labels") or {})

    def _add_namespace(self, name: str, labels: Json) -> None:
        raw = as_stored({"metadata": {"name": name, "labels": labels}}, namespaced=False)
        self._inventory.namespaces.put(Namespace.from_json(NAMESPACES, raw))

    def _with_stand_in(self, obj: ScheduleResource, created: datetime) -> Json:
        """Return a schedule that has a namespace, if it has dependencies and the files show none.

        Otherwise the plan of a shared service would show it asleep all week.
        """
        raw, choice = _stored(obj, created), ScheduleRules.of(obj).namespaces
        known = self._inventory.namespaces
        if (
            obj.options.depends_on
            and choice.selector
            and not any(choice.includes(each.key.name, each.labels) for each in known)
        ):
            name = f"selected-by-{obj.metadata.name}".replace(".", "-")[:63].rstrip("-")
            self._add_namespace(name, {})
            self._stand_ins.add(name)
            raw["spec"]["namespaces"] = [name]
        return raw


def _stored(obj: CustomResource, created: datetime) -> Json:
    raw = obj.model_dump(mode="json", by_alias=True, exclude_unset=True)
    uid = f"{obj.kind}/{obj.metadata.namespace or 'default'}/{obj.metadata.name}"
    metadata = {"uid": uid, "creationTimestamp": format_time(created)}
    return as_stored(raw, metadata, namespaced=obj.resource.namespaced)


def warn_of_missing(subject: str, missing: str) -> None:
    warn(f"{subject}: the {missing} is not among the files, and is left out")


def _holidays(manifests: Manifests, now: datetime) -> dict[str, list[Holiday]]:
    """Return the holidays of each calendar among the manifests, by the calendar's name."""
    config_maps = {
        raw["metadata"].get("name"): raw
        for raw in manifests.others
        if raw["kind"] == "ConfigMap" and isinstance(raw.get("metadata"), dict)
    }
    found, errors = {}, []
    for calendar in (obj for obj in manifests.objects if isinstance(obj, HolidayCalendar)):
        where, source, file = manifests.where(calendar), calendar.spec.icalendar, None
        try:
            if source and (reference := source.config_map_key_ref):
                if reference.name in config_maps:
                    file = file_in(config_maps[reference.name], reference)
                else:
                    warn_of_missing(where, f"ConfigMap {reference.name}")
            sources = read_sources(calendar.spec, Horizon.around(now), file)
        except BadCalendar as error:
            errors.append(f"{where}: {error}")
            continue
        found[calendar.metadata.name], remarks, ran_out = Listing.of(calendar.spec, sources, now)
        for remark in filter(None, [ran_out, *remarks]):
            warn(f"{where}: {remark}")
    if errors:
        raise Failure(*errors)
    return found
