"""This module stops or shelves Nova's servers, and starts them again."""

import re
from contextlib import suppress
from enum import Enum
from typing import Literal

from ebbtide.reconcilers.clients.openstack import errors
from ebbtide.reconcilers.clients.openstack.clouds import Cloud
from ebbtide.reconcilers.framework.runtime.errors import ClientError
from ebbtide.reconcilers.power.drivers.base import (
    NO_CAPACITY,
    WRONG_STATE,
    CloudResource,
    Driver,
    Power,
    Remark,
    Size,
    first_refusal,
)
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.watchers.resources import Json

Sleep = Literal["Stop", "Shelve"]
PowerState = Literal["active", "shutoff", "paused", "shelved_offloaded"]

#: Both states count as shelved, because a cloud may offload a server later or never.
SHELVED = ("SHELVED", "SHELVED_OFFLOADED")
#: Each way of sleeping takes a server to this state.
ASLEEP_STATE: dict[Sleep, PowerState] = {"Stop": "shutoff", "Shelve": "shelved_offloaded"}


class ServerAction(Enum):
    """This is a step towards a power state. The value is Nova's name for the action."""

    START = "os-start"
    STOP = "os-stop"
    PAUSE = "pause"
    UNPAUSE = "unpause"
    RESUME = "resume"
    SHELVE = "shelve"
    UNSHELVE = "unshelve"


#: A server in one of these states is off, and this action starts it.
TO_ACTIVE = {
    "SHUTOFF": ServerAction.START,
    "PAUSED": ServerAction.UNPAUSE,
    "SUSPENDED": ServerAction.RESUME,
    **dict.fromkeys(SHELVED, ServerAction.UNSHELVE),
}
_GONE = ("DELETED", "SOFT_DELETED")
#: Cluster API and Magnum give their servers security groups with these names.
_CLUSTER_GROUP = re.compile("k8s-cluster-.*-secgroup-.*|.*-secgroup_kube_(master|minion)-.*")
_HEAT_GROUP_KEYS = ("metering.server_group", "metering.groupname", "metering.AutoScalingGroupName")


def is_settled(status: str) -> bool:
    """Return whether a server with this status takes a power action."""
    return status == "ACTIVE" or status in TO_ACTIVE


def towards(target: PowerState, status: str) -> ServerAction | None:
    """Return the next action for a settled server, or None if it is in the target state."""
    if status == target.upper() or (target == "shelved_offloaded" and status in SHELVED):
        return None
    if target == "shelved_offloaded":
        return ServerAction.SHELVE
    if status in TO_ACTIVE:
        return TO_ACTIVE[status]
    return ServerAction.STOP if target == "shutoff" else ServerAction.PAUSE


def lost_by_shelving(server: Json) -> str:
    """Describe the disk that shelving would erase, going by the server's flavor, or return ""."""
    size = server["flavor"].get("ephemeral")
    return f"an ephemeral disk of {size} GiB" if size else ""


class ServerDriver(Driver):
    """This drives the servers of one project. A server's metadata items are its tags."""

    type = "Server"
    stage = CloudStage.SERVERS
    unit = "server"

    def __init__(self, cloud: Cloud, sleep: Sleep = "Stop") -> None:
        self._cloud = cloud
        self._sleep = self.variant = sleep

    async def find(self, *, untagged: bool) -> list[CloudResource]:
        """Return every server, because only an administrator may filter by metadata."""
        servers = await self._cloud.list("compute", "/servers/detail", "servers")
        return [self._read(raw) for raw in servers if raw["status"] not in _GONE]

    async def confirm_gone(self, id_: str) -> None:
        """Ask for the server itself, as a list leaves out the servers of a cell that is down."""
        with suppress(errors.NotFound):
            reply = await self._cloud.request("compute", "GET", f"/servers/{id_}")
            if reply["server"]["status"] not in _GONE:
                raise errors.Unavailable("Nova has left it out of the list of servers")

    async def stop(self, resource: CloudResource) -> None:
        await self._act(resource, ASLEEP_STATE[self._sleep])

    async def start(self, resource: CloudResource, size: Size) -> None:
        await self._act(resource, "active")

    def reason_of(self, error: ClientError) -> str:
        if isinstance(error, errors.OverQuota):
            return NO_CAPACITY
        is_state_error = isinstance(error, errors.Conflict | errors.NotFound)
        return WRONG_STATE if is_state_error else super().reason_of(error)

    async def _act(self, resource: CloudResource, target: PowerState) -> None:
        if action := towards(target, resource.state):
            path = f"/servers/{resource.id}/action"
            await self._cloud.request("compute", "POST", path, {action.value: None})

    def _read(self, raw: Json) -> CloudResource:
        status, task = raw["status"], raw.get("OS-EXT-STS:task_state")
        no_host = Remark(NO_CAPACITY, "It is still shelved, probably because Nova found no host.")
        return CloudResource(
            type=self.type,
            id=raw["id"],
            uid=raw["id"],
            name=raw["name"],
            tags=raw["metadata"],
            power=_power(status, task),
            state=task or status,
            instance_types={raw["flavor"].get("original_name", ""): 1},
            why_off=no_host if status == "SHELVED_OFFLOADED" else None,
            refusal=self._refusal(raw),
            data_at_risk=lost_by_shelving(raw) if self._sleep == "Shelve" else "",
            machines=frozenset([raw["id"]]),
        )

    def _refusal(self, raw: Json) -> Remark | None:
        groups = (each["name"] for each in raw.get("security_groups", ()))
        has_tpm = "hw:tpm_version" in raw["flavor"].get("extra_specs", {})
        return first_refusal(
            (raw.get("locked"), "Protected", "It is locked."),
            (
                any(map(_CLUSTER_GROUP.fullmatch, groups)),
                "GroupMember",
                "It is a machine of Cluster API or Magnum, whose health check would replace it.",
            ),
            (
                not raw["metadata"].keys().isdisjoint(_HEAT_GROUP_KEYS),
                "GroupMember",
                "It belongs to a scaling group of Heat, which may replace it.",
            ),
            (
                has_tpm and self._sleep == "Shelve",
                "CannotStop",
                "Nova cannot shelve a server that has a virtual TPM. Stop it instead.",
            ),
        )


def _power(status: str, task: str | None) -> Power:
    if task:
        if task.startswith(("powering-off", "shelving")):
            return Power.STOPPING
        return Power.STARTING if task in ("powering-on", "unshelving", "spawning") else Power.BUSY
    if status in TO_ACTIVE:
        return Power.OFF
    return {"ACTIVE": Power.ON, "ERROR": Power.BROKEN}.get(status, Power.BUSY)
