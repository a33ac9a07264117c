"""These fixtures give a test cluster stacks. With the fixture `project` it has a Glance too."""

from contextlib import asynccontextmanager

import pytest

from tests.support.clusterstacks.github import GitHub
from tests.support.clusterstacks.team import Team
from tests.support.clusterstacks.workloads import Team as WorkloadTeam
from tests.support.servers.proxy import FaultProxy


@asynccontextmanager
async def _cleaned_up(team):
    yield team
    if operator := getattr(team, "operator", None):
        await operator.kill()
    await team.clean_up()


@pytest.fixture
async def stacks(cluster, ns, start, set_clock, tmp_path):
    set_clock(None)
    async with _cleaned_up(Team(cluster, ns, start, tmp_path / "releases")) as team:
        yield team


@pytest.fixture
async def workloads(cluster, ns, start, set_clock, tmp_path, workload_sandbox, remote):
    """This team's operator installs add-ons on a second API server."""
    set_clock(None)
    async with FaultProxy.before(workload_sandbox, with_tls=True) as wire:
        servers = workload_sandbox, remote, wire
        async with _cleaned_up(
            WorkloadTeam(cluster, ns, start, tmp_path / "releases", *servers)
        ) as team:
            yield team


@pytest.fixture
async def github(files):
    async with GitHub(files).serving() as github:
        yield github
