"""Hands a stack's outputs to the namespace: the Secret, ServiceEntries, and any other child."""

from math import inf
from typing import Any

from ebbtide.reconcilers.aws.api.models import AwsSpec
from ebbtide.reconcilers.aws.api.objects import AwsContext
from ebbtide.reconcilers.aws.cloudformation.stacks import LiveStack
from ebbtide.reconcilers.aws.engine.caches import SERVICE_ENTRIES, AwsCaches
from ebbtide.reconcilers.aws.engine.kind import AwsKind, ServiceEndpoint
from ebbtide.reconcilers.framework.reconcile.children import SECRETS, Taken, Wanted, secret
from ebbtide.watchers.errors import ApiError, Conflict


async def publish(
    ctx: AwsContext, kind: AwsKind[Any], spec: AwsSpec, stack: LiveStack, caches: AwsCaches
) -> None:
    obj, connection = ctx.obj, await kind.connection(ctx, spec, stack)
    wanted = [secret(spec.secret or obj.key.name, connection.values)] if connection.values else []
    if caches.children.is_served(SERVICE_ENTRIES):
        prefix = f"{obj.key.name[:230].rstrip('.-')}-{obj.resource.kind.lower()}"
        endpoints = enumerate(dict.fromkeys(connection.endpoints))
        wanted += [_service_entry(f"{prefix}-{number}", each) for number, each in endpoints]
    await _keep(ctx, wanted, caches)
    # Apart, so that a failure here does not cost the application its Secret.
    await _keep(ctx, own := await kind.children(ctx, spec, stack, caches), caches)
    await caches.children.prune(obj, wanted + own)


async def _keep(ctx: AwsContext, children: list[Wanted], caches: AwsCaches) -> None:
    for child in children:
        try:
            await caches.children.keep(ctx.obj, child)
        except Taken as taken:
            is_pull = (child.content or {}).get("type", "").endswith("dockerconfigjson")
            cure = f"Name another in spec.{'pullSecret' if is_pull else 'secret'}."
            cure = cure if child.resource == SECRETS else "Delete it, or rename this object."
            raise ctx.lacking(
                f"{child.resource.kind}Taken",
                f"{taken} {cure}",
            ) from None
        except Conflict:
            raise
        except ApiError as error:
            message = f"Cannot write the {child.resource.kind} {child.name}: {error}"
            raise ctx.waiting("WriteFailed", message, age=inf) from None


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
