"""This module hands a stack's outputs to the namespace, as a Secret and other children."""

from typing import Any

from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.engine.caches import SERVICE_ENTRIES
from ebbtide.reconcilers.aws.engine.connection import ServiceEndpoint
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.framework.reconcile.children import Taken, Wanted, secret
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.watchers.errors import ApiError, Conflict
from ebbtide.watchers.kinds import SECRETS


async def publish(ctx: AwsContext, kind: AwsKind[Any], stack: LiveStack) -> None:
    """Write the object's Secret, ServiceEntries and other children, and delete the stale ones."""
    obj, spec = ctx.obj, ctx.spec
    connection = await kind.connection(ctx, spec, stack)
    wanted = [secret(spec.secret or obj.key.name, connection.values)] if connection.values else []
    if ctx.caches.children.is_served(SERVICE_ENTRIES):
        prefix = f"{obj.key.name[:230].rstrip('.-')}-{obj.resource.kind.lower()}"
        endpoints = enumerate(dict.fromkeys(connection.endpoints))
        wanted += [_service_entry(f"{prefix}-{number}", each) for number, each in endpoints]
    await _write(ctx, wanted)
    # These come second, so that a failure here does not cost the application its Secret.
    await _write(ctx, own := await kind.children(ctx, spec, stack))
    await ctx.caches.children.prune(obj, wanted + own)


async def _write(ctx: AwsContext, children: list[Wanted]) -> None:
    for child in children:
        try:
            await ctx.caches.children.keep(ctx.obj, child)
        except Taken as taken:
            message = f"{taken} {_how_to_free(child)}"
            raise Stalled(f"{child.resource.kind}Taken", message, after=ctx.slow_poll) from None
        except Conflict:
            raise
        except ApiError as error:
            message = f"Cannot write the {child.resource.kind} {child.name}: {error}"
            raise Progressing("WriteFailed", message, after=ctx.slow_poll) from None


def _how_to_free(child: Wanted) -> str:
    """Return what a person can do when somebody else's object has a child's name."""
    if child.resource != SECRETS:
        return "Delete it, or rename this object."
    is_pull_secret = (child.content or {}).get("type", "").endswith("dockerconfigjson")
    return f"Name another in spec.{'pullSecret' if is_pull_secret else 'secret'}."


def _service_entry(name: str, endpoint: ServiceEndpoint) -> Wanted:
    host, port, protocol = endpoint
    spec = {
        "hosts": [host],
        "ports": [{"name": protocol.lower(), "number": port, "protocol": protocol}],
        "location": "MESH_EXTERNAL",
        "resolution": "DNS",  # A failover moves the address.
        "exportTo": ["."],
    }
    return Wanted(SERVICE_ENTRIES, name, {"spec": spec})
