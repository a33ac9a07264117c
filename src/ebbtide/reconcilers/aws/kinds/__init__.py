"""This package has one module for each kind: its model, its template, and its other abilities.

The CRDs, the controllers, the RBAC and the kinds that a grant may name all follow from `KINDS`.
"""

from typing import Any

from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.kinds.bucket import BucketKind
from ebbtide.reconcilers.aws.kinds.postgres import PostgresKind
from ebbtide.reconcilers.aws.kinds.principal import PrincipalKind
from ebbtide.reconcilers.aws.kinds.queue import QueueKind
from ebbtide.reconcilers.aws.kinds.redis import RedisKind
from ebbtide.reconcilers.aws.kinds.repository import RepositoryKind
from ebbtide.reconcilers.aws.kinds.stack import StackKind

#: A new kind is added to this list.
SERVICES: tuple[AwsKind[Any], ...] = (
    BucketKind(),
    QueueKind(),
    RepositoryKind(),
    PostgresKind(),
    RedisKind(),
)

KINDS: tuple[AwsKind[Any], ...] = (PrincipalKind(SERVICES), *SERVICES, StackKind())
