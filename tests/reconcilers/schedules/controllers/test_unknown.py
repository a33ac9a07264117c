"""A cache that has not been filled is not an empty one."""

import json

import pytest
import structlog

from ebbtide.watchers import informer
from tests.support import objects as o
from tests.support.clock import stamp
from tests.support.commands import ebbtide
from tests.support.servers.proxy import answer, lists, readiness, watches, writes
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


async def says(operator, text):
    status, body = await operator.probe("/readyz")
    return status == 503 and text in body


@pytest.mark.parametrize("code", [500, 404])
async def test_a_failed_first_list_of_overrides_puts_nothing_to_sleep(
    cluster, ns, start, set_clock, proxy, code
):
    schedule = o.schedule(namespaces=[ns])
    await cluster.create(o.deployment(ns), o.override(ns, "Up", stamp("Fri 00:00")), schedule)
    set_clock("Mon 22:00")
    rule = proxy.inject(answer(code), when=lists("sleepoverrides"), times=1)
    await start()
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    assert (rule.hits, proxy.seen(writes("deployments"))) == (1, [])


async def test_an_api_server_that_is_starting_takes_no_namespace_from_its_policy(
    cluster, ns, start, set_clock, proxy
):
    policy, schedule = (
        o.policy(namespace=ns, awake=["Daily 00:00-24:00"]),
        o.schedule(ns, namespaces=[ns]),
    )
    await cluster.create(o.deployment(ns), policy, schedule)
    set_clock("Mon 22:00")
    operator = await start()
    await eventually(lambda: cluster.condition(policy, "Ready"))

    proxy.start_up("sleeppolicies")
    proxy.cut_watches("sleeppolicies")
    await eventually(lambda: says(operator, "sleeppolicies.ebbtide.io is forbidden"))
    proxy.heal()
    await eventually(lambda: operator.probe("/readyz"), (200, "ok\n"))
    assert proxy.seen(writes("deployments")) == []


@pytest.fixture
async def sleeping(cluster, ns, set_clock):
    """An application and its database, asleep at a time when they are due awake."""
    web = o.deployment(ns, replicas=0, **o.slept_by_lightsout("office", 3))
    database = o.postgres(ns, annotations={o.POWER: f"asleep office {stamp('Mon 20:00')}"})
    await cluster.create(web, database, schedule := o.schedule(namespaces=[ns]))
    set_clock("Tue 11:00")
    return web, database, schedule


@pytest.mark.parametrize("lasts", [False, True], ids=["once", "for longer than is waited"])
async def test_no_workload_wakes_before_a_database_that_could_not_be_listed(
    cluster, start, proxy, sleeping, monkeypatch, lasts
):
    web, database, schedule = sleeping
    monkeypatch.setattr(informer, "OPTIONAL_PATIENCE", 0.1 if lasts else 30)
    rule = proxy.inject(answer(500), when=lists("postgreses"), times=1000 if lasts else 1)
    await start()
    if lasts:
        await eventually(lambda: cluster.condition(schedule, "Unwatched"))
        assert "postgreses" in await cluster.condition(schedule, "WorkloadsReady", "message")
        rule.end()

    async def request():
        power = await cluster.mark(database, o.POWER)
        return power.startswith("awake") and power

    power = await eventually(request)
    assert await cluster.replicas(web) == 0
    await cluster.patch_status(database, power=power)
    await eventually(lambda: cluster.replicas(web), 3)


@pytest.mark.parametrize("code", [500, 403])
async def test_a_kind_that_stays_unreadable_does_not_cancel_the_morning(
    cluster, start, proxy, sleeping, monkeypatch, set_clock, code
):
    web, _, schedule = sleeping
    monkeypatch.setattr(informer, "OPTIONAL_PATIENCE", 0.1)
    proxy.inject(answer(code), when=lists("postgreses"))
    await start()
    await eventually(lambda: cluster.condition(schedule, "Unwatched"))
    if code == 500:
        assert await cluster.replicas(web) == 0
        set_clock("Tue 11:21")
    await eventually(lambda: cluster.replicas(web), 3)


