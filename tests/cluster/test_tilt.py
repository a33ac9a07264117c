"""The Tiltfile, under the real Tilt. Docker and kind have no part: buildah made the image."""

import json

import pytest
import yaml

from ebbtide.sandbox import tools
from tests.support.node.commands import PATIENCE, ROOT, CommandFailed
from tests.support.node.node import patiently
from tests.support.node.release import Release, is_ready

pytestmark = pytest.mark.node

EXAMPLE = yaml.safe_load((ROOT / "tilt-settings.yaml.example").read_text())


@pytest.fixture
def tilt(node, tmp_path):
    program = tools.install(print, ["tilt==0.36.3"]) / "tilt"

    async def tilt(*arguments, **settings):
        """With the example's settings, but for those given."""
        file = tmp_path / "settings.yaml"
        file.write_text(yaml.safe_dump(EXAMPLE | {"allowed_contexts": ["sandbox"]} | settings))
        variables = "TILT_DISABLE_ANALYTICS=1", "DOCKER_HOST=unix:///run/no-engine.sock"
        return await node.run("env", *variables, program, *arguments, "--", f"--settings={file}")

    return tilt


async def test_the_example_settings_build_the_dockerfile_and_deploy_the_chart(tilt):
    result = json.loads(await tilt("alpha", "tiltfile-result", base_image="python:3.13-slim"))

    [operator] = [manifest for manifest in result["Manifests"] if manifest["Name"] == "ebbtide"]
    [image] = operator["ImageTargets"]
    assert image["BuildDetails"]["dockerfileContents"] == (ROOT / "Dockerfile").read_text()
    assert image["BuildDetails"]["args"] == ["BASE_IMAGE=python:3.13-slim"]
    assert "--log-level=debug" in operator["DeployTarget"]["yaml"]


async def test_local_mode_brings_its_releases_and_buttons(tilt):
    result = json.loads(await tilt("alpha", "tiltfile-result", local_mode=True))

    manifests = {manifest["Name"]: manifest for manifest in result["Manifests"]}
    assert {"apply-clusterstack", "get-kubeconfig-workload-cluster"} < manifests.keys()
    deployed = manifests["ebbtide"]["DeployTarget"]["yaml"]
    assert "- --local" in deployed
    assert "- --cluster-addons" in deployed
    assert "cluster-addon-v1/network/overwrite.yaml" in deployed
    assert "path: cluster-stacks/openstack-demo-1-33-v1/metadata.yaml" in deployed


async def test_a_misspelt_setting_is_named(tilt):
    with pytest.raises(CommandFailed, match=r'no setting "registry"\. Use: .*default_registry'):
        await tilt("alpha", "tiltfile-result", registry="localhost:5000")


async def test_tilt_brings_the_operator_up_and_takes_it_down_but_for_its_crds(tilt, node, cluster):
    release = Release(node, cluster)
    settings = {
        "image": "localhost/ebbtide",
        "build_command": f"ctr --namespace=k8s.io images tag {node.images.operator} $EXPECTED_REF",
    }

    await tilt("ci", "--port=0", f"--timeout={PATIENCE}s", **settings)

    [pod] = await release.pods()
    assert is_ready(pod)
    assert pod["spec"]["containers"][0]["image"].startswith("localhost/ebbtide:tilt-")
    await patiently(release.holder, pod["metadata"]["name"])

    await tilt("down", **settings)

    await patiently(release.pods, [])
    assert "lightsoutschedules" in await node.run("kubectl", "get", "crds", "--output=name")
