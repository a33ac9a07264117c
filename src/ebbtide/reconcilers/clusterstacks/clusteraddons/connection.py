"""This module connects to workload clusters, such that those that do not answer delay no other."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from ebbtide.reconcilers.clusterstacks.api.objects import ClusterSummary
from ebbtide.reconcilers.clusterstacks.api.status import CONTROL_PLANE_NOT_READY
from ebbtide.reconcilers.clusterstacks.clusteraddons.context import CLUSTER_READY, AddonContext
from ebbtide.reconcilers.clusterstacks.clusteraddons.workload import Workload
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.helm.releases.cluster import WorkloadCache, WorkloadCluster
from ebbtide.reconcilers.helm.releases.connection import read_kubeconfig, translate_workload_errors
from ebbtide.reconcilers.helm.settings import WorkloadSettings
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Unreachable
from ebbtide.watchers.resources import Key

#: A cluster has this many seconds to say that it is ready.
PROBE_TIMEOUT = 10.0
#: At most this many workers wait for the clusters that did not answer last time.
MOST_PROBES = 32

#: The reasons of a failed connection become those that cluster-stack-operator gives, if it has one.
_CONNECTION_REASONS = {
    CONTROL_PLANE_NOT_READY: CONTROL_PLANE_NOT_READY,
    "CredentialsNotFound": CONTROL_PLANE_NOT_READY,
    "ClusterUnavailable": CONTROL_PLANE_NOT_READY,
    "InvalidCredentials": "InvalidCredentials",
    "RequestRefused": "RequestRefused",
}


class Connections:
    def __init__(self, management: Client, settings: WorkloadSettings) -> None:
        self.probing = ConcurrencyLimit(MOST_PROBES)
        self._management, self._settings = management, settings
        self._unanswered: set[Key] = set()

    def forget(self, key: Key) -> None:
        self._unanswered.discard(key)

    @asynccontextmanager
    async def connected(
        self, ctx: AddonContext, cluster: ClusterSummary
    ) -> AsyncIterator[Workload]:
        """Connect to the workload cluster for the block, and raise its errors as outcomes."""
        try:
            if not cluster.is_initialized:
                raise Progressing(
                    CONTROL_PLANE_NOT_READY, "its control plane is not initialized yet"
                )
            kubeconfig = await read_kubeconfig(self._management, self._settings, cluster.key)
            with translate_workload_errors(self._management, cluster.key):
                async with kubeconfig.connected() as client:
                    await self._probe(ctx.key, client)
                    ctx.set_condition(ConditionUpdate(CLUSTER_READY, True, "", ""))
                    # Discovery is not kept, as an upgrade of Kubernetes removes versions.
                    yield Workload(WorkloadCluster(client, cluster.uid, WorkloadCache()))
        except NotReady as outcome:
            if outcome.reason not in _CONNECTION_REASONS:
                raise
            reason = _CONNECTION_REASONS[outcome.reason]
            message = f"The workload cluster {cluster.key.name} cannot be used: {outcome.message}."
            with ctx.condition(CLUSTER_READY):
                wait = ctx.wait if cluster.is_initialized else None
                raise type(outcome)(reason, message, after=wait) from None

    async def _probe(self, key: Key, client: Client) -> None:
        """Raise `ApiError` unless a cluster is ready, or `Busy` if it is not its turn."""
        with self.probing.slot("unanswered", key) if key in self._unanswered else nullcontext():
            self._unanswered.add(key)
            try:
                async with asyncio.timeout(PROBE_TIMEOUT):
                    await client.check_ready()
            except TimeoutError:
                raise Unreachable("its API server did not answer in time") from None
            except ApiError as error:
                if "[+]" not in str(error):
                    raise
                # The answer lists every check, and is cut before the one that failed.
                raise ApiError("its API server answers /readyz with an error") from None
            self._unanswered.discard(key)
