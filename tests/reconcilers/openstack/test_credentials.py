"""These tests cover the namespace's Secret, and clouds that cannot be trusted to answer."""

import json
from contextlib import closing

import pytest

from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.clients.openstack.errors import BadLogin, Unavailable
from ebbtide.reconcilers.clients.openstack.logins import read
from tests.support import objects as o
from tests.support.openstack.team import NETWORK
from tests.support.openstack.wire import Wire, calls, error, logins, rewrite
from tests.support.servers.proxy import hang

pytestmark = pytest.mark.slow

IN_USE = "openstack.ebbtide.io/credentials"


@pytest.fixture
def tenant(tenant_without_network):
    """Few of these tests need a network, so those add it themselves."""
    return tenant_without_network


def secret(tenant, name="openstack", **fields):
    return o.manifest("v1", "Secret", tenant.ns, name, **fields)


def clouds(tenant, **auth):
    entry = tenant.project.clouds["clouds"]["openstack"]
    return {
        "clouds.yaml": json.dumps({"clouds": {"openstack": entry | {"auth": entry["auth"] | auth}}})
    }


async def test_a_rotated_secret_takes_effect_at_once(tenant, project, capsys):
    await tenant.start()
    group = await tenant.create("SecurityGroup")
    await tenant.cluster.patch(
        secret(tenant), stringData=clouds(tenant, password="not-yet-hunter2")
    )
    assert "refused the credentials" in await tenant.becomes(group, "InvalidCredentials")

    path = f"/users/{project.user_id}/application_credentials"
    made = (await project.post("identity", path, {"application_credential": {"name": "ebbtide"}}))[
        "application_credential"
    ]
    auth = {
        "auth_url": project.clouds["clouds"]["openstack"]["auth"]["auth_url"].removesuffix("/v3"),
        "application_credential_id": made["id"],
        "application_credential_secret": made["secret"],
    }
    entry = {
        "auth": auth,
        "auth_type": "v3applicationcredential",
        "region_name": "RegionOne",
        "identity_api_version": 3,
    }
    await tenant.cluster.patch(
        secret(tenant), stringData={"clouds.yaml": json.dumps({"clouds": {"openstack": entry}})}
    )
    await tenant.becomes(group)
    shown = json.dumps(
        [await tenant.cluster.get(group), await tenant.cluster.events(group)]
    ) + "".join(capsys.readouterr())
    assert "hunter2" not in shown
    assert made["secret"] not in shown


async def test_the_secret_stays_until_its_last_user_has_gone(tenant, cluster):
    await tenant.start()
    first, second = (
        await tenant.create("SecurityGroup", "a"),
        await tenant.create("SecurityGroup", "b"),
    )
    await cluster.delete(secret(tenant))
    await tenant.delete(first)
    assert (await cluster.get(secret(tenant)))["metadata"]["finalizers"] == [IN_USE]
    await tenant.delete(second)
    await tenant.eventually(lambda: cluster.get(secret(tenant)), None)
    assert await tenant.resource_counts() == {}


async def test_a_secret_may_come_late_and_is_let_go_when_another_is_named(tenant, cluster):
    await tenant.start()
    group = await tenant.create(
        "SecurityGroup", wait="CredentialsNotFound", identityRef={"name": "late"}
    )
    await cluster.create(late := secret(tenant, "late", stringData=clouds(tenant)))
    await tenant.becomes(group)
    await tenant.edit(group, identityRef={"name": "openstack"})

    async def marks():
        return {"finalizers", "labels"} & (await cluster.get(late))["metadata"].keys()

    await tenant.eventually(marks, set())


async def test_credentials_for_another_project_make_nothing_again(tenant, openstack):
    await tenant.start()
    group = await tenant.create("SecurityGroup")
    await tenant.cluster.patch(
        secret(tenant), stringData=clouds(tenant, username="demo", project_name="demo")
    )
    await tenant.becomes(group, "WrongProject")
    assert len(tenant.wire.seen(calls("POST", "/security-groups"))) == 1


async def test_the_administrators_hosts_hold_for_the_catalog_too(tenant):
    def elsewhere(reply):
        for service in reply["token"]["catalog"]:
            for endpoint in service["endpoints"]:
                endpoint["url"] = endpoint["url"].replace("127.0.0.1", "localhost")

    await tenant.start(openstack_hosts="*.example.invalid")
    group = await tenant.create("SecurityGroup", wait=None)
    assert "127.0.0.1 is not among" in await tenant.becomes(group, "InvalidCredentials")
    assert tenant.wire.calls == []
    await tenant.operator.stop()

    tenant.wire.inject(rewrite(elsewhere), when=logins)
    await tenant.start(openstack_hosts="127.0.0.1")

    async def is_refused():
        return "localhost is not among" in await tenant.cluster.condition(group, "Ready", "message")

    await tenant.eventually(is_refused)
    assert {call.service for call in tenant.wire.calls} == {"identity"}


