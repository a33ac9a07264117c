"""Runs a conversion in memory, and asks the operator's own decisions what its result does."""

from datetime import UTC, datetime

from ebbtide.reconcilers.schedules.migration import kubegreen, reading
from ebbtide.reconcilers.schedules.migration.downscalers import convert as downscalers
from ebbtide.reconcilers.schedules.migration.tools import TOOLS
from tests.support.schedules.world import World

NOW = datetime(2027, 1, 1, tzinfo=UTC)


class Converted:
    def __init__(self, tool, *manifests):
        snapshot = reading.from_manifests(manifests)
        if tool == "kube-green":
            self.result = kubegreen.convert(snapshot, NOW)
        else:
            self.result = downscalers.convert(TOOLS[tool], snapshot, NOW)
        self.said = "\n".join(f"{subject}: {text}" for subject, text in self.result.remarks)
        known = ("Namespace", "Deployment", "StatefulSet", "CronJob", "DaemonSet", "Rollout")
        self.world = World(
            *(each for each in manifests if each["kind"] in known), *self.result.manifests
        )
        for found, metadata in self.result.metadata.items():
            self.world.patch(found.raw, metadata=metadata)
        assert all(self.world.trimmed(each).problem == "" for each in self.result.manifests)

    def scope_of(self, workload):
        cached = self.world.trimmed(workload)
        scopes = self.world.coverage.scopes_in(cached.key.namespace)
        return next((each for each in scopes if cached.is_covered_by(each)), None)

    def hours_of(self, workload):
        """The windows and the zone of the policy that covers it, or None if none does."""
        scope = self.scope_of(workload)
        spec = scope and self.world.coverage.inventory.schedule(scope.claim.key).spec
        return spec and (spec.awake, spec.timezone)

    def sleeping(self, *workloads):
        return [each["metadata"]["name"] for each in workloads if self.scope_of(each)]
