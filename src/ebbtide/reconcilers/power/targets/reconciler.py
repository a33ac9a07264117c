"""This module reconciles the sleep targets of one cloud, and the records that outlive them."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Transient
from ebbtide.reconcilers.framework.reconcile.reconciler import FINALIZER, ObjectReconciler
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.controller import Requeue, RetryableError
from ebbtide.reconcilers.framework.runtime.errors import ClientError
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.power.annotation import echo_power, should_sleep
from ebbtide.reconcilers.power.drivers.base import CloudResource
from ebbtide.reconcilers.power.names import OPT_IN_TAG
from ebbtide.reconcilers.power.targets import decisions, report
from ebbtide.reconcilers.power.targets.cloud import CloudAccess, TargetCloud
from ebbtide.reconcilers.power.targets.decisions import Decider
from ebbtide.reconcilers.power.targets.execution import Executor, TargetPlan, make_plan
from ebbtide.reconcilers.power.targets.lists import SharedLists
from ebbtide.reconcilers.power.targets.metrics import TargetMetrics
from ebbtide.reconcilers.power.targets.models import TargetObject
from ebbtide.reconcilers.power.targets.observation import (
    POD_RUNNING,
    RUNS_OPERATOR,
    Observation,
    Observer,
)
from ebbtide.reconcilers.power.targets.records import (
    RecordObject,
    RecordResource,
    RecordSpec,
    SavedResource,
    SleepRecord,
    record_key,
)
from ebbtide.reconcilers.power.targets.report import TargetContext
from ebbtide.reconcilers.power.targets.selection import Intent, Selector
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key

#: Within one target, a stage waits at most this many seconds for the stages before it.
STAGE_TIMEOUT = 30 * 60.0
#: A reconcile starts no call after this many seconds, so that it reports and looks again.
LONGEST_RECONCILE = 60.0


@dataclass
class _Transition:
    """This is kept while a target is not settled. Its times are on the event loop's clock."""

    began: float
    #: A list that began before this time may not show what has changed.
    changed: float


