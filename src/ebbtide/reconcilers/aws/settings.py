"""The settings that hold for every stack of an installation."""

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

#: Of a stack's 50, ours take seven.
MOST_TAGS = 40

ROLE_ARN = r"arn:aws[a-z-]*:iam::[0-9]{12}:role/[A-Za-z0-9_+=,.@/-]+"
SECURITY_GROUP = r"sg-[0-9a-f]{8,17}"


def _like(pattern: str, example: str) -> BeforeValidator:
    def check(text: str | None) -> str | None:
        if text is not None and not re.fullmatch(pattern, text):
            raise ValueError(f"{text[:200]!r} does not look like {example}")
        return text

    return BeforeValidator(check)


def _tags(text: str) -> dict[str, str]:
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


_Group = Annotated[str | None, _like(r"[\w .-]{1,255}", "the name of a subnet group")]
_SecurityGroup = Annotated[str, _like(SECURITY_GROUP, "sg-0123456789abcdef0")]
_IAM = r"arn:aws[a-z-]*:iam::([0-9]{12}|aws)"


class AwsSettings(CloudSettings):
    aws_region: Annotated[str | None, _like(r"[a-z]+(-[a-z]+)+-[0-9]+", "eu-west-1")] = None
    aws_db_subnet_group: _Group = None
    aws_cache_subnet_group: _Group = None
    aws_security_groups: Annotated[
        tuple[_SecurityGroup, ...], NoDecode, BeforeValidator(words), Field(default="")
    ]
    aws_permissions_boundary: Annotated[
        str | None, _like(rf"{_IAM}:policy/[\w+=,.@/-]+", "arn:aws:iam::111122223333:policy/NAME")
    ] = None
    aws_oidc_provider: Annotated[
        str | None,
        _like(rf"{_IAM}:oidc-provider/[\w./-]+", "arn:aws:iam::111122223333:oidc-provider/HOST"),
    ] = None
    aws_eks_cluster: Annotated[str | None, _like(r"[\w-]{1,100}", "an EKS cluster's name")] = None
    aws_operator_role: Annotated[
        str | None, _like(ROLE_ARN, "arn:aws:iam::111122223333:role/NAME")
    ] = None
    aws_tags: Annotated[dict[str, str], NoDecode, BeforeValidator(_tags), Field(default="")]

    aws_poll_period: Annotated[Seconds, Field(default="3s"), within("10ms", "30s")]
    aws_resync_period: ResyncPeriod
    aws_drift_period: Annotated[Seconds, Field(default="12h"), within("0s", "720h")]
    aws_rate_limit: float = Field(default=5, gt=0)
