"""This module defines how an area declares that one of its kinds can sleep."""

from typing import NamedTuple

from ebbtide.watchers.resources import Resource


class SleepingKind(NamedTuple):
    """This kind has `spec.sleep`, and follows the power annotation."""

    resource: Resource
    #: Its savings are counted in this unit, such as "database".
    unit: str
    #: This names the status field that lists the units, such as `instances`. Without it, an object
    #: is one unit.
    listed_in: str = ""
