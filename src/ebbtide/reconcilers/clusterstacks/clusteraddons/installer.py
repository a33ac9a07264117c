"""This module brings a workload cluster's add-ons to those of its release.

An object is in the inventory before it is applied, and leaves it only after it has been deleted.
A stage counts as applied only once all of its objects are. So a crash at any point loses nothing.
"""

from collections.abc import Collection, Sequence

from ebbtide.reconcilers.clusterstacks.api.inventory import SKIPPED, AppliedStage, Entry, Run
from ebbtide.reconcilers.clusterstacks.api.status import ONGOING
from ebbtide.reconcilers.clusterstacks.clusteraddons.context import (
    ACTING,
    AFTER,
    BEFORE,
    DELETED,
    DONE,
    EVALUATED,
    STAGES_SKIPPED,
    TEMPLATED,
    AddonContext,
)
from ebbtide.reconcilers.clusterstacks.clusteraddons.rendering import Rendered, Renderer, title
from ebbtide.reconcilers.clusterstacks.clusteraddons.workload import (
    ObjectError,
    Workload,
    fields_digest,
    is_crd,
    is_namespace,
    is_ours,
)
from ebbtide.reconcilers.clusterstacks.releases.retention import APPLIED
from ebbtide.reconcilers.clusterstacks.releases.stages import INSTALL, UPGRADE, Stage, Wait
from ebbtide.reconcilers.framework.api.conditions import UPDATE_HELD, ConditionUpdate
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.wording import counted, joined, listing
from ebbtide.reconcilers.framework.reconcile.consent import ApprovalRequired, require_approval
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.watchers.resources import Json


