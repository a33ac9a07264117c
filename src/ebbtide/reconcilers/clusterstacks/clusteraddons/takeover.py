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


async def take_over(ctx: AddonContext, workload: Workload, renderer: Renderer | None) -> None:
    """Record the objects of the release that was last applied, which `renderer` renders.

    Without a renderer, only the objects that the status lists are known.
    """
    inventory = ctx.inventory
    # cluster-stack-operator lists the objects of a single chart, as the values were at that time.
    for each in ctx.obj.status.resources:
        entry = Entry(f"{each.group}/{each.version}".lstrip("/"), each.kind, each.name)
        if each.status == SYNCED and await _observe(workload, entry):
            inventory.add(SINGLE_CHART, [entry])
    if renderer is None:
        return

    addons = renderer.addons
    deleted = {stage.name for stage in addons.hooks.upgrade if stage.action == "delete"}
    expected = set(addons.hooks.applied(INSTALL)) - deleted
    is_unfinished = bool(ctx.spec.hook) or (
        (applied := find_condition(ctx.obj.status.conditions, APPLIED)) and applied.status != "True"
    )
    for name in addons.hooks.applied(INSTALL, UPGRADE):
        entries = [Entry.of(obj) for obj in (await renderer.chart(name)).objects]
        present = [entry for entry in entries if await _observe(workload, entry)]
        # Whether the cluster has the other stages depends on whether it was ever upgraded.
        if name in expected or present:
            inventory.add(name, entries)
            if not is_unfinished:
                values = digest(await renderer.values(name))
                inventory.stages[name] = AppliedStage(
                    addons.source, values, await renderer.inputs(name)
                )
    inventory.source = "" if is_unfinished else addons.source


async def _observe(workload: Workload, entry: Entry) -> bool:
    """Note an object's present fields as the applied ones, and return whether it exists."""
    if live := await workload.find(entry):
        entry.namespace, entry.fields = live["metadata"].get("namespace", ""), fields_digest(live)
    return live is not None
