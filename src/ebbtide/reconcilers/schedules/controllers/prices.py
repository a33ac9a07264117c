"""This module tells the author of a PriceList, in its status, what it gives a price to."""

from ebbtide.reconcilers.framework.formats.wording import counted, joined
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext
from ebbtide.reconcilers.framework.reconcile.reconciler import ObjectReconciler
from ebbtide.reconcilers.schedules.api.prices import Prices


class PriceListReconciler(ObjectReconciler[ReconcileContext[Prices]]):
    """This only reports. The commands and the portal read a PriceList's spec themselves."""

    async def apply(self, ctx: ReconcileContext[Prices]) -> str:
        spec = ctx.spec
        priced = {
            "CPU": spec.cpu_hour,
            "memory": spec.memory_gib_hour,
            counted(len(spec.resource_hour), "instance type"): spec.resource_hour,
        }
        names = [name for name, price in priced.items() if price]
        return f"It has prices for {joined(names)}." if names else "It has no prices."
