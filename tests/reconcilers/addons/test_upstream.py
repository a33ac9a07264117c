"""The real Calico chart, under Fleet's and Cluster API's own CRDs."""

import pytest
import yaml

from ebbtide.controlplane.crds import crd
from ebbtide.reconcilers.addons.api.addonrelease import AddonRelease
from ebbtide.reconcilers.addons.api.clustergroup import ClusterGroup
from ebbtide.reconcilers.addons.api.helmop import HelmOp
from tests.support import chart
from tests.support import objects as o
from tests.support.addons.team import GROUP
from tests.support.servers import sandboxes
from tests.support.servers.proxy import writes

POOLS = """
calicoNetwork:
  ipPools:
    ${- range $block := .ClusterValues.Cluster.spec.clusterNetwork.pods.cidrBlocks }
    - cidr: "${ $block }"
      nodeSelector: all()${- end}"""


def their_crd(upstream, name):
    return yaml.load((upstream / f"addons/crds/{name}.yaml").read_text(), yaml.CSafeLoader)


@pytest.fixture(scope="module", params=["v1beta2", "v1beta1"])
def version(request):
    return request.param


@pytest.fixture(scope="module")
def sandbox(upstream, version, tmp_path_factory):
    clusters = their_crd(upstream, "cluster.x-k8s.io_clusters")
    (served,) = (each for each in clusters["spec"]["versions"] if each["name"] == version)
    clusters["spec"]["versions"] = [served | {"storage": True}]
    fleet = [
        their_crd(upstream, f"fleet.cattle.io_{each}") for each in ("helmops", "clustergroups")
    ]
    crds = [clusters, *fleet, crd(AddonRelease)]
    with sandboxes.running(tmp_path_factory.mktemp("upstream"), crds=crds) as sandbox:
        yield sandbox


def fields(node, path=""):
    for name, child in node.get("items", node).get("properties", {}).items():
        yield f"{path}.{name}", child.get("type")
        yield from fields(child, f"{path}.{name}")


@pytest.mark.parametrize("model", [HelmOp, ClusterGroup])
def test_our_kinds_have_fleets_columns_and_fields(upstream, model):
    theirs = their_crd(upstream, f"fleet.cattle.io_{model.resource.plural}")
    versions = [each["spec"]["versions"][0] for each in (theirs, crd(model))]
    assert versions[0]["additionalPrinterColumns"] == versions[1]["additionalPrinterColumns"]
    a, b = (dict(fields(v["schema"]["openAPIV3Schema"]["properties"]["spec"])) for v in versions)
    refused = ".kustomize.", ".yaml.", ".overwrites.", ".resources.", "Options.", "Restrictions."
    assert {k: v for k, v in a.items() if not any(word in k for word in refused)} == b


@pytest.mark.slow
async def test_calico(addons, cluster, remote, proxy, upstream, version, sandbox, tmp_path):
    source = upstream / "addons/charts/tigera-operator"
    chart.helm("package", source, "--version=v3.29.2", f"--destination={tmp_path}")
    data = (tmp_path / "tigera-operator-v3.29.2.tgz").read_bytes()
    addons.repository.publish("v3.29.2", "tigera-operator", data)

    named = {"classRef": {"name": "quick-start", "namespace": "clusterclass"}}
    if version == "v1beta1":
        named = {"class": "quick-start", "classNamespace": "clusterclass"}
    blocks = ["192.168.0.0/16", "fd00::/48"]
    spec = {
        "topology": named | {"version": "v1.34.0"},
        "clusterNetwork": {"pods": {"cidrBlocks": blocks}},
    }
    await addons.set_kubeconfig("c1", addons.workload.kubeconfig.read_text())
    await cluster.create(
        c1 := o.manifest(f"cluster.x-k8s.io/{version}", "Cluster", addons.ns, "c1", spec=spec)
    )
    condition = {"type": "ControlPlaneInitialized", "status": "True", "reason": "R", "message": "m"}
    await cluster.patch_status(
        c1, conditions=[condition | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]
    )
    group = await addons.create(GROUP, selector={}, wait=None)

    await addons.start()
    helm = {
        "chart": "tigera-operator",
        "templateValues": {
            "installation": POOLS,
            "podAnnotations": 'sandbox.ebbtide.io/hold: "true"',
        },
    }
    target = {"clusterGroup": "quick-start.clusterclass", "defaultNamespace": addons.home()}
    obj = await addons.helm_op(helm=helm, targets=[target], wait=None)
    await addons.reports(
        obj, "NotReady", f"deployment.apps {addons.home()}/tigera-operator [progressing]"
    )
    assert "0/1" in sandbox.kubectl("get", "helmop", "-n", addons.ns)
    installation = o.manifest("operator.tigera.io/v1", "Installation", "", "default")
    pools = (await remote.spec(installation, "calicoNetwork"))["ipPools"]
    assert [(pool["cidr"], pool["nodeSelector"]) for pool in pools] == [
        (b, "all()") for b in blocks
    ]

    await addons.eventually(lambda: remote.list(addons.there("Pod")))
    await remote.release_pods(addons.home())
    await addons.becomes(obj)
    assert "1/1" in sandbox.kubectl("get", "helmop", "-n", addons.ns)
    await addons.eventually(
        lambda: cluster.status(group, "summary"), {"desiredReady": 1, "ready": 1}
    )
    proxy.calls.clear()
    await addons.settles()
    assert [call for call in proxy.seen(writes()) if call.plural != "events"] == []

    await addons.delete(obj)
    assert (await addons.history(), await remote.get(installation)) == ({}, None)