async def test_a_cloud_that_hangs_starves_no_other(tenant, openstack, cluster):
    async with Wire.before(openstack) as slow:
        slow.inject(hang)
        data = clouds(tenant, auth_url=f"{slow.url}/identity/v3")
        await cluster.create(secret(tenant, "slow", stringData=data))
        await cluster.create(
            *(
                tenant.manifest("SecurityGroup", f"slow-{n}", identityRef={"name": "slow"})
                for n in range(40)
            )
        )
        await tenant.start()
        await tenant.eventually(lambda: slow.calls)
        await tenant.create("SecurityGroup")
        assert len(slow.calls) <= 8
        assert await tenant.operator.probe("/healthz") == (200, "ok\n")


async def test_a_request_times_out_and_no_other_servers_words_are_shown(tenant):
    tenant.wire.inject(hang, when=logins)
    await tenant.start(openstack_timeout="1s")
    group = await tenant.create("SecurityGroup", wait="CloudUnavailable")
    tenant.wire.heal()
    tenant.wire.inject(error(418, {"internal": "gossip"}), when=logins)

    async def message():
        return await tenant.cluster.condition(group, "Ready", "message")

    first = await message()
    await tenant.eventually(lambda: len(tenant.wire.seen(logins)) > 3)
    assert "gossip" not in first + await message()


@pytest.mark.parametrize("when", [logins, calls("GET", "/networks")], ids=["login", "request"])
async def test_a_cloud_that_asks_for_a_pause_is_heard(project, when):
    login = read({"clouds.yaml": json.dumps(project.clouds).encode()})
    with closing(Clouds(hosts=(), timeout=120, registry=None)) as client:
        for status in 413, 429, 503:
            project.wire.heal()
            project.wire.inject(error(status, headers={"Retry-After": "7"}), when=when)
            with pytest.raises(Unavailable) as raised:
                await client.open(login).list("network", "/networks", "networks")
            assert raised.value.retry_after == 7, status


async def test_a_wrong_region_or_path_is_no_outage_and_can_be_mended(tenant):
    await tenant.start()
    group = await tenant.create("SecurityGroup", wait=None, region="regionone")
    assert "one of RegionOne, not regionone" in await tenant.becomes(group, "InvalidCredentials")
    await tenant.edit(group, region="RegionOne")
    dashboard = clouds(tenant, auth_url=f"{tenant.wire.url}/identity/dashboard")
    await tenant.cluster.patch(secret(tenant), stringData=dashboard)
    assert "leads to no Keystone" in await tenant.becomes(group, "InvalidCredentials")


async def test_a_second_factor_is_named(project):
    options = {
        "multi_factor_auth_enabled": True,
        "multi_factor_auth_rules": [["password", "token"]],  # The sandbox has no TOTP.
    }
    user = f"/users/{project.user_id}"
    await project.admin.request("PATCH", "identity", user, {"user": {"options": options}})
    login = read({"clouds.yaml": json.dumps(project.clouds).encode()})
    client = Clouds(hosts=(), timeout=120, registry=None)
    with closing(client), pytest.raises(BadLogin, match="second factor"):
        await client.open(login).project()


@pytest.mark.parametrize(
    "lost", [["types"], ["project"], ["types", "project", "resources"]], ids=str
)
async def test_a_deletion_leaks_nothing_though_the_status_has_lost_fields(tenant, lost):
    await tenant.project.add_network()
    await tenant.start()
    objects = [
        await tenant.create("Port", **NETWORK),
        await tenant.create("Volume", size=1, deletionPolicy="Delete"),
    ]
    await tenant.operator.stop()
    for obj in objects:
        await tenant.cluster.patch_status(obj, **dict.fromkeys(lost))
        await tenant.cluster.delete(obj)
    await tenant.start()
    await tenant.until_gone(*objects)
    assert await tenant.resource_counts() == {}


async def test_a_status_without_its_types_needs_no_service_that_the_cloud_lacks(tenant):
    def without_cinder(reply):
        catalog = reply["token"]["catalog"]
        catalog[:] = [service for service in catalog if service["type"] != "block-storage"]

    tenant.wire.inject(rewrite(without_cinder), when=logins)
    await tenant.start()
    instances = await tenant.instances()
    await tenant.cluster.patch_status(instances, types=None)
    await tenant.delete(instances)
    assert tenant.wire.seen(calls("GET", "/floatingips"))


async def test_a_status_without_its_project_is_not_taken_for_another_projects(tenant):
    await tenant.start()
    group = await tenant.create("SecurityGroup")
    await tenant.operator.stop()
    await tenant.cluster.patch_status(group, project=None)
    await tenant.cluster.delete(group)
    demo = clouds(tenant, username="demo", project_name="demo")
    await tenant.cluster.patch(secret(tenant), stringData=demo)
    await tenant.start()
    await tenant.becomes(group, "WrongProject")
    await tenant.cluster.patch(secret(tenant), stringData=clouds(tenant))
    await tenant.until_gone(group)
    assert await tenant.resource_counts() == {}
