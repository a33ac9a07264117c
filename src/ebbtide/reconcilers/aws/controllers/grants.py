"""This module reconciles NamespaceGrants. The reconciler of each other kind enforces them."""

from ebbtide.reconcilers.aws.grants.admission import GrantAdmission
from ebbtide.reconcilers.aws.grants.models import GrantObject
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext
from ebbtide.reconcilers.framework.reconcile.reconciler import ObjectReconciler
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext


class GrantReconciler(ObjectReconciler[ReconcileContext[GrantObject]]):
    """This reports whether a grant is valid, and how many namespaces it covers."""

    def __init__(self, manager: ManagerContext, admission: GrantAdmission) -> None:
        super().__init__(manager, admission.grants)
        self._namespaces = admission.namespaces

    async def apply(self, ctx: ReconcileContext[GrantObject]) -> str:
        spec = ctx.spec
        covered = sum(spec.covers(each.key.name, each.labels) for each in self._namespaces.store)
        ctx.status.namespace_count = covered
        return f"The grant covers {counted(covered, 'namespace')}."
