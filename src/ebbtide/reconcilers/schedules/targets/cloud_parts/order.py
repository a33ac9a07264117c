"""This module places the stages of cloud resources among the stages of a namespace."""

from ebbtide.reconcilers.power.stages import CloudStage, Stages, rank, sequence
from ebbtide.reconcilers.schedules.planning.stages import Phase, Stage

_SLEEP_PHASES = {CloudStage.NODES: Phase.STOP_NODES, CloudStage.DATABASES: Phase.STOP_CLOUD}


def stage_of_request(stage: CloudStage, wake_order: int, *, is_waking: bool) -> Stage:
    """Return when resources of this stage and wake order are asked to sleep or to wake."""
    place = rank(stage, wake_order, is_waking=is_waking)
    if is_waking:
        return Stage(Phase.START_CLOUD if place <= 0 else Phase.START_SERVERS, place)
    if wake_order:
        return Stage(Phase.STOP_SERVERS if wake_order > 0 else Phase.STOP_CLOUD, place)
    return Stage(_SLEEP_PHASES.get(stage, Phase.STOP_SERVERS), place)


def stage_of_wait(stage: CloudStage, wake_order: int, *, is_waking: bool) -> Stage:
    """Return when the answer is awaited. Only for nodes is that later than the request."""
    if is_waking and (stage, wake_order) == (CloudStage.NODES, 0):
        return Stage(Phase.AWAIT_NODES)
    return stage_of_request(stage, wake_order, is_waking=is_waking)


def next_turn(stages: Stages, asked: Stages, *, is_waking: bool) -> tuple[CloudStage, Stages]:
    """Return an object's next stage after those already `asked` for, and the request's `only`.

    The last request has no `only`, so that it also covers resources that the status does not show.
    """
    turns = sequence(is_waking=is_waking)
    remaining = [turn for turn in turns if turn & stages - asked]
    if len(remaining) <= 1:
        last = next(turn for turn in reversed(turns) if turn & stages)
        return min(last & stages), frozenset()
    through = turns[: turns.index(remaining[0]) + 1]
    return min(remaining[0] & stages), frozenset().union(*through)
