"""`ebbtide validate` and `plan` for HelmOps, and the demo."""

import json
import sys
from functools import partial
from pathlib import Path

import pytest
import yaml

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands import manifests
from tests.support import objects as o
from tests.support.commands import ebbtide

EXAMPLES = Path(__file__).parents[3] / "examples"
REPO = {"repo": "https://charts.example", "chart": "a"}


def helm_op(**spec):
    return o.manifest(
        "fleet.cattle.io/v1alpha1", "HelmOp", "default", "a", spec={"helm": REPO} | spec
    )


def read(tmp_path, manifest):
    (file := tmp_path / "manifest.json").write_text(json.dumps(manifest))
    return manifests.read([file], areas.kinds(["addons"]))


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"helm": {"chart": "./local"}}, "helm options invalid: repo must be"),
        ({"helm": {"repo": "https://charts.example"}}, "chart must name a chart"),
        ({"helm": {"repo": "oci://r.example/a", "chart": "a"}}, "chart must be empty"),
        ({"helm": {"repo": "oci://r.example/a:1"}}, "with no tag"),
        ({"helm": {"chart": "https://x.example/a.tgz", "version": "1"}}, "version must be empty"),
        ({"helm": {"chart": "/etc/a.tgz"}}, "must be an http or https URL"),
        ({"helm": REPO | {"valuesFiles": ["a"]}}, "spec.helm.valuesFiles: is not supported"),
        ({"serviceAccount": "a"}, "spec.serviceAccount: is not supported"),
        ({"targetRestrictions": [{}]}, "spec.targetRestrictions: is not supported"),
        ({"targets": [{"kustomize": {"dir": "a"}}]}, "spec.targets[0].kustomize: is not"),
        ({"targets": [{"deleteNamespace": True}]}, "spec.targets[0].deleteNamespace: is not"),
        ({"dependsOn": [{}]}, "give a name or a selector"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(tmp_path, spec, words):
    assert words in read(tmp_path, helm_op(**spec)).errors[0]


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"helm": REPO | {"releaseName": "--flag"}}, "releaseName"),
        ({"helm": REPO | {"timeoutSeconds": 9999}}, "timeoutSeconds"),
        ({"rolloutStrategy": {"maxUnavailable": "half"}}, "maxUnavailable"),
        ({"diff": {"comparePatches": [{"operations": [{"op": "add"}]}]}}, "op"),
        ({"targetCustomizations": []}, "targetCustomizations"),
    ],
)
async def test_a_mistake_is_refused_by_the_server_and_offline(cluster, tmp_path, spec, field):
    assert field in await cluster.try_create(helm_op(**spec))
    assert field in read(tmp_path, helm_op(**spec)).errors[0]


def test_fleets_other_kinds_are_let_pass(tmp_path):
    assert read(tmp_path, helm_op() | {"kind": "GitRepo"}).errors == []
    assert "write HelmOp" in read(tmp_path, helm_op() | {"kind": "Helmops"}).errors[0]


async def test_plan_prints_each_clusters_values(helm_program):
    files, helm = ("-f", EXAMPLES / "addons"), {"EBBTIDE_HELM": helm_program}
    good = await ebbtide("plan", *files, **helm)
    assert good.code == 0, good.err
    assert "  Cluster docker-demo: release cni-system/cni\n" in good.out
    assert "- cidr: 10.1.0.0/16" in good.out

    bare = [
        o.manifest("cluster.x-k8s.io/v1beta1", "Cluster", "", name, labels=labels)
        for name, labels in [("bare", {"cni": "demo"}), ("other", None)]
    ]
    stdin = json.dumps({"apiVersion": "v1", "kind": "List", "items": bare}).encode()
    bad = await ebbtide("plan", *files, "-f", "-", "-o", "json", stdin=stdin, **helm)
    first, _, last = json.loads(bad.out)[0]["clusters"]
    assert (bad.code, last) == (1, {"name": "other", "targeted": False})
    assert first["error"] == 'templateValues.pools, line 1: map has no entry for key "spec"'


@pytest.mark.slow
async def test_the_demo_installs_repairs_and_uninstalls(tmp_path):
    command = sys.executable, EXAMPLES / "demo_addons.py"
    result = await ebbtide(command=command, timeout=900, TMPDIR=str(tmp_path))
    assert result.code == 0, result.err
    for words in "0/1", "cni-system/cni [progressing]", "1/1", "10.1.0.0/16", "DriftCorrected":
        assert words in result.out
    assert list(tmp_path.glob("ebbtide-*")) == []


async def test_plan_warns_of_labels_that_change_their_spelling(helm_program):
    labels = {"account": "012345670123", "release": "1.30", "country": "NO", "zones": "3"}
    labels["owner"] = "null"
    cluster = o.manifest(
        "cluster.x-k8s.io/v1beta2", "Cluster", "default", "one", labels=labels, spec={"max": 10**7}
    )
    values = {name: f"${{ .ClusterLabels.{name} }}" for name in labels} | {
        "other": "1.30",
        "quoted": "${ .ClusterLabels.release | quote }",
        "max": "${ .ClusterValues.Cluster.spec.max }",
        "flags": [f"--max=${{ .ClusterValues.Cluster.spec.max {how}}}" for how in ("", "| int64 ")],
    }
    more = {"file": "mode: 0644\nversion: ${ .ClusterLabels.release }"}
    helm = REPO | {"values": values, "templateValues": more}
    stdin = yaml.safe_dump_all([cluster, helm_op(helm=helm, targets=[{"clusterName": "one"}])])
    plan = partial(ebbtide, "plan", "-f", "-", stdin=stdin.encode(), EBBTIDE_HELM=helm_program)

    [shown] = json.loads((await plan("-o", "json")).out)[0]["clusters"]
    assert (shown["values"]["account"], shown["values"]["quoted"]) == (1402433619, "1.30")
    assert [warning.partition(": add")[0] for warning in shown["warnings"]] == [
        "values.account: 012345670123 is read as 1402433619",
        "values.country: NO is read as false",
        "values.flags[0]: a number is printed as 1e+07",
        "values.owner: null is read as no value",
        "values.release: 1.30 is read as 1.3",
        "templateValues.file.version: 1.30 is read as 1.3",
    ]
    assert "Warning: values.release: 1.30 is read as 1.3: add `| quote`" in (await plan()).out
