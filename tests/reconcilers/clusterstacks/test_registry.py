"""These tests download releases from a real OCI registry."""

import pytest

from tests.support.clusterstacks.releases import chart_name, release, tag
from tests.support.clusterstacks.team import CLASS
from tests.support.servers.registry import PASSWORD, USER

pytestmark = pytest.mark.registry


@pytest.fixture
def flags(registry):
    return {
        "local": False,
        "source": "oci",
        "oci_registry": registry.host,
        "oci_repository": f"{registry.host}/scs/stacks",
        "oci_username": USER,
        "oci_password": PASSWORD,
        "source_ca_file": registry.ca_file,
    }


async def test_the_newest_and_the_listed_become_classes(stacks, registry, flags):
    for version in "v1", "v2":
        await registry.push("scs/stacks", tag(version), release(version))
    parts = [{"sbom.json": b"{}"}, release("v10")]
    listed = [await registry.push("scs/stacks", None, files) for files in parts]
    await registry.push_index("scs/stacks", tag("v10"), *listed)
    await stacks.start(**flags)
    stack = await stacks.stack("v1", autoSubscribe=True)
    assert await stacks.names(CLASS) == ["v1", "v10"]

    await stacks.edit(stack, None, versions=["v1", "v3"])
    named = tag("v3"), f"{registry.host}/scs/stacks", "token"
    await stacks.passes_up(stack, "IssueWithReleaseAssets", *named, version="v3")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"oci_password": "wrong"}, "answered 401"),
        ({"source_ca_file": None}, "has a certificate that is not trusted"),
        ({}, "does not have the digest"),
    ],
)
async def test_what_cannot_be_trusted_is_refused(stacks, registry, flags, change, said):
    await registry.push("scs/stacks", tag(), files := release())
    registry.spoil(files[chart_name()])
    await stacks.start(**flags | change)
    stack = await stacks.stack("v1", wait=None)
    await stacks.passes_up(stack, "ReleaseAssetsNotDownloadedYet", said)
    assert await stacks.names(CLASS) == []
