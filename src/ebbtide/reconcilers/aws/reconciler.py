"""Brings one object's stack to the state that it asks for, whatever its kind."""

import asyncio
from contextlib import nullcontext, suppress
from functools import partial
from math import inf
from typing import Any
from weakref import WeakValueDictionary

from ebbtide.reconcilers.aws import access, decide, revisions, stacks
from ebbtide.reconcilers.aws.caches import Caches
from ebbtide.reconcilers.aws.decide import Step
from ebbtide.reconcilers.aws.drift import DriftDetector
from ebbtide.reconcilers.aws.engine import Engine
from ebbtide.reconcilers.aws.grants import GrantSpec, admitting
from ebbtide.reconcilers.aws.kind import Kind
from ebbtide.reconcilers.aws.models import SharedSpec, Spec
from ebbtide.reconcilers.aws.objects import AwsVisit
from ebbtide.reconcilers.aws.operations import Operations
from ebbtide.reconcilers.aws.publishing import publish
from ebbtide.reconcilers.aws.revisions import Desired, redact
from ebbtide.reconcilers.aws.settings import AwsFlags
from ebbtide.reconcilers.aws.site import Site, settings_of, stack_name
from ebbtide.reconcilers.aws.stacks import Stack
from ebbtide.reconcilers.clients.aws import Aws, AwsError, Refused, Unavailable
from ebbtide.reconcilers.framework.api.markers import Claim, Marker
from ebbtide.reconcilers.framework.api.metadata import ADOPT
from ebbtide.reconcilers.framework.reconcile.context import FINALIZER
from ebbtide.reconcilers.framework.reconcile.outcomes import Blocked, Interrupted, Verdict
from ebbtide.reconcilers.framework.runtime.controller import Context, Requeue
from ebbtide.watchers.backoff import jittered
from ebbtide.watchers.resources import Key