async def test_forbidden_overrides_stop_every_sleep_and_no_wake_up_and_say_so(
    cluster, ns, start, set_clock, proxy, admin_kubeconfig, sandbox
):
    web = o.deployment(ns, replicas=0, **o.slept_by_lightsout("office", 3))
    await cluster.create(web, schedule := o.schedule(namespaces=[ns]))

    def by_the_operator(call):
        return call.plural == "sleepoverrides" and call.token != sandbox.pki.admin_token

    proxy.inject(answer(403), when=by_the_operator)
    operator = await start(wait=False)
    await eventually(lambda: cluster.replicas(web), 3)
    assert await says(operator, "sleepoverrides.ebbtide.io is forbidden")

    set_clock("Mon 22:00")
    await eventually(lambda: cluster.status(schedule, "state"), "Down")
    assert await cluster.condition(schedule, "Stalled") == "CacheUnreadable"
    assert await cluster.condition(schedule, "Asleep", "status") == "False"
    assert await cluster.replicas(web) == 3
    shown = await ebbtide("status", "-n", ns, KUBECONFIG=str(admin_kubeconfig))
    assert "Nothing is put to sleep while sleepoverrides.ebbtide.io is forbidden" in shown.out

    proxy.heal()
    await eventually(lambda: cluster.replicas(web), 0)
    await operator.ready()


async def test_nothing_sleeps_while_the_watch_of_overrides_is_down(
    cluster, ns, start, set_clock, proxy
):
    other = await cluster.namespace()
    await cluster.create(o.deployment(ns), idle := o.deployment(other))
    await cluster.create(schedule := o.schedule(namespaces=[ns, other]))
    await start()
    await eventually(lambda: cluster.status(schedule, "state"), "Up")
    rule = proxy.inject(answer(500), when=watches("sleepoverrides"))
    proxy.delay_watches("sleepoverrides", float("inf"))
    await cluster.create(o.override(ns, "Up", stamp("Fri 00:00")))
    proxy.cut_watches("sleepoverrides")
    await eventually(lambda: rule.hits)
    set_clock("Mon 22:00")
    await eventually(lambda: cluster.status(schedule, "state"), "Down")
    proxy.heal()
    await eventually(lambda: cluster.replicas(idle), 0)
    assert proxy.seen(writes("deployments", namespace=ns)) == []


async def test_a_dry_run_knows_the_holidays_that_it_cannot_write(cluster, ns, start, proxy):
    closed = o.calendar(ns, dates=[{"from": stamp("Mon 12:00")[:10]}])
    schedule = o.schedule(namespaces=[ns], annotations={"ebbtide.io/holidays": ns})
    await cluster.create(closed, schedule, o.deployment(ns))
    with structlog.testing.capture_logs() as logged:
        await start(dry_run=True)
        await eventually(
            lambda: [line["would"] for line in logged if line["event"] == "dry run"],
            ["set the state to Down", f"put Deployment {ns}/web to sleep (3 -> 0)"],
        )
    assert proxy.seen(writes()) == []


async def test_status_names_what_sleeps_for_no_schedule_and_restore_finds_it_all(
    crds, cluster, ns, admin_kubeconfig
):
    record = json.dumps({"/spec/weight": {"present": True, "value": 7}})
    route = o.route(ns, annotations={o.LIGHTSOUT + "original-fields": record})
    await cluster.create(route, o.deployment(ns, replicas=0, **o.slept_by_lightsout("gone", 3)))
    # As `kubectl rollout undo` leaves it after a night.
    await cluster.create(agent := o.daemon_set(ns))
    selector = {"nodeSelector": {"ebbtide.io/asleep": "true"}}
    await cluster.patch(agent, spec={"template": {"spec": selector}})

    async def run(command):
        result = await ebbtide(command, "-n", ns, KUBECONFIG=str(admin_kubeconfig))
        assert result.code == 0
        return result.out

    orphans = f"DaemonSet {ns}/agent, Deployment {ns}/web"
    assert f"{orphans}. To wake them, run `ebbtide restore -n {ns}`" in await run("status")
    await run("restore")
    assert await cluster.spec(route, "weight") == 7
    assert "restore" not in await run("status")


async def test_restore_wakes_what_it_finds_while_the_api_server_is_not_ready_and_fails(
    cluster, ns, proxy, admin_kubeconfig
):
    await cluster.create(web := o.deployment(ns, replicas=0, **o.slept_by_lightsout("office", 3)))
    proxy.inject(answer(500), when=readiness)
    result = await ebbtide("restore", "-n", ns, KUBECONFIG=str(admin_kubeconfig))
    assert (result.code, await cluster.replicas(web)) == (1, 3)
    assert "Some custom resources may stay asleep: the API server is not ready" in result.err
