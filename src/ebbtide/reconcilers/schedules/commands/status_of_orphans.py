"""The part of `ebbtide status` about what still sleeps for a schedule that is gone."""

from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from functools import partial

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.schedules.execution.giveback import Transform
from ebbtide.reconcilers.schedules.records.marks import MANAGED_BY, SleepTarget
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.gitops import GITOPS_KINDS, GitOpsObject
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import DAEMON_SETS
from ebbtide.reconcilers.schedules.targets.workloads import WORKLOAD_KINDS, Workload
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden, NotServed
from ebbtide.watchers.resources import Key, Resource
from ebbtide.watchers.selectors import is_label_value

MOST_NAMED = 20


async def lines(
    client: Client, namespace: str, schedules: Collection[Key], *, sees_cluster_schedules: bool
) -> list[str]:
    """Name the objects whose marks lead to none of these schedules."""
    orphans = []
    async for obj in _marked(client, namespace, schedules):
        if obj.claim is None:
            # `kubectl rollout undo` can bring back a DaemonSet's sleep without its labels.
            orphans += [str(obj)] if obj.resource == DAEMON_SETS and obj.is_marked else []
            continue
        if obj.claim.key in schedules:
            continue
        # lightsout's marks have only a name, which may be that of either kind of schedule.
        if not obj.claim.uid and Key(obj.home, obj.claim.name) in schedules:
            continue
        if sees_cluster_schedules or obj.claim.namespace:
            orphans.append(str(obj))
    if not orphans:
        return []
    names = listing(sorted(orphans), limit=MOST_NAMED, separator=", ")
    command = f"ebbtide restore -n {namespace}" if namespace else "ebbtide restore"
    return [
        f"The marks of a schedule that is gone are still on {counted(len(orphans), 'object')}: "
        f"{names}. To wake them, run `{command}`."
    ]


async def _marked(
    client: Client, namespace: str, schedules: Collection[Key]
) -> AsyncIterator[SleepTarget]:
    known = sorted(key.name for key in schedules if not key.namespace and is_label_value(key.name))
    selector = MANAGED_BY + (f",{MANAGED_BY} notin ({','.join(known)})" if known else "")
    kinds: list[tuple[Resource, Transform, str]] = [
        *(
            (kind, Workload.from_json, "" if kind == DAEMON_SETS else selector)
            for kind in WORKLOAD_KINDS
        ),
        *((kind, GitOpsObject.from_json, selector) for kind in GITOPS_KINDS),
        *(
            (kind.resource, partial(CloudTarget.from_json, kind), "")
            for kind in areas.sleeping_kinds()
        ),
    ]
    for resource, transform, labels in kinds:
        for served in resource.versions():
            with suppress(NotServed, Forbidden):
                query = {"labelSelector": labels}
                async for raw in client.items(served, namespace=namespace, query=query):
                    yield transform(served, raw)
                break
