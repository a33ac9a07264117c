"""Decides about the objects in one namespace that `customResources` names."""

from functools import cached_property

from ebbtide.reconcilers.schedules import dataloss
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.plan import Topic
from ebbtide.reconcilers.schedules.planning.pods import CLOSE_POLL, PodSummary
from ebbtide.reconcilers.schedules.planning.stages import Barrier, Phase, Stage
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.records import fields, marks
from ebbtide.reconcilers.schedules.targets.custom import CustomObject, CustomResourceRule
from ebbtide.reconcilers.schedules.targets.workloads import Workload


class CustomObjects:
    def __init__(self, ctx: PlanContext, namespace: str) -> None:
        self._ctx = ctx
        self._plan = ctx.plan
        self._claims = ctx.claims
        self._namespace = namespace

    def steps(self) -> list[Step]:
        steps = []
        for obj in self._ctx.inventory.custom_in(self._namespace):
            try:
                steps.append(self._step(obj))
            except fields.MALFORMED as error:
                self._give_up(f"{obj} cannot be read: {error!r}")
        return list(filter(None, steps))

    def _give_up(self, text: str) -> None:
        self._plan.add_notice(Topic.MISTAKE, self._namespace, text)
        if self._namespace in self._plan.up:
            self._plan.add_notice(Topic.UNREADY, self._namespace, text)

    def _step(self, obj: CustomObject) -> Step | None:
        scope = self._ctx.scope
        entries = scope.entries_for(obj) if scope else []
        is_ours = self._claims.may_change(obj) if entries else self._claims.owns(obj)
        if not is_ours:
            return None
        if obj.record is None:
            self._give_up(f"{obj}: {marks.ORIGINAL_FIELDS} cannot be read, so nothing is changed")
            return None
        if scope is None or not entries:
            successor = self._claims.successor(obj)
            return Step(Action.CLAIM if successor else Action.WAKE, obj, successor)
        if obj.is_marked and self._claims.needs_new_claim(obj, scope.claim):
            return Step(Action.CLAIM, obj, scope.claim)
        is_night = self._namespace in self._plan.down
        if loss := self._data_loss(obj, entries):
            self._plan.add_notice(Topic.DATA_LOSS, self._namespace, loss, obj)
            if is_night:
                self._plan.add_notice(Topic.KEPT_AWAKE, self._namespace, loss)
                return None
        if is_night:
            return self._at_night(scope, obj, entries)
        return self._by_day(scope, obj, entries) if obj.is_marked else None

    def _data_loss(self, obj: CustomObject, entries: list[CustomResourceRule]) -> str:
        """Say which claims would be deleted if the object's operator scaled down what it owns."""
        is_allowed = obj.allows_data_loss or any(entry.deletes for entry in entries)
        if is_allowed or obj.state == marks.DOWN or obj.uid not in self._losing_claims:
            return ""
        return dataloss.of_owner(obj, self._losing_claims[obj.uid])

    @cached_property
    def _losing_claims(self) -> dict[str, Workload]:
        """For each owner's UID, a StatefulSet of it that deletes claims when it is scaled down."""
        workloads = self._ctx.inventory.workloads_in(self._namespace)
        at_risk = (each for each in workloads if each.would_lose_data and each.replicas)
        return {uid: each for each in at_risk for uid in each.owner_uids}

    def _at_night(
        self, scope: Scope, obj: CustomObject, entries: list[CustomResourceRule]
    ) -> Step | None:
        settings = tuple(setting for entry in entries for setting in entry.settings)
        for setting in settings:
            if not fields.is_reachable(obj.document, setting.path):
                text = f"{obj}: {fields.pointer(setting.path)} matches nothing"
                self._plan.add_notice(Topic.MISTAKE, self._namespace, text)
        if lost := fields.lost(obj.document, settings, obj.record or {}):
            text = f"{obj}: {lost[0]} does not stay. Its CRD lacks it, or something removes it"
            self._plan.add_notice(Topic.MISTAKE, self._namespace, text)
            self._plan.add_notice(Topic.KEPT_AWAKE, self._namespace, text)
            return None
        # One that is off already was switched off by somebody else, and is not ours to restore.
        is_changed = fields.applied(obj.document, settings, {})[0] != obj.document
        if is_changed or (obj.is_marked and obj.state != marks.DOWN):
            summary = None if obj.is_marked else self._pod_summary()
            notes = ((marks.HAD_PODS, "true"),) if summary and obj.uid in summary.by_owner else ()
            rank = entries[0].position
            return Step(Action.SLEEP, obj, scope.claim, rank=rank, settings=settings, notes=notes)
        deleting = next((entry for entry in entries if entry.deletes), None)
        return Step(Action.DELETE, obj, rank=deleting.position) if deleting else None

    def _by_day(
        self, scope: Scope, obj: CustomObject, entries: list[CustomResourceRule]
    ) -> Step | None:
        since, timeout = obj.warming_up_since, scope.rules.custom_timeout
        if obj.state != marks.WARMING_UP or since is None:
            return Step(Action.WARM_UP, obj, scope.claim, wait=timeout)
        if not (blocker := self._blocker(obj, entries)):
            return Step(Action.UNMARK, obj)
        what = f"{obj}: {blocker}"
        if not self._ctx.is_within(since, timeout):
            warning = "CustomResourceWarmupTimeout", f"{what}. Workloads no longer wait for it."
            return Step(Action.UNMARK, obj, warning=warning)
        self._plan.barriers.append(Barrier(self._namespace, Stage(Phase.START_CUSTOM), what))
        self._plan.add_notice(Topic.UNREADY, self._namespace, what)
        return None

    def _blocker(self, obj: CustomObject, entries: list[CustomResourceRule]) -> str:
        if tests := [test for entry in entries for test in entry.ready_when]:
            failing = (test for test in tests if not fields.holds(obj.document, test))
            own = next((f"{fields.pointer(t.path)} is not {t.value}" for t in failing), "")
        else:
            own = obj.blocker()
        unready = self._unready_workloads
        own = own or unready.get(obj.uid) or unready.get("", "")
        return own or self._unready_pod(obj, expects_some=obj.had_pods and not tests)

    def _unready_pod(self, obj: CustomObject, *, expects_some: bool) -> str:
        if (summary := self._pod_summary()) is None:
            return "its Pods have yet to be looked at"
        if summary.error:
            return "" if summary.is_forbidden else f"its Pods cannot be listed: {summary.error}"
        if expects_some and obj.uid not in summary.by_owner:
            return "its operator has yet to create its Pods"
        pods = summary.by_owner.get(obj.uid, ())
        return next((f"its Pod {pod.name} is not Ready" for pod in pods if not pod.is_ready), "")

    def _pod_summary(self) -> PodSummary | None:
        self._plan.needs_pods(self._namespace, CLOSE_POLL)
        return self._ctx.inventory.pods.get(self._namespace)

    @cached_property
    def _unready_workloads(self) -> dict[str, str]:
        """Describe one unready workload for each owner's UID, and under "" one for them all.

        An operator may own its workloads through objects that we do not watch, so every custom
        resource waits for each running workload that has a controller.
        """
        found: dict[str, str] = {}
        for workload in self._ctx.inventory.workloads_in(self._namespace):
            if workload.is_asleep:
                found |= dict.fromkeys(workload.owner_uids, f"{workload} is still asleep")
            elif workload.blocker:
                owners = (
                    (*workload.owner_uids, "") if workload.is_controlled else workload.owner_uids
                )
                found |= dict.fromkeys(owners, f"{workload}: {workload.blocker}")
        return found
