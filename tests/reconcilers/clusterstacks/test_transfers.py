"""Transfers run outside any reconcile, and keep their errors for it."""

import asyncio
from types import SimpleNamespace

import pytest

from ebbtide.reconcilers.clusterstacks.images.glance import Glance
from ebbtide.reconcilers.clusterstacks.images.transfers import Transfers


def glance(download):
    return Glance(SimpleNamespace(download=download), "project")


async def test_any_error_of_a_transfer_is_raised_once_to_its_own_object():
    async def download(id_, take):
        take({"good": b""}[id_])

    async with asyncio.TaskGroup() as tasks:
        transfers = Transfers(tasks, None)
        for id_ in "bad", "good":
            assert transfers.hash("a", glance(download), {"id": id_}, "md5") is None
    assert transfers.hash("a", glance(download), {"id": "good"}, "md5").startswith("d41d8")
    with pytest.raises(KeyError, match="bad"):
        transfers.hash("a", glance(download), {"id": "bad"}, "md5")


async def test_one_namespaces_slow_transfers_delay_no_other():
    started, done = [], asyncio.Event()

    async def download(id_, take):
        started.append(id_)
        if id_ == "b1":
            done.set()
        await done.wait()

    async with asyncio.timeout(30), asyncio.TaskGroup() as tasks:
        transfers = Transfers(tasks, None)
        for id_ in "a1", "a2", "a3", "b1":
            transfers.hash(id_[0], glance(download), {"id": id_}, "md5")
    assert started == ["a1", "b1", "a2", "a3"]
