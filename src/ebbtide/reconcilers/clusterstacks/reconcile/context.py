"""What a pass over any of the four reconciled kinds has in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import Any

from ebbtide.reconcilers.clients.fetches import FetchError
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.objects import ClusterStackObject, S, Spec
from ebbtide.reconcilers.clusterstacks.api.status import ONGOING
from ebbtide.reconcilers.framework.api.conditions import STALLED, ConditionUpdate, find_condition
from ebbtide.reconcilers.framework.reconcile.legacy import Visit
from ebbtide.reconcilers.framework.reconcile.outcomes import (
    NotReady,
    Progressing,
    Stalled,
    Transient,
)
from ebbtide.watchers.errors import ApiError, Conflict

HAS_SOURCE = "AssetsClientAPIAvailable"


class ClusterStackContext(Visit[ClusterStackObject[Spec, S], S]):
    # A ClusterClass is no use without its image, so an old `ready` must not outlive its proof.
    stays_ready = False

    @property
    def spec(self) -> Spec:
        if self.obj.spec is None:
            raise Stalled("InvalidSpec", self.obj.problem)
        return self.obj.spec

    @property
    def release_name(self) -> ReleaseName:
        release = ReleaseName.parse(self.obj.key.name)
        if release is None or str(release) != self.obj.key.name:
            raise Stalled("InvalidSpec", "metadata.name: must be like openstack-scs-1-30-v1")
        return release

    @contextmanager
    def condition(self, type_: str) -> Iterator[None]:
        """The condition holds unless the block raises a verdict."""
        try:
            yield
        except NotReady as outcome:
            self.set_condition(ConditionUpdate(type_, False, outcome.reason, outcome.message))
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


def waiting_for(child: ClusterStackObject[Any, Any]) -> NotReady:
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


def worst_first(outcomes: list[NotReady]) -> list[NotReady]:
    return sorted(outcomes, key=lambda outcome: not isinstance(outcome, Stalled))
