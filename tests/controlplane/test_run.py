"""`ebbtide run` as real processes, on the real clock."""

import asyncio
import re
import signal
import socket
from contextlib import AsyncExitStack

import pytest

from tests.support import chart
from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.operator import Program, free_port, write_kubeconfig
from tests.support.servers.proxy import FaultProxy, everything, hang, writes
from tests.support.waiting import eventually


@pytest.fixture
async def replicas(sandbox, cluster, tmp_path):
    """A leader and a standby, each behind a proxy of its own."""
    home, started = await cluster.namespace("operator"), []
    flag, token = f"--operator-namespace={home}", chart.token(sandbox, home)
    async with AsyncExitStack() as stack:
        for name, role in ("a", "lease acquired"), ("b", "standing by"):
            proxy = await stack.enter_async_context(FaultProxy.before(sandbox))
            config = write_kubeconfig(tmp_path / name, proxy.url, {"token": token})
            program = await stack.enter_async_context(
                Program.running(config, tmp_path / f"{name}.log", flag)
            )
            program.proxy = proxy
            await eventually(lambda p=program, r=role: p.logged(r), timeout=60)
            await program.ready()
            started.append(program)
        yield started


async def begin_a_slow_night(cluster, ns):
    await cluster.create(*(o.cron_job(ns, f"job-{n}") for n in range(12)))
    limit = {"batchSize": 1, "delayBetweenBatches": "300ms"}
    schedule = o.schedule(namespaces=[ns], downscaleRateLimit=limit, **o.ALWAYS_DOWN)
    await cluster.create(schedule)
    await eventually(lambda: cluster.status(schedule, "scalingProgress"))
    return schedule


async def assert_the_standby_finishes_alone(cluster, schedule, leader, standby):
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True", timeout=60)
    assert leader.proxy.seen(writes())[-1].time < standby.proxy.seen(writes())[0].time
    assert standby.proxy.seen(writes("cronjobs"))


async def test_a_leader_that_is_told_to_stop_hands_over(cluster, ns, replicas):
    leader, standby = replicas
    schedule = await begin_a_slow_night(cluster, ns)
    leader.process.send_signal(signal.SIGTERM)
    assert await leader.process.wait() == 0
    assert leader.proxy.seen(writes("leases"))[-1].reply["spec"]["holderIdentity"] == ""
    await assert_the_standby_finishes_alone(cluster, schedule, leader, standby)
    (line,) = standby.logged("transition ended")
    assert (line["controller"], line["object"]) == ("schedules", "office")


@pytest.mark.slow
async def test_a_leader_that_cannot_renew_exits_before_the_standby_acts(cluster, ns, replicas):
    leader, standby = replicas
    # Its other writes still get through, so only its own deadline keeps it from acting.
    await cluster.create(*(o.cron_job(ns, f"more-{n}") for n in range(40)))
    schedule = await begin_a_slow_night(cluster, ns)
    leader.proxy.inject(hang, when=lambda call: call.plural == "leases")
    assert await asyncio.wait_for(leader.process.wait(), 60) == 1
    assert "not renewed" in leader.logged("leadership lost")[0]["reason"]
    await assert_the_standby_finishes_alone(cluster, schedule, leader, standby)


async def test_a_dry_run_says_what_it_would_do_and_writes_nothing(
    cluster, ns, kubeconfig, proxy, tmp_path
):
    await cluster.create(o.deployment(ns), o.hpa(ns), o.kustomization(ns, "apps"))
    await cluster.create(o.schedule(namespaces=[ns], fluxCD={}, **o.ALWAYS_DOWN))
    async with Program.running(kubeconfig, tmp_path / "log", "--dry-run") as program:
        await eventually(
            lambda: [line["would"] for line in program.logged("dry run")],
            [
                "set the state to Down",
                f"put Kustomization {ns}/apps to sleep",
                f"put HorizontalPodAutoscaler {ns}/web to sleep",
                f"put Deployment {ns}/web to sleep (3 -> 0)",
            ],
            timeout=60,
        )
        program.process.send_signal(signal.SIGINT)
        assert await program.process.wait() == 0
    assert {call.method for call in proxy.seen(everything)} == {"GET"}


async def test_the_operator_spends_no_memory_on_the_libraries_for_terminals(kubeconfig, tmp_path):
    log, variables = tmp_path / "log", {"PYTHONVERBOSE": "1"}
    async with Program.running(kubeconfig, log, "--dry-run", variables=variables):
        await eventually(lambda: "watch synced" in log.read_text(), timeout=60)
    imported = set(re.findall(r"(?m)^import '(\w+)", log.read_text()))
    assert imported & {"structlog", "rich", "pygments", "greenlet"} == {"structlog"}


@pytest.mark.parametrize("command", ["run", "status", "restore"])
async def test_an_unreachable_cluster_gets_a_sentence(command, tmp_path):
    config = write_kubeconfig(
        tmp_path / "config", f"https://127.0.0.1:{free_port()}", {"token": "x"}
    )
    result = await ebbtide(command, "--kubeconfig", config)
    assert result.code == 1
    assert "Cannot reach the cluster" in result.err


async def test_a_missing_kubeconfig_gets_a_sentence():
    result = await ebbtide("run")
    assert result.code == 1
    assert "There is no kubeconfig at /nonexistent" in result.err


async def test_a_port_in_use_gets_a_sentence(kubeconfig):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        result = await ebbtide("run", "--http-address", address, KUBECONFIG=str(kubeconfig))
    assert result.code == 1
    assert f"Cannot listen on {address}" in result.err


async def test_bad_settings_are_named_as_they_were_given():
    result = await ebbtide(
        "run", "--controllers", "tides", "--shard", "EU", EBBTIDE_HTTP_ADDRESS="8080"
    )
    assert result.code == 1
    assert result.err.splitlines() == [
        "--controllers: there is no area 'tides': choose from "
        "schedules, aws, openstack, clusterstacks, addons",
        "--shard: 'EU' is not a name: use up to 63 of a-z, 0-9 and '-'",
        "EBBTIDE_HTTP_ADDRESS: '8080' is not HOST:PORT, such as 127.0.0.1:8080",
    ]
