"""This module adds OpenStack's errors to the reconcile context of an OpenStackNodeImageRelease."""

from collections.abc import Iterator
from contextlib import contextmanager

from ebbtide.reconcilers.clusterstacks.api.objects import CachedNodeImage
from ebbtide.reconcilers.clusterstacks.reconcile.context import ClusterStackContext
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.runtime.errors import AuthError, ClientError, TransientError

CLOUD_AVAILABLE = "CloudAvailable"
CLOUD_NOT_SET = "CloudNotSet"


class NodeImageContext(ClusterStackContext[CachedNodeImage]):
    """This is one reconcile of an OpenStackNodeImageRelease."""

    @contextmanager
    def cloud_errors_as(self, reason: str) -> Iterator[None]:
        """Raise an OpenStack error of the block as an outcome with the reason of this step."""
        try:
            yield
        except AuthError as error:
            # This can come in any step, because a token outlives the password that got it.
            message = f"The Secret {self.obj.secret.name} does not work: {error}."
            self.set_condition(ConditionUpdate(CLOUD_AVAILABLE, False, CLOUD_NOT_SET, message))
            raise Stalled(CLOUD_NOT_SET, message) from None
        except ClientError as error:
            verb = "is unavailable" if isinstance(error, TransientError) else "refuses"
            outcome = self.outcome_of(error, f"OpenStack {verb}")
            outcome.reason = reason
            raise outcome from None
