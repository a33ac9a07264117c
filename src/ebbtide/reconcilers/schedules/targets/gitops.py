"""This module keeps Argo CD and Flux from undoing the sleep of the workloads that they deploy."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, Self

from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.formats.times import format_time, parse_time
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.schedules.api.rules import Integration, ScheduleRules
from ebbtide.reconcilers.schedules.api.status import GITOPS_BLOCKED
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.inventory import Inventory
from ebbtide.reconcilers.schedules.planning.plan import Plan, Topic
from ebbtide.reconcilers.schedules.planning.stages import Phase, Stage
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.planning.target import (
    DeletionWarning,
    Preview,
    SleepTarget,
    StagePreview,
    TargetKind,
)
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fieldowners import FieldOwners
from ebbtide.reconcilers.schedules.records.marks import parse_claim
from ebbtide.reconcilers.schedules.settings import AllowedKind
from ebbtide.reconcilers.schedules.targets.workload_parts.tracking import (
    APPLICATIONS,
    HELM_RELEASES,
    INSTANCE_LABEL,
    KUSTOMIZATIONS,
    Tracking,
    tracking_of,
)
from ebbtide.reconcilers.schedules.targets.workloads import Workload, WorkloadSummary
from ebbtide.watchers.formats.managedfields import field_path
from ebbtide.watchers.resources import Json, Resource, identity

GITOPS_KINDS = (APPLICATIONS, KUSTOMIZATIONS, HELM_RELEASES)

_THIS_CLUSTER = re.compile(r"https://kubernetes\.default(\.svc(\.cluster\.local)?)?(:443)?/?")
_SUSPEND = field_path("spec", "suspend")
_SELF_HEAL = field_path("spec", "syncPolicy", "automated", "selfHeal")

#: With more sleeping workloads than this, none is recorded, and a warm-up waits for them all.
MOST_RECORDED = 200
#: The warning about a deleted Flux object names this many workloads, which get it as an Event.
MOST_NAMED = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class GitOpsObject(SleepTarget):
    """This is an Argo CD Application, a Flux Kustomization or a Flux HelmRelease, in one shape."""

    sleep_phase: ClassVar = Phase.SUSPEND_GITOPS
    wake_phase: ClassVar = Phase.RESUME_GITOPS
    serves_other_namespaces: ClassVar = True

    #: Its spec says that it deploys into this namespace. It may be empty.
    destination: str
    #: Its own record of what it applied names these namespaces, if it keeps such a record.
    deployed_into: frozenset[str] | None
    #: It deploys into this cluster.
    is_local: bool
    is_suspended: bool
    #: Its spec had no `suspend` before the sleep, or has none now.
    is_suspend_unset: bool
    #: Flux removes what it deployed when it is deleted, unless it is suspended.
    cleans_up: bool
    #: This names the workloads that slept tonight, with commas. None means that none is recorded.
    slept_workloads: str | None
    state: str | None
    warming_up_since: datetime | None
    #: An Application has self-heal on. This is None if it is not synced automatically.
    self_heals: bool | None
    was_self_heal_paused: bool
    #: It comes from this ApplicationSet or GitOps object, as far as its metadata shows.
    parent: str

    # Reading

    @classmethod
    def kinds(cls, allowed: Sequence[AllowedKind]) -> Iterator[TargetKind]:
        for resource in GITOPS_KINDS:
            yield TargetKind(
                resource,
                cls,
                cls.from_json,
                is_always_searched=True,
                has_label=True,
                is_opt_in=True,
                warns_on_deletion=True,
            )

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        metadata, spec = raw["metadata"], raw.get("spec", {})
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        if resource == APPLICATIONS:
            target = spec.get("destination", {})
            destination, is_local = target.get("namespace", ""), _is_this_cluster(target)
        else:
            destination, is_local = spec.get("targetNamespace", ""), not spec.get("kubeConfig")
        managed_by = labels.get(marks.MANAGED_BY)
        automated = (spec.get("syncPolicy") or {}).get("automated")
        parents = [f"{o['kind']} {o['name']}" for o in metadata.get("ownerReferences", ())]
        tracking = (t for t in tracking_of(labels, annotations) if t.kind != INSTANCE_LABEL)
        parents += [f"{each.kind} {each.name}" for each in tracking]
        return cls(
            **identity(resource, raw),
            # Ebbtide's annotation alone is a leftover, and no reason to resume anything.
            claim=parse_claim(managed_by, annotations.get(marks.OWNER)) if managed_by else None,
            field_owners=FieldOwners.of(
                raw, [_SELF_HEAL if resource == APPLICATIONS else _SUSPEND]
            ),
            is_deleting="deletionTimestamp" in metadata,
            destination=destination,
            deployed_into=_deployed_into(raw.get("status", {})),
            is_local=is_local,
            is_suspended=resource != APPLICATIONS and bool(spec.get("suspend")),
            is_suspend_unset=(
                marks.ORIGINAL_VALUE in annotations
                if spec.get("suspend")
                else "suspend" not in spec
            ),
            cleans_up=resource == HELM_RELEASES or _prunes(spec),
            slept_workloads=annotations.get(marks.SLEPT_WORKLOADS),
            state=labels.get(marks.STATE),
            warming_up_since=parse_time(annotations.get(marks.WARMING_UP_SINCE)),
            self_heals=None if automated is None else bool(automated.get("selfHeal")),
            was_self_heal_paused=marks.ORIGINAL_SELF_HEAL in annotations,
            parent=next(iter(parents), ""),
        )

    @property
    def is_flux(self) -> bool:
        return self.resource != APPLICATIONS

    @property
    def home(self) -> str:
        return self.destination or (self.key.namespace if self.is_flux else "")

    @property
    def tracked_as(self) -> list[Tracking]:
        """Return the names by which a workload's metadata can refer to this object."""
        names = [Tracking(self.resource.kind, *self.key)]
        if not self.is_flux:
            names.append(Tracking(self.resource.kind, "", self.key.name))
            if not self.destination:
                names.append(Tracking(INSTANCE_LABEL, "", self.key.name))
        return names

    def index(self) -> Iterator[Hashable]:
        yield self.home
        yield from self.tracked_as
        yield from SleepTarget.index(self)  # A dataclass with slots cannot use a bare super().

    def deployed_workloads(self, inventory: Inventory) -> list[Workload]:
        """Return the workloads whose tracking labels or annotations name this object."""
        stores = inventory.stores(Workload)
        return [w for name in self.tracked_as for store in stores for w in store.indexed(name)]

    def affected_namespaces(self, inventory: Inventory) -> set[str]:
        deployed = (each.key.namespace for each in self.deployed_workloads(inventory))
        return {self.home, *deployed} - {""}

    # Deciding

    def is_covered_by(self, scope: Scope) -> bool:
        return self.is_in_reach_of(scope) and bool(self.served_namespaces(scope))

    def is_in_reach_of(self, scope: Scope) -> bool:
        """Return whether a schedule is allowed to change the object."""
        # A tenant may finish the night that a cluster schedule began for its namespace alone.
        is_inherited = self.is_marked and self.destination == scope.claim.namespace
        return is_inherited or scope.reaches(self.key.namespace)

    def served_namespaces(self, scope: Scope) -> frozenset[str]:
        """Return those of a schedule's namespaces that the object deploys into."""
        integration = _integration(scope.rules, self.resource)
        if integration is None or not self.is_local:
            return frozenset()
        is_in_tools_namespace = self.key.namespace == integration.namespace
        if not (self.is_flux or is_in_tools_namespace):
            return frozenset()
        # A tenant writes the tracking labels, so they cannot outweigh the object's own spec.
        # Only Argo CD may deploy outside its destination, and there a schedule only adds labels.
        if self.destination and (self.is_flux or scope.claim.namespace):
            return scope.namespaces & {self.destination}
        deployed = self.deployed_workloads(scope.inventory)
        served = {each.key.namespace for each in deployed if each.is_covered_by(scope)}
        if self.deployed_into is not None:
            served &= self.deployed_into
        if self.destination or not is_in_tools_namespace:
            served.add(self.home)
        return scope.namespaces & served

    @classmethod
    def is_requested(cls, rules: ScheduleRules, resource: Resource) -> bool:
        return _integration(rules, resource) is not None

    @classmethod
    def decide_across_namespaces(cls, ctx: PlanContext) -> list[Step]:
        return _GitOpsPlanner(ctx).steps()

    # Writing

    def patch(self, step: Step, now: datetime, by: str) -> Json:
        def marking(state: str | None, annotations: Json, spec: Json | None = None) -> Json:
            since = format_time(now) if state == marks.WARMING_UP else None
            return marks.patch(
                labels=step.managed_by_mark | {marks.STATE: state},
                annotations=step.owner_mark | {marks.WARMING_UP_SINCE: since} | annotations,
                spec=spec,
            )

        match step.action:
            case Action.PAUSE_SELF_HEAL:
                paused = {marks.ORIGINAL_SELF_HEAL: "true"}
                return marks.patch(annotations=paused, spec=_self_healing(is_on=False))
            case Action.SLEEP if self.is_flux:
                original = {marks.ORIGINAL_VALUE: marks.UNSET if self.is_suspend_unset else None}
                return marking(marks.DOWN, dict(step.notes) | original, {"suspend": True})
            case Action.SLEEP:
                return marking(marks.DOWN, dict(step.notes))
            case Action.RECORD_WORKLOADS:
                return marks.patch(annotations=dict(step.notes))
            case Action.WARM_UP:
                return marking(marks.WARMING_UP, {})
            case Action.CLAIM:
                return marks.patch(labels=step.managed_by_mark, annotations=step.owner_mark)
        assert step.action is Action.WAKE
        names = marks.ORIGINAL_VALUE, marks.ORIGINAL_SELF_HEAL, marks.SLEPT_WORKLOADS
        record = dict.fromkeys(names)
        if self.is_flux:
            return marking(None, record, {"suspend": None if self.is_suspend_unset else False})
        # If somebody has switched automatic syncs off meanwhile, this would switch them on.
        is_paused = self.was_self_heal_paused and self.self_heals is not None
        return marking(None, record, _self_healing(is_on=True) if is_paused else None)

    # Reporting and restoring

    @classmethod
    def conditions(
        cls, scope: Scope, plan: Plan, unwatched: Mapping[Resource, str]
    ) -> list[ConditionUpdate]:
        """Return the condition GitOpsBlocked, with the first problem's reason and all messages."""
        if not (problems := list(_problems(scope, plan, unwatched))):
            return []
        reasons, messages = zip(*problems, strict=True)
        return [ConditionUpdate(GITOPS_BLOCKED, True, reasons[0], " ".join(messages))]

    def deletion_warning(self, inventory: Inventory) -> DeletionWarning | None:
        # Flux neither prunes nor uninstalls for an object that is deleted while it is suspended,
        # whatever the deletion policy says, and offers no way to ask for that later.
        if not (self.is_suspended and self.cleans_up):
            return None
        left = sorted(self.deployed_workloads(inventory), key=str)
        names = listing(left, limit=MOST_NAMED, separator=", ")
        note = (
            f"{self} was deleted while it was suspended, so Flux has removed nothing that it "
            f"deployed{f', such as {names}' if left else ''}. Delete that by hand, or create "
            f"the {self.resource.kind} again and delete it while the namespace is awake."
        )
        return DeletionWarning("DeletedWhileSuspended", note, left[:MOST_NAMED])

    @classmethod
    def preview_stages(cls, preview: Preview) -> Iterator[StagePreview]:
        blocks = {"Argo CD": preview.rules.argo_cd, "Flux": preview.rules.flux_cd}
        if tools := [name for name, block in blocks.items() if block]:
            for phase in cls.sleep_phase, cls.wake_phase:
                yield StagePreview(Stage(phase), " and ".join(tools))

    def is_restored_with(self, namespace: str, residents: Sequence[SleepTarget]) -> bool:
        names, workloads = set(self.tracked_as), (r for r in residents if isinstance(r, Workload))
        return self.home == namespace or any(not names.isdisjoint(w.tracking) for w in workloads)


