"""This module holds what the area's reconcilers have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from ebbtide.reconcilers.clients.fetches import FetchError
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.reconcile.context import ClusterStackContext
from ebbtide.reconcilers.clusterstacks.releases.assets import Assets, BadRelease
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.reconcile.predecessor import Predecessor
from ebbtide.reconcilers.framework.reconcile.reconciler import FINALIZER, ObjectReconciler
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.informer import Informer

HAS_SOURCE = "AssetsClientAPIAvailable"
NO_SOURCE = "FailedCreateAssetsClient"
_BAD_ASSETS = "IssueWithReleaseAssets"

ContextT = TypeVar("ContextT", bound=ClusterStackContext[Any])


class ClusterStackBaseReconciler(ObjectReconciler[ContextT]):
    """This reconciles one of the area's kinds, all of which read releases."""

    # Even a kind that never adds it declares a finalizer. Without one, `apply` would run during a
    # foreground deletion, and create again the children that the garbage collector deletes.
    finalizer = FINALIZER

    def __init__(
        self,
        manager: ManagerContext,
        settings: ClusterStackSettings,
        informer: Informer[Any],
        predecessor: Predecessor,
        downloads: Downloads,
    ) -> None:
        super().__init__(
            manager,
            informer,
            poll_period=settings.clusterstacks_poll_period,
            resync_period=settings.clusterstacks_resync_period,
            predecessor=predecessor,
        )
        self.settings = settings
        self.downloads = downloads

    def new_context(self, obj: Any) -> ContextT:
        return cast(ContextT, ClusterStackContext(self.options, obj))

    async def read_assets(self, ctx: ContextT, condition: str, *, with_chart: bool) -> Assets:
        """Return the release that the object is named after, and report that in `condition`."""
        release = ctx.release_name
        with self.reading(ctx, release, condition):
            return await self.downloads.assets(release, ctx.obj.reconcile_at, with_chart=with_chart)

    @contextmanager
    def reading(self, ctx: ContextT, release: ReleaseName, condition: str) -> Iterator[None]:
        """Set `condition` to whether the block could read a release. If not, raise `NotReady`."""
        with ctx.condition(HAS_SOURCE):
            if self.downloads.problem and not self.downloads.has(release):
                raise Stalled(NO_SOURCE, self.downloads.problem)
        with ctx.condition(condition):
            try:
                yield
            except FetchError as error:
                reason = "ReleaseAssetsNotDownloadedYet" if error.is_transient else _BAD_ASSETS
                raise ctx.outcome_of_fetch(reason, error) from None
            except BadRelease as error:
                message = f"The release {release} is refused: {error}."
                raise ctx.stalled(_BAD_ASSETS, message) from None
