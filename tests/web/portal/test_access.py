"""Who the portal takes a caller for, and what real RBAC then lets them see and do."""

import pytest

from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.operator import write_kubeconfig
from tests.support.portal.portals import RBAC, binding, from_proxy
from tests.support.servers.proxy import answer, writes
from tests.support.waiting import eventually

WAKE = {"for": "1h"}


def reviews(proxy):
    return len(proxy.seen(writes("subjectaccessreviews")))


async def test_each_role_sees_and_changes_only_what_rbac_allows(company, cluster, start):
    edited, viewed = await company.namespace("a"), await company.namespace("b", role="viewer")
    foreign = await company.namespace("c", role=None, team="secret-team")
    await cluster.patch(o.namespace(foreign), metadata={"labels": {"ebbtide.io/shared": "true"}})
    await cluster.patch(o.policy(namespace=edited), spec={"dependsOn": [foreign]})
    await cluster.create(o.override(foreign, "Up", "2200-01-01T00:00:00Z"))
    await start()
    await company.reach("Awake", edited, viewed, foreign)
    portal = await company.start_portal()
    member, stranger = portal.member("dev@example.com", company.group), portal.member("x@y.invalid")

    assert (await member.names(), await stranger.names()) == ([edited, viewed], [])
    for path in "/", "/api/v1/namespaces", f"/?search={foreign[:3]}", "/savings", "/savings.csv":
        text = (await member.get(path)).text
        assert [word for word in (foreign, "secret-team") if word in text] == []
    assert (await member.get("/api/v1/savings?by=cost-center")).status == 403
    detail = (await member.get(f"/api/v1/namespaces/{edited}")).json
    assert detail["dependencies"] == [{"name": foreign, "state": None}]

    async def statuses(ns):
        path = f"/api/v1/namespaces/{ns}"
        replies = [
            await member.get(path),
            await member.get(f"/namespaces/{ns}"),
            await member.get(f"{path}/overrides/late"),
            await member.request("DELETE", f"{path}/overrides/late"),
            await member.post(f"{path}/wake", WAKE),
            await member.post(f"{path}/stay-up"),
            await member.request("POST", f"/namespaces/{ns}", data={"action": "sleep"}),
        ]
        return [each.status for each in replies]

    assert await statuses(edited) == [200, 200, 404, 404, 201, 201, 303]
    assert await statuses(viewed) == [200, 200, 404, 403, 403, 403, 403]
    # Nothing tells a namespace that is forbidden from one that does not exist.
    assert await statuses(foreign) == await statuses("no-such-namespace") == [403] * 7
    assert [len(await company.overrides(each)) for each in (edited, viewed, foreign)] == [1, 0, 1]


async def test_a_right_that_is_taken_away_stops_the_very_next_write(company, cluster, start):
    ns = await company.namespace(role="viewer")
    editor = await company.allow(ns, "editor")
    await start()
    await company.reach("Awake", ns)
    member = (await company.start_portal()).member("dev@example.com", company.group)
    assert (await member.post(f"/api/v1/namespaces/{ns}/wake", WAKE)).status == 201

    await cluster.delete(editor)
    await eventually(lambda: company.may(editor, "create", "sleepoverrides"), False)
    refused = await member.post(f"/api/v1/namespaces/{ns}/wake", WAKE)
    assert (refused.status, len(await company.overrides(ns))) == (403, 1)
    assert f"dev@example.com may not create sleepoverrides.ebbtide.io in {ns}" in refused.text


