"""Says whether a NamespaceGrant is valid, and how far it reaches. The kinds enforce it."""

from ebbtide.reconcilers.aws.engine.caches import AwsCaches
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.legacy import Visit
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.resources import Key


class GrantReconciler:
    def __init__(self, manager: ManagerContext, caches: AwsCaches) -> None:
        self._manager = manager
        self._caches = caches

    async def reconcile(self, key: Key) -> Requeue | None:
        if (grant := self._caches.grants.store.get(key)) is None:
            return None
        ctx = Visit(self._manager, self._caches.grants, grant, grant.status)

        async def count() -> str:
            if (spec := grant.spec) is None:
                raise Stalled("InvalidSpec", grant.problem)
            covered = sum(spec.covers(n.key.name, n.labels) for n in self._caches.namespaces.store)
            ctx.note(namespace_count=covered)
            return f"It covers {counted(covered, 'namespace')}."

        return await ctx.run(count)
