"""Says whether a NamespaceGrant is valid, and how far it reaches. The kinds enforce it."""

from ebbtide.reconcilers.aws.caches import Caches
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.context import Visit
from ebbtide.reconcilers.framework.reconcile.outcomes import Blocked
from ebbtide.reconcilers.framework.runtime.controller import Context, Requeue
from ebbtide.watchers.resources import Key


class GrantReconciler:
    def __init__(self, context: Context, caches: Caches) -> None:
        self._context = context
        self._caches = caches

    async def reconcile(self, key: Key) -> Requeue | None:
        if (grant := self._caches.grants.store.get(key)) is None:
            return None
        visit = Visit(self._context, self._caches.grants, grant, grant.status)

        async def count() -> str:
            if (spec := grant.spec) is None:
                raise Blocked("InvalidSpec", grant.problem)
            covered = sum(spec.covers(n.key.name, n.labels) for n in self._caches.namespaces.store)
            visit.note(namespace_count=covered)
            return f"It covers {counted(covered, 'namespace')}."

        return await visit.run(count)
