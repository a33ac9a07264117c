"""This module takes over resources that something else made, once a person has seen the cost.

An import reads the resources, previews a reconcile on them, and asks for approval. It then claims
them in the status, and ends. The next reconcile treats them like any others, and so marks them.
"""

from contextlib import suppress
from typing import NoReturn

from ebbtide.reconcilers.clients.openstack.errors import NotFound
from ebbtide.reconcilers.framework.api.metadata import ADOPT
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile import consent
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.openstack.api.common import PendingImport
from ebbtide.reconcilers.openstack.engine.context import SLOW_POLLS_AFTER_REFUSAL
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.preview import Preview
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager
from ebbtide.reconcilers.openstack.resources.base import ResourceType
from ebbtide.reconcilers.openstack.resources.markers import slot_of
from ebbtide.reconcilers.openstack.resources.neutron import FLOATING_IP
from ebbtide.watchers.resources import Json

#: The status lists this many changes of an import, each cut to this many characters.
MOST_CHANGES, LONGEST_CHANGE = 200, 1000


class Import:
    """This collects the resources of one import, and asks for its approval."""

    def __init__(self, resources: ResourceManager, look_up: Lookups) -> None:
        self._resources = resources
        self._ctx = resources.ctx
        self.preview = Preview(resources)
        self.look_up = look_up.on(self.preview)
        self.reader = self.preview.reader
        self._included: dict[str, tuple[ResourceType, Json]] = {}

    async def include_by_id(self, type_: ResourceType, key: str, id_: str) -> Json:
        """Read the resource that an `importId` names, include it, and return it."""
        if (raw := await _find(type_, id_, self.preview)) is None:
            raise Stalled(
                "ImportNotFound",
                f"The project has no {type_.name} {id_}. Correct importId, or remove it to create "
                f"a new {type_.name}.",
                after=self._ctx.slow_poll,
            )
        self.include(type_, key, raw)
        return raw

    def include(self, type_: ResourceType, key: str, raw: Json) -> None:
        """Include a resource as the one for a key of the spec, or raise `NotReady`."""
        slot = slot_of(type_.name, key)
        if self._resources.owned.record_in(slot):
            return  # The object already has a resource for this key, such as a retained volume.
        self._refuse_if_owned(type_, raw)
        if (type_, raw["id"]) in ((t, other["id"]) for t, other in self._included.values()):
            raise self._refusal(f"The spec would import {type_.describe(raw)} twice.")
        if obstacle := type_.import_obstacle(raw):
            raise self._refusal(f"{type_.subject(raw)} cannot be imported: {obstacle}.")
        self.preview.wait_if_busy(type_, raw)
        self._included[slot] = type_, raw
        self.preview.owned.claim(type_, slot, raw["id"], is_imported=True)

    async def include_floating_ip(self, key: str, port_id: str) -> None:
        """Include the floating IP that leads to a port, if there is one."""
        for raw in (await self.reader.matching(FLOATING_IP, port_id=port_id))[:1]:
            self.include(FLOATING_IP, key, raw)

    async def finish(self) -> NoReturn:
        """Report what the preview has found, and claim the resources if that is approved."""
        ctx, preview = self._ctx, self.preview
        # The parts of a preview run side by side, so their order would change the hash.
        changes, included = sorted(preview.changes), sorted(self._included.items())
        what = listing([type_.describe(raw) for type_, raw in self._included.values()])
        if preview.harmful:
            raise self._refusal(
                f"An import replaces and interrupts nothing, but this one would "
                f"{_shortened(sorted(preview.harmful))}. Make the spec match what exists, and edit "
                "it after the import."
            )
        preview.ctx.raise_deferred_error()
        step = "import", [(slot, raw["id"]) for slot, (_, raw) in included], changes
        if not consent.is_approved(ctx.obj, step):
            ctx.status.pending_import = PendingImport(
                changes=[line[:LONGEST_CHANGE] for line in changes[:MOST_CHANGES]],
                approval=consent.hash_of(ctx.obj, step),
            )
        effect = "change nothing but Ebbtide's markers"
        if changes:
            effect = f"add Ebbtide's markers, and {_shortened(changes)}"
        message = f"This imports {what}. It would {effect}."
        consent.require_approval(
            ctx.obj, step, message, reason="ImportPending", after=self._recheck
        )
        self._wait_for_references()
        for slot, (type_, raw) in included:
            self._resources.owned.claim(type_, slot, raw["id"], is_imported=True)
        await ctx.patch_status()
        ctx.record_event("Imported", f"Imported {what}.")
        raise ctx.in_progress("The imported resources are being marked.")

    def _wait_for_references(self) -> None:
        """Raise `Progressing` until the objects that the spec refers to have been imported.

        No preview follows the claim, so whatever changed during a later wait would be undone.
        """
        for kind, name in sorted(self.look_up.pending_imports):
            if kind != self._ctx.obj.resource.kind:  # Two security groups may name each other.
                message = f"The import is approved, and waits for that of the {kind} {name}."
                raise Progressing("ReferenceNotReady", message, after=self._recheck)

    @property
    def _recheck(self) -> float:
        """Return how soon to look at the cloud again, which may change while a person decides."""
        return SLOW_POLLS_AFTER_REFUSAL * self._ctx.slow_poll

    def _refuse_if_owned(self, type_: ResourceType, raw: Json) -> None:
        ctx, marker = self._ctx, type_.marker_of(raw)
        if marker or ctx.is_claimed_by_another(type_.name, raw["id"]):
            subject = ctx.with_owner(type_.subject(raw), raw["id"])
            cure = ""
            if marker and type_.can_be_updated:
                cure = f" If that object no longer exists, remove {type_.describe_marker(marker)}."
            raise Stalled(
                "OwnedElsewhere",
                f"{subject} already belongs to an object of Ebbtide's, and is left alone.{cure}",
                after=ctx.slow_poll,
            )

    def _refusal(self, message: str) -> Stalled:
        return Stalled("ImportRefused", message, after=self._recheck)


