"""This module lists Pods where a plan needs them. Its times are on the event loop's clock.

Pods are not watched. A cluster has far more Pods than workloads, they change most while the
operator is busiest, and only namespaces that sleep or wake matter.
"""

import asyncio
from collections.abc import Iterator, Set
from contextlib import suppress
from math import inf

from ebbtide.reconcilers.power.nodes import first_pod_on, list_nodes
from ebbtide.reconcilers.schedules.planning.plan import Plan
from ebbtide.reconcilers.schedules.planning.pods import UNFINISHED, PodSummary, transform
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Forbidden
from ebbtide.watchers.kinds import PODS
from ebbtide.watchers.resources import Key

#: Stuck Pods are first looked for after this long, as none with the usual grace is stuck sooner.
FIRST_LOOK = 180.0
STUCK_POLL = 300.0
AT_ONCE = 8
#: Writes wait for the lists, so what is not listed within this time is left for the next round.
LONGEST_ROUND = 5.0


class PodLister:
    """This keeps the summaries of Pods in the inventory as fresh as each plan needs them."""

    def __init__(self, client: Client, summaries: dict[str, PodSummary]) -> None:
        self._client = client
        self._summaries = summaries
        #: This says, for each schedule, since when each of its namespaces has been of interest.
        self._of_interest_since: dict[Key, dict[str, float]] = {}
        self._taken: dict[str, float] = {}

    async def refresh(self, key: Key, plan: Plan) -> bool:
        """List the Pods that are due, and return whether any summary has changed."""
        now = asyncio.get_running_loop().time()
        before = self._of_interest_since.get(key, {})
        names = plan.scaled_down.union(plan.pod_ages)
        self.forget(key, but=names)
        self._of_interest_since[key] = {name: before.get(name, now) for name in names}
        due = [name for name in names if self._due(key, plan, name) <= now]
        if not due:
            return False
        # What is too old must not pass for an empty namespace.
        found = dict.fromkeys(due, PodSummary(error="the API server has not answered in time"))

        async def work_through(queue: Iterator[str]) -> None:
            for namespace in queue:
                found[namespace] = await self._list(namespace)

        queue = iter(sorted(due, key=self._is_known))
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_ROUND), asyncio.TaskGroup() as tasks:
                for _ in range(min(AT_ONCE, len(due))):
                    tasks.create_task(work_through(queue))
        is_news = not found.items() <= self._summaries.items()
        self._summaries |= found
        self._taken |= dict.fromkeys(found, asyncio.get_running_loop().time())
        return is_news

    def wait(self, key: Key, plan: Plan) -> float:
        """Return the seconds until some namespace's Pods are due to be listed."""
        due = min(
            (self._due(key, plan, name) for name in (*plan.scaled_down, *plan.pod_ages)),
            default=inf,
        )
        return max(0, due - asyncio.get_running_loop().time())

    def forget(self, key: Key, *, but: Set[str] = frozenset()) -> None:
        for namespace in self._of_interest_since.pop(key, {}).keys() - but:
            self._summaries.pop(namespace, None)
            self._taken.pop(namespace, None)

    def _is_known(self, namespace: str) -> bool:
        return namespace in self._summaries and not self._summaries[namespace].error

    def _due(self, key: Key, plan: Plan, namespace: str) -> float:
        if (period := plan.pod_ages.get(namespace)) is not None:
            return self._taken.get(namespace, -inf) + period
        first_look = self._of_interest_since.get(key, {}).get(namespace, inf) + FIRST_LOOK
        if (summary := self._summaries.get(namespace)) is None or self._taken[
            namespace
        ] < first_look:
            return first_look
        return self._taken[namespace] + STUCK_POLL if summary.ending or summary.error else inf

    async def _list(self, where: str) -> PodSummary:
        """Sum up a namespace's Pods, or find one Pod on the Nodes that have a label."""
        try:
            if "=" in where:
                pod = await first_pod_on(self._client, await list_nodes(self._client, where))
                return PodSummary(running=(str(pod.key),) if pod else ())
            pods = self._client.items(PODS, namespace=where, query=UNFINISHED)
            return PodSummary.of([transform(pod) async for pod in pods])
        except ApiError as error:
            return PodSummary(error=str(error), is_forbidden=isinstance(error, Forbidden))