@dataclass
class _GitOpsSummary:
    #: These namespaces have Flux objects that serve the schedule, but that it may not change.
    out_of_reach: set[str] = field(default_factory=set)


class _GitOpsPlanner:
    """This decides about a schedule's GitOps objects, from what was decided about its workloads."""

    def __init__(self, ctx: PlanContext) -> None:
        self._ctx = ctx
        self._plan = ctx.plan
        self._claims = ctx.claims
        self._workloads = ctx.plan.summary(WorkloadSummary)
        self._scaling_down = {
            step.target.key.namespace for step in self._plan.steps if step.action is Action.SLEEP
        }
        self._managed = {workload.uid for workload in self._workloads.managed}
        self._sleeping = {workload.uid for workload in self._workloads.asleep}
        self._sleeping |= {step.target.uid for step in self._plan.steps if step.is_scaling}

    def steps(self) -> list[Step]:
        ctx = self._ctx
        tracking = {name for workload in self._workloads.managed for name in workload.tracking}
        names = [ctx.key, *self._workloads.managed_in, *tracking]
        stores = ctx.inventory.stores(GitOpsObject)
        found = {o.uid: o for name in names for store in stores for o in store.indexed(name)}
        return list(filter(None, map(self._step, found.values())))

    def _step(self, source: GitOpsObject) -> Step | None:
        scope = self._ctx.scope
        serves = source.served_namespaces(scope) if scope else frozenset()
        if scope and serves and not source.is_in_reach_of(scope):
            if source.is_flux:
                self._plan.summary(_GitOpsSummary).out_of_reach.add(source.key.namespace)
            serves = frozenset()
        if scope is None or not serves:
            if not self._claims.owns(source):
                return None
            serves = frozenset(source.affected_namespaces(self._ctx.inventory))
            successor = self._claims.successor(source)
            return Step(Action.CLAIM if successor else Action.WAKE, source, successor, serves)
        if not self._claims.may_change(source):
            return None
        if source.is_marked and self._claims.needs_new_claim(source, scope.claim):
            return Step(Action.CLAIM, source, scope.claim, serves)
        if self._is_due_down(scope, source, serves):
            return self._at_night(scope, source, serves)
        if source.state == marks.DOWN and serves <= self._plan.left_alone:
            return None  # It would wake the workloads, which `autoWake: false` leaves asleep.
        return self._warm_up(scope, source, serves) if source.is_marked else None

    def _is_due_down(self, scope: Scope, source: GitOpsObject, serves: frozenset[str]) -> bool:
        """Return whether the object should be suspended now.

        An override is one tenant's, so it neither wakes nor stops an object that others depend on.
        """
        down = self._plan.down
        if serves.isdisjoint(down) or self._ctx.is_down:
            return not serves.isdisjoint(down)
        deployed = {w.key.namespace for w in source.deployed_workloads(scope.inventory)}
        return deployed.union(serves, source.deployed_into or ()) - {""} <= down

    def _at_night(self, scope: Scope, source: GitOpsObject, serves: frozenset[str]) -> Step | None:
        if not source.is_marked:
            is_due = not source.is_suspended  # No schedule resumes what a person suspended.
        else:
            # Somebody who resumes Flux to deploy has until their workloads' grace period ends.
            was_resumed = source.is_flux and not source.is_suspended
            is_due = source.state != marks.DOWN or (
                was_resumed and bool(serves & self._scaling_down)
            )
        record = self._record(source, serves)
        notes = ((marks.SLEPT_WORKLOADS, record),)
        if is_due:
            return Step(Action.SLEEP, source, scope.claim, serves, notes=notes)
        if source.is_marked and record != source.slept_workloads:
            return Step(Action.RECORD_WORKLOADS, source, scope.claim, serves, notes=notes)
        if not (source.self_heals and self._may_pause(scope, source, serves)):
            return None
        if not source.was_self_heal_paused:
            return Step(Action.PAUSE_SELF_HEAL, source, scope.claim, serves)
        text = f"{source} (by {source.parent})" if source.parent else str(source)
        self._plan.add_notice(Topic.SELF_HEAL_REVERTED, min(serves), text)
        return None

    def _may_pause(self, scope: Scope, source: GitOpsObject, serves: frozenset[str]) -> bool:
        """Return whether the schedule may switch off an Application's self-heal.

        Anybody can write tracking labels, so they alone are enough only to label the Application.
        """
        is_proven = source.destination in serves or source.deployed_into is not None
        return (
            scope.rules.options.pauses_self_heal
            and is_proven
            and scope.reaches(source.key.namespace)
        )

    def _warm_up(self, scope: Scope, source: GitOpsObject, serves: frozenset[str]) -> Step | None:
        since, integration = source.warming_up_since, _integration(scope.rules, source.resource)
        assert integration is not None
        if source.state != marks.WARMING_UP or since is None or since > self._ctx.now:
            return Step(Action.WARM_UP, source, scope.claim, serves)
        unready = [str(w) for w in self._woken_for(source, serves) if w.is_asleep or w.blocker]
        if unready and self._ctx.is_before(since + integration.warmup_timeout):
            self._plan.warming_up.append(source)
            return None
        # One Kustomization can serve the namespaces of two schedules.
        if successor := self._claims.successor(source, must_be_down=True):
            return Step(Action.CLAIM, source, successor, serves)
        warning = "WarmupTimeout", f"The warm-up of {source} timed out on {listing(unready)}."
        return Step(Action.WAKE, source, None, serves, warning=warning if unready else None)

    def _record(self, source: GitOpsObject, serves: frozenset[str]) -> str | None:
        """Return the names of the workloads that have slept tonight or are about to."""
        deployed = self._deployed(source, serves)
        names = {_name(w) for w in deployed if w.uid in self._sleeping and not w.runs_jobs}
        if source.state == marks.DOWN and source.slept_workloads:
            names.update(source.slept_workloads.split(","))
        return ",".join(sorted(names)) if 0 < len(names) <= MOST_RECORDED else None

    def _woken_for(self, source: GitOpsObject, serves: frozenset[str]) -> list[Workload]:
        """Return the workloads that a warm-up waits for, narrowed as far as there is evidence."""
        deployed = self._deployed(source, serves & self._plan.up)
        slept = set((source.slept_workloads or "").split(","))
        return [w for w in deployed if w.is_asleep or _name(w) in slept] or deployed

    def _deployed(self, source: GitOpsObject, namespaces: frozenset[str]) -> list[Workload]:
        """Return the covered workloads that name the object, or all of them if none does."""
        tracked = {
            w.uid: w
            for w in source.deployed_workloads(self._ctx.inventory)
            if w.uid in self._managed and w.key.namespace in namespaces
        }
        managed = (w for name in sorted(namespaces) for w in self._workloads.managed_in[name])
        return sorted(tracked.values(), key=str) or list(managed)


