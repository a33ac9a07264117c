"""Ebbtide as it is installed outside this checkout, with its declared dependencies alone."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.operator import Program
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.installs


def call(*command):
    subprocess.run(command, check=True)


def wheel(folder):
    call(sys.executable, "-m", "uv", "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
async def test_the_installed_command_does_its_job(cluster, ns, kubeconfig_of, tmp_path, source):
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    call(tmp_path / "venv/bin/pip", "install", "--quiet", "--no-compile", source(tmp_path))
    command = [tmp_path / "venv/bin/ebbtide"]

    schedule = o.schedule(namespaces=[ns], timezone="Europe/Berlin", **o.ALWAYS_DOWN)
    await cluster.create(web := o.deployment(ns), schedule)
    home = await cluster.namespace()
    kubeconfig, flag = kubeconfig_of(home), f"--operator-namespace={home}"
    async with Program.running(kubeconfig, tmp_path / "log", flag, command=command, cwd=tmp_path):
        await eventually(lambda: cluster.replicas(web), 0, timeout=60)
        await cluster.patch(schedule, spec=o.ALWAYS_UP)
        await eventually(lambda: cluster.status(web, "readyReplicas"), 3)

    result = await ebbtide("sandbox", "up", "--dir", tmp_path / "sandbox", command=command)
    assert "comes with the `sandbox` extra" in result.err
