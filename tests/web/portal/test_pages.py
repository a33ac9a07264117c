"""The portal in Chromium, against the real API server and real RBAC."""

import re
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

from tests.support import objects as o
from tests.support.browser import chromium, violations
from tests.support.clock import stamp
from tests.support.operator import free_port
from tests.support.portal.portals import from_proxy
from tests.support.portal.signin import oauth2_proxy
from tests.support.servers.proxy import answer, writes
from tests.support.sleepstatuses import with_full_history
from tests.support.waiting import eventually

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)

HOSTILE = "<img src=x onerror=alert(1)></small><script>alert(2)</script>{{7*7}}"


@pytest.fixture
async def browser():
    async with chromium() as browser:
        yield browser


@asynccontextmanager
async def signed_in(browser, company, **options):
    """Open a page whose requests have the proxy's headers. No script may fail or be blocked."""
    port = free_port()
    portal = await company.start_portal(public_url=f"http://127.0.0.1:{port}", port=port)
    headers = from_proxy("dev@example.com", company.group)
    del headers["Origin"]
    options = {"timezone_id": "Europe/Berlin", "base_url": portal.url} | options
    page, errors = await browser.new_page(extra_http_headers=headers, **options), []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("dialog", lambda dialog: errors.append(dialog.message))
    page.on("console", lambda said: "Content Security" in said.text and errors.append(said.text))
    yield page
    await page.close()
    assert errors == []


async def test_a_tester_keeps_staging_up_from_the_link_in_the_chat(
    company, cluster, start, set_clock, receiver, browser, tmp_path
):
    public_url = f"http://sleep.test:{free_port()}"
    ns = await company.namespace("staging", notify={"channel": "dev"})
    await cluster.create(receiver.secret("default", dev=receiver.address()), o.channel("dev"))
    await start(for_teams=True, portal_url=public_url)
    portal = await company.start_portal(public_url=public_url)
    await company.reach("Awake", ns)
    set_clock("Mon 19:46")
    [message] = await eventually(lambda: receiver.messages)
    link = re.search(r"Stay up: (\S+)", message["message"])[1]

    async with oauth2_proxy(public_url, portal.url, tmp_path / "oauth2-proxy.log"):
        forged = from_proxy("admin@example.com", "admins", secret="a guess")
        del forged["Origin"]
        page = await browser.new_page(timezone_id="Europe/Berlin", extra_http_headers=forged)
        await page.goto(link)
        await page.get_by_role("button", name="Sign in").click()
        await page.get_by_label("Email").fill("tester@example.com")
        await page.get_by_label("Groups").fill(f"everybody {company.group}")
        await page.get_by_role("button", name="Log in").click()
        await expect(page.get_by_text("Sleeps today 22:00")).to_be_visible()
        assert await company.overrides(ns) == []

        # The same browser, with its cookie, is made to post from a neighbouring site.
        form = (
            f'<form method="post" action="{link}"><button name="action" value="sleep">Win</button>'
        )
        await page.route(
            "http://sleep.test:1234/", lambda r: r.fulfill(body=form, content_type="text/html")
        )
        await page.goto("http://sleep.test:1234/")
        await page.get_by_role("button").click()
        await expect(page.get_by_role("heading")).to_have_text("That came from another site")

        await page.goto(link)
        await page.get_by_label("Reason").fill("release test")
        await page.get_by_role("button", name="Stay up tonight until tomorrow 10:00").click()
        await expect(page.get_by_text("Sleeps tomorrow 22:00")).to_be_visible()
        await expect(page.get_by_text("replaces your override")).to_contain_text("tomorrow 10:00")
        await page.get_by_role("link", name="Sign out").click()
        await expect(page.get_by_role("button", name="Sign in")).to_be_visible()

    [override] = await company.overrides(ns)
    assert override["metadata"]["annotations"] == {"ebbtide.io/created-by": "tester@example.com"}
    assert override["spec"] == {
        "state": "Up",
        "until": stamp("Tue 08:00"),
        "reason": "release test",
    }
    witness = await company.namespace()
    set_clock("Mon 20:05")
    await company.reach("Asleep", witness)
    assert await cluster.replicas(o.deployment(ns)) == 2


async def test_a_wake_is_followed_from_the_keyboard_and_its_delay_is_explained(
    company, cluster, start, set_clock, browser
):
    set_clock("Mon 22:00")
    ns = await company.namespace(held=True)
    await start()
    await company.reach("Asleep", ns)
    async with signed_in(browser, company) as page:
        await page.goto("/")
        await page.keyboard.press("/")
        await page.keyboard.type("nothing")
        await expect(page.get_by_text("No namespace matches")).to_be_visible()
        await page.get_by_role("searchbox").fill("PAYments shop")
        await page.get_by_role("link", name=ns).press("Enter")

        await page.get_by_label("Reason").fill(HOSTILE)
        await page.keyboard.press("Enter")  # This must choose no action.
        for _ in range(3):
            await page.keyboard.press("Tab")
        await expect(page.get_by_role("button", name="2 hours")).to_be_focused()
        await page.keyboard.press("Enter")
        await expect(page.get_by_text("Your request to keep it awake")).to_be_focused()
        await expect(page.locator("#progress")).to_contain_text("0 of 2 replicas are ready")
        await expect(page.locator("#overrides")).to_contain_text(HOSTILE)
        await page.get_by_label("Reason").fill("half typed")
        await page.get_by_role("button", name="4 hours").focus()
        assert await violations(page) == []

        set_clock("Mon 22:20")
        await cluster.release_pods(ns)
        await expect(page.get_by_role("status")).to_have_text(f"{ns} is awake")
        await expect(page.locator("#history")).to_contain_text(re.compile("Waited (19|20) minutes"))
        await expect(page.get_by_role("button", name="4 hours")).to_be_focused()
        await expect(page.get_by_label("Reason")).to_have_value("half typed")
        assert len(await company.overrides(ns)) == 1

        await page.get_by_role("button", name="Cancel").click()
        await eventually(lambda: cluster.replicas(o.deployment(ns)), 0)


