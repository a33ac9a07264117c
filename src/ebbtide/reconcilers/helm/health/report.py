"""This module defines how a status reports on the objects of a release."""

from dataclasses import dataclass, field

from pydantic import Field

from ebbtide.reconcilers.framework.api.models import StatusModel


class ReleaseObject(StatusModel):
    api_version: str = ""
    """Of an object of the release."""
    kind: str = ""
    """Of that object."""
    namespace: str = ""
    """Of that object."""
    name: str = ""
    """Of that object."""

    @property
    def dotted_kind(self) -> str:
        return f"{self.kind.lower()}.{self.api_version.partition('/')[0]}"

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def title(self) -> str:
        return f"{self.dotted_kind} {self.path}"


class Readiness(StatusModel):
    transitioning: bool = False
    """It may get there by itself."""
    error: bool = False
    """It has failed."""
    message: list[str] = Field(default_factory=list)
    """What it says."""


class UnreadyObject(ReleaseObject):
    summary: Readiness = Field(default_factory=Readiness)
    """Why it is not ready."""

    def __str__(self) -> str:
        state = "error" if self.summary.error else "progressing"
        return f"{self.title} [{state}] {', '.join(self.summary.message)}".rstrip()


class ModifiedObject(ReleaseObject):
    missing: bool = False
    """The release's object is not there."""
    exist: bool = False
    """With missing: somebody else's is."""
    patch: str = ""
    """The merge patch that would repair it, without values that may be secret."""

    def __str__(self) -> str:
        how = "missing" if self.missing else f"modified {self.patch}"
        return f"{self.title} {'is not owned by us' if self.exist else how}"


@dataclass
class ReleaseHealth:
    objects: list[ReleaseObject] = field(default_factory=list)
    unready: list[UnreadyObject] = field(default_factory=list)
    modified: list[ModifiedObject] = field(default_factory=list)
