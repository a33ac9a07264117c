"""A team with add-ons, and the second API server that its Clusters lead to."""

import pytest

from ebbtide.reconcilers.helm.program import Helm
from ebbtide.reconcilers.helm.settings import HelmSettings
from ebbtide.sandbox import tools
from tests.support.addons.charts import Repository
from tests.support.addons.relay import Relay
from tests.support.addons.team import Team
from tests.support.cluster import Cluster
from tests.support.servers import sandboxes


@pytest.fixture(scope="session")
def workload_sandbox(tmp_path_factory):
    with sandboxes.running(tmp_path_factory.mktemp("workload"), crds=()) as sandbox:
        yield sandbox


@pytest.fixture
async def remote(workload_sandbox):
    async with Cluster.of(workload_sandbox) as remote:
        yield remote
        await remote.clean_up()


@pytest.fixture
async def relay(workload_sandbox):
    async with Relay(workload_sandbox.server).serving() as relay:
        yield relay


@pytest.fixture
def repository(files):
    repository = Repository(files)
    repository.publish()
    return repository


@pytest.fixture
async def addons(cluster, ns, start, set_clock, workload_sandbox, remote, repository):
    set_clock(None)
    team = Team(cluster, ns, start, workload_sandbox, remote, repository)
    yield team
    if operator := getattr(team, "operator", None):
        await operator.kill()
    await team.clean_up()


@pytest.fixture(scope="session")
def helm_program():
    return str(tools.install(lambda _: None) / "helm")


@pytest.fixture
def go(helm_program):
    """The client of Helm, for its template engine."""
    return Helm(HelmSettings(helm=helm_program), None)
