"""This module deletes the objects that a release no longer has, and runs its `delete` stages."""

from collections.abc import Sequence

from ebbtide.reconcilers.clusterstacks.api.inventory import Entry
from ebbtide.reconcilers.clusterstacks.clusteraddons.context import (
    DELETED,
    TEMPLATED,
    AddonContext,
)
from ebbtide.reconcilers.clusterstacks.clusteraddons.rendering import Renderer, title
from ebbtide.reconcilers.clusterstacks.clusteraddons.workload import (
    ObjectError,
    Workload,
    is_crd,
    is_namespace,
    is_ours,
)
from ebbtide.reconcilers.clusterstacks.releases.stages import INSTALL, UPGRADE
from ebbtide.reconcilers.framework.api.conditions import UPDATE_HELD, ConditionUpdate
from ebbtide.reconcilers.framework.formats.wording import counted, joined, listing
from ebbtide.reconcilers.framework.reconcile.consent import (
    CONSENT_REQUIRED,
    ApprovalRequired,
    require_approval,
)
from ebbtide.watchers.resources import Json


class Pruner:
    """This does the deletions of one reconcile. Its methods raise `NotReady` or `ApiError`."""

    def __init__(self, ctx: AddonContext, workload: Workload, renderer: Renderer) -> None:
        self._ctx, self._workload, self._renderer = ctx, workload, renderer
        self._addons, self._inventory = renderer.addons, ctx.inventory

    async def delete_stage(self, name: str) -> None:
        """Delete what a stage's chart renders with its default values.

        Namespaces are spared, and so are the objects of the stages that the cluster keeps.
        """
        inventory, source, hooks = self._inventory, self._addons.source, self._addons.hooks
        # A stage that the run has yet to apply is not among these, as it creates its objects anew.
        staying = [
            other
            for other in hooks.applied(INSTALL)
            if other != name and inventory.has_stage(other)
            if inventory.stages[other].source == source or other in hooks.only_for_new_clusters
        ]
        spared = {entry.identity for other in staying for entry in inventory.of_stage(other)}
        with self._ctx.condition(TEMPLATED):
            rendered = await self._renderer.chart(name, with_values=False)
        doomed, failed = [], []
        for manifest in reversed(rendered.objects):
            try:
                if not (is_namespace(entry := Entry.of(manifest)) or entry.identity in spared):
                    doomed.append((entry, await self._workload.find_rendered(manifest)))
            except ObjectError as error:
                failed.append(self._ctx.note_error(entry, error))
        self._ctx.raise_for(
            failed, DELETED, "FailedToDeleteObjects", f"Cannot delete {title(name)}"
        )
        self._require_consent([live for entry, live in doomed if live and is_crd(entry)])
        await self.pass_on(self._inventory.of_stage(name), name)
        self._inventory.drop_stage(name)
        self._inventory.note_overwritten({entry.identity for entry, _ in doomed}, source)
        await self._delete_objects(doomed)
        self._renderer.forget(name)

    async def finish(self) -> None:
        """Prune all that the release lacks. A step that needs consent is only reported."""
        held = []
        for step in self._drop_lost_stages, self.prune, self._prune_crds:
            try:
                await step()
            except ApprovalRequired as error:
                held.append(error.message)
        self._ctx.remove_condition(UPDATE_HELD)
        if held:
            # An object that stays does no harm, so the add-ons are ready and an upgrade goes on.
            self._ctx.set_condition(ConditionUpdate(UPDATE_HELD, True, CONSENT_REQUIRED, held[0]))

    async def _drop_lost_stages(self) -> None:
        """Drop the stages that the cluster has from an earlier release, and this one lacks."""
        inventory, hooks = self._inventory, self._addons.hooks
        lost = inventory.stages.keys() - hooks.applied(INSTALL, UPGRADE)
        doomed = [
            each for each in inventory.objects if each.stages and lost.issuperset(each.stages)
        ]
        absent = [name for name in hooks.only_for_new_clusters if not inventory.has_stage(name)]
        if doomed and absent:
            # If a CNI has been replaced for new clusters only, pruning it would leave none.
            names = listing(doomed, separator=", ")
            message = (
                f"The release {self._addons.release} no longer has {names}. That has not been "
                f"pruned, as its replacement may be {joined(absent)}, which only new clusters get."
            )
            require_approval(self._ctx.obj, ("prune", sorted(e.identity for e in doomed)), message)
        for name in sorted(lost):
            await self.pass_on(inventory.of_stage(name), name)
            inventory.drop_stage(name)

    async def pass_on(self, lost: Sequence[Entry], stage: str) -> None:
        """Give the objects that a stage has lost to any other stage that now renders them.

        That other stage may come later in the run, or may be applied only to new clusters.
        """
        inventory, run = self._inventory, self._inventory.run
        if not any(each.stages == [stage] for each in lost):
            return
        for name in self._addons.hooks.applied(run.hook if run else INSTALL, INSTALL):
            applied = inventory.stages.get(name)
            if name != stage and not (applied and applied.source == self._addons.source):
                with self._ctx.condition(TEMPLATED):
                    objects = (await self._renderer.chart(name)).objects
                theirs = {Entry.of(obj).identity for obj in objects}
                if moved := [each for each in lost if each.identity in theirs]:
                    inventory.add(name, moved)

    async def prune(self) -> None:
        """Delete the objects that no stage renders any more, except for CRDs."""
        await self._delete_objects(await self._left_over(crds=False))

    async def _prune_crds(self) -> None:
        """Delete the CRDs that no stage renders any more, or raise `ApprovalRequired`."""
        doomed = await self._left_over(crds=True)
        self._require_consent([live for _, live in doomed if live])
        await self._delete_objects(doomed)

    async def _left_over(self, *, crds: bool) -> list[tuple[Entry, Json | None]]:
        """Return what to prune, and forget Namespaces and objects that are gone or not ours."""
        doomed: list[tuple[Entry, Json | None]] = []
        for entry in reversed(self._inventory.left_over):
            if is_crd(entry) == crds:
                live = None if is_namespace(entry) else await self._workload.find(entry)
                if live and is_ours(live):
                    doomed.append((entry, live))
                else:
                    self._inventory.remove(entry.identity)
        return doomed

    def _require_consent(self, crds: Sequence[Json]) -> None:
        if crds:
            names = joined(sorted(crd["metadata"]["name"] for crd in crds))
            message = (
                f"The release {self._addons.release} removes {counted(len(crds), 'CRD')}: {names}. "
                "Deleting a CRD deletes all of its objects."
            )
            step = "delete CRDs", sorted(crd["metadata"]["uid"] for crd in crds)
            require_approval(self._ctx.obj, step, message)

    async def _delete_objects(self, doomed: Sequence[tuple[Entry, Json | None]]) -> None:
        if doomed:
            # After a crash, a stage that was dropped only in memory would still count as applied.
            await self._ctx.save()
        failed, deleted = [], []
        for entry, live in doomed:
            try:
                if live:
                    await self._workload.delete(live)
                    deleted.append(entry)
                self._inventory.remove(entry.identity)
            except ObjectError as error:
                failed.append(self._ctx.note_error(entry, error))
        if deleted:
            self._ctx.record_event("Deleted", f"Deleted {listing(deleted, separator=', ')}.")
        self._ctx.raise_for(failed, DELETED, "FailedToDeleteObjects", "Cannot delete")
