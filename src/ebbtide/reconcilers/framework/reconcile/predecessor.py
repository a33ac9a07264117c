"""This module notices when the operator that an area replaces is still running."""

from dataclasses import replace
from typing import Any

import structlog

from ebbtide.reconcilers.framework.api.permissions import WATCH, Permission
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.leases import LEASES, Lease
from ebbtide.watchers.resources import Json, Key, Resource

log = structlog.get_logger()

#: Anybody can create a Lease in a namespace of their own. It counts only while it is renewed.
LONGEST_DURATION = 60


def lease_permission(lease: str) -> Permission:
    """Return the permission that a `Predecessor` needs to watch the Leases of this name."""
    return Permission(LEASES, WATCH, names=(lease,))


def _read_capped_lease(resource: Resource, raw: Json) -> Lease:
    lease = Lease.from_json(resource, raw)
    return replace(lease, duration=min(lease.duration, LONGEST_DURATION))


class Predecessor:
    """A Predecessor watches the Lease of an operator that an area replaces, to see if it runs."""

    def __init__(self, manager: ManagerContext, *, name: str, lease: str) -> None:
        self._name = name
        self._was_running = False
        self._namespaces = manager.predecessor_namespaces
        self.leases = manager.informer(
            LEASES,
            _read_capped_lease,
            query={"fieldSelector": f"metadata.name={lease}"},
            optional=True,
        )

    def live_lease(self) -> Lease | None:
        """Return the other operator's Lease, if it is live.

        One that was left behind counts as live until this process has watched it run out.
        """
        leases = filter(self._counts, self.leases.store)
        lease = next((lease for lease in leases if lease.remaining()), None)
        if self._was_running != (lease is not None):
            self._was_running = lease is not None
            log.info("holding off" if lease else "no longer holding off", predecessor=self._name)
        return lease

    def handover(self, own: Informer[Any]) -> Watch[Lease]:
        def concerned(old: Lease | None, new: Lease | None) -> list[Key]:
            is_renewal = old and new and old.holder == new.holder
            return [] if is_renewal else [obj.key for obj in own.store]

        return Watch(self.leases, concerned)

    def _counts(self, lease: Lease) -> bool:
        return not self._namespaces or lease.key.namespace in self._namespaces

    def explain(self, lease: Lease) -> str:
        return (
            f"{self._name} holds the Lease {lease.key}, so Ebbtide changes nothing. "
            f"Stop {self._name}, and Ebbtide takes over within {lease.duration:.0f} s. "
            "If it is gone for good, delete the Lease."
        )
