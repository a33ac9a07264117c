"""This module finds out what a reconcile would change, without changing anything."""

from collections.abc import Iterable

from ebbtide.reconcilers.openstack.engine.resource_manager import (
    BeforeOutage,
    CreationFields,
    ResourceManager,
)
from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType, Unchangeable
from ebbtide.reconcilers.openstack.resources.markers import slot_of
from ebbtide.watchers.resources import Json

#: This stands for the ID of a resource that would be created.
NEW = "new"


class Preview(ResourceManager):
    """This lists the requests that a kind would send, in place of sending them.

    The kind's own code runs on it, so the list cannot differ from what a reconcile does.
    """

    is_preview = True

    def __init__(self, real: ResourceManager) -> None:
        ctx = real.ctx.for_preview()
        super().__init__(ctx, real.cloud, real.project, real.marker, real.indexes)
        #: Each line completes the sentence "It would ...".
        self.changes: list[str] = []
        #: These changes would replace a resource or interrupt a server, or are impossible.
        self.harmful: list[str] = []

    def record_replacement(self, type_: ResourceType, raw: Json, fields: Iterable[str]) -> None:
        """Record that only a new resource could have these fields as the spec says."""
        self.harmful.append(f"replace {type_.describe(raw)} to change its {', '.join(fields)}")

    async def members_of(self, pool: Json) -> list[Json]:
        return [] if pool["id"] == NEW else await super().members_of(pool)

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
        wanted = self.owned.with_marker(type_, key, wanted)
        if (raw := self.owned.get(type_, key)) is None:
            if creation_fields:
                await creation_fields()
            self.changes.append(f"create {type_.describe(wanted)}")
            raw = {**type_.placeholder, **wanted, "id": NEW}
            self.owned.put(type_, slot_of(type_.name, key), raw)
        elif fields := type_.immutable_changes(wanted, raw):
            self.record_replacement(type_, raw, fields)
        else:
            await self.send_all(type_, raw, type_.changes(wanted, raw))
        return raw

    async def send_all(
        self,
        type_: ResourceType,
        raw: Json,
        requests: Iterable[CloudRequest],
        before_outage: BeforeOutage | None = None,
    ) -> bool:
        try:
            for request in requests:
                await self.start(type_, raw, request)
        except Unchangeable as error:
            self.harmful.append(f"have to change a volume that {error}")
        return False

    async def start(self, type_: ResourceType, raw: Json, request: CloudRequest) -> None:
        if line := type_.explain(request, raw):
            (self.harmful if type_.disrupts(request) else self.changes).append(line)

    async def send(self, request: CloudRequest) -> Json:
        raise AssertionError(f"a preview must not {request.purpose}")
