"""This module adds to the reconcile context what all of the area's kinds need."""

from collections.abc import Iterator
from contextlib import contextmanager

from ebbtide.reconcilers.clients.fetches import FetchError
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.reconcile.context import Object_co, ReconcileContext
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled


class ClusterStackContext(ReconcileContext[Object_co]):
    """This is one reconcile of an object of the area, which has a condition for each step."""

    @property
    def stays_ready(self) -> bool:
        """Return false, because a class must not be offered while its image may be gone."""
        return False

    @property
    def release_name(self) -> ReleaseName:
        """Return the release that the object is named after, or raise `Stalled`."""
        release = ReleaseName.parse(self.obj.key.name)
        if release is None or str(release) != self.obj.key.name:
            raise Stalled("InvalidSpec", "metadata.name: must be like openstack-scs-1-30-v1")
        return release

    @contextmanager
    def condition(self, type_: str) -> Iterator[None]:
        """Set a condition to True after the block, or to False if the block raises `NotReady`."""
        try:
            yield
        except NotReady as outcome:
            self.set_condition(ConditionUpdate(type_, False, outcome.reason, outcome.message))
            raise
        self.set_condition(ConditionUpdate(type_, True, "", ""))

    def stalled(self, reason: str, message: str) -> Stalled:
        """Return a `Stalled` outcome that is polled slowly, because no watch reports the fix."""
        return Stalled(reason, message, after=self.slow_poll)

    def outcome_of_fetch(self, reason: str, error: FetchError) -> NotReady:
        """Return the outcome for a failed download, with a requeue for the next attempt."""
        outcome = Progressing if error.is_transient else Stalled
        return outcome(reason, str(error), after=error.retry_after or self.slow_poll)
