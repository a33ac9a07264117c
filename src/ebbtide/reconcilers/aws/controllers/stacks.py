"""Brings one object's stack to the state that it asks for, whatever its kind."""

import asyncio
from contextlib import nullcontext, suppress
from functools import partial
from math import inf
from typing import Any
from weakref import WeakValueDictionary

from ebbtide.reconcilers.aws.api.models import AwsSpec, SharedSpec
from ebbtide.reconcilers.aws.api.objects import AwsContext
from ebbtide.reconcilers.aws.cloudformation import decide, revisions, stacks
from ebbtide.reconcilers.aws.cloudformation.decide import StackAction
from ebbtide.reconcilers.aws.cloudformation.names import TemplateContext, settings_of, stack_name
from ebbtide.reconcilers.aws.cloudformation.revisions import DesiredStack, redact
from ebbtide.reconcilers.aws.cloudformation.stacks import LiveStack
from ebbtide.reconcilers.aws.engine.caches import AwsCaches
from ebbtide.reconcilers.aws.engine.drift import DriftDetector
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.engine.operations import StackOperations
from ebbtide.reconcilers.aws.engine.publishing import publish
from ebbtide.reconcilers.aws.engine.stack import StackEngine
from ebbtide.reconcilers.aws.grants.models import GrantSpec, admitting
from ebbtide.reconcilers.aws.iam import access
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.clients.aws import AwsClient, AwsError, Refused, Unavailable
from ebbtide.reconcilers.framework.api.markers import Marker, Ownership
from ebbtide.reconcilers.framework.api.metadata import ADOPT
from ebbtide.reconcilers.framework.reconcile.legacy import FINALIZER
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Stalled, Transient
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.backoff import jittered
from ebbtide.watchers.resources import Key