class TargetReconciler(ObjectReconciler[TargetContext]):
    """This stops and starts a target's resources as its power annotation asks."""

    finalizer = FINALIZER

    def __init__(
        self,
        manager: ManagerContext,
        cloud: TargetCloud,
        *,
        targets: Informer[TargetObject],
        records: Informer[RecordObject],
        record_model: type[RecordResource],
        poll_period: float,
        resync_period: float,
    ) -> None:
        super().__init__(manager, targets, poll_period=poll_period, resync_period=resync_period)
        self._cloud = cloud
        self._records = records
        self._record_model = record_model
        self._poll_period = poll_period
        # With half a period, a change shows within two periods, however the resyncs are spread.
        self._longest_list_age = resync_period / 2
        self._lists = SharedLists(keep_for=resync_period)
        self._metrics = manager.shared(TargetMetrics, lambda: TargetMetrics(manager.registry))
        self._transitions: dict[Key, _Transition] = {}
        #: Each target had this generation and these annotations in its last reconcile.
        self._requests: dict[Key, object] = {}

    async def apply(self, ctx: TargetContext) -> str:
        self._note_request(ctx.obj)
        selector, access = await self._select(ctx)
        if selector:
            await ctx.add_finalizer()
        is_asleep = self._records.store.get(record_key(ctx.key)) is not None
        intent = Intent(
            selector=selector,
            is_night=should_sleep(ctx, may_sleep=True, is_asleep=is_asleep),
            only=ctx.obj.request.only,
        )
        plan = await self._confirm_settled(ctx, intent, access) if access else None
        if plan is None:
            intent, plan = await self._advance_target(ctx, intent, access)
        self._plan_next_look(ctx, intent, plan)
        return self._report(ctx, intent, plan)

    async def cleanup(self, ctx: TargetContext) -> None:
        """Wake all that the target has put to sleep."""
        self._note_request(ctx.obj)
        intent, plan = await self._advance_target(ctx, Intent(), None)
        if plan.entries:
            self._plan_next_look(ctx, intent, plan)
            self._report(ctx, intent, plan)
            ctx.raise_deferred_error()
            raise Progressing("Waking", "Its resources are woken before it is deleted.")

    async def reconcile_missing(self, key: Key) -> Requeue | None:
        """Wake what is in the record of a target whose finalizer was removed by hand."""
        client, kind = self.manager.client, self.informer.resource.kind
        cached = self._records.store.get(record_key(key))
        if cached is None or cached.shard != self.manager.shard:
            self.forget(key)
            return None
        if await live.find(client, self.informer.resource, key):  # The cache has yet to show it.
            return Requeue(after=self._poll_period)
        try:
            record = await SleepRecord.read(client, self._record_model, key)
            if record.spec is None:
                return None
            access = await self._cloud.reopen(record.spec)
            plan = await self._advance(key, record, record.spec, Intent(), access, lambda: False)
        except (NotReady, ClientError) as error:
            self._metrics.set(kind, key, (), ["CannotReachCloud"])
            raise RetryableError(f"Cannot wake the resources of {cached}: {error}") from None
        self._set_metrics(key, Intent(), plan)
        return Requeue(after=self._poll_period) if plan.entries else None

    def forget(self, key: Key) -> None:
        self._transitions.pop(key, None)
        self._requests.pop(key, None)
        self._metrics.forget(self.informer.resource.kind, key)

    def _note_request(self, target: TargetObject) -> None:
        """Begin a transition if the target asks for something new, or has not been answered."""
        request = _request_of(target)
        is_answered = target.is_ready and (target.status.power or "") == target.power
        is_answered &= target.status.observed_generation == target.generation
        if self._requests.get(target.key, request if is_answered else None) != request:
            now = asyncio.get_running_loop().time()
            self._transitions[target.key] = _Transition(began=now, changed=now)
        self._requests[target.key] = request

    async def _select(self, ctx: TargetContext) -> tuple[Selector | None, CloudAccess | None]:
        """Return what the target selects and where. One that may select nothing still wakes."""
        try:
            with ctx.translate_errors("Cannot reach the cloud"):
                _ = ctx.spec
                siblings = self.informer.store.in_namespace(ctx.key.namespace)
                selector, access = await Selector.open(self._cloud, ctx.obj, siblings)
        except Transient:
            await self._answer_if_nothing_sleeps(ctx)
            raise
        except NotReady as outcome:
            ctx.defer_error(outcome)
            return None, None
        ctx.status.opt_in_tag = f"{OPT_IN_TAG}={selector.owner}"
        return selector, access

    async def _answer_if_nothing_sleeps(self, ctx: TargetContext) -> None:
        """Answer a request to wake without the cloud, so that its outage delays no workload."""
        if ctx.obj.is_urgent and not (await self._read_record(ctx.key)).resources:
            echo_power(ctx)

    async def _confirm_settled(
        self, ctx: TargetContext, intent: Intent, access: CloudAccess
    ) -> TargetPlan | None:
        """Return a plan from the caches and older lists, if it changes nothing at all."""
        if ctx.key in self._transitions:
            return None
        cached = self._records.store.get(record_key(ctx.key))
        record = SleepRecord(self.manager.client, self._record_model, ctx.key, cached)
        if record.is_deleting or (
            record.spec and record.spec != self._spec_for(ctx, access, record)
        ):
            return None
        since = asyncio.get_running_loop().time() - self._longest_list_age
        plan = await self._plan(ctx.key, dict(record.resources), intent, access, since)
        statuses = report.resource_statuses(plan, intent, ctx.status.resources)
        is_unchanged = (plan.entries, statuses) == (record.resources, ctx.status.resources)
        return plan if plan.is_settled and is_unchanged else None

    async def _advance_target(
        self, ctx: TargetContext, intent: Intent, access: CloudAccess | None
    ) -> tuple[Intent, TargetPlan]:
        """Take the next steps. Return the plan, and the intent that it has followed."""
        record = await self._read_record(ctx.key)
        if record.spec and (record.is_deleting or not (access and access.can_wake(record.spec))):
            # What is asleep wakes first, and the target then starts afresh.
            intent = replace(intent, selector=None, only=frozenset())
            access = await self._cloud.reopen(record.spec)
            ctx.requeue_after(self._poll_period)
        if access is None:
            self._transitions.pop(ctx.key, None)
            return intent, TargetPlan(Observation(), [], {}, set())

        def is_outdated() -> bool:
            latest = self.informer.store.get(ctx.key)
            return latest is None or _request_of(latest) != _request_of(ctx.obj)

        spec = self._spec_for(ctx, access, record)
        return intent, await self._advance(ctx.key, record, spec, intent, access, is_outdated)

    async def _advance(
        self,
        key: Key,
        record: SleepRecord,
        spec: RecordSpec,
        intent: Intent,
        access: CloudAccess,
        is_outdated: Callable[[], bool],
    ) -> TargetPlan:
        """Make a plan from fresh lists, and carry it out. `spec` is what the record is to say."""
        now = asyncio.get_running_loop().time
        transition = self._transitions.setdefault(key, _Transition(began=now(), changed=now()))
        intent = replace(intent, keeps_order=now() - transition.began < STAGE_TIMEOUT)
        since = max(transition.changed, now() - self._poll_period)
        plan = await self._plan(key, spec.resources, intent, access, since)

        deadline, stopping = now() + LONGEST_RECONCILE, self.manager.stopping
        executor = Executor(
            record=record,
            header=spec,
            shard=self.manager.shard,
            clock=self.manager.clock,
            must_stop=lambda: now() > deadline or stopping.is_set() or is_outdated(),
        )
        has_calls = any(each.call for each in plan.decisions)
        try:
            await executor.execute(plan)
        finally:
            if has_calls:
                transition.changed = now()
        if plan.is_settled:
            del self._transitions[key]
        return plan

    async def _plan(
        self,
        key: Key,
        entries: dict[str, SavedResource],
        intent: Intent,
        access: CloudAccess,
        since: float,
    ) -> TargetPlan:
        def is_saved_elsewhere(resource: CloudResource) -> bool:
            records = self._records.store.indexed((access.location, resource.uid))
            return any(each.target_key != key for each in records)

        observer = Observer(
            client=self.manager.client,
            access=access,
            lists=self._lists,
            since=since,
            is_saved_elsewhere=is_saved_elsewhere,
        )
        decider = Decider(self.manager.clock(), self._poll_period)
        return await make_plan(observer, intent, entries, decider)

    async def _read_record(self, key: Key) -> SleepRecord:
        return await SleepRecord.read(self.manager.client, self._record_model, key)

    def _spec_for(self, ctx: TargetContext, access: CloudAccess, record: SleepRecord) -> RecordSpec:
        """Return what the record is to say, with the entries that it has now."""
        entries, reconcile_at = dict(record.resources), ctx.obj.reconcile_at or ""
        if record.spec and record.spec.reconcile_at != reconcile_at:
            entries = {key: decisions.retried(saved) for key, saved in entries.items()}
        return RecordSpec(
            namespace=ctx.key.namespace,
            target=ctx.key.name,
            location=access.location,
            access=dict(access.settings),
            wake_order=ctx.obj.wake_order,
            reconcile_at=reconcile_at,
            resources=entries,
        )

    def _plan_next_look(self, ctx: TargetContext, intent: Intent, plan: TargetPlan) -> None:
        if transition := self._transitions.get(ctx.key):
            age = asyncio.get_running_loop().time() - transition.changed
            # Many calls take effect at once, so the first look after them comes early.
            has_called = any(each.call for each in plan.decisions)
            ctx.requeue_after(self._poll_period / 3 if has_called else ctx.poll(age))
        for each in plan.decisions if intent.is_night else ():
            if each.remark and each.remark.reason in (POD_RUNNING, RUNS_OPERATOR):
                ctx.requeue_after(ctx.slow_poll)
            if window := intent.maintenance_window(each.seen.resource):
                ctx.requeue_at(window.next_edge(ctx.now))

    def _report(self, ctx: TargetContext, intent: Intent, plan: TargetPlan) -> str:
        self._set_metrics(ctx.key, intent, plan)
        return report.report(ctx, intent, plan)

    def _set_metrics(self, key: Key, intent: Intent, plan: TargetPlan) -> None:
        reasons = [each.remark.reason for each in report.failed_starts(plan) if each.remark]
        reasons += ["CannotReachCloud" for _ in plan.unseen if not intent.is_night]
        states = [(each.seen.resource.type, each.state) for each in report.reported(plan)]
        self._metrics.set(self.informer.resource.kind, key, states, reasons)


def _request_of(target: TargetObject) -> object:
    """Return all that a person or a schedule can change on a target to ask for something."""
    return target.uid, target.generation, target.annotations
