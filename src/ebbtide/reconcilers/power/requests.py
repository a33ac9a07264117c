"""This module reads and writes the value of the annotation `ebbtide.io/power`.

    asleep
    asleep office 2027-01-04T19:00:00Z
    awake office only=Databases,Nodes 2027-01-05T07:00:00Z

A person writes the bare word. A schedule adds its name and the time, which makes each request
distinct. It also adds `only=` while a sleep target's other stages have to wait for another object.
"""

from datetime import datetime
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.formats.times import format_time, parse_time
from ebbtide.reconcilers.power.stages import CloudStage, Stages

ASLEEP, AWAKE = "asleep", "awake"
#: Ebbtide gives up for the night once a cloud resource's sleep has been undone this often.
MOST_UNDONE = 3
_ONLY = "only="


class PowerRequest(NamedTuple):
    """A PowerRequest asks a cloud object to sleep or to wake."""

    #: This is `asleep`, `awake`, or whatever else somebody wrote. It is empty if nobody has asked.
    word: str
    #: A schedule made the request at this time. It is None if a person wrote the bare word.
    at: datetime | None = None
    #: Resources of other stages stay as they are. If this is empty, the request is for all stages.
    only: Stages = frozenset()

    @classmethod
    def parse(cls, text: str) -> Self:
        word, *rest = text.split(" ")
        lists = (each.removeprefix(_ONLY) for each in rest if each.startswith(_ONLY))
        names = next(lists, "").split(",")
        only = frozenset(stage for stage in CloudStage if stage in names)
        return cls(word, parse_time(rest[-1]) if rest else None, only)

    def format(self, by: str) -> str:
        """Return the annotation's value. `by` names the schedule or the command that asks."""
        only = _ONLY + ",".join(sorted(self.only)) if self.only else ""
        at = format_time(self.at) if self.at else ""
        return " ".join(filter(None, (self.word, by, only, at)))
