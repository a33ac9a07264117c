"""This module defines the cached form of an object that stands for resources in a cloud."""

from ebbtide.reconcilers.framework.api.metadata import is_true
from ebbtide.reconcilers.framework.api.objects import CachedObject, Spec_co, Status_co
from ebbtide.reconcilers.framework.formats.numbers import parse_int32
from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS, POWER, WAKE_ORDER
from ebbtide.reconcilers.power.requests import PowerRequest


class CloudObject(CachedObject[Spec_co, Status_co]):
    """This object has a deletion policy, and may be asked to sleep."""

    @property
    def deletion_policy(self) -> str:
        """Return `spec.deletionPolicy`, which counts even when the rest of the spec is invalid."""
        policy: str = self.raw_spec["deletionPolicy"]
        return policy

    @property
    def power(self) -> str:
        """Return the value of the power annotation, or an empty string."""
        return self.annotations.get(POWER, "")

    @property
    def request(self) -> PowerRequest:
        return PowerRequest.parse(self.power)

    @property
    def wake_order(self) -> int:
        return parse_int32(self.annotations.get(WAKE_ORDER)) or 0

    @property
    def allows_data_loss(self) -> bool:
        return is_true(self.annotations.get(ALLOW_DATA_LOSS))

    @property
    def is_urgent(self) -> bool:
        """Return whether it has been asked to wake and has not yet, as workloads wait for that."""
        return self.power.startswith("awake") and getattr(self.status, "power", "") != self.power
