"""Sends the configuration of a load balancer's failed parts again, with backoff.

When one push to an amphora fails, Octavia puts the part and every listener into ERROR, though they
go on serving. Any update of a part pushes the configuration again, and makes it ACTIVE.
"""

from datetime import timedelta
from typing import Literal

from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing
from ebbtide.reconcilers.openstack.api.common import SentRequest
from ebbtide.reconcilers.openstack.engine.manager import (
    RESEND_BACKOFF,
    CreationFields,
    ResourceManager,
)
from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType
from ebbtide.reconcilers.openstack.resources.markers import slot_of
from ebbtide.reconcilers.openstack.resources.octavia import MarkedInTags
from ebbtide.watchers.resources import Json

#: A pool's members have no records, so their backoff is kept in the pool's, beside its own.
Subject = Literal["itself", "members"]


async def ensure_part(
    type_: MarkedInTags,
    key: str,
    wanted: Json,
    creation_fields: CreationFields,
    resources: ResourceManager,
) -> Json:
    """Like `ResourceManager.ensure`, but a part in ERROR is updated, unless its replacement is approved."""
    raw = resources.owned.get(type_, key)
    if raw and type_.fault(raw):
        failed_at = resources.owned.record(type_, raw).failed_at or resources.ctx.now
        resources.owned.remember(type_, raw, failed_at=failed_at)
        if how := resources.lacks_consent_to_replace(type_, raw, wanted):
            marked = type_.with_marker(wanted, resources.owned.mark(slot_of(type_.name, key)))
            problem = (
                f"Octavia reports ERROR for {type_.describe(raw)}, which may still be serving."
            )
            other_cure = f"Replacing it instead would drop its connections. {how}"
            request = type_.repetition(marked, raw)
            await resend(type_, raw, "itself", request, resources, problem=problem, hint=other_cure)
            return raw
    elif raw and not type_.busy(raw):
        resources.owned.remember(type_, raw, failed_at=None)
        reset_backoff(type_, raw, "itself", resources)
    return await resources.ensure(type_, key, wanted, creation_fields)


async def resend(
    type_: ResourceType,
    raw: Json,
    subject: Subject,
    request: CloudRequest,
    resources: ResourceManager,
    *,
    problem: str,
    hint: str = "",
) -> None:
    """Send the request if it is due, which ends the pass.

    Otherwise the problem is reported at the end of the pass, so that it holds up no other part.
    """
    ctx, owned = resources.ctx, resources.owned
    repairs, which = owned.record(type_, raw).repairs, digest(request, owned.asked)
    last = repairs.get(subject)
    times = last.times if last and last.request == which else 0
    if (
        last
        and times
        and (due := last.time + timedelta(seconds=RESEND_BACKOFF.delay(times))) > ctx.now
    ):
        message = f"{problem} It will be updated again at {format_time(due)}. {hint}".rstrip()
        wait = (due - ctx.now).total_seconds()
        ctx.defer_error(Progressing("ResourceFailed", message, after=wait))
        return
    await resources.send(request)
    sent = SentRequest(request=which, time=ctx.now, times=times + 1)
    owned.remember(type_, raw, repairs=repairs | {subject: sent})
    raise resources.asked_to(request)


def reset_backoff(
    type_: ResourceType, raw: Json, subject: Subject, resources: ResourceManager
) -> None:
    repairs = resources.owned.record(type_, raw).repairs
    resources.owned.remember(type_, raw, repairs={k: v for k, v in repairs.items() if k != subject})
