"""This module finds the add-ons' objects that are not ready, are missing or have been changed."""

from dataclasses import dataclass, field

from ebbtide.reconcilers.clusterstacks.api.inventory import Entry, Inventory
from ebbtide.reconcilers.clusterstacks.api.status import ADDONS_NOT_READY
from ebbtide.reconcilers.clusterstacks.clusteraddons.context import AddonContext
from ebbtide.reconcilers.clusterstacks.clusteraddons.workload import Workload, fields_digest
from ebbtide.reconcilers.clusterstacks.releases.addons import Addons
from ebbtide.reconcilers.clusterstacks.releases.stages import INSTALL, UPGRADE
from ebbtide.reconcilers.framework.api.conditions import DRIFTED, ConditionUpdate
from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT
from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.helm.health.readiness import unreadiness
from ebbtide.watchers.resources import Json

#: An object of these kinds may be deleted once it has run to its end.
_SHORT_LIVED = (("batch", "Job"), ("", "Pod"))


@dataclass
class Health:
    #: Each line names an object, and says why it is not ready.
    unready: list[str] = field(default_factory=list)
    missing: list[Entry] = field(default_factory=list)
    changed: list[Entry] = field(default_factory=list)
    #: Applying these stages again would repair the missing and the changed objects.
    drifted_stages: set[str] = field(default_factory=set)

    @property
    def drift(self) -> list[str]:
        """Return a clause for each object that is no longer as it was applied."""
        return [
            *(f"{each} is missing" for each in self.missing),
            *(f"{each} has been changed" for each in self.changed),
        ]


async def examine(workload: Workload, inventory: Inventory, addons: Addons) -> Health:
    """Read each object of the release's stages from the workload cluster. This runs no Helm."""
    health, stages = Health(), addons.hooks.applied(INSTALL, UPGRADE)
    for entry in inventory.objects:
        if not (own := [name for name in stages if name in entry.stages]):
            continue  # It waits to be pruned.
        live = workload.applied.get(entry.identity) or await workload.find(entry)
        if live is None:
            if entry.identity[:2] not in _SHORT_LIVED:
                health.missing.append(entry)
                health.drifted_stages.add(own[-1])
            continue
        # The names of fields may differ in another version, so the digest would too.
        if live["apiVersion"] == entry.api_version and fields_digest(live) != entry.fields:
            health.changed.append(entry)
            health.drifted_stages.add(own[-1])
        if not _is_test(live) and (summary := unreadiness(live, ())):
            health.unready.append(f"{entry}: {', '.join(summary.message) or 'It is not ready'}")
    return health


def _is_test(live: Json) -> bool:
    """Return whether an object is a test of its chart. It runs too early here, and may fail."""
    return "test" in (live["metadata"].get("annotations") or {}).get("helm.sh/hook", "")


def report(ctx: AddonContext, addons: Addons, found: Health) -> str:
    """Set the condition Drifted, and return Ready's message or raise `NotReady`."""
    ctx.remove_condition(DRIFTED)
    if found.drift:
        message = (
            f"{listing(found.drift)}. To apply the add-ons again, "
            f"give the annotation {RECONCILE_AT} a new value."
        )
        ctx.set_condition(ConditionUpdate(DRIFTED, True, DRIFTED, message))
        if found.missing:
            raise Stalled("ObjectsMissing", message)
    if found.unready:
        message = f"The add-ons are applied, but not ready: {listing(found.unready, limit=3)}."
        raise Progressing(ADDONS_NOT_READY, message, after=ctx.wait)
    objects = counted(len(ctx.inventory.objects), "object")
    return f"The add-ons {addons.version} of {addons.release} are ready, with {objects}."