async def is_due(
    type_: ResourceType, key: str, id_: str | None, resources: ResourceManager
) -> bool:
    """Return whether the resource that an `importId` names has yet to be imported."""
    if id_ is None or not resources.owned.is_new(type_, key):
        return False
    # Once an imported resource has been replaced, the field names one that is gone.
    return id_ not in resources.ctx.status.imported or bool(await _find(type_, id_, resources))


async def refuse_other_id(
    type_: ResourceType, key: str, id_: str | None, resources: ResourceManager
) -> None:
    """Raise `Stalled` if an `importId` names another resource than the one that the object has.

    The spec was then written for that other resource, so none of it may be applied.
    """
    ours = resources.owned.get(type_, key)
    if id_ and ours and ours["id"] != id_ and await _find(type_, id_, resources):
        raise Stalled(
            "ImportRefused",
            f"importId names the {type_.name} {id_}, but the object already has {ours['id']}, so "
            "the spec is not applied. Undo the edit, and import with an object of another name.",
            after=resources.ctx.slow_poll,
        )


async def refuse_namesakes(
    type_: ResourceType, names: list[str], resources: ResourceManager
) -> None:
    """Raise `Stalled` if an object is to adopt what Ebbtide did not make.

    Adoption takes only what carries a marker, so the object would make a second of each name.
    """
    owned = resources.owned
    if not (names and resources.ctx.obj.adopts) or owned.of_type(type_) or owned.recorded(type_):
        return
    found = sorted(
        f"{raw['name']} ({raw['id']})"
        for raw in await resources.reader.search(type_, **type_.project_query(resources.project))
        if raw["name"] in names and type_.marker_of(raw) is None
    )
    if found:
        raise Stalled(
            "NothingToAdopt",
            f"Ebbtide did not make the {type_.name} {listing(found, separator=', ')}, so there is "
            f"nothing to adopt. To import it, set importId to its ID. To create another of the "
            f"same name, remove the annotation {ADOPT}.",
            after=resources.ctx.slow_poll,
        )


async def _find(type_: ResourceType, id_: str, resources: ResourceManager) -> Json | None:
    """Return the project's own resource with this ID. Other projects may share theirs with it."""
    with suppress(NotFound):
        raw = await resources.reader.read(type_, id_)
        if type_.is_in_project(raw, resources.project):
            return raw
    return None


def _shortened(lines: list[str]) -> str:
    return listing([line[:LONGEST_CHANGE] for line in lines])
