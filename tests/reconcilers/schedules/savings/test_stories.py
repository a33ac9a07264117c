"""The operator keeps ledgers on the real API server, and the commands read them."""

import csv
import io
import json
from collections import Counter
from datetime import timedelta
from pathlib import Path
from random import Random

import pytest
import time_machine
import yaml

from tests.support import objects as o
from tests.support.clock import at
from tests.support.commands import ebbtide
from tests.support.servers.proxy import answer, lists, writes
from tests.support.waiting import eventually

EXAMPLE = Path(__file__).parents[4] / "examples/teams.yaml"
NIGHT, DAY = {"awake": []}, {"awake": ["Daily 00:00-24:00"]}


async def sleeping(cluster, ns):
    ledger = await cluster.get(o.ledger(ns)) or {}
    return ledger.get("status", {}).get("sleeping", {}).get("millicores")


async def core_hours(cluster, ns):
    months = await cluster.status(o.ledger(ns), "months") or {}
    return {name: each.get("millicoreSeconds", 0) / 3.6e6 for name, each in months.items()}


async def test_months_with_restarts_and_a_deletion_agree_with_a_count_of_the_replicas(
    cluster, start, proxy
):
    ns = await cluster.namespace(team="payments")
    await cluster.create(web := o.sized(o.deployment(ns, replicas=2), cpu="1"))
    await cluster.create(policy := o.policy(ns, namespaces=[ns], gracePeriod="0s", **DAY))
    random, now, counted, daytime = Random(1), at("Mon 12:00"), Counter(), 2
    with time_machine.travel(now, tick=True) as clock:
        operator = await start()
        for _ in range(6):
            for hours in NIGHT, DAY:
                await cluster.patch(policy, spec=hours)
                await eventually(
                    lambda: sleeping(cluster, ns), 1000 * daytime if hours is NIGHT else None
                )
                missing = daytime - await cluster.replicas(web)
                if is_down := random.random() < 0.5:
                    await operator.kill()
                written = len(proxy.seen(writes("sleepledgers")))
                for _ in range(random.randrange(100, 500)):
                    counted[f"{now:%Y-%m}"] += missing
                    now += timedelta(hours=1)
                clock.move_to(now)
                if is_down:
                    operator = await start()
                await eventually(
                    lambda o=operator: o.metric(
                        "controller_runtime_reconcile_total", controller="schedules-sleepledgers"
                    )
                )
                assert len(proxy.seen(writes("sleepledgers"))) == written
            await cluster.patch(web, spec={"replicas": (daytime := random.randint(1, 5))})

        await cluster.patch(policy, spec=NIGHT)
        await eventually(lambda: sleeping(cluster, ns))
        clock.move_to(now + timedelta(hours=1))
        counted[f"{now:%Y-%m}"] += daytime
        await cluster.delete(o.namespace(ns))
        await eventually(lambda: sleeping(cluster, ns), None)

    assert len(counted) >= 4
    assert await core_hours(cluster, ns) == pytest.approx(dict(+counted), abs=0.2)
    months = await cluster.status(o.ledger(ns), "months")
    assert {each["labels"]["team"] for each in months.values()} == {"payments"}


async def test_a_night_is_counted_although_the_ledger_could_not_be_written_then(
    cluster, ns, start, proxy, set_clock
):
    await cluster.create(o.sized(o.deployment(ns, replicas=2), cpu="1"), o.policy(namespace=ns))
    failing = proxy.inject(answer(500), when=writes("sleepledgers"))
    set_clock("Mon 22:00")
    operator = await start()
    await eventually(lambda: failing.hits)
    assert await operator.metric("ebbtide_ledgers_unwritten") >= 1
    set_clock("Tue 08:00")
    await eventually(lambda: cluster.state(ns), "Awake")
    tries = failing.hits
    await eventually(lambda: failing.hits > tries)
    set_clock("Tue 15:00")
    proxy.heal()
    await eventually(lambda: cluster.get(o.ledger(ns)))
    assert await core_hours(cluster, ns) == {"2099-06": pytest.approx(20, abs=0.1)}


async def test_a_kind_that_cannot_be_read_keeps_no_other_from_being_counted(
    cluster, ns, start, proxy, monkeypatch
):
    monkeypatch.setattr("ebbtide.watchers.informer.OPTIONAL_PATIENCE", 0.1)
    policy = o.policy(namespace=ns, gracePeriod="0s", **NIGHT)
    await cluster.create(o.sized(o.deployment(ns, replicas=2), cpu="1"), policy)
    proxy.inject(answer(500), when=lists("daemonsets"))
    await start()
    await eventually(lambda: sleeping(cluster, ns), 2000)
    await cluster.patch(policy, spec=DAY)
    await eventually(lambda: sleeping(cluster, ns), None)


