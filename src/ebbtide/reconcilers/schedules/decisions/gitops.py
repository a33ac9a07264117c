"""Decides about the Argo CD and Flux objects that serve a schedule's namespaces."""

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.plan import Topic
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.targets.gitops import GitOpsObject
from ebbtide.reconcilers.schedules.targets.workloads import Workload

#: With more sleeping workloads than this, none is recorded, and a warm-up waits for them all.
MOST_RECORDED = 200


class GitOps:
    """It reads what has been decided about the workloads."""

    def __init__(self, ctx: PlanContext) -> None:
        self._ctx = ctx
        self._plan = ctx.plan
        self._claims = ctx.claims
        self._scaling_down = {
            step.target.key.namespace for step in self._plan.steps if step.action is Action.SLEEP
        }
        self._managed = {workload.uid for workload in self._plan.managed}
        self._sleeping = {workload.uid for workload in self._plan.asleep}
        self._sleeping |= {step.target.uid for step in self._plan.steps if step.is_scaling}

    def steps(self) -> list[Step]:
        ctx = self._ctx
        tracking = {name for workload in self._plan.managed for name in workload.tracking}
        names = [ctx.key, *ctx.managed_in, *tracking]
        return list(filter(None, map(self._step, ctx.inventory.gitops_indexed(names))))

    def _step(self, source: GitOpsObject) -> Step | None:
        scope = self._ctx.scope
        serves = scope.served_by(source) if scope else frozenset()
        if scope and serves and not scope.may_touch(source):
            if source.is_flux:
                self._plan.out_of_reach.add(source.key.namespace)
            serves = frozenset()
        if scope is None or not serves:
            if not self._claims.owns(source):
                return None
            serves = frozenset(self._ctx.inventory.namespaces_of(source))
            successor = self._claims.successor(source)
            return Step(Action.CLAIM if successor else Action.WAKE, source, successor, serves)
        if not self._claims.may_change(source):
            return None
        if source.is_marked and self._claims.needs_new_claim(source, scope.claim):
            return Step(Action.CLAIM, source, scope.claim, serves)
        if self._is_due_down(scope, source, serves):
            return self._at_night(scope, source, serves)
        return self._warm_up(scope, source, serves) if source.is_marked else None

    def _is_due_down(self, scope: Scope, source: GitOpsObject, serves: frozenset[str]) -> bool:
        """An override is one tenant's, and neither wakes nor stops what others depend on."""
        down = self._plan.down
        if serves.isdisjoint(down) or self._ctx.is_down:
            return not serves.isdisjoint(down)
        deployed = {w.key.namespace for w in scope.inventory.deployed_by(source)}
        return deployed.union(serves, source.deployed_into or ()) - {""} <= down

    def _at_night(self, scope: Scope, source: GitOpsObject, serves: frozenset[str]) -> Step | None:
        if not source.is_marked:
            is_due = not source.is_suspended  # What a person suspended is not ours to resume.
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
        """Tracking labels alone, which anybody can write, are enough only to label it."""
        is_proven = source.destination in serves or source.deployed_into is not None
        return (
            scope.rules.options.pauses_self_heal
            and is_proven
            and scope.reaches(source.key.namespace)
        )

    def _warm_up(self, scope: Scope, source: GitOpsObject, serves: frozenset[str]) -> Step | None:
        since, integration = source.warming_up_since, scope.rules.integration(source.resource)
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
            for w in self._ctx.inventory.deployed_by(source)
            if w.uid in self._managed and w.key.namespace in namespaces
        }
        managed = (w for name in sorted(namespaces) for w in self._ctx.managed_in[name])
        return sorted(tracked.values(), key=str) or list(managed)


def _name(workload: Workload) -> str:
    return f"{workload.resource.kind}/{workload.key}"
