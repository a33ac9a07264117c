"""These tests use real releases, the CRDs of both operators, and Cluster API's v1beta1 alone."""

import asyncio
import json
import shutil
import struct

import pytest
import yaml

from ebbtide.controlplane.crds import crd
from ebbtide.reconcilers import areas
from tests.support import chart
from tests.support.clusterstacks.team import (
    CLASS,
    IMAGE,
    MACHINES,
    PROVIDER_RELEASE,
    RELEASE,
    STACK,
)
from tests.support.servers import sandboxes
from tests.support.servers.proxy import writes


@pytest.fixture(scope="module")
def sandbox(upstream, tmp_path_factory):
    with sandboxes.with_upstream_stack_crds(
        upstream, tmp_path_factory.mktemp("upstream")
    ) as sandbox:
        yield sandbox


def fields(node, path=""):
    for name, child in node.get("items", node).get("properties", {}).items():
        yield f"{path}.{name}", (child.get("type"), child.get("default"))
        yield from fields(child, f"{path}.{name}")


def test_our_kinds_have_their_names_columns_and_fields(upstream):
    their_crds = sandboxes.upstream_stack_crds(upstream)
    ours = {kind.resource.kind: crd(kind)["spec"] for kind in areas.kinds(["clusterstacks"])}
    assert len(their_crds) == len(ours)
    for theirs in (each["spec"] for each in their_crds):
        mine = ours[theirs["names"]["kind"]]
        assert theirs["names"].items() <= mine["names"].items()
        versions = theirs["versions"][0], mine["versions"][0]
        columns = [[c["name"] for c in v.get("additionalPrinterColumns", ())] for v in versions]
        assert columns[0] == columns[1]
        a, b = (v["schema"]["openAPIV3Schema"]["properties"] for v in versions)
        assert dict(fields(a["spec"])) == dict(fields(b["spec"]))
        assert dict(fields(a["status"])).keys() <= dict(fields(b["status"])).keys()


@pytest.mark.slow
async def test_the_docker_release(stacks, upstream, cluster):
    source = upstream / "cluster-stacks/releases"
    shutil.copytree(source, stacks.directory / "cluster-stacks", dirs_exist_ok=True)
    await stacks.start()
    spec = {"provider": "docker", "name": "ferrol", "kubernetesVersion": "1.27"}
    stack = await stacks.create(STACK, noProvider=True, **spec)
    assert await cluster.status(stack, "latestRelease") == "docker-ferrol-1-27-v1 | v1.27.3"

    text = (source / "docker-ferrol-1-27-v1/topology-docker.yaml").read_text()
    workload = yaml.safe_load(text) | {"metadata": {"namespace": stacks.ns, "name": "c"}}
    await cluster.create(workload)
    await stacks.delete(stack)
    await stacks.becomes(stacks.manifest(RELEASE, "docker-ferrol-1-27-v1"), "InUse")
    await cluster.delete(workload)
    await stacks.has(RELEASE)
    assert await stacks.names(CLASS) == []


@pytest.mark.slow
async def test_the_openstack_release_and_then_silence(stacks, upstream, project, files, proxy):
    source = upstream / "cluster-stacks/stacks/openstack-scs-1-30-v1"
    (folder := stacks.directory / "cluster-stacks/openstack-scs-1-30-v1").mkdir()
    chart.helm("package", source / "cluster-class", "--destination", folder)
    versions = {"clusterStack": "v1", "kubernetes": "v1.30.2", "components": {"nodeImage": "v1"}}
    (folder / "metadata.yaml").write_text(json.dumps({"versions": versions}))
    images = yaml.safe_load((source / "node-images/config.yaml").read_text())
    images["openStackNodeImages"][0]["url"] = files.put("node.qcow2", empty_qcow2())
    (folder / "node-images.yaml").write_text(json.dumps(images))

    await stacks.start(clusterstacks_resync_period="500ms")
    stack = await stacks.stack(
        "v1", provider=True, wait=None, spec={"name": "scs", "kubernetesVersion": "1.30"}
    )
    await stacks.becomes(stack)
    assert await stacks.names(CLASS) == ["openstack-scs-1-30-v1"]
    assert await stacks.names(IMAGE) == ["openstack-scs-1-30-ubuntu-capi-image-v1.30.2-v1"]
    (image,) = await project.images()
    for machines in await stacks.cluster.list(stacks.manifest(MACHINES)):
        assert machines["spec"]["template"]["spec"]["image"]["filter"]["name"] == image["name"]
    assert (image["status"], image["visibility"]) == ("active", "private")

    kinds = STACK, RELEASE, PROVIDER_RELEASE, IMAGE
    for _ in range(2):
        proxy.calls.clear()
        await asyncio.gather(*(stacks.passes_again(stacks.manifest(kind), 2) for kind in kinds))
    assert [c for c in proxy.seen(writes(namespace=stacks.ns)) if c.plural != "events"] == []


def empty_qcow2():
    """Return a header of version 3, which is all that Glance inspects."""
    header = struct.pack(">4sIQIIQ", b"QFI\xfb", 3, 0, 0, 16, 2**20)
    return header.ljust(96, b"\0") + struct.pack(">II", 4, 104) + bytes(2**16)
