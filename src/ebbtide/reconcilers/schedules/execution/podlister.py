"""Lists Pods where a plan needs to know of them. Times are on the event loop's clock.

They are not watched: a cluster has far more Pods than workloads, they change most while we are
busiest, and only namespaces that sleep or wake matter.
"""

import asyncio
from collections.abc import Iterator, Set
from contextlib import suppress
from math import inf

from ebbtide.reconcilers.schedules.planning.plan import Plan
from ebbtide.reconcilers.schedules.planning.pods import UNFINISHED, Census, transform
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Forbidden
from ebbtide.watchers.kinds import PODS
from ebbtide.watchers.resources import Key

#: No Pod with the usual grace period can be stuck before that.
FIRST_LOOK = 180.0
STUCK_POLL = 300.0
AT_ONCE = 8
#: Writes wait meanwhile, so what is not listed by then is left for the next round.
LONGEST_ROUND = 5.0


class Survey:
    def __init__(self, client: Client, censuses: dict[str, Census]) -> None:
        self._client = client
        self._censuses = censuses
        #: For each schedule, since when each of its namespaces has been of interest.
        self._dark: dict[Key, dict[str, float]] = {}
        self._taken: dict[str, float] = {}

    async def take(self, key: Key, plan: Plan) -> bool:
        """Returns whether anything new was learnt."""
        now = asyncio.get_running_loop().time()
        before = self._dark.get(key, {})
        names = plan.dark.union(plan.pod_ages)
        self.forget(key, but=names)
        self._dark[key] = {name: before.get(name, now) for name in names}
        due = [name for name in names if self._due(key, plan, name) <= now]
        if not due:
            return False
        # What is too old must not pass for an empty namespace.
        found = dict.fromkeys(due, Census(error="the API server has not answered in time"))

        async def work_through(queue: Iterator[str]) -> None:
            for namespace in queue:
                found[namespace] = await self._list(namespace)

        queue = iter(sorted(due, key=self._is_known))
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_ROUND), asyncio.TaskGroup() as tasks:
                for _ in range(min(AT_ONCE, len(due))):
                    tasks.create_task(work_through(queue))
        is_news = not found.items() <= self._censuses.items()
        self._censuses |= found
        self._taken |= dict.fromkeys(found, asyncio.get_running_loop().time())
        return is_news

    def wait(self, key: Key, plan: Plan) -> float:
        due = min(
            (self._due(key, plan, name) for name in (*plan.dark, *plan.pod_ages)), default=inf
        )
        return max(0, due - asyncio.get_running_loop().time())

    def forget(self, key: Key, *, but: Set[str] = frozenset()) -> None:
        for namespace in self._dark.pop(key, {}).keys() - but:
            self._censuses.pop(namespace, None)
            self._taken.pop(namespace, None)

    def _is_known(self, namespace: str) -> bool:
        return namespace in self._censuses and not self._censuses[namespace].error

    def _due(self, key: Key, plan: Plan, namespace: str) -> float:
        if (period := plan.pod_ages.get(namespace)) is not None:
            return self._taken.get(namespace, -inf) + period
        first_look = self._dark.get(key, {}).get(namespace, inf) + FIRST_LOOK
        if (census := self._censuses.get(namespace)) is None or self._taken[namespace] < first_look:
            return first_look
        return self._taken[namespace] + STUCK_POLL if census.ending or census.error else inf

    async def _list(self, namespace: str) -> Census:
        try:
            pods = self._client.items(PODS, namespace=namespace, query=UNFINISHED)
            return Census.of([transform(pod) async for pod in pods])
        except ApiError as error:
            return Census(error=str(error), is_forbidden=isinstance(error, Forbidden))