class Installer:
    """This does the work of one reconcile. Its methods raise `NotReady` or `ApiError`."""

    def __init__(self, ctx: AddonContext, workload: Workload, renderer: Renderer) -> None:
        self._ctx, self._workload, self._renderer = ctx, workload, renderer
        self._addons, self._inventory = renderer.addons, ctx.inventory

    async def sync(self) -> None:
        """Install or upgrade the add-ons if that is due, and follow changes of their values."""
        inventory, source = self._inventory, self._addons.source
        is_due = inventory.source != source or inventory.run is not None
        if is_due and (inventory.run is None or inventory.run.source != source):
            await self._begin()
        # Changed values are applied first, because a corrected value may end a wait.
        for name in self._addons.hooks.applied(INSTALL, UPGRADE):
            applied = inventory.stages.get(name)
            if applied and applied.source == source and not self._is_still_to_come(name):
                await self._apply(name)
        if run := inventory.run:
            for stage in self._addons.hooks[run.hook]:
                await self._run_stage(run, stage)
            await self._drop_lost_stages()
        await self._prune()
        await self._prune_crds()
        inventory.source, inventory.run = source, None
        self._report_skipped()

    async def repair(self, names: Collection[str]) -> None:
        """Apply these stages again, because somebody has asked for that with `reconcile-at`."""
        names = [name for name in self._addons.hooks.applied(INSTALL, UPGRADE) if name in names]
        for name in names:
            self._inventory.stages[name] = AppliedStage(self._addons.source)
        self._inventory.reconcile_at = self._ctx.obj.reconcile_at
        await self._ctx.save()
        for name in names:
            await self._apply(name)

    async def _apply(self, name: str) -> None:
        """Apply a stage, unless it has been applied from the same chart with the same values."""
        applied, source = self._inventory.stages.get(name), self._addons.source
        inputs = await self._renderer.inputs(name)
        if applied and applied.values and (applied.source, applied.inputs) == (source, inputs):
            return
        with self._ctx.condition(TEMPLATED):
            values = digest(await self._renderer.values(name))
            if applied and (applied.source, applied.values) == (source, values):
                applied.inputs = inputs
                return
            rendered = await self._renderer.chart(name)
        entries = self._inventory.add(name, map(Entry.of, rendered.objects))
        kept = {each.identity for each in entries}
        self._inventory.stages[name] = AppliedStage(source)
        self._inventory.note_overwritten(kept, source)
        await self._ctx.save()
        await self._apply_objects(name, rendered, entries)

        lost = [each for each in self._inventory.of_stage(name) if each.identity not in kept]
        await self._pass_on(lost, name)
        for entry in lost:
            entry.stages.remove(name)
        self._inventory.stages[name] = AppliedStage(source, values, inputs)
        await self._ctx.save()
        self._renderer.forget(name)
        self._ctx.record_event("Applied", f"Applied {title(name)} of {self._addons.release}.")

    # The stages of an installation or an upgrade

    async def _begin(self) -> None:
        ctx, addons = self._ctx, self._addons
        hook = UPGRADE if ctx.spec.cluster_stack else INSTALL
        self._inventory.run = Run(addons.source, hook)
        await ctx.save(hook=hook)
        message = f"The add-ons {addons.version} of {addons.release} are being applied."
        ctx.set_condition(ConditionUpdate(APPLIED, False, ONGOING, message))
        ctx.show_progress(addons.hooks)
        await ctx.report(Progressing(ONGOING, message))

    def _is_still_to_come(self, name: str) -> bool:
        """Return whether the run will apply a stage, and has not got past its precondition."""
        run = self._inventory.run
        return run is not None and any(
            run.phases.get(str(stage), BEFORE) == BEFORE
            for stage in self._addons.hooks[run.hook]
            if (stage.name, stage.action) == (name, "apply")
        )

    async def _run_stage(self, run: Run, stage: Stage) -> None:
        """Take a stage from the phase that it has reached to its end."""
        phases, key = run.phases, str(stage)
        if phases.setdefault(key, BEFORE) == BEFORE:
            await self._wait(stage, stage.wait_for_pre_condition, "Pre")
            phases[key] = ACTING
        if phases[key] == ACTING:
            await (self._apply if stage.action == "apply" else self._delete)(stage.name)
            # What a stage has replaced may hold a port that its new Pods are waiting for.
            await self._prune()
            phases[key] = AFTER
        if phases[key] == AFTER:
            await self._wait(stage, stage.wait_for_post_condition, "Post")
            phases[key] = DONE

    async def _wait(self, stage: Stage, wait: Wait, when: str) -> None:
        if not wait.conditions:
            return
        with self._ctx.condition(EVALUATED):
            if why := await self._workload.unmet(wait):
                message = f"The stage {stage.name} waits for its {when.lower()}condition: {why}."
                raise Progressing(f"FailedToEvaluate{when}Condition", message, after=self._ctx.wait)

    async def _apply_objects(self, name: str, rendered: Rendered, entries: list[Entry]) -> None:
        """Apply those of a stage's objects that have not been yet. A failure stops no other."""
        failed = []
        for index, (manifest, entry) in enumerate(zip(rendered.objects, entries, strict=True)):
            try:
                if (applied := rendered.applied.get(index)) is None:
                    live = await self._workload.apply(manifest)
                    applied = live["metadata"].get("namespace", ""), fields_digest(live)
                    rendered.applied[index] = applied
                entry.api_version = manifest["apiVersion"]
                entry.namespace, entry.fields = applied
            except ObjectError as error:
                failed.append(self._note_error(entry, error))
        self._raise_for(failed, APPLIED, "FailedToApplyObjects", f"Cannot apply {title(name)}")

    async def _delete(self, name: str) -> None:
        """Delete what a stage's chart renders with its default values.

        Namespaces are spared, and so is what another stage has applied for the cluster to keep.
        """
        inventory, source = self._inventory, self._addons.source
        spared = {
            entry.identity
            for other in self._addons.hooks.applied(INSTALL)
            if other != name and inventory.stages.get(other, AppliedStage()).source == source
            for entry in inventory.of_stage(other)
        }
        with self._ctx.condition(TEMPLATED):
            rendered = await self._renderer.chart(name, with_values=False)
        doomed, failed = [], []
        for manifest in reversed(rendered.objects):
            try:
                if not (is_namespace(entry := Entry.of(manifest)) or entry.identity in spared):
                    doomed.append((entry, await self._workload.find_rendered(manifest)))
            except ObjectError as error:
                failed.append(self._note_error(entry, error))
        self._raise_for(failed, DELETED, "FailedToDeleteObjects", f"Cannot delete {title(name)}")
        self._require_consent([live for entry, live in doomed if live and is_crd(entry)])
        await self._pass_on(self._inventory.of_stage(name), name)
        # The stage is dropped first, or a change of its values could apply it again after a crash.
        self._inventory.drop_stage(name)
        self._inventory.note_overwritten({entry.identity for entry, _ in doomed}, source)
        await self._ctx.save()
        await self._delete_objects(doomed)
        self._renderer.forget(name)

    async def _drop_lost_stages(self) -> None:
        """Drop the stages that the cluster has from an earlier release, and this one lacks."""
        inventory, hooks = self._inventory, self._addons.hooks
        skipped = [
            n
            for n in hooks.only_for_new_clusters
            if not inventory.stages.get(n, AppliedStage()).source
        ]
        for name in [n for n in inventory.stages if n not in hooks.applied(INSTALL, UPGRADE)]:
            lost = inventory.of_stage(name)
            await self._pass_on(lost, name)
            # A skipped stage may be their replacement, so they stay until it has been applied.
            unclaimed = [each for each in lost if each.stages == [name]]
            for other in skipped:
                inventory.add(other, unclaimed)
            inventory.drop_stage(name)
        inventory.stages |= {name: AppliedStage(SKIPPED) for name in skipped}

    def _report_skipped(self) -> None:
        """Name the stages that the cluster has from an earlier release, or does not have at all."""
        self._ctx.remove_condition(STAGES_SKIPPED)
        if names := [
            name
            for name in self._addons.hooks.only_for_new_clusters
            if (applied := self._inventory.stages.get(name))
            and applied.source != self._addons.source
        ]:
            message = (
                f"The release {self._addons.release} applies {joined(names)} only to new clusters. "
                "This cluster keeps what it had, and changes of the values do not reach that."
            )
            self._ctx.set_condition(
                ConditionUpdate(STAGES_SKIPPED, True, "OnlyForNewClusters", message)
            )

    # Pruning

    async def _pass_on(self, lost: Sequence[Entry], stage: str) -> None:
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

    async def _prune(self) -> None:
        """Delete the objects that no stage renders any more, except for CRDs."""
        await self._delete_objects(await self._left_over(crds=False))

    async def _prune_crds(self) -> None:
        """Delete the CRDs that no stage renders any more, once somebody has agreed to that."""
        self._ctx.remove_condition(UPDATE_HELD)
        doomed = await self._left_over(crds=True)
        try:
            self._require_consent([live for _, live in doomed if live])
        except ApprovalRequired as held:
            # A CRD that stays does no harm, so the add-ons are ready and an upgrade goes on.
            self._ctx.set_condition(ConditionUpdate(UPDATE_HELD, True, held.reason, held.message))
        else:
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
        failed, deleted = [], []
        for entry, live in doomed:
            try:
                if live:
                    await self._workload.delete(live)
                    deleted.append(entry)
                self._inventory.remove(entry.identity)
            except ObjectError as error:
                failed.append(self._note_error(entry, error))
        if deleted:
            self._ctx.record_event("Deleted", f"Deleted {listing(deleted, separator=', ')}.")
        self._raise_for(failed, DELETED, "FailedToDeleteObjects", "Cannot delete")

    # Errors

    def _note_error(self, entry: Entry, error: ObjectError) -> str:
        self._ctx.errors[entry.identity] = str(error)
        return f"{entry}: {error}"

    def _raise_for(self, failed: Sequence[str], condition: str, reason: str, summary: str) -> None:
        if failed:
            with self._ctx.condition(condition):
                # A custom resource fails until its CRD is served, so the first retry comes soon.
                message = f"{summary}: {listing(failed, limit=3)}."
                raise Stalled(reason, message, after=self._ctx.wait)
