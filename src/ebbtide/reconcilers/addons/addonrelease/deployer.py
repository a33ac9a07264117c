"""This module brings one Helm release to what its AddonRelease asks for."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ebbtide.reconcilers.addons.addonrelease import inputs, prerequisites
from ebbtide.reconcilers.addons.addonrelease.comparison import hidden_fields
from ebbtide.reconcilers.addons.addonrelease.context import AddonReleaseContext
from ebbtide.reconcilers.addons.addonrelease.inputs import ReleaseInputs
from ebbtide.reconcilers.addons.addonrelease.runner import HelmRunner
from ebbtide.reconcilers.addons.addonrelease.uninstall import uninstall
from ebbtide.reconcilers.addons.api.addonrelease import HelmReleaseSpec
from ebbtide.reconcilers.clients.fetches import FetchError
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.helm.charts.store import Chart, ChartStore
from ebbtide.reconcilers.helm.health import inspection
from ebbtide.reconcilers.helm.health.report import ReleaseHealth
from ebbtide.reconcilers.helm.program import HelmError
from ebbtide.reconcilers.helm.releases import commands, history
from ebbtide.reconcilers.helm.releases.actions import ReleaseAction, next_action
from ebbtide.reconcilers.helm.releases.cluster import WorkloadCluster
from ebbtide.reconcilers.helm.releases.commands import CommandOptions
from ebbtide.reconcilers.helm.releases.history import HelmRevision
from ebbtide.reconcilers.helm.releases.names import ReleaseRef
from ebbtide.reconcilers.helm.releases.redaction import spellings
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Conflict
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Key


@dataclass(frozen=True, kw_only=True)
class Deployer:
    """This installs, upgrades, checks or uninstalls one release, during one reconcile."""

    ctx: AddonReleaseContext
    workload: WorkloadCluster
    #: This is the client of the management cluster.
    management: Client
    charts: ChartStore
    runner: HelmRunner
    #: This returns whether there is an AddonRelease with a key.
    exists: Callable[[Key], Awaitable[bool]]
    #: This says why nothing may be installed or upgraded now, or is None if it may.
    blocker: Progressing | None

    @property
    def _key(self) -> Key:
        return self.ctx.obj.key

    async def deploy(self, wanted: HelmReleaseSpec) -> tuple[ReleaseHealth, bool]:
        """Install or upgrade if needed. Return the health, and whether `blocker` stops a change."""
        resolved = await inputs.gather(self.management, self._key.namespace, self.workload, wanted)
        latest = await self._check_ownership(wanted)
        action = next_action(latest, self._key, resolved.digest, self.ctx.now)
        if self.blocker:
            is_applied = self.ctx.status.release == wanted.release
            is_applied &= latest is not None and latest.status == "deployed"
            if action is not ReleaseAction.NONE and not is_applied:
                raise self.blocker
        else:
            await prerequisites.ensure_namespace(self.workload, self._key.name, wanted)
            await self._move_to(resolved)
            await prerequisites.ensure_copies(self.workload, self._key.name, resolved)
            latest, action = await self._converge(resolved, latest, action), ReleaseAction.NONE
        if latest is None or latest.status != "deployed":
            raise Conflict(f"the release {wanted.release} has changed")
        self.ctx.status.release = wanted.release
        found = await self._examine(resolved, latest)
        how = self.ctx.obj.spec.correct_drift
        if how and how.enabled and found.modified and not self.blocker:
            found = await self._correct(resolved, latest, found)
        return found, action is not ReleaseAction.NONE

    async def remove(self, release: ReleaseRef, *, with_namespace: bool) -> None:
        """Uninstall a release that is this object's, or only give it up under `keepResources`."""
        spec, latest = self.ctx.obj.spec, await self.workload.latest(release)
        if latest and latest.owner != self._key:
            return
        if spec.keep_resources:
            if latest:  # Without the labels, another HelmOp may take it over.
                await self.workload.label(
                    latest, dict.fromkeys(history.owner_labels(self._key, "", 0))
                )
            return
        if latest:
            await uninstall(
                self.ctx,
                self.workload,
                self.runner,
                release=release,
                latest=latest,
                options=_command_options(spec.deployment),
                secrets=await self._secrets(latest),
            )
        await prerequisites.remove_copies(self.workload, self._key.name, release.namespace)
        if with_namespace:
            await prerequisites.remove_namespace(self.workload, release.namespace)

    async def _check_ownership(self, wanted: HelmReleaseSpec) -> HelmRevision | None:
        """Return the release's latest revision, or raise `Stalled` if it may not be taken over."""
        release = wanted.release
        latest = await self.workload.latest(release)
        if latest is None or (owner := latest.owner) == self._key:
            return latest
        advice = "choose another helm.releaseName"
        if owner and (owner.namespace != self._key.namespace or await self.exists(owner)):
            message = f"the release {release} belongs to the AddonRelease {owner}: {advice}"
            raise Stalled("ReleaseConflict", message)
        if latest.status != "uninstalled" and not wanted.take_ownership:
            name, _ = (await self.workload.contents(latest)).chart
            if name != (await self._chart(wanted)).identity[0]:
                message = f"the release {release} is of the chart {name}: {advice}"
                raise Stalled(
                    "ReleaseConflict", f"{message}, or replace it with helm.takeOwnership"
                )
        return latest

    async def _move_to(self, resolved: ReleaseInputs) -> None:
        """Uninstall any release with another name, and record the new name in the status.

        The record comes before the install, so that no crash leaves an unknown release behind.
        """
        wanted, old = resolved.deployment, self.ctx.status.release
        if old == wanted.release:
            return
        await self._chart(wanted)
        if old:  # The old one goes first, as both would claim the same cluster-scoped objects.
            await self._archive(wanted)  # If this failed later, the cluster would have neither.
            await self.remove(old, with_namespace=False)
        status = self.ctx.status
        status.release, status.revision, status.objects = wanted.release, None, []
        await self.ctx.patch_status()

    async def _converge(
        self, resolved: ReleaseInputs, latest: HelmRevision | None, action: ReleaseAction
    ) -> HelmRevision | None:
        """Carry out the action, and return the release's latest revision afterwards."""
        wanted = resolved.deployment
        if latest and action is ReleaseAction.DISCARD:
            # The deletion names the version that was read, as its Helm may have just finished.
            async with self.runner.lock.held(self._key):
                await self.workload.remove(SECRETS, latest.key, latest.uid, latest.resource_version)
            note = f"Revision {latest.number} was left {latest.status}, and is discarded."
            self.ctx.record_event("Recovered", note, warning=True)
            # Some of it may have been applied, so the revision before it proves nothing.
            latest, action = await self._check_ownership(wanted), ReleaseAction.DEPLOY
        if latest and action is ReleaseAction.WAIT:
            message = f"revision {latest.number} of {wanted.release} is {latest.status}"
            raise Progressing("OperationPending", f"{message}, and another program made it")
        if action is ReleaseAction.NONE:
            return latest
        if (
            latest
            and action is ReleaseAction.COMPARE
            and await self._is_as_wanted(resolved, latest)
        ):
            await self._label(latest, resolved)
            if latest.owner != self._key:
                self.ctx.record_event(
                    "Adopted", f"The release {wanted.release} is adopted as it is."
                )
            return latest
        is_new = latest is None or latest.status == "uninstalled"
        # An upgrade adopts objects, but a failed install must not gain that right by a retry.
        is_upgrade = not is_new and self.ctx.status.revision is not None
        number = latest.number + 1 if latest else 1
        rollback = None
        if wanted.atomic and latest and latest.status == "deployed" and latest.is_made_by_operator:
            rollback = self.workload.claiming_rollback(latest, number + 1)
        command = commands.upgrade(
            wanted.release,
            replace(_command_options(wanted), take_ownership=wanted.take_ownership or is_upgrade),
            chart=await self._archive(wanted),
            values=[wanted.values, *(text for text, _ in resolved.layers)],
            labels=history.owner_labels(self._key, resolved.digest, number),
            cluster_scoped=await self.workload.cluster_scoped() if wanted.confined else (),
        )
        if not is_new:
            await prerequisites.remove_copies(
                self.workload, self._key.name, wanted.release.namespace, but=resolved.copies
            )
        try:
            await self.runner.run(
                self.ctx, command, resolved.digest, resolved.secrets, around=rollback
            )
        except HelmError as error:
            raise Stalled("HelmFailed", str(error)) from None
        reason = "Installed" if is_new else "Upgraded"
        self.ctx.record_event(reason, f"The release {wanted.release} is at {wanted.version}.")
        return await self.workload.latest(wanted.release)

    async def _is_as_wanted(self, resolved: ReleaseInputs, latest: HelmRevision) -> bool:
        """Return whether a revision that somebody else made is what an upgrade would make."""
        wanted, actual = resolved.deployment, await self.workload.contents(latest)
        namespaces = {each["metadata"].get("namespace") for each in actual.objects}
        return (
            actual.values == resolved.values
            and (wanted.delete_crd_resources or actual.keeps_crds)
            and (not wanted.confined or namespaces <= {None, wanted.release.namespace})
            and actual.chart == (await self._chart(wanted)).identity
        )

    async def _label(self, revision: HelmRevision, resolved: ReleaseInputs) -> None:
        """Label a revision as this object's own work with these inputs."""
        labels = history.owner_labels(self._key, resolved.digest, revision.number)
        await self.workload.label(revision, labels)

    async def _chart(self, wanted: HelmReleaseSpec) -> Chart:
        reconcile_at = self.ctx.obj.reconcile_at
        try:
            return await self.charts.get(
                self._key.namespace, wanted.source, wanted.version, reconcile_at
            )
        except FetchError as error:
            raise Stalled("ChartUnavailable", str(error), after=error.retry_after) from None

    async def _archive(self, wanted: HelmReleaseSpec) -> Path:
        """Return the chart's file, or raise `Stalled` if Helm must not load its schema."""
        chart = await self._chart(wanted)
        if chart.schema_problem and not wanted.skip_schema_validation:
            message = (
                f"the chart {chart.schema_problem}, and --chart-hosts lets Helm load no schema"
            )
            raise Stalled(
                "SchemaRefused", f"{message} from elsewhere: set helm.skipSchemaValidation"
            )
        return chart.file

    async def _examine(self, resolved: ReleaseInputs, latest: HelmRevision) -> ReleaseHealth:
        objects, wanted = (await self.workload.contents(latest)).objects, resolved.deployment
        secrets = resolved.secrets | await self._secrets(latest)
        self.ctx.status.revision = latest.number
        lifecycle = self.ctx.obj.spec
        return await inspection.examine(
            self.workload,
            wanted.release,
            objects,
            hidden_fields=partial(hidden_fields, patches=lifecycle.diff.compare_patches),
            ignored_conditions=lifecycle.ignore.conditions,
            secrets=secrets,
        )

    async def _secrets(self, latest: HelmRevision) -> set[str]:
        """Return the texts in a revision's values that may come from a Secret.

        They are all that the HelmOp's own values lack, because the Secret may be gone by now.
        """
        last = self.ctx.obj.spec.deployment
        if not (last and any(each.secret_key_ref for each in last.values_from)):
            return set()
        recorded = (await self.workload.contents(latest)).values
        return set(spellings(recorded)) - set(spellings(json.loads(last.values)))

    async def _correct(
        self, resolved: ReleaseInputs, latest: HelmRevision, found: ReleaseHealth
    ) -> ReleaseHealth:
        """Repair drift with a rollback to the present revision, and return the health after it."""
        wanted, how = resolved.deployment, self.ctx.obj.spec.correct_drift
        # A rollback would take an object away from the release that has it now.
        if how is None or any(each.exist for each in found.modified):
            return found
        options = replace(_command_options(wanted), force=how.force)
        command = commands.roll_back(wanted.release, options, latest.number)
        try:
            rollback = self.workload.claiming_rollback(latest, latest.number + 1)
            await self.runner.run(self.ctx, command, "drift", resolved.secrets, around=rollback)
        except HelmError as error:
            await self._undo_failed_rollback(wanted, latest, keep=how.keep_fail_history)
            message = f"drift cannot be corrected: {error}"
            self.ctx.defer_error(Stalled("CorrectionFailed", message))
            return found
        self.ctx.record_event("DriftCorrected", "; ".join(map(str, found.modified[:4])))
        if (repaired := await self.workload.latest(wanted.release)) is None:
            return found
        return await self._examine(resolved, repaired)

    async def _undo_failed_rollback(
        self, wanted: HelmReleaseSpec, good: HelmRevision, *, keep: bool
    ) -> None:
        failed = await self.workload.latest(wanted.release)
        if failed and failed.number > good.number and not keep:
            await self.workload.remove(SECRETS, failed.key, failed.uid)
            # Helm has called the good one superseded, and its own record has to say otherwise.
            await self.workload.reinstate(good)


def _command_options(spec: HelmReleaseSpec | None) -> CommandOptions:
    if spec is None:
        return CommandOptions()
    return CommandOptions(
        timeout_seconds=spec.timeout_seconds,
        wait_for_jobs=spec.wait_for_jobs,
        atomic=spec.atomic,
        force=spec.force,
        take_ownership=spec.take_ownership,
        max_history=spec.max_history,
        skip_schema_validation=spec.skip_schema_validation,
        deletes_crds=spec.delete_crd_resources,
        confined=spec.confined,
    )