async def test_identity_headers_count_only_from_the_proxy(company):
    headers = from_proxy("dev@example.com", "a", "system:masters")
    portal = await company.start_portal()

    async def identity(portal, **changes):
        reply = await portal.caller(headers | changes).get("/api/v1/identity")
        return reply.json if reply.status == 200 else reply.status

    expected = {"name": "dev@example.com", "groups": ["a", "system:authenticated"]}
    assert await identity(portal) == expected
    for authorization in None, "Basic", "Basic !", "Basic Og==", "Bearer", "Bearer ü", "Bearer x":
        assert await identity(portal, Authorization=authorization) == 401
    for secret in "", "wrong", "-with-the-proxy", "xshared-with-the-proxy":
        assert await identity(portal, **from_proxy("dev@example.com", secret=secret)) == 401
    for name in None, "", "system:admin":
        assert await identity(portal, **{"X-Forwarded-Email": name}) == 401
    assert await identity(await company.start_portal(proxy_addresses="192.0.2.0/24")) == 401
    assert await identity(await company.start_portal(proxy_secret=None)) == 401
    prefixed = await identity(await company.start_portal(user_prefix="u:", group_prefix="g:"))
    assert prefixed["name"] == "u:dev@example.com"
    assert prefixed["groups"] == ["g:a", "g:system:masters", "system:authenticated"]


async def test_a_token_counts_only_for_the_portals_audience(company, ns, sandbox):
    portal = await company.start_portal()

    async def identity(token):
        forged = from_proxy("admin", "admins") | {"Authorization": f"Bearer {token}"}
        return await portal.caller(forged).get("/api/v1/identity")

    own = (await identity(await company.token(ns))).json
    assert own["name"].startswith(f"system:serviceaccount:{ns}:ci-")
    assert "admins" not in own["groups"]
    others = [await company.token(ns, audiences=each) for each in ([], ["vault"])]
    for token in *others, sandbox.pki.admin_token:
        refused = await identity(token)
        assert (refused.status, refused.headers["WWW-Authenticate"]) == (401, "Bearer")


async def test_bad_tokens_do_not_lock_out_one_that_was_accepted(company, ns, monkeypatch):
    monkeypatch.setattr("ebbtide.web.portal.auth.signin.MOST_TOKEN_REVIEWS", 2)
    monkeypatch.setattr("ebbtide.web.portal.auth.signin.REVIEW_SECONDS", 0)
    portal, good = await company.start_portal(), await company.token(ns)
    replies = [
        await portal.caller({"Authorization": f"Bearer {token}"}).get("/api/v1/identity")
        for token in (good, "a", "b", good)
    ]
    assert [each.status for each in replies] == [200, 401, 429, 200]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://evil.invalid"},
        {"Origin": "https://app.sleep.invalid", "Sec-Fetch-Site": "same-site"},
        {"Origin": "http://sleep.invalid"},
        {"Origin": "null"},
        {"Origin": None},
        {"Sec-Fetch-Site": "cross-site"},
    ],
    ids=str,
)
async def test_a_write_from_another_site_is_refused(company, ns, headers):
    await cluster_with_status(company, ns)
    member = (await company.start_portal()).member("dev@example.com", company.group)
    for method, path in [
        ("POST", f"/namespaces/{ns}"),
        ("POST", f"/namespaces/{ns}/overrides/late/cancel"),
        ("POST", f"/api/v1/namespaces/{ns}/sleep"),
        ("DELETE", f"/api/v1/namespaces/{ns}/overrides/late"),
    ]:
        reply = await member.request(method, path, headers=headers, data={"action": "sleep"})
        assert (reply.status, "own pages" in reply.text) == (403, True)
    assert [each["metadata"]["name"] for each in await company.overrides(ns)] == ["late"]


async def cluster_with_status(company, ns):
    await company.allow(ns, "editor")
    status = o.sleep_status(ns) | {"status": {"state": "Awake"}}
    await company.cluster.create(status, o.override(ns, "Up", "2200-01-01T00:00:00Z"))


async def test_no_get_changes_anything(company, ns, proxy):
    await cluster_with_status(company, ns)
    member = (await company.start_portal()).member("dev@example.com", company.group)
    page = f"/namespaces/{ns}"
    paths = [f"{page}?action=sleep", f"{page}/overrides/late/cancel", f"/api/v1{page}/sleep"]
    assert [(await member.get(each)).status for each in paths] == [200, 405, 405]
    assert {call.plural for call in proxy.seen(writes())} == {"subjectaccessreviews"}


