"""What a pipeline does through the JSON API, checked on the API server and against OpenAPI."""

import csv
import io

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from ebbtide.web.portal.openapi import description
from tests.support import objects as o
from tests.support.clock import stamp
from tests.support.waiting import eventually

NAMESPACE = "/api/v1/namespaces/{namespace}"
OVERRIDE = NAMESPACE + "/overrides/{name}"


async def call(caller, method, template, *, query="", body=None, **parts):
    """Send a request, and check that the description allows its reply."""
    reply = await caller.request(method, f"{template.format(**parts)}?{query}", json=body)
    described = description()["paths"][template][method.lower()]["responses"][str(reply.status)]
    if reply.status != 204:
        schema = described["content"][reply.headers["Content-Type"].partition(";")[0]]["schema"]
        Draft202012Validator(description() | schema).validate(reply.json)
    return reply


@pytest.fixture
async def night(company, start, set_clock):
    """Return a sleeping namespace, and a pipeline that may edit it."""
    set_clock("Mon 22:00")
    ns = await company.namespace()
    await start()
    await company.reach("Asleep", ns)
    portal = await company.start_portal()
    return ns, portal.caller({"Authorization": f"Bearer {await company.token(ns)}"})


def test_the_description_is_valid_openapi():
    validate(description())


async def test_a_pipeline_wakes_a_namespace_waits_for_it_and_cancels(company, cluster, night):
    ns, ci = night
    body = {"for": "2h", "reason": "build 7"}
    woken = await call(ci, "POST", f"{NAMESPACE}/wake", namespace=ns, query="wait=60", body=body)

    assert (woken.status, woken.json["progress"]) == (201, "Done")
    assert await cluster.status(o.deployment(ns), "readyReplicas") == 2
    [stored] = await company.overrides(ns)
    user = (await call(ci, "GET", "/api/v1/identity")).json["name"]
    assert stored["metadata"]["annotations"] == {"ebbtide.io/created-by": user}
    assert (stored["spec"]["reason"], stored["spec"]["until"][:15]) == (
        "build 7",
        stamp("Tue 00:00")[:15],
    )

    async def cause():
        return (await call(ci, "GET", NAMESPACE, namespace=ns)).json["status"]["cause"]["user"]

    await eventually(cause, user)
    listed = (await call(ci, "GET", "/api/v1/namespaces")).json
    assert ([e["team"] for e in listed["items"]], listed["teams"]) == (["payments"], ["payments"])
    where = {"namespace": ns, "name": woken.json["name"]}
    assert (await call(ci, "GET", OVERRIDE, **where)).json == woken.json
    assert (await call(ci, "DELETE", OVERRIDE, **where)).status == 204
    await eventually(lambda: cluster.replicas(o.deployment(ns)), 0)
    assert (await call(ci, "GET", OVERRIDE, **where)).status == 404


async def test_an_override_replaces_only_the_same_users(company, cluster, night):
    ns, ci = night
    await cluster.create(o.override(ns, "Up", stamp("Mon 22:30")))

    async def after(action, body=None):
        assert (
            await call(ci, "POST", f"{NAMESPACE}/{action}", namespace=ns, body=body)
        ).status == 201
        return [(e["spec"]["state"], e["spec"]["until"]) for e in await company.overrides(ns)]

    theirs = "Up", stamp("Mon 22:30")
    assert await after("stay-up") == [theirs, ("Up", stamp("Tue 08:00"))]
    until = {"until": "2099-06-16T03:00:00+02:00"}
    assert await after("wake", until) == [theirs, ("Up", stamp("Tue 01:00"))]
    assert [state for state, _ in await after("sleep")] == ["Up", "Down"]


async def test_a_wait_says_why_it_has_failed(company, cluster, night):
    ns, ci = night
    held = {"metadata": {"annotations": {"sandbox.ebbtide.io/hold": "true"}}}
    await cluster.patch(o.deployment(ns), spec={"template": held})
    wake = {"namespace": ns, "query": "wait=1", "body": {"for": "1h"}}
    assert (await call(ci, "POST", f"{NAMESPACE}/wake", **wake)).status == 504
    [stored] = await company.overrides(ns)

    async def why():
        where = {"namespace": ns, "name": stored["metadata"]["name"], "query": "wait=1"}
        return "0 of 2 replicas" in (await call(ci, "GET", OVERRIDE, **where)).json["detail"]

    await eventually(why)
    await cluster.patch(o.policy(namespace=ns), spec={"suspend": True})
    refused = await call(ci, "POST", f"{NAMESPACE}/wake", **wake | {"query": "wait=60"})
    assert (refused.status, "suspended" in refused.json["detail"]) == (409, True)


