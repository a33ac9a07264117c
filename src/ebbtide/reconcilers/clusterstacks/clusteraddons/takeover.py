"""This module fills the inventory of a cluster whose add-ons somebody else has applied.

That is cluster-stack-operator, or Ebbtide itself if the inventory has been removed. The release is
rendered once, to learn the names of its objects. Nothing is written to the workload cluster.
"""

from ebbtide.reconcilers.clusterstacks.api.inventory import AppliedStage, Entry
from ebbtide.reconcilers.clusterstacks.clusteraddons.context import AddonContext
from ebbtide.reconcilers.clusterstacks.clusteraddons.rendering import Renderer
from ebbtide.reconcilers.clusterstacks.clusteraddons.workload import Workload, fields_digest
from ebbtide.reconcilers.clusterstacks.releases.addons import SINGLE_CHART
from ebbtide.reconcilers.clusterstacks.releases.retention import APPLIED, SYNCED
from ebbtide.reconcilers.clusterstacks.releases.stages import INSTALL, UPGRADE
from ebbtide.reconcilers.framework.api.conditions import find_condition
from ebbtide.reconcilers.framework.formats.digests import digest

#: A stage has this source if an unfinished upgrade may or may not have replaced it.
_UNKNOWN = "unknown"


async def take_over(ctx: AddonContext, workload: Workload, renderer: Renderer) -> None:
    """Record the objects of the release that was last applied, or raise `Stalled`."""
    inventory, addons = ctx.inventory, renderer.addons
    on_every_cluster = set(addons.hooks.applied(INSTALL)) & set(addons.hooks.applied(UPGRADE))
    applied = find_condition(ctx.obj.status.conditions, APPLIED)
    is_finished = not ctx.spec.hook and (applied is None or applied.status == "True")
    for name in addons.hooks.applied(INSTALL, UPGRADE):
        entries = [Entry.of(obj) for obj in (await renderer.chart(name)).objects]
        present = [entry for entry in entries if await _observe(workload, entry)]
        if name not in on_every_cluster and len(present) < len(entries):
            # The cluster may never have had this stage, so its absent objects are not missing.
            if present:
                inventory.add(name, present)
            continue
        inventory.add(name, entries)
        inventory.stages[name] = AppliedStage(_UNKNOWN)
        if is_finished:
            values, inputs = digest(await renderer.values(name)), await renderer.inputs(name)
            inventory.stages[name] = AppliedStage(addons.source, values, inputs)
    inventory.source = addons.source if is_finished else ""


async def take_over_listed(ctx: AddonContext, workload: Workload) -> None:
    """Record the objects that the status lists and the inventory lacks.

    cluster-stack-operator lists those of a single chart, as it rendered it with older values.
    """
    known = {each.identity for each in ctx.inventory.objects}
    for each in ctx.obj.status.resources:
        entry = Entry(f"{each.group}/{each.version}".lstrip("/"), each.kind, each.name)
        if (
            each.status == SYNCED
            and entry.identity not in known
            and await _observe(workload, entry)
        ):
            ctx.inventory.add(SINGLE_CHART, [entry])


async def _observe(workload: Workload, entry: Entry) -> bool:
    """Note an object's present fields as the applied ones, and return whether it exists."""
    if live := await workload.find(entry):
        entry.namespace, entry.fields = live["metadata"].get("namespace", ""), fields_digest(live)
    return live is not None
