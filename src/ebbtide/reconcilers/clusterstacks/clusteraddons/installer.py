"""This module brings a workload cluster's add-ons to those of its release.

An object is in the inventory before it is applied, and leaves it only after it has been deleted.
A stage counts as applied only once all of its objects are. So a crash at any point loses nothing.
"""

from collections.abc import Collection

from ebbtide.reconcilers.clusterstacks.api.inventory import AppliedStage, Entry, Run
from ebbtide.reconcilers.clusterstacks.api.status import ONGOING
from ebbtide.reconcilers.clusterstacks.clusteraddons.context import (
    ACTING,
    AFTER,
    BEFORE,
    DONE,
    EVALUATED,
    STAGES_SKIPPED,
    TEMPLATED,
    AddonContext,
)
from ebbtide.reconcilers.clusterstacks.clusteraddons.pruning import Pruner
from ebbtide.reconcilers.clusterstacks.clusteraddons.rendering import Rendered, Renderer, title
from ebbtide.reconcilers.clusterstacks.clusteraddons.workload import (
    ObjectError,
    Workload,
    fields_digest,
)
from ebbtide.reconcilers.clusterstacks.releases.retention import APPLIED
from ebbtide.reconcilers.clusterstacks.releases.stages import INSTALL, UPGRADE, Stage, Wait
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.wording import joined
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing


class Installer:
    """This does the work of one reconcile. Its methods raise `NotReady` or `ApiError`."""

    def __init__(self, ctx: AddonContext, workload: Workload, renderer: Renderer) -> None:
        self._ctx, self._workload, self._renderer = ctx, workload, renderer
        self._addons, self._inventory = renderer.addons, ctx.inventory
        self._pruner = Pruner(ctx, workload, renderer)

    async def sync(self) -> None:
        """Install or upgrade the add-ons if that is due, and follow changes of their values."""
        inventory, source = self._inventory, self._addons.source
        last_begun = inventory.run.source if inventory.run else inventory.source
        if last_begun != source:
            await self._begin()
        # Changed values are applied first, because a corrected value may end a wait.
        for name in self._addons.hooks.applied(INSTALL, UPGRADE):
            applied = inventory.stages.get(name)
            if applied and applied.source == source and not self._is_still_to_come(name):
                await self._apply(name)
        if run := inventory.run:
            for stage in self._addons.hooks[run.hook]:
                await self._run_stage(run, stage)
        await self._pruner.finish()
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
        await self._pruner.pass_on(lost, name)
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
        # Another release may have overwritten what an earlier attempt at this one had applied.
        self._renderer.forget(*addons.charts)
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
            await (self._apply if stage.action == "apply" else self._pruner.delete_stage)(
                stage.name
            )
            # What a stage has replaced may hold a port that its new Pods are waiting for.
            await self._pruner.prune()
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
                failed.append(self._ctx.note_error(entry, error))
        self._ctx.raise_for(failed, APPLIED, "FailedToApplyObjects", f"Cannot apply {title(name)}")

    def _report_skipped(self) -> None:
        """Name the stages that the cluster lacks, or has from an earlier release."""
        inventory, addons, clauses = self._inventory, self._addons, []
        for name in addons.hooks.only_for_new_clusters:
            if not inventory.has_stage(name):
                clauses.append(f"does not have {name}")
            elif inventory.stages[name].source != addons.source:
                clauses.append(f"keeps an earlier {name} with its earlier values")
        self._ctx.remove_condition(STAGES_SKIPPED)
        if clauses:
            message = (
                f"The release {addons.release} applies some stages only to new clusters, "
                f"so this one {joined(clauses)}."
            )
            self._ctx.set_condition(
                ConditionUpdate(STAGES_SKIPPED, True, "OnlyForNewClusters", message)
            )