class AwsReconciler:
    def __init__(
        self,
        manager: ManagerContext,
        flags: AwsSettings,
        caches: AwsCaches,
        aws: AwsClient,
        kind: AwsKind[Any],
    ) -> None:
        self._caches = caches
        self._kind = kind
        self._informer = caches.objects[kind.model.resource.kind]
        self._ctx = partial(AwsContext, manager, self._informer, aws=aws, settings=flags)
        self._drift = DriftDetector()
        self._admissions: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def reconcile(self, key: Key) -> Requeue | None:
        obj = self._informer.store.get(key)
        if obj is None or (obj.is_deleting and FINALIZER not in obj.finalizers):
            self._drift.forget(key)
            return None
        ctx = self._ctx(obj)
        ctx.requeue_after(jittered(ctx.settings.aws_resync_period, 0.1))
        # One newcomer at a time, or two could take the last place that a grant has.
        admission = self._admissions.setdefault(key.namespace, asyncio.Lock())
        async with nullcontext() if obj.has_begun else admission:
            return await ctx.run(partial(self._work, ctx))

    async def _work(self, ctx: AwsContext) -> str:
        try:
            await (self._finalize(ctx) if ctx.obj.is_deleting else self._converge(ctx))
        except Unavailable as error:
            raise Transient("CloudUnavailable", str(error)) from None
        except Refused as error:
            raise ctx.lacking("CloudRefused", str(error)) from None
        return "The stack is ready."

    async def _converge(self, ctx: AwsContext) -> None:
        if (spec := ctx.obj.spec) is None:
            raise Stalled("InvalidSpec", ctx.obj.problem)
        # What exists is looked after even if it may not be changed: a database still has to wake.
        desired = postponed = None
        with ctx.continue_on_error():
            desired = await self._desired(ctx, spec)
        if desired is None and not ctx.obj.has_begun:
            return
        stack = await self._find(ctx)
        if stack:
            await self._claim(ctx, stack)
        if stack and decide.state_of(stack.status) in decide.USABLE:
            ctx.remember(provisioned=True)
            ctx.note(outputs=self._kind.shown(spec, stack))
            with ctx.continue_on_error():
                postponed = await self._kind.reconcile_runtime(ctx, spec, stack)
            with ctx.continue_on_error():
                await self._publish(ctx, spec, stack)
        if desired:
            await StackEngine(ctx, self._kind, spec, desired).advance(stack, postponed)
        if desired and stack:
            await self._drift.check(ctx, stack)
        if isinstance(spec, SharedSpec):
            with ctx.continue_on_error():
                access.check(ctx.obj, self._caches.neighbours(ctx.obj, "Principal"))

    async def _desired(self, ctx: AwsContext, spec: AwsSpec) -> DesiredStack:
        caches, flags, grant = self._caches, ctx.settings, self._grant(ctx, spec)
        if grant.security_groups:
            flags = flags.model_copy(update={"aws_security_groups": tuple(grant.security_groups)})
        settings = settings_of(flags, ["cluster_name", *self._kind.needs(spec)])
        context = TemplateContext(
            ctx.marker, settings, await self._kind.look_up(ctx, spec, grant, caches)
        )
        return await revisions.desired(
            spec, context, self._kind.blueprint(spec, context), flags.aws_tags
        )

    def _grant(self, ctx: AwsContext, spec: AwsSpec) -> GrantSpec:
        obj = ctx.obj
        try:
            return admitting(
                obj,
                grants=self._caches.grants.store,
                labels=self._caches.labels_of(obj.key.namespace),
                siblings=self._informer.store.in_namespace(obj.key.namespace),
                excess=partial(self._kind.excess, spec),
            )
        except Stalled as refusal:
            # Neither a final snapshot nor the end of somebody's access may wait for a grant.
            if not (obj.is_deleting or (self._kind.outlives_grant and ctx.record.provisioned)):
                raise
            if not obj.is_deleting:
                ctx.defer_error(refusal)
            return GrantSpec.model_construct(kinds=[])

    async def _publish(self, ctx: AwsContext, spec: AwsSpec, stack: LiveStack) -> None:
        try:
            await publish(ctx, self._kind, spec, stack, self._caches)
        except Refused as error:  # The update that is waiting may be the cure.
            raise ctx.lacking("CloudRefused", str(error)) from None

    async def _find(self, ctx: AwsContext) -> LiveStack | None:
        """By ID first: in the wrong region or account that is an error, and not an absence."""
        stack = await stacks.describe(ctx.aws, ctx.record.id) if ctx.record.id else None
        return stack or await stacks.describe(ctx.aws, stack_name(ctx.marker))

    async def _claim(self, ctx: AwsContext, stack: LiveStack) -> None:
        """Returns only if the stack is ours to write to."""
        match ctx.marker.ownership_of(stack.tags):
            case Ownership.FOREIGN:
                theirs = Marker.read(stack.tags)
                whose = f"the installation {theirs.installation}" if theirs else "somebody else"
                raise ctx.lacking(
                    "StackTaken",
                    f"The stack {stack.name} belongs to {whose}, and is left alone. "
                    "Delete that stack, or give this object another name.",
                )
            case Ownership.PREVIOUS_OWNER if ctx.record.owner == ctx.obj.uid:
                raise Stalled(
                    "AdoptedElsewhere",
                    f"An object in another cluster has adopted the stack {stack.name}. "
                    "Delete this one, which leaves the stack alone.",
                )
            case Ownership.PREVIOUS_OWNER if not ctx.obj.adopts:
                raise Stalled(
                    "AdoptionRequired",
                    f"The stack {stack.name} is that of an earlier object of this name. "
                    f"To take it over with its data, set the annotation {ADOPT}=true",
                )
            case Ownership.PREVIOUS_OWNER if stack.status == "DELETE_FAILED":
                ctx.remember(provisioned=True)  # Or it would pass for a creation that failed.
            case Ownership.OURS:
                ctx.remember(owner=ctx.obj.uid)
        await ctx.add_finalizer()
        ctx.remember(id=stack.id, name=stack.name, status=stack.status)

    async def _finalize(self, ctx: AwsContext) -> None:
        if ctx.obj.deletion_policy == "Retain":
            await self._retain(ctx)
            return
        stack = await self._find(ctx)
        if stack and ctx.marker.ownership_of(stack.tags) is not Ownership.OURS:
            ctx.record_event(
                "LeftAlone", f"The stack {stack.name} is not this object's, and stays."
            )
            await ctx.remove_finalizer()
            return
        step = decide.action_for_cleanup(decide.state_of(stack.status if stack else None))
        if stack is None or step is StackAction.FINALIZE:
            await self._kind.erase(ctx)
            await ctx.remove_finalizer()
            return
        ctx.remember(id=stack.id, name=stack.name, status=stack.status)
        if step is StackAction.POLL:
            raise StackOperations(ctx).progress(stack)
        if step is StackAction.DELETE_WITH_CONSENT and (
            how := ctx.lacks_consent("delete", stack.id)
        ):
            message = f"The stack is {stack.status}, and may hold what is not this object's."
            raise Stalled("ConsentRequired", f"{message} {how}")
        await self._delete(ctx, stack)

    async def _delete(self, ctx: AwsContext, stack: LiveStack) -> None:
        # The template is what decides, and the edit that asked for a snapshot may not be in it.
        if (ctx.obj.deletion_policy, stack.outputs.get("DeletionPolicy")) == (
            "Snapshot",
            "Delete",
        ):
            await self._converge(ctx)
            ctx.raise_deferred_error()
            message = "The stack must first be updated to take a final snapshot."
            raise ctx.waiting("Updating", message, age=inf)
        if stack.outputs:  # `erase` goes by these, once the stack is no longer there to ask.
            ctx.note(outputs=self._kind.shown(ctx.obj.spec, stack))
        await self._kind.before_delete(ctx, stack)
        ctx.remember(deleted=True)
        is_stuck = stack.status.endswith("_FAILED")
        cause = None
        if is_stuck:
            secrets = await self._kind.secrets(ctx, ctx.obj.spec, self._caches)
            cause = redact(await stacks.first_failure(ctx.aws, stack), secrets)
        await StackOperations(ctx).delete(stack, cause)

    async def _retain(self, ctx: AwsContext) -> None:
        """The whole stack stays, to be adopted. It works even when AWS is out of reach."""
        if not ctx.record.provisioned:
            with suppress(AwsError, NotReady):
                stack = await self._find(ctx)
                is_unborn = stack and decide.state_of(stack.status) in decide.NEVER_CREATED
                if stack and is_unborn and ctx.marker.ownership_of(stack.tags) is Ownership.OURS:
                    await StackOperations(ctx).delete(stack, None)
        else:
            ctx.record_event("Retained", f"The stack {ctx.record.name} stays, with its data.")
        await ctx.remove_finalizer()
