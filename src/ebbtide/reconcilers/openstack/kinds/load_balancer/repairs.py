"""Sends the configuration of a load balancer's failed parts again, with backoff.

When one push to an amphora fails, Octavia puts the part and every listener into ERROR, though they
go on serving. Any update of a part pushes the configuration again, and makes it ACTIVE.
"""

from datetime import timedelta
from typing import Literal

from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing
from ebbtide.reconcilers.openstack.api.common import Sent
from ebbtide.reconcilers.openstack.engine.manager import REPEATS, Estate, Extras
from ebbtide.reconcilers.openstack.resources.base import Request, Type
from ebbtide.reconcilers.openstack.resources.markers import slot_of
from ebbtide.reconcilers.openstack.resources.octavia import InTags
from ebbtide.watchers.resources import Json

#: A pool's members have no records, so their backoff is kept in the pool's, beside its own.
Subject = Literal["itself", "members"]


async def ensure_part(
    type_: InTags, key: str, wanted: Json, extras: Extras, estate: Estate
) -> Json:
    """Like `Estate.ensure`, but a part in ERROR is updated, unless its replacement is approved."""
    raw = estate.holdings.get(type_, key)
    if raw and type_.fault(raw):
        failed_at = estate.holdings.record(type_, raw).failed_at or estate.ctx.now
        estate.holdings.remember(type_, raw, failed_at=failed_at)
        if how := estate.lacks_consent_to_replace(type_, raw, wanted):
            marked = type_.marked(wanted, estate.holdings.mark(slot_of(type_.name, key)))
            problem = (
                f"Octavia reports ERROR for {type_.describe(raw)}, which may still be serving."
            )
            other_cure = f"Replacing it instead would drop its connections. {how}"
            request = type_.repetition(marked, raw)
            await resend(type_, raw, "itself", request, estate, problem=problem, hint=other_cure)
            return raw
    elif raw and not type_.busy(raw):
        estate.holdings.remember(type_, raw, failed_at=None)
        reset_backoff(type_, raw, "itself", estate)
    return await estate.ensure(type_, key, wanted, extras)


async def resend(
    type_: Type,
    raw: Json,
    subject: Subject,
    request: Request,
    estate: Estate,
    *,
    problem: str,
    hint: str = "",
) -> None:
    """Send the request if it is due, which ends the pass.

    Otherwise the problem is reported at the end of the pass, so that it holds up no other part.
    """
    ctx, holdings = estate.ctx, estate.holdings
    repairs, which = holdings.record(type_, raw).repairs, digest(request, holdings.asked)
    last = repairs.get(subject)
    times = last.times if last and last.request == which else 0
    if last and times and (due := last.time + timedelta(seconds=REPEATS.delay(times))) > ctx.now:
        message = f"{problem} It will be updated again at {format_time(due)}. {hint}".rstrip()
        wait = (due - ctx.now).total_seconds()
        ctx.defer_error(Progressing("ResourceFailed", message, after=wait))
        return
    await estate.send(request)
    sent = Sent(request=which, time=ctx.now, times=times + 1)
    holdings.remember(type_, raw, repairs=repairs | {subject: sent})
    raise estate.asked_to(request)


def reset_backoff(type_: Type, raw: Json, subject: Subject, estate: Estate) -> None:
    repairs = estate.holdings.record(type_, raw).repairs
    estate.holdings.remember(type_, raw, repairs={k: v for k, v in repairs.items() if k != subject})
