"""This module serves the pages and their forms. All of them work without JavaScript."""

from collections.abc import Mapping
from datetime import datetime, tzinfo
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import web
from yarl import URL

from ebbtide.reconcilers.schedules.savings.spreadsheet import to_csv
from ebbtide.reconcilers.schedules.timetable.wallclock import zone_or_utc
from ebbtide.web.portal.models import (
    OverviewQuery,
    Parameters,
    Reason,
    SavingsQuery,
    WakeRequest,
)
from ebbtide.web.portal.problems import Problem, bad_request
from ebbtide.web.portal.rendering import Viewer, page
from ebbtide.web.portal.requests import (
    SERVICES,
    USER,
    body_of,
    namespace_of,
    override_of,
    validated,
)
from ebbtide.web.portal.services import endings
from ebbtide.web.portal.week import week

ROUTES = web.RouteTableDef()

#: The savings page lists this many rows. The download has all of them.
MOST_ROWS = 100
#: After a form, the address carries one of these keys. So no link can put its own words on a page.
_NOTICES = {
    "awake": "Your request to keep it awake has been saved.",
    "asleep": "Your request to put it to sleep has been saved.",
    "cancelled": "The override has been cancelled.",
}


def _known(request: web.Request, model: type[Parameters]) -> dict[str, str]:
    """Return the parameters that a page reads. Chats and mail add others to links."""
    return {name: request.query[name] for name in model.model_fields if name in request.query}


def _link(path: str, **parameters: str | None) -> str:
    return str(URL(path).with_query({name: value for name, value in parameters.items() if value}))


@ROUTES.get("/")
async def overview(request: web.Request) -> web.Response:
    query = validated(OverviewQuery, _known(request, OverviewQuery))
    found = await request.app[SERVICES].namespaces.overview(request[USER], query)

    def link(**changes: str | None) -> str:
        return _link("/", **query.model_dump() | {"after": ""} | changes)

    return page(request, "overview", overview=found, query=query, link=link)


@ROUTES.get("/namespaces/{namespace}")
async def namespace(request: web.Request) -> web.Response:
    return await _namespace_page(request, notice=_NOTICES.get(request.query.get("done", ""), ""))


async def _namespace_page(
    request: web.Request,
    *,
    notice: str = "",
    problem: Problem | None = None,
    form: Mapping[str, str] | None = None,
) -> web.Response:
    services, user, viewer = request.app[SERVICES], request[USER], Viewer.of(request)
    name, now = namespace_of(request), viewer.now
    detail = await services.namespaces.detail(user, name, now)
    status = detail.status
    return page(
        request,
        "namespace",
        problem.status if problem else HTTPStatus.OK,
        detail=detail,
        days=week(status, now, viewer.zone),
        night_ends=endings.end_of_night(status, now)
        if endings.sleeps_tonight(status, now)
        else None,
        savings=await services.savings.of_namespace(user, name, now),
        notice=notice,
        problem=problem,
        form=form or {},
    )


@ROUTES.post("/namespaces/{namespace}")
async def act(request: web.Request) -> web.Response:
    actions, user, name = request.app[SERVICES].actions, request[USER], namespace_of(request)
    form = dict(parse_qsl((await body_of(request)).decode(errors="replace")))
    action, _, length = form.get("action", "").partition(":")
    fields: dict[str, Any] = {"reason": form.get("reason", "").strip()}
    try:
        match action:
            case "stay-up":
                await actions.stay_up(user, name, validated(Reason, fields))
            case "sleep":
                await actions.sleep(user, name, validated(Reason, fields))
            case "wake-for":
                await actions.wake(user, name, validated(WakeRequest, fields | {"for": length}))
            case "wake-until":
                until = _instant(form.get("until", ""), zone_or_utc(form.get("zone", "")))
                await actions.wake(user, name, validated(WakeRequest, fields | {"until": until}))
            case _:
                raise bad_request("The form names no action. Press one of its buttons.")
    except Problem as problem:  # The page is shown again, so that nothing typed is lost.
        return await _namespace_page(request, problem=problem, form=form)
    done = "asleep" if action == "sleep" else "awake"
    raise web.HTTPSeeOther(_link(f"/namespaces/{name}", done=done))


def _instant(text: str, zone: tzinfo) -> str:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=zone).isoformat()
    except ValueError:
        raise bad_request("Choose the date and the time until which it is to stay awake.") from None


@ROUTES.post("/namespaces/{namespace}/overrides/{name}/cancel")
async def cancel(request: web.Request) -> web.Response:
    key = override_of(request)
    try:
        await request.app[SERVICES].actions.cancel(request[USER], key)
    except Problem as problem:
        return await _namespace_page(request, problem=problem)
    raise web.HTTPSeeOther(_link(f"/namespaces/{key.namespace}", done="cancelled"))


@ROUTES.get("/savings")
async def savings(request: web.Request) -> web.Response:
    services = request.app[SERVICES]
    given = {"by": services.settings.team_label} | _known(request, SavingsQuery)
    query = validated(SavingsQuery, given)
    report = await services.savings.report(request[USER], query, services.clock())

    def link(path: str, month: object) -> str:
        return str(URL(path).with_query(month=str(month), by=query.by or ""))

    return page(request, "savings", report=report, link=link, most_rows=MOST_ROWS)


@ROUTES.get("/savings.csv")
async def download(request: web.Request) -> web.Response:
    services = request.app[SERVICES]
    query = validated(SavingsQuery, _known(request, SavingsQuery))
    statement = (await services.savings.report(request[USER], query, services.clock())).statement
    name = f"ebbtide-savings-{statement.month}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return web.Response(text=to_csv(statement), content_type="text/csv", headers=headers)
