"""Starts the operator once for each of its informers, with that informer's first list failing."""

import asyncio

from tests.support.chaos.team import PATIENCE
from tests.support.servers import proxy as kube
from tests.support.waiting import eventually

#: For how long every other informer is synced while one is not. A wrong write takes milliseconds.
SECONDS_BLIND = 0.3


def informer_of(call):
    return call.path, call.query.get("labelSelector"), call.query.get("fieldSelector")


async def fail_each_in_turn(installation):
    """The replicas must have been stopped. Returns the informers."""
    proxy = installation.proxy

    def watching(since):
        calls = filter(kube.watches(), proxy.calls[since:])
        return {informer_of(call) for call in calls if call.status == 200}

    async def start_without(informer, others):
        since, may_list = len(proxy.calls), asyncio.Event()

        def its_lists(call):
            return kube.lists()(call) and informer_of(call) == informer

        failure = proxy.inject(kube.answer(500), when=its_lists, times=1)
        proxy.inject(kube.before(lambda _: may_list.wait()), when=its_lists, times=1)
        async with installation.operator() as operator:
            await eventually(lambda: failure.hits, timeout=PATIENCE)
            await eventually(lambda: others - watching(since), set(), timeout=PATIENCE)
            await asyncio.sleep(SECONDS_BLIND)
            may_list.set()
            await eventually(lambda: informer in watching(since), timeout=PATIENCE)
            await operator.ready()

    since = len(proxy.calls)
    async with installation.operator() as operator:
        await operator.ready()
        await eventually(operator.passes)
        informers = watching(since)
    for informer in sorted(informers, key=str):
        await start_without(informer, informers - {informer})
    return informers
