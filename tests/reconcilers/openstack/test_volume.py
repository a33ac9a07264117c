"""These tests cover volumes that have no server."""

import pytest

from tests.support.openstack.team import ADOPT
from tests.support.openstack.wire import calls, rewrite

pytestmark = pytest.mark.slow


@pytest.fixture
def tenant(tenant_without_network):
    return tenant_without_network


async def test_an_image_is_found_by_a_name_with_a_colon(tenant, project):
    image = await project.publish_image("base:1")
    await tenant.start()
    await tenant.create("Volume", wait=None, size=1, image={"name": "base:1"})
    await tenant.eventually(lambda: tenant.wire.seen(calls("POST", ".*/volumes")))
    assert tenant.wire.seen(calls("POST", ".*/volumes"))[0].body["volume"]["imageRef"] == image


async def test_a_volume_is_retained_adopted_grown_and_retyped(tenant):
    await tenant.start()
    await tenant.delete(await tenant.create("Volume", size=1, volumeType="ceph-ssd"))
    kept = await tenant.one("volumes")
    await tenant.delete(
        await tenant.create("Volume", wait="AdoptionRequired", size=1, deletionPolicy="Delete")
    )
    await tenant.create(
        "Volume", size=3, volumeType="ceph-hdd", metadata={"a": "b"}, annotations={ADOPT: "true"}
    )
    volume = await tenant.one("volumes")
    assert (volume["id"], volume["size"], volume["volume_type"]) == (kept["id"], 3, "ceph-hdd")
    assert volume["metadata"]["a"] == "b"


async def test_a_copy_of_a_volume_is_not_taken_for_it(tenant, project):
    await tenant.start()
    volume = await tenant.create("Volume", size=1, deletionPolicy="Delete")
    metadata = (await tenant.one("volumes"))["metadata"]

    def older(reply):
        for raw in reply["volumes"]:
            raw["created_at"] = (
                raw["created_at"] if raw["name"] == "copy" else "2020-01-01T00:00:00"
            )

    tenant.wire.inject(rewrite(older), when=calls("GET", "/volumes/detail"))
    await project.create(
        "block-storage", "/volumes", "volume", name="copy", size=1, metadata=metadata
    )
    await tenant.delete(volume)
    assert (await tenant.one("volumes"))["name"] == "copy"