async def test_bad_input_is_named_and_changes_nothing(company, night):
    ns, ci = night
    wake = f"/api/v1/namespaces/{ns}/wake"
    for body, said in [
        (b"", "give exactly one of for, until"),
        (b'{"for": "1h", "until": "2099-06-16T03:00:00Z"}', "give exactly one"),
        (b'{"for": "2 hours"}', "for: '2 hours' is not a duration"),
        (b'{"for": 2}', "for: must be a string"),
        (b'{"for": "0s"}', "That time has passed"),
        (b'{"for": "9999d"}', "within the next 31 days"),
        (b'{"for": "1h", "user": "admin"}', "user: is not a known field"),
        (b'{"until": "2099-06-16T03:00:00"}', "until: must be a time with its offset"),
        (b'{"for": "1h", "reason": "%s"}' % (b"x" * 501), "at most 500 characters"),
        (b"for=1h", "Invalid JSON"),
        (b"\xff\xfe", "Invalid JSON"),
        (b"[" * 5000, "Invalid JSON"),
    ]:
        reply = await ci.request("POST", wake, data=body)
        assert (reply.status, said in reply.json["detail"]) == (400, True), reply.text
    for path, status, said in [
        ("namespaces?state=Sleepy", 400, "state: "),
        ("namespaces?serch=a", 400, "serch: is not a known field"),
        ("namespaces/A_b", 400, "is not a namespace's name"),
        (f"namespaces/{ns}/overrides/..%2Fx", 400, "is not an override's name"),
        (f"namespaces/{ns}/overrides/a?wait=9999", 400, "wait: "),
        ("savings?month=June", 400, "write it like 2027-01"),
        ("savings?month=2001-01", 400, "only the months from 2098-05 to 2099-06"),
        ("savings?by=a%20b", 400, "is not a label key"),
        ("nothing", 404, "nothing at this address"),
    ]:
        reply = await ci.get(f"/api/v1/{path}")
        assert (reply.status, said in reply.json["detail"]) == (status, True), reply.text
    assert (await ci.request("POST", wake, data=b" " * 20_000)).status == 413
    assert await company.overrides(ns) == []


async def test_one_user_cannot_flood_the_cluster_with_overrides(company, monkeypatch, ns):
    monkeypatch.setattr("ebbtide.web.portal.services.actions.MOST_WRITES", 2)
    await company.allow(ns, "editor")
    await company.cluster.create(o.sleep_status(ns))
    portal = await company.start_portal()
    one, other = (portal.member(each, company.group) for each in "ab")
    path = f"/api/v1/namespaces/{ns}/stay-up"
    assert [(await e.post(path)).status for e in (one, one, one, other)] == [201, 201, 429, 201]


async def test_a_team_sees_its_hours_and_finance_sees_all_the_money(company, cluster, ns):
    month = {"asleepSeconds": 36_000, "millicoreSeconds": 72_000_000}
    await company.allow(ns, "viewer")
    await cluster.create(
        o.sleep_status(ns),
        o.ledger(ns, months={"2099-05": month | {"labels": {"team": "payments"}}}),
        o.ledger(f"{ns}-gone", months={"2099-05": month | {"labels": {"team": "1e5"}}}),
        o.price_list(),
    )
    await company.allow("", "savings", finance := f"{company.group}-finance")
    await company.allow("", "prices", leads := f"{company.group}-leads")
    portal = await company.start_portal()

    async def rows(*groups):
        query = "month=2099-05&by=team"
        reply = await call(portal.member("a", *groups), "GET", "/api/v1/savings", query=query)
        return {each["name"]: each["releasedRequests"] for each in reply.json["rows"]}

    assert await rows() == {}
    assert await rows(company.group) == {"payments": None}
    assert await rows(company.group, leads) == {"payments": "0.80"}
    assert await rows(finance) == {"payments": "0.80", "1e5": "0.80"}
    download = await portal.member("a", finance).get("/savings.csv?month=2099-05&by=team")
    assert "ebbtide-savings-2099-05.csv" in download.headers["Content-Disposition"]
    assert [row["team"] for row in csv.DictReader(io.StringIO(download.text))] == [
        "'1e5",
        "payments",
    ]