class AwsReconciler:
    def __init__(
        self, context: Context, flags: AwsFlags, caches: Caches, aws: Aws, kind: Kind[Any]
    ) -> None:
        self._caches = caches
        self._kind = kind
        self._informer = caches.objects[kind.model.resource.kind]
        self._visit = partial(AwsVisit, context, self._informer, aws=aws, flags=flags)
        self._drift = DriftDetector()
        self._admissions: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def reconcile(self, key: Key) -> Requeue | None:
        obj = self._informer.store.get(key)
        if obj is None or (obj.is_deleting and FINALIZER not in obj.finalizers):
            self._drift.forget(key)
            return None
        visit = self._visit(obj)
        visit.look_again(jittered(visit.flags.aws_resync_period, 0.1))
        # One newcomer at a time, or two could take the last place that a grant has.
        admission = self._admissions.setdefault(key.namespace, asyncio.Lock())
        async with nullcontext() if obj.has_begun else admission:
            return await visit.run(partial(self._work, visit))

    async def _work(self, visit: AwsVisit) -> str:
        try:
            await (self._finalize(visit) if visit.obj.is_deleting else self._converge(visit))
        except Unavailable as error:
            raise Interrupted("CloudUnavailable", str(error)) from None
        except Refused as error:
            raise visit.lacking("CloudRefused", str(error)) from None
        return "The stack is ready."

    async def _converge(self, visit: AwsVisit) -> None:
        if (spec := visit.obj.spec) is None:
            raise Blocked("InvalidSpec", visit.obj.problem)
        # What exists is looked after even if it may not be changed: a database still has to wake.
        desired = postponed = None
        with visit.carrying_on():
            desired = await self._desired(visit, spec)
        if desired is None and not visit.obj.has_begun:
            return
        stack = await self._find(visit)
        if stack:
            await self._claim(visit, stack)
        if stack and decide.phase_of(stack.status) in decide.USABLE:
            visit.remember(provisioned=True)
            visit.note(outputs=self._kind.shown(spec, stack))
            with visit.carrying_on():
                postponed = await self._kind.tend(visit, spec, stack)
            with visit.carrying_on():
                await self._publish(visit, spec, stack)
        if desired:
            await Engine(visit, self._kind, spec, desired).advance(stack, postponed)
        if desired and stack:
            await self._drift.check(visit, stack)
        if isinstance(spec, SharedSpec):
            with visit.carrying_on():
                access.check(visit.obj, self._caches.neighbours(visit.obj, "Principal"))

    async def _desired(self, visit: AwsVisit, spec: Spec) -> Desired:
        caches, flags, grant = self._caches, visit.flags, self._grant(visit, spec)
        if grant.security_groups:
            flags = flags.model_copy(update={"aws_security_groups": tuple(grant.security_groups)})
        settings = settings_of(flags, ["cluster_name", *self._kind.needs(spec)])
        site = Site(visit.marker, settings, await self._kind.look_up(visit, spec, grant, caches))
        return await revisions.desired(spec, site, self._kind.blueprint(spec, site), flags.aws_tags)

    def _grant(self, visit: AwsVisit, spec: Spec) -> GrantSpec:
        obj = visit.obj
        try:
            return admitting(
                obj,
                grants=self._caches.grants.store,
                labels=self._caches.labels_of(obj.key.namespace),
                siblings=self._informer.store.in_namespace(obj.key.namespace),
                excess=partial(self._kind.excess, spec),
            )
        except Blocked as refusal:
            # Neither a final snapshot nor the end of somebody's access may wait for a grant.
            if not (obj.is_deleting or (self._kind.outlives_grant and visit.record.provisioned)):
                raise
            if not obj.is_deleting:
                visit.put_off(refusal)
            return GrantSpec.model_construct(kinds=[])

    async def _publish(self, visit: AwsVisit, spec: Spec, stack: Stack) -> None:
        try:
            await publish(visit, self._kind, spec, stack, self._caches)
        except Refused as error:  # The update that is waiting may be the cure.
            raise visit.lacking("CloudRefused", str(error)) from None

    async def _find(self, visit: AwsVisit) -> Stack | None:
        """By ID first: in the wrong region or account that is an error, and not an absence."""
        stack = await stacks.describe(visit.aws, visit.record.id) if visit.record.id else None
        return stack or await stacks.describe(visit.aws, stack_name(visit.marker))

    async def _claim(self, visit: AwsVisit, stack: Stack) -> None:
        """Returns only if the stack is ours to write to."""
        match visit.marker.claim_on(stack.tags):
            case Claim.FOREIGN:
                theirs = Marker.read(stack.tags)
                whose = f"the installation {theirs.installation}" if theirs else "somebody else"
                raise visit.lacking(
                    "StackTaken",
                    f"The stack {stack.name} belongs to {whose}, and is left alone. "
                    "Delete that stack, or give this object another name.",
                )
            case Claim.NAMESAKE if visit.record.owner == visit.obj.uid:
                raise Blocked(
                    "AdoptedElsewhere",
                    f"An object in another cluster has adopted the stack {stack.name}. "
                    "Delete this one, which leaves the stack alone.",
                )
            case Claim.NAMESAKE if not visit.obj.adopts:
                raise Blocked(
                    "AdoptionRequired",
                    f"The stack {stack.name} is that of an earlier object of this name. "
                    f"To take it over with its data, set the annotation {ADOPT}=true",
                )
            case Claim.NAMESAKE if stack.status == "DELETE_FAILED":
                visit.remember(provisioned=True)  # Or it would pass for a creation that failed.
            case Claim.OURS:
                visit.remember(owner=visit.obj.uid)
        await visit.hold()
        visit.remember(id=stack.id, name=stack.name, status=stack.status)

    async def _finalize(self, visit: AwsVisit) -> None:
        if visit.obj.deletion_policy == "Retain":
            await self._retain(visit)
            return
        stack = await self._find(visit)
        if stack and visit.marker.claim_on(stack.tags) is not Claim.OURS:
            visit.announce("LeftAlone", f"The stack {stack.name} is not this object's, and stays.")
            await visit.release()
            return
        step = decide.while_deleting(decide.phase_of(stack.status if stack else None))
        if stack is None or step is Step.RELEASE:
            await self._kind.erase(visit)
            await visit.release()
            return
        visit.remember(id=stack.id, name=stack.name, status=stack.status)
        if step is Step.POLL:
            raise Operations(visit).progress(stack)
        if step is Step.DELETE_WITH_CONSENT and (how := visit.lacks_consent("delete", stack.id)):
            message = f"The stack is {stack.status}, and may hold what is not this object's."
            raise Blocked("ConsentRequired", f"{message} {how}")
        await self._delete(visit, stack)

    async def _delete(self, visit: AwsVisit, stack: Stack) -> None:
        # The template is what decides, and the edit that asked for a snapshot may not be in it.
        if (visit.obj.deletion_policy, stack.outputs.get("DeletionPolicy")) == (
            "Snapshot",
            "Delete",
        ):
            await self._converge(visit)
            visit.raise_what_was_put_off()
            message = "The stack must first be updated to take a final snapshot."
            raise visit.waiting("Updating", message, age=inf)
        if stack.outputs:  # `erase` goes by these, once the stack is no longer there to ask.
            visit.note(outputs=self._kind.shown(visit.obj.spec, stack))
        await self._kind.before_delete(visit, stack)
        visit.remember(deleted=True)
        is_stuck = stack.status.endswith("_FAILED")
        cause = None
        if is_stuck:
            secrets = await self._kind.secrets(visit, visit.obj.spec, self._caches)
            cause = redact(await stacks.first_failure(visit.aws, stack), secrets)
        await Operations(visit).delete(stack, cause)

    async def _retain(self, visit: AwsVisit) -> None:
        """The whole stack stays, to be adopted. It works even when AWS is out of reach."""
        if not visit.record.provisioned:
            with suppress(AwsError, Verdict):
                stack = await self._find(visit)
                is_unborn = stack and decide.phase_of(stack.status) in decide.UNBORN
                if stack and is_unborn and visit.marker.claim_on(stack.tags) is Claim.OURS:
                    await Operations(visit).delete(stack, None)
        else:
            visit.announce("Retained", f"The stack {visit.record.name} stays, with its data.")
        await visit.release()
