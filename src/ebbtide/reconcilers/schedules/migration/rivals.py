"""This module finds the schedules that exist already, and would win over a converted policy."""

from collections import defaultdict
from contextlib import suppress

from ebbtide.reconcilers.framework.commands.manifests import as_stored
from ebbtide.reconcilers.schedules.api.kinds import SCHEDULE_KINDS
from ebbtide.reconcilers.schedules.api.policies import ClusterSleepPolicy, SleepPolicy
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.migration.conversion import Conversion
from ebbtide.reconcilers.schedules.migration.objects import Snapshot
from ebbtide.reconcilers.schedules.planning.coverage import precedence, why_it_wins
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import NotServed
from ebbtide.watchers.namespaces import NAMESPACES
from ebbtide.watchers.resources import Json, Key, key_of

#: A policy that has yet to be created is younger than any other.
_NOT_YET_CREATED = {"creationTimestamp": "8999-01-01T00:00:00Z"}


async def remark_on_rivals(client: Client, snapshot: Snapshot, conversion: Conversion) -> None:
    """Name each schedule that would govern in a policy's place, and keep the old tool's objects."""
    existing = defaultdict[str, list[Schedule]](list)
    for model in SCHEDULE_KINDS:
        with suppress(NotServed):
            async for raw in client.items(model.resource):
                schedule = Schedule.from_json(model, raw)
                existing[schedule.key.namespace].append(schedule)
    # One cluster-wide policy may govern a thousand namespaces, and is parsed once.
    manifests = {key_of(each): each for each in conversion.governing.values()}
    policies, lost = {key: _as_schedule(each) for key, each in manifests.items()}, set()
    for namespace, manifest in conversion.governing.items():
        found, ours = snapshot.get(NAMESPACES, Key("", namespace)), policies[key_of(manifest)]
        labels = found.labels if found else None
        choosers = (
            s for s in existing[""] if s.rules and s.rules.namespaces.includes(namespace, labels)
        )
        rivals = [each for each in (*existing[namespace], *choosers) if not each.is_deleting]
        if (winner := min([*rivals, ours], key=precedence)).id != ours.id:
            lost.add(namespace)
            conversion.remark(
                f"Namespace {namespace}",
                f"The converted policy has no effect here until you delete {winner}, which governs "
                f"because it {why_it_wins(winner, ours)}.",
            )
    conversion.obsolete = [each for each in conversion.obsolete if each.key.namespace not in lost]


def _as_schedule(manifest: Json) -> Schedule:
    model = SleepPolicy if manifest["kind"] == SleepPolicy.resource.kind else ClusterSleepPolicy
    raw = as_stored(manifest, _NOT_YET_CREATED, namespaced=model.resource.namespaced)
    return Schedule.from_json(model, raw)
