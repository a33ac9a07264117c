"""This module defines the order in which a namespace's cloud resources stop and start."""

from enum import StrEnum


class CloudStage(StrEnum):
    """Each cloud resource stops and starts in one of these stages."""

    SERVICES = "Services"
    SERVERS = "Servers"
    NODES = "Nodes"
    DATABASES = "Databases"


Stages = frozenset[CloudStage]

#: The stages of one set run together, and each set waits for the one before it.
SLEEP_SEQUENCE: tuple[Stages, ...] = tuple(frozenset([stage]) for stage in CloudStage)
#: Databases and nodes start together, because both are slow.
WAKE_SEQUENCE: tuple[Stages, ...] = (
    frozenset([CloudStage.DATABASES, CloudStage.NODES]),
    frozenset([CloudStage.SERVERS, CloudStage.SERVICES]),
)


def sequence(*, is_waking: bool) -> tuple[Stages, ...]:
    return WAKE_SEQUENCE if is_waking else SLEEP_SEQUENCE


def rank(stage: CloudStage, wake_order: int, *, is_waking: bool) -> int:
    """Return a number by which resources take turns, the lowest first.

    The wake order counts before the stage. Going to sleep, the highest wake order is first.
    """
    turns = sequence(is_waking=is_waking)
    turn = next(number for number, stages in enumerate(turns) if stage in stages)
    return (wake_order if is_waking else -wake_order) * len(turns) + turn
