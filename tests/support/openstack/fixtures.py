"""These fixtures start the sandbox's OpenStack, and give each test a project in it."""

import json

import aiohttp
import pytest

from ebbtide.sandbox.control_plane import Sandbox
from ebbtide.sandbox.openstack import boot
from tests.support import objects
from tests.support.openstack.project import Project
from tests.support.openstack.team import Team
from tests.support.openstack.wire import Wire


@pytest.fixture(scope="session")
def openstack(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("openstack")).going_down_afterwards() as sandbox:
        yield boot.start(sandbox.directory, sandbox.processes, lambda _: None)


@pytest.fixture
async def project(openstack, cluster, ns):
    """Yield a new project. It is not cleaned up, because the cloud has room for thousands."""
    async with aiohttp.ClientSession() as session, Wire.before(openstack) as wire:
        project = Project(session, openstack, wire)
        await project.set_up()
        data = {"clouds.yaml": json.dumps(project.clouds), "cloudName": "openstack"}
        await cluster.create(objects.manifest("v1", "Secret", ns, "openstack", stringData=data))
        yield project


@pytest.fixture
async def tenant_without_network(project, cluster, ns, start, set_clock):
    set_clock(None)
    return Team(cluster, ns, start, project)


@pytest.fixture
async def tenant(tenant_without_network, project):
    await project.add_network()
    return tenant_without_network
