"""This module decides which clusters may be given a change now."""

from collections.abc import Sequence
from typing import NamedTuple

from ebbtide.reconcilers.addons.api.helmop import IntOrPercent, RolloutStrategy
from ebbtide.reconcilers.addons.targeting.targets import Candidate


class RolloutMember(NamedTuple):
    candidate: Candidate
    #: The cluster has been given nothing so far.
    is_new: bool
    #: What the cluster has been given is not what the HelmOp asks for.
    is_stale: bool
    #: What the cluster has been given is not applied, or not ready.
    is_unavailable: bool
    #: This is False while the cluster is paused or blocked, or its values cannot be rendered.
    can_change: bool

    @property
    def name(self) -> str:
        return self.candidate.cluster.key.name


def admitted(strategy: RolloutStrategy, members: Sequence[RolloutMember]) -> set[str]:
    """Return the names of the stale clusters whose turn it is."""
    members = sorted(members, key=lambda member: member.name)
    room = _limit(strategy.max_unavailable, len(members)) - _unavailable(members)
    partitions = _partitions(strategy, members)
    tolerated = _count(strategy.max_unavailable_partitions or 0, len(partitions))
    chosen: set[str] = set()
    first_installs = 0
    for share, partition in partitions:
        limit = _limit(share, len(partition))
        own_room = limit - _unavailable(partition)
        for member in (each for each in partition if each.is_stale and each.can_change):
            if member.is_new:
                if (first_installs := first_installs + 1) > strategy.max_new:
                    continue
            elif not member.is_unavailable:  # An unavailable cluster has nothing to lose.
                if min(room, own_room) <= 0:
                    continue
                room, own_room = room - 1, own_room - 1
            chosen.add(member.name)
        tolerated -= sum(each.is_stale or each.is_unavailable for each in partition) > limit
        if tolerated < 0:
            break
    return chosen


def _partitions(
    strategy: RolloutStrategy, members: list[RolloutMember]
) -> list[tuple[IntOrPercent | None, list[RolloutMember]]]:
    """Split the members into partitions, each with its `maxUnavailable`."""
    overall, found = strategy.max_unavailable, []
    for each in strategy.partitions:
        share = overall if each.max_unavailable is None else each.max_unavailable
        found.append((share, [member for member in members if member.candidate.meets(each)]))
        members = [member for member in members if not member.candidate.meets(each)]
    size = len(members)
    if not strategy.partitions and size >= strategy.auto_partition_threshold:
        share = "25%" if strategy.auto_partition_size is None else strategy.auto_partition_size
        size = _count(share, size) or size
    return found + [(overall, members[i : i + size]) for i in range(0, len(members), size or 1)]


def _unavailable(members: Sequence[RolloutMember]) -> int:
    return sum(member.is_unavailable for member in members)


def _limit(share: IntOrPercent | None, total: int) -> int:
    return total if share is None else _count(share, total)


def _count(share: IntOrPercent, total: int) -> int:
    """Turn a number or a percentage into a count. A percentage rounds down, but only 0% gives 0."""
    number = int(str(share).removesuffix("%"))
    return max(total * number // 100, 1) if str(share).endswith("%") and number else number
