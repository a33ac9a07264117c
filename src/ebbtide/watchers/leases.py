"""This module defines the cached form of a Lease."""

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
    #: This process first saw the record at this time on the event loop's clock. The holder's clock
    #: may be wrong, so `renew_time` is never compared with this one.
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
        """Return the seconds for which the holder may still act, if it never renews."""
        if not self.holder:
            return 0
        return max(0, self.observed_at + self.duration - asyncio.get_running_loop().time())
