"""These fixtures give a test an AWS account, which is the emulator without `--aws-account`."""

import os
from pathlib import Path

import certifi
import pytest

from ebbtide.sandbox import aws
from ebbtide.sandbox.control_plane import Sandbox
from tests.support.aws.team import Cloud, Team
from tests.support.aws.wire import Wire


@pytest.fixture(scope="session")
def is_real(request):
    return request.config.getoption("--aws-account")


@pytest.fixture(scope="session")
def account(is_real, outside, tmp_path_factory):
    if is_real:
        yield {k: v for k, v in outside.items() if k.startswith(("AWS_", "EBBTIDE_"))}
    else:
        with Sandbox(tmp_path_factory.mktemp("emulator")).going_down_afterwards() as sandbox:
            variables = aws.start(sandbox.directory, sandbox.processes, lambda _: None)
            yield variables | {"AWS_CA_BUNDLE": str(_small_ca_bundle(sandbox.directory))}


def _small_ca_bundle(directory):
    """Each new client loads the whole bundle, which is slow, although the emulator has no TLS."""
    first, end, _ = Path(certifi.where()).read_text().partition("-----END CERTIFICATE-----\n")
    (bundle := directory / "ca-bundle.pem").write_text(first + end)
    return bundle


@pytest.fixture
async def cloud(account, monkeypatch):
    for name, value in account.items():
        monkeypatch.setenv(name, value)
    region = account.get("EBBTIDE_AWS_REGION") or account.get("AWS_REGION")
    async with Cloud.at(account.get("AWS_ENDPOINT_URL"), region) as cloud:
        yield cloud


@pytest.fixture
def emulated(is_real):
    if is_real:
        pytest.skip("it depends on the emulator")


@pytest.fixture
async def wire(emulated, cloud, monkeypatch):
    """Return a proxy through which every operator that starts later reaches AWS."""
    async with Wire.before(os.environ["AWS_ENDPOINT_URL"]) as wire:
        monkeypatch.setenv("AWS_ENDPOINT_URL", wire.url)
        yield wire


@pytest.fixture
async def team(cluster, ns, cloud, start, set_clock, is_real):
    """Return a team whose namespace is granted every kind."""
    set_clock(None)
    team = Team(cluster, cloud, ns, start, is_real=is_real)
    await cluster.create(team.grant)
    yield team
    # On the emulator too, where every stack that is left would slow each later listing.
    for stack in await team.stacks():
        await cloud.cloudformation.delete_stack(StackName=stack["StackId"])
