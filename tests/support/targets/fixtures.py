"""These fixtures give a test a namespace that may have sleep targets, on either emulator."""

from contextlib import AsyncExitStack

import aiohttp
import pytest

from ebbtide.sandbox import moto
from ebbtide.sandbox.control_plane import Sandbox
from tests.support.aws.team import Cloud
from tests.support.aws.wire import Wire
from tests.support.targets.team import TargetTeam


@pytest.fixture(scope="session")
def moto_url(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("moto")).going_down_afterwards() as sandbox:
        yield moto.start(sandbox.directory, sandbox.processes, lambda _: None)


@pytest.fixture
def emulator():
    return "moto"


@pytest.fixture
async def owner(
    emulated,
    emulator,
    account,
    moto_url,
    cluster,
    ns,
    start,
    set_clock,
    admin_kubeconfig,
    monkeypatch,
):
    """Return a team with old resources. Its operator has none of CloudFormation's settings."""
    set_clock(None)
    url = moto_url if emulator == "moto" else account["AWS_ENDPOINT_URL"]
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(aiohttp.request("POST", f"{moto_url}/moto-api/reset"))
        wire = await stack.enter_async_context(Wire.before(url))
        variables = {name: value for name, value in account.items() if name.startswith("AWS_")}
        variables |= {"AWS_ENDPOINT_URL": wire.url, "EBBTIDE_CLUSTER_NAME": "sandbox"}
        variables |= {} if emulator == "moto" else moto.variables(moto_url)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        cloud = await stack.enter_async_context(Cloud.at(url, account["AWS_REGION"]))
        variables |= {"KUBECONFIG": str(admin_kubeconfig)}
        team = TargetTeam(cluster, ns, start, cloud, wire, variables)
        await cluster.create(team.grant)
        yield team
