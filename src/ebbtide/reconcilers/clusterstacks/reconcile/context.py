"""What a pass over any of the four reconciled kinds has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import inf
from typing import Any, Generic

from ebbtide.reconcilers.clients.fetches import FetchError
from ebbtide.reconcilers.clusterstacks.api.names import Release
from ebbtide.reconcilers.clusterstacks.api.objects import S, Spec, StackObject
from ebbtide.reconcilers.clusterstacks.api.status import ONGOING
from ebbtide.reconcilers.clusterstacks.releases.assets import Assets, BadRelease
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.api.conditions import STALLED, ConditionUpdate, find_condition
from ebbtide.reconcilers.framework.reconcile.legacy import Visit
from ebbtide.reconcilers.framework.reconcile.outcomes import (
    NotReady,
    Progressing,
    Stalled,
    Transient,
)
from ebbtide.reconcilers.framework.reconcile.predecessor import Predecessor
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.backoff import jittered
from ebbtide.watchers.errors import ApiError, Conflict
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key

HAS_SOURCE = "AssetsClientAPIAvailable"
_ISSUE = "IssueWithReleaseAssets"


class StackContext(Visit[StackObject[Spec, S], S]):
    # A ClusterClass is no use without its image, so an old `ready` must not outlive its proof.
    stays_ready = False

    @property
    def spec(self) -> Spec:
        if self.obj.spec is None:
            raise Stalled("InvalidSpec", self.obj.problem)
        return self.obj.spec

    @property
    def named_after(self) -> Release:
        release = Release.parse(self.obj.key.name)
        if release is None or str(release) != self.obj.key.name:
            raise Stalled("InvalidSpec", "metadata.name: must be like openstack-scs-1-30-v1")
        return release

    @contextmanager
    def judging(self, type_: str) -> Iterator[None]:
        """The condition holds unless the block raises a verdict."""
        try:
            yield
        except NotReady as verdict:
            self.set_condition(ConditionUpdate(type_, False, verdict.reason, verdict.message))
            raise
        self.set_condition(ConditionUpdate(type_, True, "", ""))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """An object of the next level, which admission or a quota may refuse."""
        try:
            yield
        except Conflict:
            raise
        except ApiError as error:
            raise Transient("FailedToCreateOrUpdate", str(error)) from None

    def not_fetched(self, reason: str, error: FetchError) -> NotReady:
        kind = Progressing if error.is_transient else Stalled
        return kind(reason, str(error), after=error.retry_after or self.poll(inf))


def behind(child: StackObject[Any, Any]) -> NotReady:
    """The verdict on the parent of an object that is not ready."""
    name, ready = f"{child.resource.kind} {child.key.name}", child.readiness
    if ready is None or ready.status == "True":
        return Progressing(
            ONGOING, f"{name} is {'going' if child.is_deleting else 'not ready yet'}."
        )
    kind = Stalled if find_condition(child.status.conditions, STALLED) else Progressing
    # The cause is named once, however many levels pass it up.
    is_passed_up = ready.reason == ONGOING
    return kind(ONGOING, ready.message if is_passed_up else f"{name}: {ready.message}")


def worst_first(verdicts: list[NotReady]) -> list[NotReady]:
    return sorted(verdicts, key=lambda verdict: not isinstance(verdict, Stalled))


class StackReconciler(ABC, Generic[Spec, S]):
    finalizer = Visit.finalizer

    def __init__(
        self,
        manager: ManagerContext,
        settings: ClusterStackSettings,
        informer: Informer[StackObject[Spec, S]],
        predecessor: Predecessor,
        downloads: Downloads,
    ) -> None:
        self.manager, self.settings, self.downloads = manager, settings, downloads
        self.informer = informer
        self._predecessor = predecessor

    @abstractmethod
    async def work(self, ctx: StackContext[Spec, S]) -> str:
        """Returns the message of Ready, or raises a `NotReady`."""

    async def reconcile(self, key: Key) -> Requeue | None:
        obj = self.informer.store.get(key)
        if obj is None or (obj.is_deleting and self.finalizer not in obj.finalizers):
            return None
        ctx = StackContext(self.manager, self.informer, obj, obj.status)
        ctx.finalizer, ctx.poll_period = self.finalizer, self.settings.clusterstacks_poll_period
        if later := await ctx.hold_off(self._predecessor):
            return later
        ctx.requeue_after(jittered(self.settings.clusterstacks_resync_period, 0.1))
        return await ctx.run(partial(self.work, ctx))

    async def assets(self, ctx: StackContext[Spec, S], type_: str, *, with_chart: bool) -> Assets:
        release = ctx.named_after
        with ctx.judging(HAS_SOURCE):
            if self.downloads.problem and not self.downloads.has(release):
                raise Stalled("FailedCreateAssetsClient", self.downloads.problem)
        with ctx.judging(type_):
            try:
                reconcile_at = ctx.obj.reconcile_at
                return await self.downloads.assets(release, reconcile_at, with_chart=with_chart)
            except FetchError as error:
                issue = "ReleaseAssetsNotDownloadedYet" if error.is_transient else _ISSUE
                raise ctx.not_fetched(issue, error) from None
            except BadRelease as error:
                raise ctx.lacking(_ISSUE, f"The release {release} is refused: {error}.") from None
