import asyncio
import gc
import os
import ssl
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
import time_machine
import uvloop
from hypothesis import settings

from ebbtide.reconcilers.clients.web import Web
from ebbtide.watchers.client import Client
from ebbtide.watchers.transport.connection import Connection
from ebbtide.watchers.transport.credentials import Credentials
from tests.support import chart
from tests.support.clock import at
from tests.support.cluster import Cluster
from tests.support.operator import Operator, write_kubeconfig
from tests.support.servers import sandboxes
from tests.support.servers.files import Files
from tests.support.servers.proxy import FaultProxy, refused_by_rbac
from tests.support.servers.registry import Registry

pytest_plugins = [
    "tests.support.aws.fixtures",
    "tests.support.openstack.fixtures",
    "tests.support.clusterstacks.fixtures",
    "tests.support.addons.fixtures",
    "tests.support.targets.fixtures",
    "tests.support.ondemand.staging",
    "tests.support.portal.fixtures",
    "tests.support.delays",
    "tests.support.make",
    "tests.support.scheduling",
]

#: These flags change the rights that the chart gives an operator. The last does nothing else.
_OF_THE_CHART = "shard", "controllers", "cluster_addons", "for_teams"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("fuzz", max_examples=20_000, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--every-crash-point", action="store_true", help="try all, not a sample")
    parser.addoption("--seeds", type=int, nargs="+", default=[1], help="one run of chaos for each")
    parser.addoption("--faults", type=int, default=25, help="how many faults such a run has")
    parser.addoption(
        "--aws-account",
        action="store_true",
        help="use the real account of the AWS_* and EBBTIDE_* variables, and not the emulator",
    )


def pytest_collection_finish():
    """As `ebbtide run` does, or a tenth of the time would go to looking through modules."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_asyncio_loop_factories(config, item):
    """The operator's own kind of loop, but for virtual time, which needs the standard one."""
    if item.get_closest_marker("looptime"):
        return {"virtual": asyncio.new_event_loop}
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture(scope="session", autouse=True)
def outside():
    """The settings of whoever runs the tests, which are taken out of their way."""
    prefixes = (
        "KUBE",
        "EBBTIDE_",
        "AWS_",
        "OS_",
        "GIT_ORG",
        "GIT_REPOSITORY",
        "GIT_ACCESS",
        "GIT_PROVIDER",
        "OCI_",
    )
    found = {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
    with pytest.MonkeyPatch.context() as patch:
        for name in found.keys() - {"EBBTIDE_UPSTREAM"}:
            patch.delenv(name)
        yield found


@pytest.fixture(scope="session", autouse=True)
def no_public_certificates():
    """No test talks to a public server, and loading the system's CAs costs each client 40 ms."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ssl.SSLContext, "set_default_verify_paths", lambda _: None)
        yield


@pytest.fixture(scope="session")
def upstream():
    """A folder of other projects' CRDs."""
    if not (folder := os.environ.get("EBBTIDE_UPSTREAM")):
        pytest.skip("EBBTIDE_UPSTREAM is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    with sandboxes.with_other_projects_crds(tmp_path_factory.mktemp("sandbox")) as sandbox:
        yield sandbox


@pytest.fixture
async def cluster(sandbox):
    async with Cluster.of(sandbox) as cluster:
        yield cluster
        await cluster.clean_up()


@pytest.fixture
async def ns(cluster):
    return await cluster.namespace()


@pytest.fixture
async def proxy(sandbox):
    async with FaultProxy.before(sandbox) as proxy:
        yield proxy


@pytest.fixture
async def files():
    async with Files().serving() as files:
        yield files


@pytest.fixture
async def web():
    web = Web(None)
    yield web
    await web.close()


@pytest.fixture(params=["basic", "token"])
async def registry(request, tmp_path):
    async with Registry.running(tmp_path / "registry", request.param) as registry:
        yield registry


@pytest.fixture
def kubeconfig_of(sandbox, proxy, tmp_path):
    """Leads through the proxy as a release of the chart. A missing permission fails the test."""
    tokens = []

    def kubeconfig_of(namespace="default", shard="default", controllers="schedules", **values):
        tokens.append(chart.token(sandbox, namespace, shard, controllers, **values))
        path = tmp_path / f"kubeconfig-{len(tokens)}"
        return write_kubeconfig(path, proxy.url, {"token": tokens[-1]})

    yield kubeconfig_of
    assert [call for call in proxy.seen(refused_by_rbac) if call.token in tokens] == []


@pytest.fixture
def kubeconfig(kubeconfig_of):
    return kubeconfig_of()


@pytest.fixture
def admin_kubeconfig(sandbox, proxy, tmp_path):
    """For the commands that a person runs."""
    return write_kubeconfig(tmp_path / "admin", proxy.url, {"token": sandbox.pki.admin_token})


@pytest.fixture
async def client(admin_kubeconfig, request):
    async with Connection(await Credentials.load(admin_kubeconfig)) as connection:
        yield Client(connection, **getattr(request, "param", {}))


@pytest.fixture
def set_clock():
    """The wall clock starts at Monday noon and keeps running. This makes it jump.

    None leads back to the real time.
    """
    real_time = time_machine.escape_hatch.time.time
    with time_machine.travel(at("Mon 12:00"), tick=True) as traveller:
        yield lambda when: traveller.move_to(at(when) if when else real_time())


@pytest.fixture
async def start(cluster, kubeconfig_of, set_clock):
    """Starts an operator. It ends before the cluster is cleaned up, and must not have crashed."""
    async with AsyncExitStack() as stack:

        async def start(*, wait=True, **flags):
            release = {name: flags[name] for name in _OF_THE_CHART if name in flags}
            flags.pop("for_teams", None)
            kubeconfig = kubeconfig_of(flags.get("operator_namespace", "default"), **release)
            operator = Operator(**{"kubeconfig": kubeconfig} | flags)
            stack.push_async_callback(operator.kill)
            if wait:
                await operator.ready()
            return operator

        yield start
