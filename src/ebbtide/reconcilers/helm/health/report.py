"""This module defines how a status reports on the objects of a release."""

from dataclasses import dataclass, field

from pydantic import Field

from ebbtide.reconcilers.framework.api.models import StatusModel


class ReleaseObject(StatusModel):
    api_version: str = ""
    """This is the apiVersion of an object of the release."""
    kind: str = ""
    """This is the object's kind."""
    namespace: str = ""
    """This is the object's namespace. It is empty for a cluster-scoped object."""
    name: str = ""
    """This is the object's name."""

    @property
    def dotted_kind(self) -> str:
        return f"{self.kind.lower()}.{self.api_version.partition('/')[0]}"

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def title(self) -> str:
        """Return the object as Fleet's messages name it, such as `deployment.apps ns/web`."""
        return f"{self.dotted_kind} {self.path}"


class Readiness(StatusModel):
    transitioning: bool = False
    """This is true if the object may still become ready by itself."""
    error: bool = False
    """This is true if the object has failed."""
    message: list[str] = Field(default_factory=list)
    """These messages say why the object is not ready."""


class UnreadyObject(ReleaseObject):
    summary: Readiness = Field(default_factory=Readiness)
    """This summary says why the object is not ready."""

    def __str__(self) -> str:
        state = "error" if self.summary.error else "progressing"
        return f"{self.title} [{state}] {', '.join(self.summary.message)}".rstrip()


class ModifiedObject(ReleaseObject):
    missing: bool = False
    """This is true if the release's object does not exist on the cluster."""
    exist: bool = False
    """This is true if an object of that name exists but does not belong to the release. `missing`
    is then true too."""
    patch: str = ""
    """This merge patch would repair the object. Values that may be secret are hidden."""

    def __str__(self) -> str:
        how = "missing" if self.missing else f"modified {self.patch}"
        return f"{self.title} {'is not owned by us' if self.exist else how}"


@dataclass
class ReleaseHealth:
    objects: list[ReleaseObject] = field(default_factory=list)
    unready: list[UnreadyObject] = field(default_factory=list)
    modified: list[ModifiedObject] = field(default_factory=list)
