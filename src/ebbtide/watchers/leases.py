"""A Lease as one observer sees it."""

import asyncio
from dataclasses import dataclass, field
from typing import Self

from ebbtide.watchers.resources import Json, Object, Resource, identity

LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease")


@dataclass(frozen=True, slots=True, kw_only=True)
class Lease(Object):
    holder: str
    duration: float
    transitions: int
    renew_time: str = field(compare=False)
    #: When we first saw this record, on the event loop's clock. The holder's clock may be
    #: wrong, so `renew_time` is never compared with ours.
    observed_at: float = field(compare=False)

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        spec = raw.get("spec", {})
        return cls(
            **identity(resource, raw),
            holder=spec.get("holderIdentity") or "",
            duration=spec.get("leaseDurationSeconds") or 0,
            transitions=spec.get("leaseTransitions") or 0,
            renew_time=spec.get("renewTime") or "",
            observed_at=asyncio.get_running_loop().time(),
        )

    def remaining(self) -> float:
        """Seconds for which the holder may still act, if it never renews."""
        if not self.holder:
            return 0
        return max(0, self.observed_at + self.duration - asyncio.get_running_loop().time())
