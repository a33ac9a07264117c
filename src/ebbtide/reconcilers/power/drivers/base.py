"""This module defines the protocol through which any type of cloud resource is stopped and started.

A driver reads its cloud's replies and makes its cloud's calls. It keeps no record of a night, and
never decides when to act.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import ClassVar, NamedTuple

from ebbtide.reconcilers.framework.runtime.errors import ClientError, TransientError
from ebbtide.reconcilers.power.names import OPT_OUT_TAG
from ebbtide.reconcilers.power.stages import CloudStage

#: This holds the numbers that scale a resource, such as `min` and `desired`. A switch is 0 or 1.
Size = Mapping[str, int]

#: A call has failed for one of these reasons.
NO_CAPACITY = "NoCapacity"
WRONG_STATE = "WrongState"
UNAVAILABLE = "CloudUnavailable"
REFUSED = "CloudRefused"
#: A resource is refused for this reason if it or one of its members has the opt-out tag.
OPTED_OUT = "OptedOut"


class Power(Enum):
    """This is a resource's state, in words that all clouds have in common."""

    ON = auto()
    OFF = auto()
    STOPPING = auto()
    STARTING = auto()
    #: The cloud is doing something else to the resource, such as a backup.
    BUSY = auto()
    #: The resource can be neither stopped nor started until somebody repairs it.
    BROKEN = auto()

    @classmethod
    def of_group(cls, *, desired: int, members: int) -> "Power":
        """Return the state of a resource that sleeps by being scaled to zero."""
        return cls.ON if desired else cls.STOPPING if members else cls.OFF


class Remark(NamedTuple):
    """A Remark explains a resource's state, with a word for programs and a sentence for people."""

    reason: str
    message: str


@dataclass(frozen=True, kw_only=True)
class CloudResource:
    """A CloudResource is one resource as its driver has read it."""

    type: str
    #: Calls name the resource by this ID. It is unique for its type, but some can be reused.
    id: str
    #: This ID stays with the resource when it is renamed, and no later resource gets it.
    uid: str
    name: str = ""
    arn: str = ""
    tags: Mapping[str, str] = field(default_factory=dict)

    power: Power
    #: This is the state in the cloud's own words.
    state: str
    #: This is empty for a resource that is simply switched off and on.
    size: Size = field(default_factory=dict)
    #: This counts its machines by their instance type, class or flavor, if the cloud tells those.
    instance_types: Mapping[str, int] = field(default_factory=dict)
    #: The resource is on, and this says why it cannot be used yet.
    not_ready: Remark | None = None
    #: The resource is off, and this says why, in case a start has had no effect.
    why_off: Remark | None = None
    #: The cloud says that a fault has stopped the resource, and not a person.
    has_crashed: bool = False

    #: This says why the resource cannot be stopped, or would not come back.
    refusal: Remark | None = None
    #: Stopping the resource erases this. It is a part of an approval's hash, so keep its wording.
    data_at_risk: str = ""
    warnings: tuple[str, ...] = ()

    #: The Nodes on these machines, or with this label, belong to the resource.
    machines: frozenset[str] = frozenset()
    node_label: tuple[str, str] | None = None

    #: The cloud will start the resource by itself at this time.
    restarts_at: datetime | None = None
    maintenance_window: str = ""
    backup_window: str = ""

    def __str__(self) -> str:
        return f"{self.type} {self.id}"

    @property
    def key(self) -> str:
        return f"{self.type}/{self.id}"

    @property
    def has_opted_out(self) -> bool:
        """Return whether the resource or one of its members has the opt-out tag."""
        return OPT_OUT_TAG in self.tags or bool(self.refusal and self.refusal.reason == OPTED_OUT)


class Driver(ABC):
    """A Driver finds, stops and starts the resources of one type. It raises only `ClientError`."""

    type: ClassVar[str]
    stage: ClassVar[CloudStage]
    #: Savings are counted in this unit.
    unit: ClassVar[str]
    #: `stop` sets these parts of a resource's size, and leaves the others.
    asleep_size: ClassVar[Size] = {}
    #: Later stages wait until a resource has finished stopping.
    is_stop_awaited: ClassVar[bool] = True
    #: Two drivers of one type share their lists only if this is equal.
    variant = ""

    @abstractmethod
    async def find(self, *, untagged: bool) -> list[CloudResource]:
        """Return all resources that have the opt-in tag, or with `untagged` all that exist.

        It may return more than that, but never less: a list that fails part of the way is an error.
        """

    @abstractmethod
    async def stop(self, resource: CloudResource) -> None:
        """Ask the cloud to stop the resource. A second call must finish what a first one began."""

    @abstractmethod
    async def start(self, resource: CloudResource, size: Size) -> None:
        """Ask the cloud to start the resource, at this size if it has one."""

    async def confirm_gone(self, id_: str) -> None:
        """Check that a resource missing from `find` was deleted. Raise if it may still exist."""
        return

    async def not_ready(self, started: Sequence[CloudResource]) -> dict[str, Remark]:
        """Return, by ID, why each of these resources cannot be used although it is on."""
        return {each.id: each.not_ready for each in started if each.not_ready}

    async def inspect(self, resource: CloudResource) -> Remark | None:
        """Return a refusal that costs a call for each resource to foresee. A preview asks this."""
        return None

    def reason_of(self, error: ClientError) -> str:
        """Return the reason for which a stop or a start has failed."""
        return general_reason(error)

    def daytime_size(self, resource: CloudResource, saved: Size) -> dict[str, int]:
        """Return the size at which a resource is to wake.

        Each part that is still as `stop` left it gets its saved value. Any other part has been set
        by somebody since, or was never changed, and stays.
        """
        size = {
            part: saved.get(part, value) if value == self.asleep_size.get(part) else value
            for part, value in resource.size.items()
        }
        if {"min", "desired", "max"} <= size.keys():
            size["min"] = min(size["min"], size["max"])
            size["desired"] = min(max(size["desired"], size["min"]), size["max"])
        return size


def general_reason(error: ClientError) -> str:
    """Return the reason for an error, going only by whether a later try may succeed."""
    return UNAVAILABLE if isinstance(error, TransientError) else REFUSED


def member_opted_out(member: str) -> Remark:
    """Return the refusal for a group or a cluster whose instance has the opt-out tag."""
    return Remark(OPTED_OUT, f"Its instance {member} has the tag {OPT_OUT_TAG}.")


def first_refusal(*cases: tuple[object, str, str]) -> Remark | None:
    """Return the reason and the message of the first case whose condition is true."""
    return next((Remark(reason, text) for applies, reason, text in cases if applies), None)
