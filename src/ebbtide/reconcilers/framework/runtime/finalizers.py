"""This module adds and removes a finalizer.

A merge patch replaces the whole list. Each write is tied to the version that was read, so a
finalizer that another controller has just removed gives a `Conflict` and is never put back.
"""

from contextlib import suppress
from typing import TypeVar

from ebbtide.reconcilers.framework.api.objects import AnyObject
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.informer import Informer

ObjectT = TypeVar("ObjectT", bound=AnyObject)


async def add_finalizer(informer: Informer[ObjectT], obj: ObjectT, finalizer: str) -> None:
    if finalizer not in obj.finalizers:
        await informer.patch(obj, {"metadata": {"finalizers": [*obj.finalizers, finalizer]}})


async def remove_finalizer(informer: Informer[ObjectT], obj: ObjectT, finalizer: str) -> None:
    if finalizer in obj.finalizers:
        others = [name for name in obj.finalizers if name != finalizer]
        with suppress(NotFound):
            await informer.patch(obj, {"metadata": {"finalizers": others}})
