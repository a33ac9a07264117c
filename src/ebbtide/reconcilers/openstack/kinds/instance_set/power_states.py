"""This module chooses the next action that takes a server to the power state that is due."""

from enum import Enum

from ebbtide.reconcilers.openstack.api.instance_set import PowerState, Sleep

#: Both states count as shelved, because a cloud may offload a server later or never.
SHELVED = ("SHELVED", "SHELVED_OFFLOADED")


class ServerAction(Enum):
    """This is a step towards a power state. For one of Nova's actions, the value is Nova's name."""

    START = "os-start"
    STOP = "os-stop"
    PAUSE = "pause"
    UNPAUSE = "unpause"
    RESUME = "resume"
    SHELVE = "shelve"
    UNSHELVE = "unshelve"
    #: This sets `ASLEEP_KEY`. It comes first, because a shelved server's metadata cannot change.
    MARK = "mark"
    UNMARK = "unmark"
    WAIT = "wait"


_TO_ACTIVE = {
    "SHUTOFF": ServerAction.START,
    "PAUSED": ServerAction.UNPAUSE,
    "SUSPENDED": ServerAction.RESUME,
    **dict.fromkeys(SHELVED, ServerAction.UNSHELVE),
}


def next_action(
    status: str, *, wanted: PowerState | None, sleep: Sleep | None, is_marked_asleep: bool
) -> ServerAction | None:
    """Return the next action, or None if the server is in the state that is due.

    `sleep` is set only while the set should be asleep. Only a server that was running is marked as
    asleep, and only one that is marked is woken.
    """
    if sleep and is_marked_asleep:
        is_down = status in SHELVED or (sleep == "Stop" and status != "ACTIVE")
        down: PowerState = "shutoff" if sleep == "Stop" else "shelved_offloaded"
        return None if is_down else _towards(down, status)
    if sleep and wanted in (None, "active"):
        if status == "ACTIVE":
            return ServerAction.MARK
        return None if status in _TO_ACTIVE else ServerAction.WAIT
    target = wanted or ("active" if is_marked_asleep else None)
    if target and (action := _towards(target, status)):
        return action
    return ServerAction.UNMARK if is_marked_asleep and status not in SHELVED else None


def _towards(target: PowerState, status: str) -> ServerAction | None:
    if status == target.upper() or (target == "shelved_offloaded" and status in SHELVED):
        return None
    if status != "ACTIVE" and status not in _TO_ACTIVE:
        return ServerAction.WAIT
    if target == "shelved_offloaded":
        return ServerAction.SHELVE
    if status in _TO_ACTIVE:
        return _TO_ACTIVE[status]
    return ServerAction.STOP if target == "shutoff" else ServerAction.PAUSE
