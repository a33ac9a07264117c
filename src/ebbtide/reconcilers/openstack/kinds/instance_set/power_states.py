"""This module chooses the next action that takes a server to the power state that is due.

Nova's driver knows the way from one state to another. An InstanceSet adds `powerState`, and keeps
the record of a sleep on the server, which it owns.
"""

from enum import Enum, auto

from ebbtide.reconcilers.openstack.resources.base import CloudRequest
from ebbtide.reconcilers.openstack.resources.nova import ASLEEP_KEY, SERVER
from ebbtide.reconcilers.power.drivers import nova
from ebbtide.reconcilers.power.drivers.nova import PowerState, ServerAction, Sleep
from ebbtide.watchers.resources import Json


class OwnStep(Enum):
    """This is a step towards a power state that is not one of Nova's actions."""

    #: This sets `ASLEEP_KEY`. It comes first, because a shelved server's metadata cannot change.
    MARK = auto()
    UNMARK = auto()
    WAIT = auto()


def next_action(
    status: str, *, wanted: PowerState | None, sleep: Sleep | None, is_marked_asleep: bool
) -> ServerAction | OwnStep | None:
    """Return the next action, or None if the server is in the state that is due.

    `sleep` is set only while the set should be asleep. Only a server that was running is marked as
    asleep, and only one that is marked is woken.
    """
    if sleep and is_marked_asleep:
        is_down = status in nova.SHELVED or (sleep == "Stop" and status != "ACTIVE")
        return None if is_down else _towards(nova.ASLEEP_STATE[sleep], status)
    if sleep and wanted in (None, "active"):
        if status == "ACTIVE":
            return OwnStep.MARK
        return None if nova.is_settled(status) else OwnStep.WAIT
    target = wanted or ("active" if is_marked_asleep else None)
    if target and (action := _towards(target, status)):
        return action
    return OwnStep.UNMARK if is_marked_asleep and status not in nova.SHELVED else None


def request(server: Json, action: ServerAction | OwnStep) -> CloudRequest:
    """Return the request that takes a step other than waiting."""
    if action is OwnStep.MARK:
        return SERVER.request(
            "mark", "POST", server, "metadata", body={"metadata": {ASLEEP_KEY: "true"}}
        )
    if action is OwnStep.UNMARK:
        return SERVER.request("unmark", "DELETE", server, "metadata", ASLEEP_KEY)
    return SERVER.action(action.name.lower(), server, action.value)


def _towards(target: PowerState, status: str) -> ServerAction | OwnStep | None:
    return nova.towards(target, status) if nova.is_settled(status) else OwnStep.WAIT