async def test_the_forms_work_without_javascript_and_a_mistake_loses_nothing(
    company, cluster, start, browser
):
    ns = await company.namespace()
    await start()
    await company.reach("Awake", ns)
    async with signed_in(browser, company, java_script_enabled=False) as page:
        await page.goto("/")
        await page.get_by_role("searchbox").fill(ns)
        await page.get_by_role("button", name="Search").click()
        await page.get_by_role("link", name=ns).click()
        await expect(page.get_by_text("Times are in UTC.")).to_be_visible()
        await page.get_by_role("button", name="Sleep now").click()
        await eventually(lambda: cluster.replicas(o.deployment(ns)), 0)

        await page.context.add_cookies(
            [{"name": "ebbtide-zone", "value": "Asia/Tokyo", "url": page.url}]
        )
        await page.reload()
        await page.get_by_label("Reason").fill("a demo")
        await page.get_by_label("Or until").fill("2099-06-15T13:00")
        await page.get_by_role("button", name="Set").click()
        await expect(page.get_by_text("That time has passed")).to_be_visible()
        await page.get_by_label("Or until").fill("2099-06-16T07:00")
        await page.get_by_role("button", name="Set").click()
        await eventually(lambda: cluster.replicas(o.deployment(ns)), 2)
    [override] = await company.overrides(ns)
    assert override["spec"] == {"state": "Up", "until": stamp("Mon 22:00"), "reason": "a demo"}


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 320)])
async def test_every_page_is_accessible_and_fits_the_screen(
    company, cluster, browser, scheme, width
):
    long, viewed = await cluster.namespace("a" * 54, team="t" * 63), await cluster.namespace()
    await company.allow(long, "editor")
    await company.allow(viewed, "viewer")
    await company.allow("", "prices")
    full = with_full_history(long)
    wait = {"stage": "Databases", "message": HOSTILE + "x" * 200, "since": stamp("Mon 08:00")}
    machines = {f"server/{HOSTILE}": 2}
    cloud = {"kind": "AWSSleepTarget", "name": "old", "total": 3, "asleep": 1, "machines": machines}
    full["status"] |= {
        "state": "Waking",
        "cause": {"reason": "Override", "user": HOSTILE, "note": HOSTILE},
        "nextChange": {"state": "Asleep", "time": stamp("Mon 11:00")},
        "stages": [{"name": "Databases", "state": e} for e in ("Done", "InProgress", "Pending")],
        "waitingFor": [wait],
        "warnings": [HOSTILE],
        "dependsOn": [viewed, "hidden"],
        "cloudResources": {"total": 3, "asleep": 1, "skipped": 0, "objects": [cloud]},
    }
    month = {"asleepSeconds": 10**6, "millicoreSeconds": 10**12, "machineSeconds": machines}
    await cluster.create(
        full,
        o.sleep_status(viewed) | {"status": {"state": "Asleep", "inactiveReason": "Paused"}},
        o.override(long, "Up", stamp("Tue 08:00")),
        o.ledger(long, months={"2099-05": month, "2099-06": month}),
        o.price_list(),
    )
    viewport = {"width": width, "height": 700}
    async with signed_in(browser, company, color_scheme=scheme, viewport=viewport) as page:
        for path, said in {
            "/": "Was due asleep",
            "/?state=GoingToSleep": "No namespace matches",
            f"/namespaces/{long}": "the operator may not be running",
            f"/namespaces/{viewed}": "You may look at this namespace, but not change it",
            "/namespaces/kube-system": "You do not have access",
            "/savings": "Without a price",
            "/savings?month=2099-01": "Nothing slept in this month",
            "/nowhere": "There is nothing at this address",
        }.items():
            await page.goto(path)
            await expect(page.get_by_text(said)).to_be_visible()
            assert await violations(page) == [], path
            assert await page.evaluate("document.documentElement.scrollWidth") == width, path
            assert await page.locator("main img, main script").count() == 0

        await page.goto("/savings")
        async with page.expect_download() as download:
            await page.get_by_role("link", name="Download as CSV").click()
        assert (await download.value).suggested_filename == "ebbtide-savings-2099-06.csv"


async def test_an_empty_or_failing_portal_says_so_and_recovers_by_itself(
    company, cluster, proxy, ns, browser, monkeypatch
):
    monkeypatch.setattr("ebbtide.web.portal.auth.access.REVIEW_SECONDS", 0.1)
    async with signed_in(browser, company) as page:
        await page.clock.install()

        async def shows(text):
            await page.clock.run_for(5000)
            return await page.get_by_text(text).first.is_visible()

        await page.goto("/")
        await eventually(lambda: shows("There are no namespaces for you to see"))
        await expect(page.get_by_text("You are in these groups")).to_contain_text("authenticated")
        await company.allow(ns, "viewer")
        await cluster.create(o.sleep_status(ns) | {"status": {"state": "Asleep"}})
        await eventually(lambda: shows(ns))
        await expect(page.get_by_role("searchbox")).to_be_visible()

        proxy.inject(answer(500), when=writes("subjectaccessreviews"))
        await eventually(lambda: shows("This page has stopped updating"))
        await page.reload()
        await eventually(lambda: shows("The cluster cannot be read"))
        proxy.heal()
        await eventually(lambda: shows(ns))
