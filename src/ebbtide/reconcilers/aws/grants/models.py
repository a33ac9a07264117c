"""This module defines the NamespaceGrant, with which an administrator lets namespaces use AWS."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from ebbtide.reconcilers.aws.api.limits import GrantLimits
from ebbtide.reconcilers.aws.api.models import api_resource
from ebbtide.reconcilers.aws.api.sleep_targets import AWSSleepTarget
from ebbtide.reconcilers.aws.kinds import KINDS
from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    LabelSelector,
    Model,
    NamespaceName,
    cel,
)
from ebbtide.reconcilers.framework.api.objects import CachedObject
from ebbtide.reconcilers.framework.api.status import Status

_KIND_NAMES = (*(kind.name for kind in KINDS), AWSSleepTarget.resource.kind)
if TYPE_CHECKING:  # A type checker cannot follow a Literal that is computed.
    KindName = str
else:
    KindName = Literal[_KIND_NAMES]

_NEEDS_NAMESPACES = "give namespaces, a namespaceSelector, or both"
_NEEDS_STACK = "the kind Stack and the field stack go together"
_COUNTS_GRANTED = "maxCount may name only kinds that are granted"


class GrantScope(Model):
    """This says which namespaces a grant covers, and which kinds they may create."""

    namespaces: list[NamespaceName] = Field(default_factory=list, max_length=1000)
    """The grant covers the namespaces with these names."""
    namespace_selector: LabelSelector | None = None
    """The grant also covers the namespaces whose labels match. An empty selector matches all."""
    kinds: list[KindName] = Field(min_length=1, max_length=len(_KIND_NAMES))
    """The namespaces may create objects of these kinds."""
    max_count: dict[str, Annotated[int, Field(ge=0)]] = Field(
        default_factory=dict, max_length=len(_KIND_NAMES)
    )
    """Each namespace may have at most this many objects of a kind. Other kinds have no limit."""

    def covers(self, namespace: str, labels: Mapping[str, str] | None) -> bool:
        """Return whether the grant covers a namespace, whose labels are None until it is cached."""
        if namespace in self.namespaces:
            return True
        selector = self.namespace_selector
        return selector is not None and labels is not None and selector.compile().matches(labels)


class GrantSpec(GrantLimits, GrantScope):
    model_config = ConfigDict(
        json_schema_extra=cel(
            (
                "has(self.namespaceSelector) || has(self.namespaces) && size(self.namespaces) > 0",
                _NEEDS_NAMESPACES,
            ),
            ("('Stack' in self.kinds) == has(self.stack)", _NEEDS_STACK),
            ("!has(self.maxCount) || self.maxCount.all(kind, kind in self.kinds)", _COUNTS_GRANTED),
        )
    )

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if not self.namespaces and self.namespace_selector is None:
            raise ValueError(_NEEDS_NAMESPACES)
        if ("Stack" in self.kinds) != (self.stack is not None):
            raise ValueError(_NEEDS_STACK)
        if not self.max_count.keys() <= set(self.kinds):
            raise ValueError(_COUNTS_GRANTED)
        return self


class GrantStatus(Status):
    namespace_count: int | None = None
    """The grant covers this many namespaces."""


class NamespaceGrant(CustomResource):
    """A NamespaceGrant lets namespaces create AWS resources, or put existing ones to sleep.

    Withdrawing it deletes nothing, and wakes what its sleep targets have stopped.
    """

    resource = api_resource("NamespaceGrant", "namespacegrants", namespaced=False)
    columns = (
        *READY_COLUMNS,
        Column("Namespaces", ".status.namespaceCount", "integer"),
        Column("Kinds", ".spec.kinds"),
        *LAST_COLUMNS,
    )

    spec: GrantSpec
    """The spec says which namespaces may create which kinds, and within which limits."""
    status: GrantStatus = Field(default_factory=GrantStatus)
    """The status says whether the grant is valid, and how many namespaces it covers."""


class GrantObject(CachedObject[GrantSpec, GrantStatus]):
    """This is a cached NamespaceGrant. One that is invalid grants nothing."""