async def test_the_reviews_are_bounded_however_many_namespaces_there_are(
    company, cluster, proxy, monkeypatch
):
    monkeypatch.setattr("ebbtide.web.portal.services.namespaces.PAGE_SIZE", 3)
    names = [await cluster.namespace(f"n{number:02}") for number in range(12)]
    rule = {"apiGroups": ["*"], "resources": ["sleepstatuses"], "verbs": ["*"]}
    own_role = binding(names[9], "reader", "dev@example.com", "User")
    own_role["roleRef"]["kind"] = "Role"
    await cluster.create(
        *(o.sleep_status(each) | {"status": {"state": "Asleep"}} for each in names),
        *(binding(each, "prices", "system:authenticated") for each in names),
        o.manifest(f"{RBAC}/v1", "Role", names[9], "reader", rules=[rule]),
        own_role,
    )
    for each in names[1:8:2]:
        await company.allow(each, "viewer")
    await company.allow("", "viewer", admins := f"{company.group}-admins")
    portal = await company.start_portal()

    async def pages(caller):
        found, after = [], ""
        while after is not None:
            before = reviews(proxy)
            reply = (await caller.get(f"/api/v1/namespaces?search=n&after={after}")).json
            found.append(
                ([names.index(e["name"]) for e in reply["items"]], reviews(proxy) - before)
            )
            after = reply["next"]
        return found

    member = portal.member("dev@example.com", company.group)
    assert await pages(member) == [([1, 3, 5], 4), ([7, 9], 2)]
    assert await pages(portal.member("new@example.com")) == [([], 1)]
    listed = await pages(portal.member("admin@example.com", admins))
    assert listed == [([0, 1, 2], 1), ([3, 4, 5], 0), ([6, 7, 8], 0), ([9, 10, 11], 0)]


async def test_a_review_that_fails_allows_nothing(company, ns, proxy):
    await cluster_with_status(company, ns)
    member = (await company.start_portal()).member("dev@example.com", company.group)
    proxy.inject(answer(500), when=writes("subjectaccessreviews"), skip=1)
    for path in "/", f"/namespaces/{ns}", "/api/v1/namespaces":
        reply = await member.get(path)
        assert (reply.status, "no answer from Kubernetes" in reply.text) == (503, True)


async def test_on_a_laptop_it_acts_as_the_kubeconfigs_user_and_only_for_loopback(
    company, ns, proxy, tmp_path
):
    await cluster_with_status(company, ns)
    user = {"token": await company.token(ns, audiences=[])}
    flags = {"kubeconfig": write_kubeconfig(tmp_path / "own", proxy.url, user), "public_url": None}
    portal = await company.start_portal(**flags, namespaces=ns)
    script, path = portal.caller(), f"/api/v1/namespaces/{ns}/wake"

    assert await script.names() == [ns]
    assert "Its week" in (await script.get(f"/namespaces/{ns}")).text
    assert (await script.get("/savings")).status == 403
    forged = await script.post(path, WAKE, headers=from_proxy("admin") | {"Origin": portal.url})
    assert forged.json["user"].startswith(f"system:serviceaccount:{ns}:ci-")
    assert (await script.post(path, WAKE)).status == 201
    assert (
        await script.post(path, WAKE, headers={"Origin": "http://localhost:3000"})
    ).status == 403
    for host, status in [
        ("localhost:1", 200),
        ("[::1]:1", 200),
        ("evil.invalid", 421),
        ("127.0.0.1.evil.invalid", 421),
    ]:
        assert (await script.get("/", headers={"Host": host})).status == status

    everywhere = (await company.start_portal(**flags, wait=False)).caller()

    async def advice():
        try:
            return "with --namespaces" in (await everywhere.get("/")).text
        except OSError:
            return False

    await eventually(advice)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--http-address=:0"], "must be on loopback"),
        (["--http-address=192.0.2.1:80"], "must be on loopback"),
        (
            ["--public-url=https://a.invalid/sleep"],
            "--public-url: must be an address without a path",
        ),
        (["--proxy-addresses=proxy"], "--proxy-addresses: 'proxy' is not an address"),
        ([], "There is no kubeconfig"),
    ],
)
async def test_a_mistake_in_the_flags_is_named(flags, said):
    result = await ebbtide("web", *flags)
    assert (result.code, said in result.err) == (1, True), result.err
