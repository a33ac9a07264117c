"""One object's resources in its cloud: observe them, diff each against what is wanted, act.

No service takes an idempotency key, and names repeat. So each resource gets its marker in the very
request that creates it, and every pass begins by reading what carries one.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from math import inf
from typing import NoReturn, TypeVar

from ebbtide.reconcilers.clients.openstack import errors
from ebbtide.reconcilers.clients.openstack.clouds import Cloud
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.reconcile.outcomes import (
    NotReady,
    Progressing,
    Stalled,
    Transient,
)
from ebbtide.reconcilers.openstack.api.common import SentRequest
from ebbtide.reconcilers.openstack.engine.context import CloudWorking, OpenStackContext, Queued
from ebbtide.reconcilers.openstack.engine.index import ProjectIndexes
from ebbtide.reconcilers.openstack.engine.owned import OwnedResources
from ebbtide.reconcilers.openstack.engine.reader import ResourceReader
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

#: Before a request that was accepted, and has had no effect, is sent again.
RESEND_BACKOFF = Backoff(30, 1800)
#: Before a resource that never worked is made again, if its fault may pass.
REBIRTH_SECONDS = 300
_MAY_PASS = re.compile("No valid host|quota|exceed|over a limit", re.IGNORECASE)

T = TypeVar("T")
#: Fields for the creation alone. They are worked out only then, which is what pins a look-up.
CreationFields = Callable[[], Awaitable[Json]]
#: Raises a verdict unless an instance may be taken out of service now.
BeforeOutage = Callable[[], Awaitable[None]]
#: By type, the key of each resource, and its name or what `ebbtide plan` calls it.
ResourcePlan = dict[ResourceType, dict[str, str]]


class ResourceManager:
    def __init__(
        self,
        ctx: OpenStackContext,
        cloud: Cloud,
        project: str,
        marker: Marker,
        indexes: ProjectIndexes,
    ) -> None:
        self.ctx = ctx
        self.cloud = cloud
        self.project = project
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
        """Read these types, and also those of `if_offered` that the cloud has."""

        async def find(type_: ResourceType) -> list[Json]:
            if type_ in types:
                return await self.reader.find_marked(type_, planned.get(type_, {}))
            if await self.cloud.offers(type_.service):
                with suppress(errors.NotFound):  # Neutron may lack the extension.
                    return await self.reader.find_marked(type_, planned.get(type_, {}))
            return []

        sought = list(dict.fromkeys([*types, *if_offered]))
        found = dict(zip(sought, await self.gather(map(find, sought)), strict=True))
        self.owned.sort(SERVER, found.pop(SERVER, []))
        for type_, listed in found.items():
            is_attachable = type_ in (PORT, VOLUME) and (type_ in types or listed)
            if is_attachable and self.owned.of_type(SERVER):
                self.owned.sort(type_, await self.reader.find_attached(type_))
            else:
                self.owned.sort(type_, listed)

    # Diff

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
        """Returns the resource once it is as wanted. Until then it raises a verdict.

        One that `has_data` takes data with it even if it has never worked.
        `before_outage` is awaited ahead of a replacement or a change that interrupts a server.
        """
        owned, slot = self.owned, slot_of(type_.name, key)
        wanted = type_.with_marker(wanted, owned.mark(slot))
        raw = owned.in_slot(type_, slot) or await self._create(type_, slot, wanted, creation_fields)
        self.wait_if_busy(type_, raw)
        if (fault := type_.fault(raw)) or type_.immutable_changes(wanted, raw):
            if fault and type_.never_ready(raw) and not has_data:
                self._check_rebirth(
                    type_, raw, f"{type_.subject(raw)} failed: {fault.rstrip('.')}."
                )
            else:
                self._check_consent(type_, raw, wanted, fault)
            if creation_fields:
                await creation_fields()  # Nothing goes unless its successor's look-ups work.
            if before_outage:
                await before_outage()
            await self.remove(type_, raw)
            raise self.ctx.progress("InProgress", f"{type_.subject(raw)} is being replaced.")
        owned.note(type_, slot, raw, doomed=False)
        if await self.send_all(type_, raw, type_.changes(wanted, raw), before_outage):
            raw = await self.reader.read(type_, raw["id"])
            owned.note(type_, slot, raw, owner=self.ctx.obj.uid)
            owned.put(type_, slot, raw)
        return raw

    def wait_if_busy(self, type_: ResourceType, raw: Json) -> None:
        if state := type_.busy(raw):
            age = self.ctx.now - last_update_time(raw)
            message = f"{type_.subject(raw)} is busy: {state}."
            raise self.ctx.progress("InProgress", message, age=age.total_seconds() / 10)

    def wait_if_used(self, type_: ResourceType, raw: Json) -> None:
        if users := [self.ctx.with_owner(id_, id_) for id_ in type_.users(raw)]:
            message = f"{type_.subject(raw)} is attached to the server {', '.join(users)}."
            raise self.ctx.waiting("InUse", message, age=inf)

    async def _create(
        self, type_: ResourceType, slot: str, wanted: Json, creation_fields: CreationFields | None
    ) -> Json:
        owned = self.owned
        if stray := owned.strays.get(slot):
            raise self.ctx.lacking(
                "MarkerLost",
                f"{type_.subject(stray)} no longer shows Ebbtide's marker, and is left alone. "
                f"Delete it, or put this back: {owned.mark(slot)}",
            )
        record = owned.record_in(slot)
        is_lost = record and type_.stores_data and not record.doomed
        if record and is_lost and (how := self.ctx.lacks_consent("recreate", record.id)):
            message = f"{type_.subject(wanted)} was deleted outside Ebbtide."
            raise Stalled("ResourceLost", f"{message} A new one would start empty. {how}")
        more = await creation_fields() if creation_fields else {}
        metadata = {"metadata": wanted["metadata"] | more["metadata"]} if "metadata" in more else {}
        request = type_.creation(more | wanted | metadata)
        if owned.forget(slot):  # Or, after a crash, the new one would pass for a copy.
            await self.ctx.patch_status()
        with self.reader.creating(type_):
            raw: Json = (await self.send(request))[type_.field]
        self.reader.note_created(type_, raw)
        owned.note(type_, slot, raw, owner=self.ctx.obj.uid, asked=owned.asked)
        if type_.is_asynchronous:
            raise self.asked_to(request)
        owned.put(type_, slot, raw)
        return raw

    def lacks_consent_to_replace(self, type_: ResourceType, raw: Json, wanted: Json) -> str:
        """Return how to approve the replacement, or nothing if it has been approved."""
        fields = type_.immutable_changes(wanted, raw)
        # An approval that came too late for one failure must not count for the next.
        failed_at = self.owned.record(type_, raw).failed_at
        failure = [format_time(failed_at)] if failed_at else []
        return self.ctx.lacks_consent(
            "replace", raw["id"], fields, type_.immutable_values(wanted), *failure
        )

    def _check_consent(
        self, type_: ResourceType, raw: Json, wanted: Json, fault: str | None
    ) -> None:
        if how := self.lacks_consent_to_replace(type_, raw, wanted):
            fields = type_.immutable_changes(wanted, raw)
            subject, loss = type_.subject(raw), type_.lost_if_replaced
            cost = f"Replacing it would lose {loss}. {how}"
            if fault:
                raise self.ctx.lacking(
                    "ResourceFailed", f"{subject} failed: {fault.rstrip('.')}. {cost}"
                )
            raise Stalled(
                "ConsentRequired", f"{subject} cannot change its {', '.join(fields)}. {cost}"
            )

    def _check_rebirth(self, type_: ResourceType, raw: Json, message: str) -> None:
        if not self.owned.is_from_current_request(type_, raw):
            return
        if not _MAY_PASS.search(message):
            raise Stalled(
                "ResourceFailed", f"{message} To try again, edit the spec or set {RECONCILE_AT}."
            )
        if (wait := REBIRTH_SECONDS - (self.ctx.now - creation_time(raw)).total_seconds()) > 0:
            raise Progressing("ResourceFailed", f"{message} It will be made again.", after=wait)

    # Act

    async def send_all(
        self,
        type_: ResourceType,
        raw: Json,
        requests: Iterable[CloudRequest],
        before_outage: BeforeOutage | None = None,
    ) -> bool:
        """Returns whether there were any. For a slow type it sends the first, and raises."""
        sent = False
        try:
            for request in requests:
                if before_outage and type_.disrupts(request):
                    await before_outage()
                if type_.is_asynchronous:
                    await self.begin(type_, raw, request)
                await self.send(request)
                sent = True
        except Unchangeable as error:
            raise Stalled(
                "Unchangeable", f"{type_.subject(raw)} {error}. Make the spec match it."
            ) from None
        return sent

    async def begin(self, type_: ResourceType, raw: Json, request: CloudRequest) -> NoReturn:
        """For work on `raw` that shows later, or fails with no word: a resize, an attachment."""
        owned = self.owned
        last, which = owned.last_sent(type_, raw), digest(request, owned.asked)
        last = last if last and last.request == which else None
        if last and (age := (self.ctx.now - last.time).total_seconds()) < RESEND_BACKOFF.delay(
            last.times
        ):
            owned.remember(type_, raw, sent=last)
            if last.times == 1:
                raise self.asked_to(request, age=age / 10)
            message = (
                f"OpenStack was asked {last.times} times to {request.purpose}, with no effect."
            )
            raise self.ctx.waiting("NoEffect", f"{message} It will be asked again.", age=inf)
        await self.send(request)
        sent = SentRequest(request=which, time=self.ctx.now, times=last.times + 1 if last else 1)
        owned.remember(type_, raw, sent=sent)
        raise self.asked_to(request)

    async def remove(
        self, type_: ResourceType, raw: Json, request: CloudRequest | None = None
    ) -> None:
        """Returns once it is gone."""
        if not type_.can_delete_while_busy(raw):
            self.wait_if_busy(type_, raw)
        for server in self.owned.of_type(SERVER):
            if server["id"] in type_.users(raw):
                self.wait_if_busy(SERVER, server)
                await self.begin(SERVER, server, SERVER.detachment(server, type_, raw["id"]))
        self.wait_if_used(type_, raw)
        if not self.owned.is_twin(type_, raw):
            self.owned.remember(type_, raw, doomed=True)
            await self.ctx.patch_status()  # Or its absence would pass for somebody else's doing.
        await self.send(request := request or type_.deletion(raw))
        if type_.is_asynchronous:
            raise self.asked_to(request)
        self.owned.drop(type_, raw)

    async def remove_twins(self) -> None:
        await self.gather(self.remove(type_, raw) for type_, raw in self.owned.twins())

    async def send(self, request: CloudRequest) -> Json:
        _, service, method, path, body, microversion = request
        with self.translating(f"Cannot {request.purpose}"):
            try:
                return await self.cloud.request(
                    service, method, path, body, microversion=microversion
                )
            except errors.NotFound:
                if method != "DELETE":
                    raise
                return {}

    # Report

    def asked_to(self, request: CloudRequest, *, age: float = 0) -> CloudWorking:
        return self.ctx.progress(
            "InProgress", f"OpenStack was asked to {request.purpose}.", age=age
        )

    @contextmanager
    def translating(self, what: str) -> Iterator[None]:
        """Turns the cloud's errors into verdicts."""
        try:
            yield
        except errors.OpenStackError as error:
            raise verdict_on(error, self.ctx, what) from None

    async def gather(self, work: Iterable[Awaitable[T]]) -> list[T]:
        """Runs them side by side, and lets each finish whatever becomes of the others."""

        async def outcome(awaitable: Awaitable[T]) -> T | Exception:
            try:
                with self.translating("Cannot read the cloud"):
                    return await awaitable
            except Exception as error:  # noqa: BLE001 (it is raised below)
                return error

        async with asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(outcome(each)) for each in work]
        outcomes = [task.result() for task in running]
        if failures := [each for each in outcomes if isinstance(each, Exception)]:
            for failure in failures:
                if isinstance(failure, NotReady) and failure.after is not None:
                    self.ctx.requeue_after(failure.after)
            raise min(failures, key=_urgency)
        return [each for each in outcomes if not isinstance(each, Exception)]


def verdict_on(error: errors.OpenStackError, ctx: OpenStackContext, what: str) -> NotReady:
    message = f"{what}: {str(error).rstrip('.')}."
    match error:
        case errors.Unavailable():
            return Transient("CloudUnavailable", message, after=error.retry_after)
        case errors.BadLogin():
            return Stalled(
                "InvalidCredentials",
                f"The Secret {ctx.obj.identity.name} does not work: {error}.",
            )
        case errors.OverQuota():
            return ctx.waiting("QuotaExceeded", message, age=inf)
        case errors.Conflict() | errors.NotFound():
            return ctx.waiting("Conflict", message, age=inf)
    return Stalled("CloudRefused", message, after=6 * ctx.poll(inf))


def _urgency(error: Exception) -> int:
    """What is no verdict comes first, then what needs a person, and mere progress last."""
    order = (Queued, CloudWorking, Progressing, Transient, Stalled, Exception)
    return -next(rank for rank, kind in enumerate(order) if isinstance(error, kind))
