"""This module defines what an application is told about a service, and reads its password."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled


class ServiceEndpoint(NamedTuple):
    host: str
    port: int
    protocol: str = "TCP"


@dataclass(frozen=True, kw_only=True)
class ConnectionDetails:
    """This holds what an application needs in order to use a service."""

    #: These become the keys and values of the object's Secret.
    values: Mapping[str, str] = field(repr=False)
    #: Each of these becomes a ServiceEntry, if Istio is installed.
    endpoints: tuple[ServiceEndpoint, ...] = ()


async def read_aws_secret(ctx: AwsContext, secret_id: str, *keys: str) -> dict[str, str]:
    """Return some keys of a JSON secret in Secrets Manager, or raise `Stalled` if it lacks one."""
    reply = await ctx.aws.call("secretsmanager", "GetSecretValue", SecretId=secret_id)
    with suppress(ValueError, LookupError, TypeError):
        stored = json.loads(reply["SecretString"])
        return {key: str(stored[key]) for key in keys}
    message = f"The AWS secret {secret_id} must be JSON with {' and '.join(keys)}."
    raise Stalled("SecretUnreadable", message, after=ctx.slow_poll)
