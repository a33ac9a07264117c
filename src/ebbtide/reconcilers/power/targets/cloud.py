"""This module defines what an area supplies, so that its cloud can have sleep targets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import NamedTuple

from ebbtide.reconcilers.power.drivers.base import Driver
from ebbtide.reconcilers.power.targets.models import TargetObject, TargetResource
from ebbtide.reconcilers.power.targets.records import RecordResource, RecordSpec
from ebbtide.watchers.client import Client

#: This key of `CloudAccess.settings` says which variant of a driver has stopped the resources.
VARIANT = "variant"


@dataclass(frozen=True, kw_only=True)
class CloudAccess:
    """A CloudAccess leads to one region of one account or project."""

    #: This names the account or the project, and the region.
    location: str
    #: A record stores these settings, so that `TargetCloud.reopen` needs no target and no grant.
    settings: Mapping[str, str]
    #: Targets share their lists if this is equal, so it must differ for different credentials.
    identity: Hashable
    #: This has a driver for each of the cloud's types.
    drivers: Mapping[str, Driver]
    #: The target asks for resources of these types.
    types: frozenset[str] = frozenset()
    #: Resources of these types can be woken only by the variant of the driver that stopped them.
    types_with_variants: frozenset[str] = frozenset()

    def can_wake(self, record: RecordSpec) -> bool:
        """Return whether the record has this location and, if it matters, this driver variant."""
        matters = any(each.type in self.types_with_variants for each in record.resources.values())
        is_alike = self.settings.get(VARIANT) == record.access.get(VARIANT)
        return self.location == record.location and (is_alike or not matters)


class TargetCloud(ABC):
    """A TargetCloud finds the way to a sleep target's resources.

    Its methods raise `NotReady` or `ClientError` if there is none.
    """

    @property
    @abstractmethod
    def cluster_name(self) -> str:
        """Return the name of this installation, with which the opt-in tag's value begins."""

    @abstractmethod
    async def open(self, target: TargetObject) -> CloudAccess:
        """Return the access that a valid target asks for, if its namespace may have it."""

    @abstractmethod
    async def reopen(self, record: RecordSpec) -> CloudAccess:
        """Return the access with which a record's resources were stopped, in order to wake them."""


class TargetKinds(NamedTuple):
    """These are an area's kinds of sleep target and of sleep record."""

    target: type[TargetResource]
    record: type[RecordResource]
    #: A command calls this with its flags, to reach the cloud from the user's machine.
    connect: Callable[[Client, Mapping[str, str]], AbstractAsyncContextManager[TargetCloud]]
