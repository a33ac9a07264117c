"""This module defines what a conversion finds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ebbtide.reconcilers.schedules.migration.objects import Found
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.reconcilers.schedules.timetable.weekly import Week
from ebbtide.watchers.resources import Json


class Hours(NamedTuple):
    """The old tool keeps a workload awake in these minutes of each week, in this time zone."""

    awake: Week
    zone: str

    def __str__(self) -> str:
        return f"{', '.join(self.awake.windows()) or 'never'} in {self.zone}"


class Unconvertible(Exception):
    """No policy can do what the old tool does. The message is a clause that gives the reason."""


#: This is what the old tool does with one workload. None means that it never puts it to sleep.
Behaviour = Hours | Unconvertible | None


class Remark(NamedTuple):
    """A Remark says what is not converted exactly, and why."""

    subject: str
    text: str


class Sleeper(NamedTuple):
    """A Sleeper is an object that the old tool has left asleep, with a record of how to wake it."""

    found: Found
    #: This completes the sentence "Its record says to wake it ...".
    saved: str
    #: This returns the patch that takes the object over for a policy. It is given the object as it
    #: is then, and returns None if that is no longer asleep.
    patch: Callable[[Found, Claim], Json | None]
    #: The patch wakes the object, because no policy puts its kind to sleep in that way.
    wakes: bool = False


@dataclass
class Conversion:
    #: These are the policies, and any overrides.
    manifests: list[Json] = field(default_factory=list)
    #: This has the policy that will govern each namespace.
    governing: dict[str, Json] = field(default_factory=dict)
    #: This has the labels and annotations that each workload needs.
    metadata: dict[Found, dict[str, dict[str, str]]] = field(default_factory=dict)
    sleepers: list[Sleeper] = field(default_factory=list)
    #: A take-over deletes these last. They hold nothing that is not converted.
    obsolete: list[Found] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)

    def remark(self, subject: object, text: str) -> None:
        self.remarks.append(Remark(str(subject), text))

    def needs(self, workload: Found, part: str, key: str, value: str) -> None:
        """Note that a workload needs a value in its `labels` or its `annotations`."""
        if workload.get("metadata", part, key) != value:
            self.metadata.setdefault(workload, {}).setdefault(part, {})[key] = value

    def add_sleeper(self, sleeper: Sleeper, *, is_wanted: bool = True) -> bool:
        """Have a take-over adopt an object if a policy will wake it, and otherwise name it."""
        if sleeper.wakes or (is_wanted and sleeper.found.key.namespace in self.governing):
            self.sleepers.append(sleeper)
            return True
        self.remark(
            sleeper.found, f"It is asleep, and no policy will wake it. Wake it {sleeper.saved}."
        )
        return False
