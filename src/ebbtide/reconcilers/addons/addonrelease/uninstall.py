"""This module uninstalls a Helm release, and asks for consent to get past what prevents that."""

from collections.abc import Collection

from ebbtide.reconcilers.addons.addonrelease.context import AddonReleaseContext
from ebbtide.reconcilers.addons.addonrelease.runner import HelmRunner
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile import consent
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.helm.program import HelmError
from ebbtide.reconcilers.helm.releases import commands, leftovers
from ebbtide.reconcilers.helm.releases.cluster import WorkloadCluster
from ebbtide.reconcilers.helm.releases.commands import CommandOptions
from ebbtide.reconcilers.helm.releases.history import HelmRevision
from ebbtide.reconcilers.helm.releases.names import ReleaseRef
from ebbtide.reconcilers.helm.releases.redaction import redact


async def uninstall(
    ctx: AddonReleaseContext,
    workload: WorkloadCluster,
    runner: HelmRunner,
    *,
    release: ReleaseRef,
    latest: HelmRevision,
    options: CommandOptions,
    secrets: Collection[str],
) -> None:
    """Uninstall a release, or raise `Stalled` with the cause and the way past it."""
    obj = ctx.obj
    # A hook may be a backup, and an object that stays may be running, so both take consent.
    skip_hooks, leave_objects = ("no-hooks", latest.uid), ("leave-objects", latest.uid)
    if consent.is_approved(obj, leave_objects):
        contents = await workload.contents(latest)
        async with runner.lock.held(obj.key):
            left = await leftovers.delete(workload, release, contents.objects)
            await workload.remove_records(release)
        names = listing([f"{each.kind} {each.key}" for each in left], separator=", ") or "nothing"
        ctx.record_event("Uninstalled", f"The release {release} is uninstalled, and left {names}.")
        return
    hooks = not consent.is_approved(obj, skip_hooks)

    async def explain(failure: str) -> str:
        """Return the cause of a failed run, and the annotation that gets past it, if one does."""
        contents = await workload.contents(latest)
        if failure.startswith(leftovers.DELETION_FAILED):
            async with runner.lock.held(obj.key):
                left = await leftovers.delete(workload, release, contents.objects)
            if left:
                cause = redact(secrets, listing([*map(str, left)], limit=3))
                skipped = ", and skip the post-delete hooks" * ("post-delete" in contents.hooks)
                return (
                    f"{cause}. If you approve it on {obj}, Ebbtide will uninstall the release but "
                    f"leave behind what cannot be deleted{skipped}. "
                    f"{consent.how_to_approve(obj, leave_objects)}"
                )
        elif hooks and not contents.hooks.isdisjoint({"pre-delete", "post-delete"}):
            return (
                f"{failure}. If you approve it on {obj}, Ebbtide will uninstall the release "
                f"without its hooks. {consent.how_to_approve(obj, skip_hooks)}"
            )
        return failure

    try:
        command = commands.uninstall(release, options, hooks=hooks)
        await runner.run(ctx, command, f"uninstall {release} {hooks}", secrets, explain=explain)
    except HelmError as error:
        raise Stalled("HelmFailed", str(error)) from None
    ctx.record_event("Uninstalled", f"The release {release} is uninstalled.")
