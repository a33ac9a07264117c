"""An object that becomes a stack, as it is cached, and a pass over one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ebbtide.reconcilers.aws.api.models import (
    ACCESS_GROUP,
    SKIP_RESOURCES,
    AwsResource,
    AwsSpec,
    AwsStatus,
    StackRecord,
)
from ebbtide.reconcilers.aws.cloudformation.names import marker_of
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.clients.aws import AwsClient
from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.api.objects import contents
from ebbtide.reconcilers.framework.api.settings import words
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.power.legacy_objects import CloudObject, CloudVisit, requests
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Json, Resource


@dataclass(frozen=True, slots=True, kw_only=True)
class AwsObject(CloudObject):
    #: None when it is invalid.
    spec: AwsSpec | None
    problem: str
    access_group: str | None
    skipped: tuple[str, ...]
    status: AwsStatus

    @property
    def has_begun(self) -> bool:
        return bool(self.status.stack.id or self.status.stack.attempt)

    @property
    def is_being_created(self) -> bool:
        ready = find_condition(self.status.conditions, READY)
        return not self.is_deleting and (ready is None or ready.reason == "Creating")

    @property
    def for_neighbours(self) -> object:
        """What other objects read of it. A change of anything else costs them no call to AWS."""
        record = self.status.stack
        status = self.status.model_dump(exclude={"conditions", "observed_generation", "stack"})
        stage = self.is_being_created, self.is_deleting
        return self.spec, self.access_group, stage, record.id, record.inputs, status

    def is_related_to(self, other: "AwsObject") -> bool:
        """Whether either may refer to the other. It errs towards yes."""
        return other.uid != self.uid and (
            bool(self.spec and other.key.name in self.spec.references())
            or bool(other.spec and self.key.name in other.spec.references())
            or (self.access_group is not None and self.access_group == other.access_group)
        )

    @classmethod
    def from_json(cls, model: type[AwsResource], resource: Resource, raw: Json) -> Self:
        annotations: Mapping[str, str] = raw["metadata"].get("annotations", {})
        return cls(
            **requests(resource, raw),
            **contents(model, raw),
            access_group=raw["metadata"].get("labels", {}).get(ACCESS_GROUP),
            skipped=tuple(words(annotations.get(SKIP_RESOURCES, ""))),
        )


class AwsContext(CloudVisit[AwsObject, AwsStatus]):
    def __init__(
        self,
        manager: ManagerContext,
        informer: Informer[AwsObject],
        obj: AwsObject,
        aws: AwsClient,
        settings: AwsSettings,
    ) -> None:
        super().__init__(manager, informer, obj, obj.status)
        self.aws = aws
        self.settings = settings
        self.poll_period = settings.aws_poll_period

    @property
    def marker(self) -> Marker:
        return marker_of(self.obj.resource.kind, self.obj.key, self.obj.uid, self.settings)

    @property
    def record(self) -> StackRecord:
        return self.status.stack

    def remember(self, **fields: Any) -> None:
        self.note(stack=self.record.model_copy(update=fields))
