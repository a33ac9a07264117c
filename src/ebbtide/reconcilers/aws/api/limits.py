"""This module defines the part of a NamespaceGrant that the kinds read."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from ebbtide.reconcilers.aws.settings import REGION, ROLE_ARN, SECURITY_GROUP
from ebbtide.reconcilers.framework.api.models import Like, Model
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.power.drivers.aws import DRIVERS

TemplateFeature = Literal[
    "Transforms",
    "LanguageExtensions",
    "NestedStacks",
    "CustomResources",
    "Imports",
    "DynamicReferences",
]
Pattern = Annotated[str, Field(min_length=1, max_length=128)]
Region = Annotated[str, Field(max_length=64), Like(REGION, "a region, like eu-west-1")]

if TYPE_CHECKING:  # A type checker cannot follow a Literal that is computed.
    TargetType = str
else:
    TargetType = Literal[tuple(driver.type for driver in DRIVERS)]


class PostgresLimits(Model):
    instance_classes: list[Pattern] | None = Field(default=None, max_length=100)
    """A Postgres may use these instance classes, such as `db.serverless` or `db.t4g.*`.

    By default it may use any.
    """
    max_instances: int | None = Field(default=None, ge=1)
    """One Postgres may have at most this many instances."""
    max_capacity: float | None = Field(default=None, ge=1)
    """A `db.serverless` Postgres may scale up to at most this many Aurora capacity units."""


class RedisLimits(Model):
    node_types: list[Pattern] | None = Field(default=None, max_length=100)
    """A Redis may use these node types, such as `cache.t4g.*`. By default it may use any."""
    max_nodes: int | None = Field(default=None, ge=1)
    """One Redis may have at most this many nodes."""


class StackGrant(Model):
    role_arn: Annotated[
        str,
        Field(max_length=2048),
        Like(ROLE_ARN, "an ARN, like arn:aws:iam::123456789012:role/stacks"),
    ]
    """This service role runs the namespace's Stacks. Tenants get all of its rights."""
    resource_types: list[Pattern] = Field(min_length=1, max_length=200)
    """A template may use these resource types, such as `AWS::SNS::Topic` or `AWS::DynamoDB::*`."""
    capabilities: list[Literal["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM"]] = Field(
        default_factory=list, max_length=2
    )
    """CloudFormation is given these capabilities. A template with IAM resources needs one."""
    allow: list[TemplateFeature] = Field(default_factory=list, max_length=6)
    """A template may use these features. `LanguageExtensions` allows only the transform that
    provides `Fn::ForEach`, and `Transforms` includes it. Each of the others can bypass
    `resourceTypes`, or read data that belongs to others.
    """

    def allows(self, feature: TemplateFeature) -> bool:
        """Return whether a template may use a feature."""
        is_implied = feature == "LanguageExtensions" and "Transforms" in self.allow
        return is_implied or feature in self.allow


class SleepRole(Model):
    role_arn: Annotated[
        str,
        Field(max_length=700),
        Like(ROLE_ARN, "an ARN, like arn:aws:iam::123456789012:role/ebbtide-sleep"),
    ]
    """The operator assumes this role for the targets whose `account` is the role's account."""
    external_id: (
        Annotated[
            str,
            Field(min_length=2, max_length=1224),
            Like("[A-Za-z0-9_+=,.@:/-]+", "an external ID, without spaces"),
        ]
        | None
    ) = None
    """The operator gives this external ID when it assumes the role."""

    @property
    def account(self) -> str:
        return self.role_arn.split(":")[4]


class SleepTargetLimits(Model):
    types: list[TargetType] | None = Field(default=None, max_length=20)
    """An AWSSleepTarget may have these types. By default it may have any."""
    regions: list[Region] | None = Field(default=None, max_length=50)
    """An AWSSleepTarget may be in these regions. By default only the operator's own is allowed."""
    roles: list[SleepRole] = Field(default_factory=list, max_length=20)
    """An AWSSleepTarget may be in the accounts of these roles, besides the operator's own. A role
    in the operator's own account is used in place of the operator's credentials."""


class GrantLimits(Model):
    """This says how large a granted object may be, and what it is given in AWS."""

    postgres: PostgresLimits = Field(default_factory=PostgresLimits)
    """This limits how large a Postgres may be."""
    redis: RedisLimits = Field(default_factory=RedisLimits)
    """This limits how large a Redis may be."""
    stack: StackGrant | None = None
    """This says what a Stack may do. It is required if `kinds` has Stack, and refused otherwise."""
    sleep_targets: SleepTargetLimits = Field(default_factory=SleepTargetLimits)
    """This says which types, regions and accounts an AWSSleepTarget may have."""
    security_groups: list[
        Annotated[
            str, Field(max_length=64), Like(SECURITY_GROUP, "an ID, like sg-0123456789abcdef0")
        ]
    ] = Field(default_factory=list, max_length=5)
    """Databases and caches get these security groups in place of the installation's."""


def unless_matching(field: str, value: str, patterns: Sequence[str] | None) -> str | None:
    """Return what the grant allows for a field, unless the value matches one of its patterns."""
    if patterns is None or any(fnmatchcase(value, pattern) for pattern in patterns):
        return None
    return f"only {listing(patterns, separator=', ') or 'nothing'} as {field}, not {value}"


def unless_within(field: str, value: float, most: float | None) -> str | None:
    """Return what the grant allows for a field, unless the value is within its limit."""
    return f"at most {most:g} as {field}, not {value:g}" if most and value > most else None