def _name(workload: Workload) -> str:
    return f"{workload.resource.kind}/{workload.key}"


def _integration(rules: ScheduleRules, resource: Resource) -> Integration | None:
    """Return the block of a schedule's spec that switches a GitOps kind on."""
    return rules.argo_cd if resource == APPLICATIONS else rules.flux_cd


def _problems(
    scope: Scope, plan: Plan, unwatched: Mapping[Resource, str]
) -> Iterator[tuple[str, str]]:
    """Yield the reason and the message of all that keeps a schedule from its GitOps objects."""
    rules = scope.rules
    for resource, cause in unwatched.items():
        if resource in GITOPS_KINDS and _integration(rules, resource):
            is_argo = resource == APPLICATIONS
            yield "ArgoCDDiscoveryFailed" if is_argo else "FluxCDDiscoveryFailed", f"{cause}."
    denied = {("fluxCD", name) for name in plan.summary(_GitOpsSummary).out_of_reach}
    if rules.argo_cd and not scope.reaches(rules.argo_cd.namespace):
        denied.add(("argoCD", rules.argo_cd.namespace))
    if places := [f"spec.{block} has no effect in {name}" for block, name in sorted(denied)]:
        message = f"{listing(places)}. An administrator can allow it with --gitops-namespaces."
        yield "CrossNamespaceDenied", message
    if reverted := plan.texts(Topic.SELF_HEAL_REVERTED):
        message = (
            f"Self-heal was switched on again in {listing(reverted)}, and is left so. Have "
            "the parent ignore /spec/syncPolicy/automated/selfHeal."
        )
        yield "SelfHealReverted", message


def _self_healing(*, is_on: bool) -> Json:
    return {"syncPolicy": {"automated": {"selfHeal": is_on}}}


def _prunes(spec: Json) -> bool:
    policy = spec.get("deletionPolicy", "MirrorPrune")
    return bool(spec.get("prune")) if policy == "MirrorPrune" else policy != "Orphan"


def _deployed_into(status: Json) -> frozenset[str] | None:
    if "inventory" in status:  # Flux writes each entry as `namespace_name_group_kind`.
        entries = status["inventory"].get("entries") or ()
        return frozenset(entry["id"].partition("_")[0] for entry in entries)
    if "resources" in status:
        return frozenset(entry.get("namespace", "") for entry in status["resources"])
    return None


def _is_this_cluster(destination: Json) -> bool:
    if server := destination.get("server"):
        return _THIS_CLUSTER.fullmatch(server) is not None
    return destination.get("name") in (None, "", "in-cluster")
