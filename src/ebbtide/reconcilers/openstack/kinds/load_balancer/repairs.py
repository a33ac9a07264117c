"""This module sends the configuration of a load balancer's failed parts again, with backoff.

When one push to an amphora fails, Octavia puts the part and every listener into ERROR, though they
go on serving. Any update of a part pushes the configuration again, and makes the part ACTIVE.
"""

from typing import Literal

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing
from ebbtide.reconcilers.openstack.api.common import SentRequest
from ebbtide.reconcilers.openstack.engine.resource_manager import (
    RESEND_BACKOFF,
    CreationFields,
    ResourceManager,
)
from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType
from ebbtide.reconcilers.openstack.resources.octavia import MarkedInTags
from ebbtide.watchers.resources import Json

#: This is the key of a repair in a record. Members have no records, so they use their pool's.
RepairKey = Literal["itself", "members"]


async def ensure_part(
    type_: MarkedInTags,
    key: str,
    wanted: Json,
    creation_fields: CreationFields,
    resources: ResourceManager,
) -> Json:
    """Ensure a part, but update one that is in ERROR unless its replacement has been approved."""
    ctx, owned = resources.ctx, resources.owned
    raw = owned.get(type_, key)
    if raw and type_.fault(raw):
        record = owned.record(type_, raw)
        record.failed_at = record.failed_at or ctx.now
        step = resources.replacement_step(type_, raw, wanted)
        cost = "Replacing it instead would drop its connections."
        if approval := ctx.missing_approval(step, cost):
            marked = owned.with_marker(type_, key, wanted)
            request = type_.forced_update(marked, raw)
            problem = (
                f"Octavia reports ERROR for {type_.describe(raw)}, which may still be serving."
            )
            await resend(
                type_, raw, "itself", request, resources, problem=problem, hint=approval.message
            )
            return raw
    elif raw and not type_.busy(raw):
        owned.record(type_, raw).failed_at = None
        reset_backoff(type_, raw, "itself", resources)
    return await resources.ensure(type_, key, wanted, creation_fields)


async def resend(
    type_: ResourceType,
    raw: Json,
    repair: RepairKey,
    request: CloudRequest,
    resources: ResourceManager,
    *,
    problem: str,
    hint: str = "",
) -> None:
    """Send the request if it is due, which ends the reconcile.

    Otherwise the problem is reported at the end of the reconcile, so that it delays no other part.
    """
    ctx, record = resources.ctx, resources.owned.record(type_, raw)
    retry = resources.retry_state(request, record.repairs.get(repair))
    if wait := retry.seconds_left(RESEND_BACKOFF, ctx.now):
        due = format_time(retry.due_at(RESEND_BACKOFF, ctx.now))
        message = f"{problem} It will be updated again at {due}. {hint}".rstrip()
        ctx.defer_error(Progressing("ResourceFailed", message, after=wait))
        return
    await resources.send(request)
    record.repairs[repair] = SentRequest.of(retry.tried(ctx.now))
    raise resources.waiting_for(request)


def reset_backoff(
    type_: ResourceType, raw: Json, repair: RepairKey, resources: ResourceManager
) -> None:
    """Forget the earlier repairs, so that the next failure is repaired at once."""
    resources.owned.record(type_, raw).repairs.pop(repair, None)
