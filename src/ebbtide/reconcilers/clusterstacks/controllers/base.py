"""This module holds what the area's four reconcilers have in common."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Generic

from ebbtide.reconcilers.clients.fetches import FetchError
from ebbtide.reconcilers.clusterstacks.api.objects import ClusterStackObject, S, Spec
from ebbtide.reconcilers.clusterstacks.reconcile.context import HAS_SOURCE, ClusterStackContext
from ebbtide.reconcilers.clusterstacks.releases.assets import Assets, BadRelease
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.reconcile.legacy import Visit
from ebbtide.reconcilers.framework.reconcile.outcomes import (
    Stalled,
)
from ebbtide.reconcilers.framework.reconcile.predecessor import Predecessor
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.backoff import jittered
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key

_ISSUE = "IssueWithReleaseAssets"


class ClusterStackBaseReconciler(ABC, Generic[Spec, S]):
    finalizer = Visit.finalizer

    def __init__(
        self,
        manager: ManagerContext,
        settings: ClusterStackSettings,
        informer: Informer[ClusterStackObject[Spec, S]],
        predecessor: Predecessor,
        downloads: Downloads,
    ) -> None:
        self.manager, self.settings, self.downloads = manager, settings, downloads
        self.informer = informer
        self._predecessor = predecessor

    @abstractmethod
    async def work(self, ctx: ClusterStackContext[Spec, S]) -> str:
        """Returns the message of Ready, or raises a `NotReady`."""

    async def reconcile(self, key: Key) -> Requeue | None:
        obj = self.informer.store.get(key)
        if obj is None or (obj.is_deleting and self.finalizer not in obj.finalizers):
            return None
        ctx = ClusterStackContext(self.manager, self.informer, obj, obj.status)
        ctx.finalizer, ctx.poll_period = self.finalizer, self.settings.clusterstacks_poll_period
        if later := await ctx.hold_off(self._predecessor):
            return later
        ctx.requeue_after(jittered(self.settings.clusterstacks_resync_period, 0.1))
        return await ctx.run(partial(self.work, ctx))

    async def assets(
        self, ctx: ClusterStackContext[Spec, S], type_: str, *, with_chart: bool
    ) -> Assets:
        release = ctx.release_name
        with ctx.condition(HAS_SOURCE):
            if self.downloads.problem and not self.downloads.has(release):
                raise Stalled("FailedCreateAssetsClient", self.downloads.problem)
        with ctx.condition(type_):
            try:
                reconcile_at = ctx.obj.reconcile_at
                return await self.downloads.assets(release, reconcile_at, with_chart=with_chart)
            except FetchError as error:
                issue = "ReleaseAssetsNotDownloadedYet" if error.is_transient else _ISSUE
                raise ctx.not_fetched(issue, error) from None
            except BadRelease as error:
                raise ctx.lacking(_ISSUE, f"The release {release} is refused: {error}.") from None