async def test_ledgers_are_deleted_once_they_are_too_old_or_too_many(cluster, ns, start):
    times = {
        ns: "2098-05-02",
        f"{ns}-newest": "2099-06-15",
        f"{ns}-surplus": "2098-06-01",
        f"{ns}-expired": "2098-04-30",
    }
    await cluster.create(*(o.ledger(n, since=f"{day}T11:59:00Z") for n, day in times.items()))
    await cluster.patch(o.ledger(f"{ns}-newest"), status={"since": "2199-01-01T00:00:00Z"})
    operator = await start(max_ledgers_of_deleted_namespaces=1)

    async def left():
        return [name for name in times if await cluster.get(o.ledger(name))]

    await eventually(left, [ns, f"{ns}-newest"])
    await eventually(lambda: operator.metric("ebbtide_ledgers_dropped_total"))


async def test_restore_ends_the_count_without_an_operator(cluster, ns, admin_kubeconfig):
    web = o.deployment(ns, replicas=0, **o.slept_by_lightsout("office", 3))
    await cluster.create(
        web, o.ledger(ns, since="2026-01-01T00:00:00Z", sleeping={"millicores": 1})
    )
    result = await ebbtide("restore", "-n", ns, KUBECONFIG=str(admin_kubeconfig))
    assert (result.code, await sleeping(cluster, ns)) == (0, None)
    assert await core_hours(cluster, ns)


async def test_the_report_prices_a_month_with_the_examples_list(
    cluster, ns, admin_kubeconfig, start
):
    now = time_machine.escape_hatch.datetime.datetime.now()  # A command has the real clock.
    last = f"{now.replace(day=1) - timedelta(days=2):%Y-%m}"
    machines = {"database/db.r6g.large": 200 * 3600, "server/t3.micro": 100 * 3600}
    month = {"asleepSeconds": 360_000, "millicoreSeconds": 720_000_000, "machineSeconds": machines}
    await cluster.create(
        prices := next(yaml.safe_load_all(EXAMPLE.read_text())),
        *(o.ledger(f"{ns}-{n}", months={last: month | {"labels": {"team": ns}}}) for n in "ab"),
    )

    async def report(*flags):
        return await ebbtide("report", "--month", last, *flags, KUBECONFIG=str(admin_kubeconfig))

    table = (await report("--by", "team")).out
    row = next(line for line in table.splitlines() if line.startswith(ns))
    assert row.split()[1:] == ["200.0", "600.0", "116.00", "EUR", "400.0", "0.0", "14.00", "EUR"]
    assert "server t3.micro: 200.0 hours" in table
    rows = {each["name"]: each for each in json.loads((await report("-o", "json")).out)["rows"]}
    assert (rows[f"{ns}-a"]["stoppedMachines"], rows[f"{ns}-a"]["unpriced"]) == (
        "58.00",
        ["server t3.micro"],
    )
    spreadsheet = await report("--by", "team", "-o", "csv")
    cells = next(e for e in csv.DictReader(io.StringIO(spreadsheet.out)) if e["team"] == ns)
    assert (cells["stopped_machines"], cells["released_requests"]) == ("116.00", "14.00")
    assert "server t3.micro" in spreadsheet.err
    assert "has the label tema" in (await report("--by", "tema")).err

    for flags, said in [
        (["--month", "2001-01"], "--month: the ledgers cover only the months from"),
        (["--month", "1/2027"], "write it like 2027-01"),
        (["--by", "cost center"], "is not a label key"),
        (["--price-list", "other"], "there is no PriceList other"),
    ]:
        result = await report(*flags)
        assert (result.code, said in result.err) == (1, True), result.err
    await start()
    message = "It has prices for CPU, memory and 3 instance types."
    await eventually(lambda: cluster.condition(prices, "Ready", "message"), message)


@pytest.mark.parametrize(
    ("manifest", "said"),
    [
        (o.price_list(cpuHour="0,035"), "a number with a decimal point"),
        (o.price_list(cpuHour="-1"), "a number with a decimal point"),
        (o.price_list(cpuHour=0.035), "cpuHour"),
        (o.price_list(currency="euro"), "currency"),
        (o.price_list(resourceHour={"db.*.large": "1"}), "may end in *"),
        (o.price_list(resourceHour={"a": "1e3"}), "a number with a decimal point"),
        (o.policy(namespaces=["a"], notify={"channel": "a", "before": "30s"}), "from 2m to 12h"),
        (o.policy(namespaces=["a"], notify={"channel": "a", "lateAfter": "24h"}), "from 2m to 12h"),
        (o.policy(namespaces=["a"], notify={}), "channel"),
        (o.channel("a", urlSecretRef={"name": "a", "key": "u", "namespace": "b"}), "namespace"),
    ],
)
async def test_a_mistake_is_refused_by_the_server_and_offline(cluster, manifest, said):
    assert said in await cluster.try_create(manifest)
    assert said in (await ebbtide("validate", "-f", "-", stdin=json.dumps(manifest).encode())).err
