"""NamespaceGrant: what the administrator lets each namespace have."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self, get_args

from pydantic import ConfigDict, Field, model_validator

from ebbtide.reconcilers.aws.api.models import served
from ebbtide.reconcilers.aws.api.objects import AwsObject
from ebbtide.reconcilers.aws.settings import ROLE_ARN, SECURITY_GROUP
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
from ebbtide.reconcilers.framework.api.objects import Reconciled, contents, lifecycle
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.watchers.resources import Json, Resource

KindName = Literal[
    "Principal", "S3Bucket", "SQSQueue", "ImageRepository", "Postgres", "Redis", "Stack"
]
TemplateFeature = Literal[
    "Transforms", "NestedStacks", "CustomResources", "Imports", "DynamicReferences"
]
Pattern = Annotated[str, Field(min_length=1, max_length=128)]

_KINDS = len(get_args(KindName))
_CHOOSE = "give namespaces, a namespaceSelector, or both"
_STACK = "the kind Stack and the field stack go together"
_COUNTED = "maxCount may name only kinds that are granted"


class PostgresLimits(Model):
    instance_classes: list[Pattern] | None = Field(default=None, max_length=100)
    """Such as `db.serverless` or `db.t4g.*`. By default any."""
    max_instances: int | None = Field(default=None, ge=1)
    """In one cluster."""
    max_capacity: float | None = Field(default=None, ge=1)
    """In Aurora capacity units, for `db.serverless`."""


class RedisLimits(Model):
    node_types: list[Pattern] | None = Field(default=None, max_length=100)
    """Such as `cache.t4g.*`. By default any."""
    max_nodes: int | None = Field(default=None, ge=1)
    """In one cache."""


class StackGrant(Model):
    role_arn: str = Field(max_length=2048, pattern=f"^{ROLE_ARN}$")
    """The service role that runs the namespace's Stacks. Tenants get all of its rights."""
    resource_types: list[Pattern] = Field(min_length=1, max_length=200)
    """Such as `AWS::SNS::Topic` or `AWS::DynamoDB::*`."""
    capabilities: list[Literal["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM"]] = Field(
        default_factory=list, max_length=2
    )
    """IAM types need one of these too."""
    allow: list[TemplateFeature] = Field(default_factory=list, max_length=5)
    """Features that get round `resourceTypes`, or read what belongs to others."""


class GrantSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(
            (
                "has(self.namespaceSelector) || has(self.namespaces) && size(self.namespaces) > 0",
                _CHOOSE,
            ),
            ("('Stack' in self.kinds) == has(self.stack)", _STACK),
            ("!has(self.maxCount) || self.maxCount.all(kind, kind in self.kinds)", _COUNTED),
        )
    )

    namespaces: list[NamespaceName] = Field(default_factory=list, max_length=1000)
    """Namespaces by name."""
    namespace_selector: LabelSelector | None = None
    """More namespaces, by their labels. `{}` means all."""
    kinds: list[KindName] = Field(min_length=1, max_length=_KINDS)
    """What they may create."""
    max_count: dict[str, Annotated[int, Field(ge=0)]] = Field(
        default_factory=dict, max_length=_KINDS
    )
    """How many of a kind each namespace may have. By default any number."""
    postgres: PostgresLimits = Field(default_factory=PostgresLimits)
    """How large a Postgres may be."""
    redis: RedisLimits = Field(default_factory=RedisLimits)
    """How large a Redis may be."""
    stack: StackGrant | None = None
    """What a Stack may do."""
    security_groups: list[Annotated[str, Field(pattern=f"^{SECURITY_GROUP}$")]] = Field(
        default_factory=list, max_length=5
    )
    """For their databases and caches, in place of the installation's."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.namespaces and self.namespace_selector is None:
            raise ValueError(_CHOOSE)
        if ("Stack" in self.kinds) != (self.stack is not None):
            raise ValueError(_STACK)
        if not self.max_count.keys() <= set(self.kinds):
            raise ValueError(_COUNTED)
        return self

    def covers(self, namespace: str, labels: Mapping[str, str] | None) -> bool:
        """`labels` is None for a namespace that has yet to reach the cache."""
        if namespace in self.namespaces:
            return True
        selector = self.namespace_selector
        return selector is not None and labels is not None and selector.compile().matches(labels)


class GrantStatus(Status):
    namespace_count: int | None = None
    """How many namespaces it covers."""


class NamespaceGrant(CustomResource):
    """Lets namespaces create AWS resources. Withdrawing it deletes nothing."""

    resource = served("NamespaceGrant", "namespacegrants", namespaced=False)
    columns = (
        *READY_COLUMNS,
        Column("Namespaces", ".status.namespaceCount", "integer"),
        Column("Kinds", ".spec.kinds"),
        *LAST_COLUMNS,
    )

    spec: GrantSpec
    """Who may have what."""
    status: GrantStatus = Field(default_factory=GrantStatus)
    """What the operator last saw."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Grant(Reconciled):
    #: None when it is invalid, and then it grants nothing.
    spec: GrantSpec | None
    problem: str
    status: GrantStatus

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        return cls(**lifecycle(resource, raw), **contents(NamespaceGrant, raw))


def admitting(
    obj: AwsObject,
    *,
    grants: Iterable[Grant],
    labels: Mapping[str, str] | None,
    siblings: Sequence[AwsObject],
    excess: Callable[[GrantSpec], str | None],
) -> GrantSpec:
    """The first grant by name that allows the whole object. Grants do not add up."""
    kind, namespace, objections = obj.resource.kind, obj.key.namespace, []
    ahead = sum(_seniority(other) < _seniority(obj) for other in siblings if other.has_begun)
    for grant in sorted(grants, key=lambda grant: grant.key):
        spec = grant.spec
        if spec is None or kind not in spec.kinds or not spec.covers(namespace, labels):
            continue
        most = spec.max_count.get(kind)
        is_full = most is not None and ahead >= most
        objection = f"at most {most} of the kind {kind}" if is_full else excess(spec)
        if objection is None:
            return spec
        objections.append(f"the NamespaceGrant {grant.key} allows {objection}")
    if objections:
        raise Stalled("GrantExceeded", f"It asks for too much: {listing(objections)}.")
    raise Stalled(
        "NotGranted",
        f"No NamespaceGrant gives the namespace {namespace} the kind {kind}. "
        "Ask an administrator for one.",
    )


def _seniority(obj: AwsObject) -> tuple[object, ...]:
    """What has a stack keeps its place, whatever is created or edited later."""
    return not obj.has_begun, obj.created, obj.key.name


def outside(field: str, value: str, patterns: Sequence[str] | None) -> str | None:
    if patterns is None or any(fnmatchcase(value, pattern) for pattern in patterns):
        return None
    return f"only {listing(patterns, separator=', ') or 'nothing'} as {field}, not {value}"


def above(field: str, value: float, most: float | None) -> str | None:
    return f"at most {most:g} as {field}, not {value:g}" if most and value > most else None
