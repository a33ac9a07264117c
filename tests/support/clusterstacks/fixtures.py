"""These fixtures give a test cluster stacks. With the fixture `project` it has a Glance too."""

import pytest

from tests.support.clusterstacks.github import GitHub
from tests.support.clusterstacks.team import Team


@pytest.fixture
async def stacks(cluster, ns, start, set_clock, tmp_path):
    set_clock(None)
    team = Team(cluster, ns, start, tmp_path / "releases")
    yield team
    if operator := getattr(team, "operator", None):
        await operator.kill()
    await team.clean_up()


@pytest.fixture
async def github(files):
    async with GitHub(files).serving() as github:
        yield github
