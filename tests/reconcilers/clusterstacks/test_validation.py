"""These tests check what `kubectl apply` and `ebbtide validate` refuse."""

import codecs
import json
from pathlib import Path

import pytest

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.releases import assets
from ebbtide.reconcilers.framework.commands import manifests
from tests.support.cluster import Refused
from tests.support.clusterstacks import releases
from tests.support.clusterstacks.team import STACK
from tests.support.commands import ebbtide

EXAMPLES = Path(__file__).parents[3] / "examples/cluster-stacks"
CHART = releases.chart_name()
NODE = releases.image("https://example.com/node.raw")


def listing(*images):
    return json.dumps({"openStackNodeImages": images}).encode()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"name": "my-stack"}, "spec.name"),
        ({"kubernetesVersion": 1.3}, "spec.kubernetesVersion"),
        ({"kubernetesVersion": "v1.33"}, "spec.kubernetesVersion"),
        ({"versions": ["v0-sha-abc1234"]}, "spec.versions[0]"),
        ({"noProvider": False}, "give providerRef, or set noProvider"),
    ],
)
async def test_a_mistake_is_refused_by_the_server_and_offline(stacks, tmp_path, spec, words):
    usual = {"provider": "a", "name": "b", "kubernetesVersion": "1.33", "noProvider": True}
    stack = stacks.manifest(STACK, **usual | spec)
    assert words in await stacks.cluster.try_create(stack)
    (file := tmp_path / "stack.json").write_text(json.dumps(stack))
    assert words in manifests.read([file], areas.kinds(["clusterstacks"])).errors[0]


async def test_what_names_the_releases_cannot_change(stacks):
    stack = await stacks.stack("v1", wait=None)
    edits = {"provider": "a", "name": "b", "kubernetesVersion": "1.34", "channel": "custom"}
    for field, value in edits.items():
        with pytest.raises(Refused, match=f"{field} cannot be changed"):
            await stacks.cluster.patch(stack, spec={field: value})


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"metadata.yaml": None}, "metadata.yaml is missing"),
        ({"metadata.yaml": b"versions: {clusterStack: v1}"}, "versions.kubernetes: is required"),
        ({"metadata.yaml": b"versions: {clusterStack: ../x, kubernetes: v1}"}, "clusterStack"),
        ({"metadata.yaml": b"#" * (2**20 + 1)}, "larger than 1 MiB"),
        ({CHART: None}, f"{CHART} is missing"),
        ({CHART: releases.release()[CHART][:-9]}, f"{CHART} is truncated"),
        ({CHART: b"<html>"}, "no gzipped tar archive"),
        ({CHART: releases.archive({"class/../../x": ""})}, "escapes its folder"),
        ({CHART: releases.archive({"Chart.yaml": ""})}, "no folder with a Chart.yaml"),
        ({"node-images.yaml": listing(NODE | {"url": "file:///etc/passwd"})}, "[0].url"),
        ({"node-images.yaml": b"openstackNodeImages: []"}, "openStackNodeImages: is required"),
        ({"node-images.yaml": listing(NODE, NODE)}, "names the image node twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_release_is_refused_with_the_reason(tmp_path, files, words):
    present = {name: data for name, data in (releases.release() | files).items() if data}
    folder = releases.store(tmp_path, releases.tag(), present)
    with pytest.raises(assets.BadRelease) as refusal:
        assets.read(folder, ReleaseName.parse(folder.name), with_chart=True)
    assert words in str(refusal.value)


def test_files_read_the_same_however_they_were_saved(tmp_path):
    files = releases.release(images=[NODE | {"imageDir": "node"}])
    for name in "metadata.yaml", "node-images.yaml":
        files[name] = codecs.BOM_UTF8 + b"---\r\n---\r\n" + files[name] + b"\r\n"
    folder = releases.store(tmp_path, releases.tag(), files)
    found = assets.read(folder, ReleaseName.parse(folder.name), with_chart=True)
    assert [image.as_spec() for image in found.images.values()] == [NODE]


async def test_validate_checks_each_release_of_a_directory(stacks):
    helm = {"EBBTIDE_HELM": stacks.flags["helm"]}
    good = await ebbtide("validate", "-f", EXAMPLES / "releases", "-f", EXAMPLES, **helm)
    assert (good.code, good.err) == (0, "")
    assert "1 image, the ClusterClass openstack-demo-1-33-v1 and 3 other objects" in good.out
    assert "2 objects valid" in good.out

    stacks.publish("v1", templates="{apiVersion: v1, kind: Secret, metadata: {name: s}}")
    stacks.publish("v2").rename(stacks.directory / "cluster-stacks/latest")
    bad = await ebbtide("validate", "-f", stacks.directory, **helm)
    assert bad.code == 1
    assert "latest: the folder's name must be like" in bad.err
    assert "-v1: its chart has the Secret s of v1, which no chart may create" in bad.err
