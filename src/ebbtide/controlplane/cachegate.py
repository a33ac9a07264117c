"""This module keeps a controller's workers waiting until the caches that it needs can be read."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from ebbtide.watchers.informer import Informer


class CacheGate:
    """This gate is open while every informer is usable.

    When an optional kind's CRD is installed, the gate closes until that kind has been listed.
    """

    def __init__(self, informers: Sequence[Informer[Any]], on_change: Callable[[], None]) -> None:
        """`on_change` is called when any of the informers changes its `cache_state`."""
        self._informers = informers
        self._on_change = on_change
        self._changed = asyncio.Event()
        self._is_released = False
        for informer in informers:
            informer.on_cache_state(self._note_change)

    @property
    def is_open(self) -> bool:
        return all(informer.is_usable for informer in self._informers)

    async def wait(self) -> None:
        while not (self.is_open or self._is_released):
            self._changed.clear()
            await self._changed.wait()

    def release(self) -> None:
        """End every wait for good, because the process is stopping."""
        self._is_released = True
        self._changed.set()

    def _note_change(self) -> None:
        self._changed.set()
        self._on_change()
