"""This module names what still sleeps for a schedule that is gone, in `ebbtide status`."""

from collections.abc import AsyncIterator, Collection
from contextlib import suppress

from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.schedules.api.rules import resource_of
from ebbtide.reconcilers.schedules.planning.target import SleepTarget, TargetKind
from ebbtide.reconcilers.schedules.records.marks import MANAGED_BY
from ebbtide.reconcilers.schedules.targets.registry import target_kinds
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden, NotServed
from ebbtide.watchers.formats.selectors import is_label_value
from ebbtide.watchers.resources import Key, Resource

MOST_NAMED = 20


async def lines(
    client: Client, namespace: str, schedules: Collection[Key], *, unread: Collection[Resource]
) -> list[str]:
    """Name the objects whose marks lead to none of these schedules, nor to an `unread` kind."""
    orphans = []
    async for kind, obj in _candidates(client, namespace, schedules):
        if obj.claim is None:
            orphans += [str(obj)] if kind.may_lose_label and obj.is_marked else []
            continue
        if obj.claim.key in schedules:
            continue
        # lightsout's marks have only a name, which may be that of either kind of schedule.
        if not obj.claim.uid and Key(obj.home, obj.claim.name) in schedules:
            continue
        if resource_of(obj.claim.key) not in unread:
            orphans.append(str(obj))
    if not orphans:
        return []
    names = listing(sorted(orphans), limit=MOST_NAMED, separator=", ")
    command = f"ebbtide restore -n {namespace}" if namespace else "ebbtide restore"
    return [
        f"The marks of a schedule that is gone are still on {counted(len(orphans), 'object')}: "
        f"{names}. To wake them, run `{command}`."
    ]


async def _candidates(
    client: Client, namespace: str, schedules: Collection[Key]
) -> AsyncIterator[tuple[TargetKind, SleepTarget]]:
    """Yield the targets that may be orphans, narrowed by a label selector where one can be."""
    known = sorted(key.name for key in schedules if not key.namespace and is_label_value(key.name))
    selector = MANAGED_BY + (f",{MANAGED_BY} notin ({','.join(known)})" if known else "")
    for kind in (each for each in target_kinds() if not each.follows_workload):
        query = {"labelSelector": selector if kind.has_label and not kind.may_lose_label else ""}
        for served in kind.resource.versions():
            with suppress(NotServed, Forbidden):
                async for raw in client.items(served, namespace=namespace, query=query):
                    # A cluster-scoped kind is listed whole.
                    if namespace in ("", (obj := kind.transform(served, raw)).namespace):
                        yield kind, obj
                break
