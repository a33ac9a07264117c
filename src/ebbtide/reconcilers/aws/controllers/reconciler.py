"""This module holds the reconciler that serves every kind with a stack."""

from contextlib import suppress
from typing import Any

from ebbtide.reconcilers.aws.api.limits import GrantLimits
from ebbtide.reconcilers.aws.api.objects import AwsObject
from ebbtide.reconcilers.aws.cloudformation import decide, live_stacks
from ebbtide.reconcilers.aws.cloudformation.decide import StackAction, StackState
from ebbtide.reconcilers.aws.cloudformation.inputs import TemplateContext, require_settings
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.cloudformation.names import stack_name
from ebbtide.reconcilers.aws.cloudformation.revisions import DesiredStack, desired_stack, redact
from ebbtide.reconcilers.aws.engine.caches import AwsCaches
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.aws.engine.drift import DriftDetector
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.engine.operations import StackOperations
from ebbtide.reconcilers.aws.engine.publishing import publish
from ebbtide.reconcilers.aws.engine.stack_engine import StackEngine
from ebbtide.reconcilers.aws.grants.admission import GrantAdmission
from ebbtide.reconcilers.aws.iam.access import require_access
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.clients.aws import AwsClient, AwsError
from ebbtide.reconcilers.framework.api.markers import Marker, Ownership
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.consent import require_adoption, require_approval
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.reconcilers.framework.reconcile.reconciler import FINALIZER, ObjectReconciler
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.resources import Key


