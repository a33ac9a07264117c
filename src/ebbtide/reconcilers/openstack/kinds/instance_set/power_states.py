"""The next move that takes a server to the power state which is due."""

from enum import Enum

from ebbtide.reconcilers.openstack.api.instance_set import PowerState, Sleep

#: A cloud may be set up to offload later, or never.
SHELVED = ("SHELVED", "SHELVED_OFFLOADED")


class PowerAction(Enum):
    """Where it is one of Nova's actions, its value is that action's name."""

    START = "os-start"
    STOP = "os-stop"
    PAUSE = "pause"
    UNPAUSE = "unpause"
    RESUME = "resume"
    SHELVE = "shelve"
    UNSHELVE = "unshelve"
    #: Before it sleeps, since a shelved server's metadata cannot be changed.
    MARK = "mark"
    UNMARK = "unmark"
    WAIT = "wait"


_TO_ACTIVE = {
    "SHUTOFF": PowerAction.START,
    "PAUSED": PowerAction.UNPAUSE,
    "SUSPENDED": PowerAction.RESUME,
    **dict.fromkeys(SHELVED, PowerAction.UNSHELVE),
}


def next_action(
    status: str, *, wanted: PowerState | None, sleep: Sleep | None, is_marked_asleep: bool
) -> PowerAction | None:
    """None once it is there. `sleep` is given only while the set should be asleep.

    Only a server that was running is marked, and only one that is marked is woken.
    """
    if sleep and is_marked_asleep:
        is_down = status in SHELVED or (sleep == "Stop" and status != "ACTIVE")
        return (
            None
            if is_down
            else _towards("shutoff" if sleep == "Stop" else "shelved_offloaded", status)
        )
    if sleep and wanted in (None, "active"):
        return (
            PowerAction.MARK
            if status == "ACTIVE"
            else None
            if status in _TO_ACTIVE
            else PowerAction.WAIT
        )
    target = wanted or ("active" if is_marked_asleep else None)
    if target and (action := _towards(target, status)):
        return action
    return PowerAction.UNMARK if is_marked_asleep and status not in SHELVED else None


def _towards(target: PowerState, status: str) -> PowerAction | None:
    if status == target.upper() or (target == "shelved_offloaded" and status in SHELVED):
        return None
    if status != "ACTIVE" and status not in _TO_ACTIVE:
        return PowerAction.WAIT
    if target == "shelved_offloaded":
        return PowerAction.SHELVE
    return _TO_ACTIVE.get(status) or (
        PowerAction.STOP if target == "shutoff" else PowerAction.PAUSE
    )
