"""This module defines the area's settings."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field
from pydantic_settings import NoDecode

from ebbtide.reconcilers.framework.api.settings import (
    CloudSettings,
    ResyncPeriod,
    Seconds,
    within,
    words,
)

#: A stack may have 50 tags, and Ebbtide's own take seven of them.
MOST_TAGS = 40

ROLE_ARN = r"arn:aws[a-z-]*:iam::[0-9]{12}:role/[A-Za-z0-9_+=,.@/-]+"
REGION = r"[a-z]+(-[a-z]+)+-[0-9]+"
SECURITY_GROUP = r"sg-[0-9a-f]{8,17}"


def _like(pattern: str, example: str) -> BeforeValidator:
    """Return a validator that refuses text unlike the pattern, and shows the example."""

    def check(text: str | None) -> str | None:
        if text is not None and not re.fullmatch(pattern, text):
            raise ValueError(f"{text[:200]!r} does not look like {example}")
        return text

    return BeforeValidator(check)


def _tags(text: str) -> dict[str, str]:
    """Parse comma-separated KEY=VALUE pairs."""
    tags = {}
    for pair in filter(None, map(str.strip, text.split(","))):
        if not re.fullmatch(r"[\w .:/+@-]{1,128}=[\w .:/=+@-]{1,256}", pair):
            raise ValueError(f"{pair[:200]!r} is not KEY=VALUE in the characters that AWS allows")
        key, _, tags[key] = pair.partition("=")
        if key.lower().startswith(("aws:", "ebbtide.io/")):
            raise ValueError(f"the tag {key} has a reserved prefix")
    if len(tags) > MOST_TAGS:
        raise ValueError(f"there may be at most {MOST_TAGS} tags")
    return tags


_SubnetGroup = Annotated[str | None, _like(r"[\w .-]{1,255}", "the name of a subnet group")]
_SecurityGroup = Annotated[str, _like(SECURITY_GROUP, "sg-0123456789abcdef0")]
_IAM = r"arn:aws[a-z-]*:iam::([0-9]{12}|aws)"


class AwsSettings(CloudSettings):
    aws_region: Annotated[str | None, _like(REGION, "eu-west-1")] = None
    """Create stacks in this region, and look there for the resources of a sleep target that names
    none. The default is the variable AWS_REGION."""
    aws_sleep_targets_only: bool = False
    """Serve only AWSSleepTargets and their grants, and none of the kinds that have a stack."""
    aws_db_subnet_group: _SubnetGroup = None
    """Put every new Postgres in this DB subnet group."""
    aws_cache_subnet_group: _SubnetGroup = None
    """Put every Redis in this cache subnet group."""
    aws_security_groups: Annotated[
        tuple[_SecurityGroup, ...], NoDecode, BeforeValidator(words), Field(default="")
    ]
    """Give these security groups, separated by commas, to each Postgres and Redis, unless its
    NamespaceGrant names security groups."""
    aws_permissions_boundary: Annotated[
        str | None, _like(rf"{_IAM}:policy/[\w+=,.@/-]+", "arn:aws:iam::111122223333:policy/NAME")
    ] = None
    """Give every IAM role the permissions boundary with this ARN."""
    aws_oidc_provider: Annotated[
        str | None,
        _like(rf"{_IAM}:oidc-provider/[\w./-]+", "arn:aws:iam::111122223333:oidc-provider/HOST"),
    ] = None
    """Let ServiceAccounts assume roles by IRSA, through the OIDC provider with this ARN."""
    aws_eks_cluster: Annotated[str | None, _like(r"[\w-]{1,100}", "an EKS cluster's name")] = None
    """Let ServiceAccounts assume roles by Pod Identity, in the EKS cluster of this name."""
    aws_operator_role: Annotated[
        str | None, _like(ROLE_ARN, "arn:aws:iam::111122223333:role/NAME")
    ] = None
    """Give the ARN of the operator's own role, which it needs to make pull Secrets."""
    aws_tags: Annotated[dict[str, str], NoDecode, BeforeValidator(_tags), Field(default="")]
    """Put these tags on every stack. Write them as KEY=VALUE, separated by commas."""

    aws_poll_period: Annotated[Seconds, Field(default="3s"), within("10ms", "30s")]
    """Wait at least this long before reading a busy stack or a busy resource again."""
    aws_resync_period: ResyncPeriod
    """Read the stack or the resources of a settled object again after this long."""
    aws_drift_period: Annotated[Seconds, Field(default="12h"), within("0s", "720h")]
    """Check each stack for drift this often. The value 0s switches the check off."""
    aws_rate_limit: float = Field(default=5, gt=0)
    """Make at most this many calls to CloudFormation each second. Sleep targets make at most as
    many to each service in each account and region."""
