"""Each module is one kind: its model, its template, and what it can do besides."""

from typing import Any

from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.kinds.bucket import BucketKind
from ebbtide.reconcilers.aws.kinds.postgres import PostgresKind
from ebbtide.reconcilers.aws.kinds.principal import PrincipalKind
from ebbtide.reconcilers.aws.kinds.queue import QueueKind
from ebbtide.reconcilers.aws.kinds.redis import RedisKind
from ebbtide.reconcilers.aws.kinds.repository import RepositoryKind
from ebbtide.reconcilers.aws.kinds.stack import StackKind

KINDS: tuple[AwsKind[Any], ...] = (
    PrincipalKind(),
    BucketKind(),
    QueueKind(),
    RepositoryKind(),
    PostgresKind(),
    RedisKind(),
    StackKind(),
)
