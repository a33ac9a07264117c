"""This tests the commands of the sandbox, and the demos that run on it."""

import asyncio
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sandbox.inspection import listening_addresses, processes_in, run_inside
from tests.support.commands import EBBTIDE, ebbtide, environment
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
async def test_up_starts_a_working_cluster_on_loopback_and_down_stops_it(tmp_path):
    directory = tmp_path / "with a space"

    def inside(command):
        return run_inside(directory, *command.split())

    try:
        assert (await ebbtide("sandbox", "up", "--dir", directory)).code == 0
        running = processes_in(directory)
        assert (len(running), listening_addresses(running)) == (4, {"127.0.0.1"})
        inside("kubectl create deployment web --image=x --replicas=2")
        inside("kubectl rollout status deployment/web --timeout=60s")
        assert inside("ebbtide status") == "There are no schedules.\n"
    finally:
        down = await ebbtide("sandbox", "down", "--dir", directory)
    assert down.out == "The sandbox is down.\n"
    assert processes_in(directory) == []


async def test_an_unknown_extra_is_refused(tmp_path):
    refused = await ebbtide("sandbox", "up", "--dir", tmp_path, "--with", "azure")
    assert refused.code == 1
    extras = "aws, openstack, cluster-api, workload-cluster"
    assert refused.err == f"--with: there is no 'azure': choose from {extras}\n"


@pytest.mark.program
async def test_a_folder_with_somebodys_kubeconfig_is_refused(tmp_path):
    (tmp_path / "kubeconfig").write_text("precious")
    result = await ebbtide("sandbox", "up", "--dir", tmp_path)
    assert (result.code, (tmp_path / "kubeconfig").read_text()) == (1, "precious")


DEMO = sys.executable, ROOT / "examples" / "demo.py"


@pytest.mark.slow
@pytest.mark.server
@pytest.mark.parametrize(
    ("command", "number"),
    [((*EBBTIDE, "sandbox", "up"), signal.SIGINT), (DEMO, signal.SIGINT), (DEMO, signal.SIGKILL)],
    ids=["Ctrl-C in up", "Ctrl-C in the demo", "the demo is killed"],
)
async def test_an_interruption_leaves_nothing_running(tmp_path, command, number):
    variables = environment(TMPDIR=str(tmp_path), EBBTIDE_DIR=str(tmp_path / "sandbox"))
    process = await asyncio.create_subprocess_exec(*command, env=variables, stderr=subprocess.PIPE)
    await eventually(lambda: list(tmp_path.glob("*/run/kube-apiserver")), timeout=120)
    process.send_signal(number)
    _, errors = await process.communicate()
    assert b"Traceback" not in errors
    await eventually(lambda: processes_in(tmp_path), [])


@pytest.mark.slow
async def test_the_demo_shows_an_environment_sleep_and_wake_in_order(tmp_path):
    result = await ebbtide(command=DEMO, timeout=1800, TMPDIR=str(tmp_path))
    assert result.code == 0, result.err
    rows = [line.split() for line in result.out.splitlines() if line]
    assert [row[2] for row in rows if row[:2] == ["Deployment", "web"]] == ["3", "<none>", "3"]
    assert [row[3] for row in rows if row[0] == "Postgres"] == ["available", "stopped", "available"]
    servers = [row[4] for row in rows if row[0] == "InstanceSet"]
    assert servers == ["ACTIVE,ACTIVE", "SHUTOFF,SHUTOFF", "ACTIVE,ACTIVE"]
    said = [line for line in result.out.splitlines() if line.startswith("AWS says")]
    assert [re.findall(r" is (\w+)", line) for line in said] == [
        ["available", "running"],
        ["stopped", "stopped"],
        ["available", "running"],
    ]
    stages = {"EC2Instance": "server", "InstanceSet": "server"}
    stages |= {"DBInstance": "database", "Postgres": "database"}
    order = [stages.get(row[2], row[3]) for row in rows if row[0][:2].isdigit()]
    evening = ["web", "api", "server", "server", "database", "database"]
    assert order == evening + evening[::-1]
    assert processes_in(tmp_path) == []


@pytest.mark.slow
async def test_the_aws_demo_builds_six_services_and_stops_the_database(tmp_path):
    command = sys.executable, ROOT / "examples" / "demo_aws.py"
    result = await ebbtide(command=command, TMPDIR=str(tmp_path), AWS_PROFILE="not-for-demos")
    assert result.code == 0
    rows = [line.split() for line in result.out.splitlines() if line]
    assert [row[2] for row in rows if row[-1].startswith("ebbtide-sandbox-")] == ["True"] * 6
    assert [row[1:] for row in rows if row[0] == "db" and row[1] == "True"] == [
        ["True", "stopped"],
        ["True", "available"],
    ]
    assert processes_in(tmp_path) == []
