"""This module holds the state of one reconcile of a ClusterAddon, and saves its inventory."""

from collections.abc import Sequence
from functools import cached_property

from ebbtide.reconcilers.clusterstacks.api.addon_models import StageStatus
from ebbtide.reconcilers.clusterstacks.api.inventory import INVENTORY, Entry, Identity, Inventory
from ebbtide.reconcilers.clusterstacks.api.objects import CachedAddon
from ebbtide.reconcilers.clusterstacks.api.stack_models import AppliedObject
from ebbtide.reconcilers.clusterstacks.reconcile.context import ClusterStackContext
from ebbtide.reconcilers.clusterstacks.releases.retention import NOT_SYNCED, SYNCED
from ebbtide.reconcilers.clusterstacks.releases.stages import Hooks
from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.framework.api.status import merge_patch
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.watchers.resources import Json

# These are cluster-stack-operator's conditions and phases.
CLUSTER_READY = "ClusterReady"
CONFIG_VALID = "ClusterAddonConfigValidated"
CHART_FOUND = "HelmChartFound"
TEMPLATED = "HelmChartTemplated"
EVALUATED = "EvaluatedCEL"
DELETED = "HelmChartDeleted"
#: This condition is Ebbtide's own.
STAGES_SKIPPED = "StagesSkipped"

PENDING = "Pending"
BEFORE = "waitingForPreCondition"
ACTING = "applyingOrDeleting"
AFTER = "waitingForPostCondition"
DONE = "done"


class AddonContext(ClusterStackContext[CachedAddon]):
    """This is one reconcile of a ClusterAddon."""

    @cached_property
    def inventory(self) -> Inventory:
        """Return the inventory, which `save` writes. Raise `Stalled` if it cannot be read."""
        if (text := self.obj.annotations.get(INVENTORY)) is None:
            return Inventory(version=1)
        try:
            return Inventory.parse(text)
        except ValueError as error:
            message = (
                f"The annotation {INVENTORY} cannot be read: {error}. "
                "Remove it, and the operator rebuilds it from the release."
            )
            raise Stalled("InvalidInventory", message) from None

    @cached_property
    def errors(self) -> dict[Identity, str]:
        """Return why each object could not be applied or deleted in this reconcile."""
        return {}

    @property
    def wait(self) -> float:
        """Return how long to wait for the workload cluster, which grows while it is not ready."""
        ready = find_condition(self.obj.status.conditions, READY)
        since = ready.last_transition_time if ready and ready.status != "True" else self.now
        return self.poll((self.now - since).total_seconds())

    def note_error(self, entry: Entry, error: Exception) -> str:
        """Keep an object's error for the status, and return it as a line for `raise_for`."""
        self.errors[entry.identity] = str(error)
        return f"{entry}: {error}"

    def raise_for(self, failed: Sequence[str], condition: str, reason: str, summary: str) -> None:
        """Set a condition to False and raise `Stalled`, if any object has failed."""
        if failed:
            with self.condition(condition):
                # A custom resource fails until its CRD is served, so the first retry comes soon.
                raise Stalled(reason, f"{summary}: {listing(failed, limit=3)}.", after=self.wait)

    async def save(self, **spec: str | Json | None) -> None:
        """Write the inventory and these fields of the spec in one request, if any has changed."""
        changed = merge_patch({name: self.obj.raw_spec.get(name) for name in spec}, spec)
        text = self.inventory.as_text()
        if changed or text != self.obj.annotations.get(INVENTORY):
            patch = {"metadata": {"annotations": {INVENTORY: text}}, "spec": changed}
            informer = self._options.informer
            # The reconcile goes on with the new generation, which would otherwise be a conflict.
            raw = await informer.patch(self._latest(), patch)
            self.obj = informer.transform(informer.resource, raw)

    def show_progress(self, hooks: Hooks) -> None:
        """Copy the inventory's objects, and the phases of the stages that run, to the status."""
        run = self.inventory.run
        self.status.stages = (
            [
                StageStatus(
                    name=each.name, action=each.action, phase=run.phases.get(str(each), PENDING)
                )
                for each in hooks[run.hook]
            ]
            if run
            else []
        )
        self.status.resources = [
            AppliedObject(
                group=each.identity.group,
                version=each.api_version.rpartition("/")[2],
                kind=each.kind,
                namespace=each.namespace,
                name=each.name,
                status=SYNCED if each.fields and each.identity not in self.errors else NOT_SYNCED,
                error=self.errors.get(each.identity, ""),
            )
            for each in self.inventory.objects
        ]