class AwsReconciler(ObjectReconciler[AwsContext]):
    """This brings the stacks of one kind to the state that their objects ask for."""

    finalizer = FINALIZER

    def __init__(
        self,
        manager: ManagerContext,
        kind: AwsKind[Any],
        *,
        aws: AwsClient,
        settings: AwsSettings,
        caches: AwsCaches,
        admission: GrantAdmission,
    ) -> None:
        super().__init__(
            manager,
            caches.objects[kind.name],
            poll_period=settings.aws_poll_period,
            resync_period=settings.aws_resync_period,
        )
        #: A namespace's new objects take turns, or two could take the last place in a grant.
        self.creation_limit = ConcurrencyLimit(slots=1)
        self._kind = kind
        self._aws = aws
        self._settings = settings
        self._caches = caches
        self._admission = admission
        self._drift = DriftDetector()

    def new_context(self, obj: AwsObject) -> AwsContext:
        return AwsContext(
            self.options, obj, aws=self._aws, settings=self._settings, caches=self._caches
        )

    def forget(self, key: Key) -> None:
        self._drift.forget(key)

    async def reconcile_object(self, obj: AwsObject) -> Requeue | None:
        if obj.may_have_stack:
            return await super().reconcile_object(obj)
        # Keep the slot until the status is written, as the next object's check of maxCount reads
        # it.
        with self.creation_limit.slot(obj.key.namespace, obj.key):
            return await super().reconcile_object(obj)

    async def apply(self, ctx: AwsContext) -> str:
        kind, spec = self._kind, ctx.spec
        # A stack that may not be changed is still looked after: a database still has to wake.
        desired = postponed = None
        with ctx.continue_on_error():
            desired = await self._render(ctx)
        if desired is None and not ctx.obj.may_have_stack:
            ctx.raise_deferred_error()
        stack = await self._find(ctx)
        if stack:
            await self._take_ownership(ctx, stack)
        if stack and stack.state in decide.USABLE:
            ctx.record.provisioned = True
            ctx.status.outputs = kind.status_outputs(spec, stack)
            with ctx.continue_on_error():
                postponed = await kind.reconcile_runtime(ctx, spec, stack)
            # A refusal from AWS is deferred too, because the stack update below may fix it.
            with ctx.continue_on_error(), ctx.translate_errors():
                await publish(ctx, kind, stack)
        if desired:
            await StackEngine(ctx, kind, desired).advance(stack, postponed)
        if desired and stack:
            await self._drift.check(ctx, stack)
        if kind.iam_actions:
            with ctx.continue_on_error():
                require_access(ctx.obj, ctx.caches.neighbours(ctx.obj, "Principal"))
        return "The stack is ready."

    async def cleanup(self, ctx: AwsContext) -> None:
        if ctx.obj.deletion_policy == "Retain":
            await self._retain(ctx)
            return
        stack = await self._find(ctx)
        if stack and not ctx.owns(stack):
            message = f"The stack {stack.name} is not this object's, so it is not deleted."
            ctx.record_event("LeftAlone", message)
            return
        action = decide.action_for_cleanup(stack.state if stack else StackState.ABSENT)
        if stack is None or action is StackAction.FINALIZE:
            await self._kind.erase(ctx)
            return
        ctx.record_stack(stack)
        if action is StackAction.POLL:
            raise StackOperations(ctx).progress(stack)
        if action is StackAction.DELETE_WITH_CONSENT:
            message = f"The stack is {stack.status}, and may hold what is not this object's."
            require_approval(ctx.obj, ("delete", stack.id), message)
        await self._delete(ctx, stack)

    async def _render(self, ctx: AwsContext) -> DesiredStack:
        """Return the stack that the object asks for, or raise `NotReady` if it cannot have it."""
        kind, spec, settings, grant = self._kind, ctx.spec, ctx.settings, self._grant(ctx)
        if mistakes := spec.mistakes():
            raise Stalled("InvalidSpec", listing(mistakes))
        if groups := tuple(grant.security_groups):
            settings = settings.model_copy(update={"aws_security_groups": groups})
        values = require_settings(settings, ["cluster_name", *kind.required_settings(spec)])
        context = TemplateContext(ctx.marker, values, await kind.resolve_refs(ctx, spec, grant))
        return await desired_stack(spec, context, kind.render(spec, context), settings.aws_tags)

    def _grant(self, ctx: AwsContext) -> GrantLimits:
        """Return the limits of the grant that allows the object, or raise `Stalled`."""
        siblings = self.informer.store.in_namespace(ctx.obj.key.namespace)
        try:
            return self._admission.admit(ctx.obj, self._kind, siblings)
        except Stalled as refusal:
            if ctx.obj.is_deleting:  # The update for a final snapshot must not wait for a grant.
                return GrantLimits()
            if self._kind.outlives_grant and ctx.record.provisioned:
                ctx.defer_error(refusal)
                return GrantLimits()
            raise

    async def _find(self, ctx: AwsContext) -> LiveStack | None:
        """Return the stack with the recorded ID, or else the one with the object's name."""
        # The ID comes first. In the wrong region or account it gives an error, and not an absence.
        stack = await live_stacks.describe(ctx.aws, ctx.record.id) if ctx.record.id else None
        return stack or await live_stacks.describe(ctx.aws, stack_name(ctx.marker))

    async def _take_ownership(self, ctx: AwsContext, stack: LiveStack) -> None:
        """Record the stack as the object's, or raise `Stalled` if the object may not change it."""
        match ctx.marker.ownership_of(stack.tags):
            case Ownership.FOREIGN:
                theirs = Marker.read(stack.tags)
                whose = f"the installation {theirs.installation}" if theirs else "somebody else"
                raise Stalled(
                    "StackTaken",
                    f"The stack {stack.name} belongs to {whose}, and is left alone. "
                    "Delete that stack, or give this object another name.",
                    after=ctx.slow_poll,
                )
            case Ownership.PREVIOUS_OWNER:
                was_ours = ctx.record.owner == ctx.obj.uid
                require_adoption(ctx.obj, f"The stack {stack.name}", was_ours=was_ours)
                if stack.state is StackState.DELETE_FAILED:
                    # It would otherwise look like a failed creation, and be discarded.
                    ctx.record.provisioned = True
            case Ownership.OURS:
                ctx.record.owner = ctx.obj.uid
        await ctx.add_finalizer()
        ctx.record_stack(stack)

    async def _delete(self, ctx: AwsContext, stack: LiveStack) -> None:
        """Take the next step in deleting the stack, and raise the outcome to report."""
        kind, spec = self._kind, ctx.obj.spec
        # The template decides about a snapshot, and may not yet have the edit that asked for one.
        is_stale = stack.outputs.get("DeletionPolicy") == "Delete"
        if ctx.obj.deletion_policy == "Snapshot" and is_stale:
            await self.apply(ctx)
            ctx.raise_deferred_error()
            message = "The stack must first be updated to take a final snapshot."
            raise Progressing("Updating", message, after=ctx.slow_poll)
        if stack.outputs:  # `erase` reads these from the status, once the stack has gone.
            ctx.status.outputs = kind.status_outputs(spec, stack)
        await kind.before_delete(ctx, stack)
        ctx.record.deleted = True
        cause = None
        if stack.status.endswith("_FAILED"):
            secrets = await kind.secrets_to_redact(ctx, spec)
            cause = redact(await live_stacks.first_failure(ctx.aws, stack), secrets)
        await StackOperations(ctx).delete(stack, cause)

    async def _retain(self, ctx: AwsContext) -> None:
        """Leave the stack for a later adoption, unless it never worked. AWS may be out of reach."""
        if ctx.record.provisioned:
            ctx.record_event("Retained", f"The stack {ctx.record.name} stays, with its data.")
            return
        with suppress(AwsError, NotReady):
            stack = await self._find(ctx)
            if stack and stack.state in decide.NEVER_CREATED and ctx.owns(stack):
                await StackOperations(ctx).delete(stack, None)
