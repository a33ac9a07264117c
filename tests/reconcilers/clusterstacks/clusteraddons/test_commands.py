"""These tests check what `ebbtide validate` and `ebbtide plan` say about add-ons."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.support.clusterstacks import releases
from tests.support.clusterstacks.releases import chart, stage, stages
from tests.support.commands import ebbtide
from tests.support.objects import manifest

EXAMPLES = Path(os.path.relpath(Path(__file__).parents[4] / "examples/cluster-stacks"))
NEEDS_SUBCHART = (
    "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: x, version: 1.0.0}]}"
)
NEEDS_STATUS = chart(
    "a: {{ required `give id` .Values.id }}", overwrite="id: {{ .InfraCluster.id }}"
)


@pytest.fixture
def run(helm_program):
    return lambda *arguments, **variables: ebbtide(
        *arguments, EBBTIDE_HELM=helm_program, **variables
    )


async def test_validate_accepts_the_folder_of_the_providers_guide(run, tmp_path):
    (folder := tmp_path / ".release" / releases.tag()).mkdir(parents=True)
    for name in "metadata.yaml", releases.chart_name():
        (folder / name).write_bytes(releases.release()[name])
    (folder / "clusterstack.yaml").write_text("kind: ClusterStack")
    for path in folder, folder.parent:
        result = await run("validate", "-f", path)
        assert (result.code, "valid: Kubernetes v1.33.4" in result.out) == (0, True)
        assert f"{releases.addon_name()} is missing" in result.err


async def test_validate_checks_the_addons_of_each_release(run, tmp_path):
    misspelt = stage("a") | {"waitForPostConditon": {}}
    cases = {
        "error": [
            (stages("v1", install=[stage("a", "remove")], a=chart()), "'apply' or 'delete'"),
            (stages("v1", a=chart(overwrite="{{ if }}")), "a/overwrite.yaml, line 1"),
            (stages("v1", a=chart(**{"Chart.yaml": NEEDS_SUBCHART})), "charts/ directory: x"),
            (stages("v1", a=chart("{{ end }}", overwrite="a: {{ 1 }}")), "a cannot be rendered"),
            (
                stages("v1", install=[stage("a", "delete")], upgrade=[], a=NEEDS_STATUS),
                "for its deletion",
            ),
        ],
        "Warning": [
            (stages("v1", install=[misspelt], a=chart()), "waitForPostConditon: is not a known"),
            (stages("v1", upgrade=[], a=chart()), "does not list a, which only new clusters get"),
            (stages("v1", a=chart(overwrite="a: {{ .Clustr.name }}")), "at <.Clustr.name>"),
            (
                stages("v1", a=NEEDS_STATUS | {"overwrite.yaml": "a: {{ 1 }}"}),
                "stage a fails for a made-up",
            ),
            (stages("v1", a=chart(overwrite="a: {{ randAlpha 20 }}")), "is random"),
            (stages("v1", a=chart(overwrite="a:{{ 1 }}")), "must be a mapping"),
            (stages("v1", a=chart(overwrite="values: {a: 1}")), "`values: |`"),
            (stages("v1", a=chart(**{"overwrite.yml": "a: 1"})), "name it overwrite.yaml"),
            (stages("v1", a=chart(manifest("v1", "Secret", "default", "s"))), "namespace default"),
        ],
    }
    for level, each in cases.items():
        for number, (addons, _) in enumerate(each):
            files = releases.release(f"v{number}", addons=addons)
            releases.store(tmp_path / level, releases.tag(f"v{number}"), files)
        result = await run("validate", "-f", tmp_path / level)
        assert result.code == (level == "error")
        for line, (_, words) in zip(result.err.splitlines(), each, strict=True):
            assert words in line


async def test_plan_shows_the_releases_and_each_stages_values(run):
    result = await run("plan", "-f", EXAMPLES, "-f", EXAMPLES / "releases", "-o", "json")
    stack, cluster = json.loads(result.out)
    assert stack["releases"] == [
        {
            "name": "openstack-demo-1-33-v1",
            "cause": "in use",
            "kubernetesVersion": "v1.33.4",
            "images": ["demo-node-v1.33.4"],
            "addonVersion": "v1",
        }
    ]
    values = {"cluster": "workload", "podNetwork": "192.168.0.0/16"}
    assert cluster["stages"] == [
        {"name": "network", "values": values, "objects": ["Deployment network"], "warnings": []},
        {"name": "metrics", "values": {}, "objects": ["Deployment metrics"], "warnings": []},
    ]
    text = await run("plan", "-f", EXAMPLES, EBBTIDE_RELEASE_DIR=str(EXAMPLES / "releases"))
    assert "  Stage network: 1 object\n    cluster: workload\n" in text.out
    without = await run("plan", "-f", EXAMPLES)
    assert (without.code, "Give the folder of openstack-demo-1-33-v1" in without.out) == (0, True)


async def test_plan_fails_for_values_that_need_an_object_which_the_files_lack(run, tmp_path):
    files = releases.release(addons=stages("v1", a=NEEDS_STATUS), kubernetes="v1.33.5")
    folder = releases.store(tmp_path, releases.tag(), files)
    result = await run("plan", "-f", EXAMPLES / "cluster.yaml", "-f", folder)
    assert result.code == 1
    assert (
        "uses .InfraCluster, but the Cluster in the files has no spec.infrastructureRef"
        in result.out
    )
    assert "asks for Kubernetes v1.33.4, but its class is for v1.33.5" in result.out


@pytest.mark.slow
async def test_the_demo_installs_upgrades_and_repairs(tmp_path):
    command = sys.executable, EXAMPLES.parent / "demo_cluster_stacks.py"
    result = await ebbtide(command=command, timeout=900, TMPDIR=str(tmp_path))
    assert result.code == 0, result.err
    for words in "metrics:1.0", "network:2.0", "Deployment network has been changed":
        assert words in result.out
    assert list(tmp_path.glob("ebbtide-*")) == []
