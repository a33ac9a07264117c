"""This module observes one object's resources, compares each with the spec, and acts.

No OpenStack service takes an idempotency key, and names need not be unique. So each resource gets
its marker in the request that creates it, and every reconcile begins by reading what carries one.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from typing import TypeVar

from ebbtide.reconcilers.clients.openstack import errors
from ebbtide.reconcilers.clients.openstack.clouds import Cloud
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.reconcile import consent
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled, worst
from ebbtide.reconcilers.framework.reconcile.retries import RetryState
from ebbtide.reconcilers.openstack.api.common import SentRequest
from ebbtide.reconcilers.openstack.engine.context import AnyOpenStackContext, CloudWorking
from ebbtide.reconcilers.openstack.engine.index import ProjectIndexes
from ebbtide.reconcilers.openstack.engine.owned import OwnedResources
from ebbtide.reconcilers.openstack.engine.reader import ResourceReader, list_members
from ebbtide.reconcilers.openstack.resources.base import (
    CloudRequest,
    ResourceType,
    Unchangeable,
    creation_time,
    last_update_time,
)
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.markers import slot_of
from ebbtide.reconcilers.openstack.resources.neutron import PORT
from ebbtide.reconcilers.openstack.resources.nova import SERVER
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.resources import Json

#: This spaces out the repeats of a request that the cloud accepted and that had no effect.
RESEND_BACKOFF = Backoff(30, 1800)
#: A resource that never worked is recreated after this many seconds, if its fault is temporary.
RECREATE_DELAY = 300
_TEMPORARY_FAULT = re.compile("No valid host|quota|exceed|over a limit", re.IGNORECASE)

T = TypeVar("T")
#: This returns the fields that only a creation needs. It is not called for a resource that is to
#: stay, so a look-up that later finds something else changes nothing.
CreationFields = Callable[[], Awaitable[Json]]
#: This raises `NotReady` unless an instance may be taken out of service now.
BeforeOutage = Callable[[], Awaitable[None]]
#: For each type, this maps a resource's key to its name, or to what `ebbtide plan` calls it.
ResourcePlan = dict[ResourceType, dict[str, str]]


class ResourceManager:
    """This creates, changes and deletes one object's resources during one reconcile."""

    #: A preview of an import runs the same steps as a reconcile, and sends no request.
    is_preview = False

    def __init__(
        self,
        ctx: AnyOpenStackContext,
        cloud: Cloud,
        project: str,
        marker: Marker,
        indexes: ProjectIndexes,
    ) -> None:
        self.ctx = ctx
        self.cloud = cloud
        self.project = project
        self.marker = marker
        self.indexes = indexes
        self.owned = OwnedResources(ctx, project, marker)
        self.reader = ResourceReader(ctx, cloud, project, self.owned, indexes)

    # Observe

    async def observe(
        self,
        types: Collection[ResourceType],
        planned: ResourcePlan,
        *,
        if_offered: Iterable[ResourceType] = (),
    ) -> None:
        """Read the object's resources of these types, and of any in `if_offered` that exist."""

        async def find(type_: ResourceType) -> list[Json]:
            if type_ in types:
                return await self.reader.find_marked(type_, planned.get(type_, {}))
            if await self.cloud.offers(type_.service):
                with suppress(errors.NotFound):  # Neutron may lack the extension.
                    return await self.reader.find_marked(type_, planned.get(type_, {}))
            return []

        sought = list(dict.fromkeys([*types, *if_offered]))
        found = dict(zip(sought, await self.gather(map(find, sought)), strict=True))
        self.owned.classify(SERVER, found.pop(SERVER, []))
        for type_, listed in found.items():
            is_attachable = type_ in (PORT, VOLUME) and (type_ in types or listed)
            if is_attachable and self.owned.of_type(SERVER):
                self.owned.classify(type_, await self.reader.find_attached(type_))
            else:
                self.owned.classify(type_, listed)

    async def members_of(self, pool: Json) -> list[Json]:
        return await list_members(self.cloud, pool)

    # Compare

    async def ensure(
        self,
        type_: ResourceType,
        key: str,
        wanted: Json,
        creation_fields: CreationFields | None = None,
        *,
        has_data: bool = False,
        before_outage: BeforeOutage | None = None,
    ) -> Json:
        """Create, update or replace a resource. Return it once it matches, or raise `NotReady`.

        `has_data` says that deleting it would lose data even if it has never worked.
        `before_outage` is awaited ahead of a replacement or a change that interrupts a server.
        """
        owned, slot = self.owned, slot_of(type_.name, key)
        wanted = owned.with_marker(type_, key, wanted)
        raw = owned.in_slot(type_, slot) or await self._create(type_, slot, wanted, creation_fields)
        self.wait_if_busy(type_, raw)
        if (fault := type_.fault(raw)) or type_.immutable_changes(wanted, raw):
            if fault and type_.never_ready(raw) and not has_data:
                self._wait_to_recreate(type_, raw, fault)
            else:
                self._require_approval_to_replace(type_, raw, wanted, fault)
            if creation_fields:
                await creation_fields()  # Nothing is deleted unless its successor's look-ups work.
            if before_outage:
                await before_outage()
            await self.delete(type_, raw)
            raise self.ctx.in_progress(f"{type_.subject(raw)} is being replaced.")
        owned.track(type_, slot, raw).doomed = False
        if await self.send_all(type_, raw, type_.changes(wanted, raw), before_outage):
            raw = await self.reader.read(type_, raw["id"])
            owned.track(type_, slot, raw).owner = self.ctx.obj.uid
            owned.put(type_, slot, raw)
        return raw

    def wait_if_busy(self, type_: ResourceType, raw: Json) -> None:
        """Raise `CloudWorking` if the resource is in a state that takes no write."""
        if state := type_.busy(raw):
            age = (self.ctx.now - last_update_time(raw)).total_seconds()
            raise self.ctx.in_progress(f"{type_.subject(raw)} is busy: {state}.", age=age / 10)

    def wait_if_attached(self, type_: ResourceType, raw: Json) -> None:
        """Raise `Progressing` if the resource is attached to a server."""
        if users := [self.ctx.with_owner(id_, id_) for id_ in type_.users(raw)]:
            message = f"{type_.subject(raw)} is attached to the server {', '.join(users)}."
            raise Progressing("InUse", message, after=self.ctx.slow_poll)

    def replacement_step(
        self, type_: ResourceType, raw: Json, wanted: Json
    ) -> consent.ApprovalStep:
        """Return the step that somebody must approve before the resource is replaced."""
        fields = type_.immutable_changes(wanted, raw)
        # An approval that came too late for one failure must not count for the next.
        failed_at = self.owned.record(type_, raw).failed_at
        failure = [format_time(failed_at)] if failed_at else []
        return "replace", raw["id"], fields, type_.immutable_values(wanted), *failure

    def _require_approval_to_replace(
        self, type_: ResourceType, raw: Json, wanted: Json, fault: str | None
    ) -> None:
        ctx, step = self.ctx, self.replacement_step(type_, raw, wanted)
        cost = f"Replacing it would lose {type_.loss(raw)}."
        if self.owned.is_retained(type_, raw):
            cost += " Unlike the imported one, the new one would follow deletionPolicy."
        if fault:
            message = f"{_failure_message(type_, raw, fault)} {cost}"
            consent.require_approval(
                ctx.obj, step, message, reason="ResourceFailed", after=ctx.slow_poll
            )
        else:
            fields = ", ".join(type_.immutable_changes(wanted, raw))
            message = f"{type_.subject(raw)} cannot change its {fields}. {cost}"
            consent.require_approval(ctx.obj, step, message)

    def _wait_to_recreate(self, type_: ResourceType, raw: Json, fault: str) -> None:
        """Raise `NotReady` until it is time to recreate a resource that has never worked."""
        if not self.owned.is_of_this_revision(type_, raw):
            return
        message = _failure_message(type_, raw, fault)
        if not _TEMPORARY_FAULT.search(message):
            raise Stalled(
                "ResourceFailed", f"{message} To try again, edit the spec or set {RECONCILE_AT}."
            )
        if (wait := RECREATE_DELAY - (self.ctx.now - creation_time(raw)).total_seconds()) > 0:
            raise Progressing("ResourceFailed", f"{message} It will be made again.", after=wait)

    # Act

    async def _create(
        self, type_: ResourceType, slot: str, wanted: Json, creation_fields: CreationFields | None
    ) -> Json:
        ctx, owned = self.ctx, self.owned
        previous = owned.record_in(slot)
        if unmarked := owned.unmarked.get(slot):
            marker = owned.marker_for(slot, is_imported=bool(previous and previous.imported))
            raise Stalled(
                "MarkerLost",
                f"{type_.subject(unmarked)} no longer shows Ebbtide's marker, and is left alone. "
                f"Delete it, or put this back: {marker}",
                after=ctx.slow_poll,
            )
        if previous and type_.stores_data and not previous.doomed:
            consent.require_approval(
                ctx.obj,
                ("recreate", previous.id),
                f"{type_.subject(wanted)} was deleted outside Ebbtide. "
                "A new one would start empty.",
                reason="ResourceLost",
            )
        more = await creation_fields() if creation_fields else {}
        metadata = {"metadata": wanted["metadata"] | more["metadata"]} if "metadata" in more else {}
        request = type_.creation(more | wanted | metadata)
        # If the old record outlived a crash, the new resource would be taken for somebody's copy.
        if owned.forget(slot):
            await ctx.patch_status()
        with self.reader.creating(type_):
            raw = type_.from_reply((await self.send(request))[type_.field])
        self.reader.record_created(type_, raw)
        record = owned.track(type_, slot, raw)
        record.owner, record.asked = ctx.obj.uid, owned.revision
        if type_.is_asynchronous:
            raise self.waiting_for(request)
        owned.put(type_, slot, raw)
        return raw

    async def send_all(
        self,
        type_: ResourceType,
        raw: Json,
        requests: Iterable[CloudRequest],
        before_outage: BeforeOutage | None = None,
    ) -> bool:
        """Send the requests that change a resource, and return whether there were any.

        For an asynchronous type it sends only the first, and raises `Progressing`.
        """
        sent = False
        try:
            for request in requests:
                if before_outage and type_.disrupts(request):
                    await before_outage()
                if type_.is_asynchronous:
                    await self.start(type_, raw, request)
                await self.send(request)
                sent = True
        except Unchangeable as error:
            raise Stalled(
                "Unchangeable", f"{type_.subject(raw)} {error}. Make the spec match it."
            ) from None
        return sent

    async def start(self, type_: ResourceType, raw: Json, request: CloudRequest) -> None:
        """Send a request whose effect shows later, such as a resize, and raise `Progressing`.

        The cloud may drop such a request in silence, so it is repeated with backoff.
        """
        ctx, last = self.ctx, self.owned.last_sent(type_, raw)
        retry = self.retry_state(request, last)
        if last and retry.seconds_left(RESEND_BACKOFF, ctx.now):
            self.owned.record(type_, raw).sent = last
            if retry.tries == 1:
                raise self.waiting_for(request, age=(ctx.now - last.time).total_seconds() / 10)
            raise Progressing(
                "NoEffect",
                f"OpenStack was asked {retry.tries} times to {request.purpose}, with no effect. "
                "It will be asked again.",
                after=ctx.slow_poll,
            )
        await self.send(request)
        self.owned.record(type_, raw).sent = SentRequest.of(retry.tried(ctx.now))
        raise self.waiting_for(request)

    def retry_state(self, request: CloudRequest, last: SentRequest | None) -> RetryState:
        """Return how often a request was sent since the last edit or request for a retry."""
        request_id = digest(request, self.owned.revision)
        return last.retry_state.for_request(request_id) if last else RetryState(request_id)

    async def remove(self, type_: ResourceType, raw: Json) -> None:
        """Delete a resource that is no longer wanted, unless it was imported and is retained."""
        if self.ctx.obj.is_deleting and self.owned.is_retained(type_, raw):
            await self.release(type_, raw)
        else:
            self.require_approval_if_retained(type_, raw)
            await self.delete(type_, raw)

    def require_approval_if_retained(self, type_: ResourceType, raw: Json) -> None:
        """Raise `ApprovalRequired` unless a resource that the spec has dropped may be deleted."""
        if self.owned.is_retained(type_, raw) and not self.owned.record(type_, raw).doomed:
            message = (
                f"The spec no longer has {type_.describe(raw)}, which was imported and would be "
                "deleted."
            )
            consent.require_approval(self.ctx.obj, ("delete", raw["id"]), message, keep_others=True)

    async def release(self, type_: ResourceType, raw: Json) -> None:
        """Take the marker off a resource, which is then as it was before its import."""
        if type_.marker_of(raw):
            if type_ is not VOLUME:  # Cinder takes metadata even in states that can last for days.
                self.wait_if_busy(type_, raw)
            for request in type_.unmarking(raw):
                await self.send(request)
        self.owned.let_go(type_, raw)

    async def delete(
        self, type_: ResourceType, raw: Json, request: CloudRequest | None = None
    ) -> None:
        """Detach a resource from the object's servers and delete it. Raise until it is gone."""
        if not type_.can_delete_while_busy(raw):
            self.wait_if_busy(type_, raw)
        for server in self.owned.of_type(SERVER):
            if server["id"] in type_.users(raw):
                self.wait_if_busy(SERVER, server)
                await self.start(SERVER, server, SERVER.detachment(server, type_, raw["id"]))
        self.wait_if_attached(type_, raw)
        if not self.owned.is_duplicate(type_, raw):
            # Without this record, the next reconcile would think that somebody else deleted it.
            self.owned.record(type_, raw).doomed = True
            await self.ctx.patch_status()
        await self.send(request := request or type_.deletion(raw))
        if type_.is_asynchronous:
            raise self.waiting_for(request)
        self.owned.drop(type_, raw)

    async def remove_duplicates(self) -> None:
        await self.gather(self.delete(type_, raw) for type_, raw in self.owned.duplicates())

    async def send(self, request: CloudRequest) -> Json:
        """Send one request, and return the reply. Deleting what is already gone is no error."""
        purpose, service, method, path, body, microversion = request
        with self.ctx.translate_errors(f"Cannot {purpose}"):
            try:
                return await self.cloud.request(
                    service, method, path, body, microversion=microversion
                )
            except errors.NotFound:
                if method != "DELETE":
                    raise
                return {}

    # Report

    def waiting_for(self, request: CloudRequest, *, age: float = 0) -> CloudWorking:
        """Return the outcome for a request that the cloud has accepted and not yet carried out."""
        return self.ctx.in_progress(f"OpenStack was asked to {request.purpose}.", age=age)

    async def gather(self, work: Iterable[Awaitable[T]]) -> list[T]:
        """Run the awaitables side by side until all have ended, and then raise the worst error."""

        async def result_of(awaitable: Awaitable[T]) -> T | Exception:
            try:
                with self.ctx.translate_errors("Cannot read the cloud"):
                    return await awaitable
            except Exception as error:  # noqa: BLE001 (it is raised below)
                return error

        async with asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(result_of(each)) for each in work]
        results = [task.result() for task in running]
        if failures := [each for each in results if isinstance(each, Exception)]:
            for failure in failures:
                if isinstance(failure, NotReady) and failure.after is not None:
                    self.ctx.requeue_after(failure.after)
            raise worst(failures)
        return [each for each in results if not isinstance(each, Exception)]


def constant(fields: Json) -> CreationFields:
    """Return creation fields that need no look-up."""

    async def creation_fields() -> Json:
        return fields

    return creation_fields


def _failure_message(type_: ResourceType, raw: Json, fault: str) -> str:
    return f"{type_.subject(raw)} failed: {fault.rstrip('.')}."
