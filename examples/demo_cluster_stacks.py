"""`make demo-cluster-stacks`: a cluster gets its stack's add-ons, and then an upgrade of them."""

import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

from stage import kubectl, perform, say

from ebbtide.sandbox.control_plane import Sandbox
from ebbtide.sandbox.workload import NAME

FAMILY = "openstack-demo-1-33"
FIRST = Path(__file__).with_name("cluster-stacks") / f"releases/cluster-stacks/{FAMILY}-v1"
ADDON = f"clusteraddon/cluster-addon-{NAME}"
THERE = "--namespace=kube-system"
IMAGES = "--output=custom-columns=NAME:.metadata.name,IMAGE:.spec.template.spec.containers[0].image"
STACK = {
    "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
    "kind": "ClusterStack",
    "metadata": {"name": "demo"},
    "spec": {
        "provider": "openstack",
        "name": "demo",
        "kubernetesVersion": "1.33",
        "noProvider": True,
    },
}


def publish_second_release(folder: Path) -> None:
    """Copy the first release, with a newer network and without the stage `metrics`."""
    draft = shutil.copytree(FIRST, folder / "draft")
    for part in "class", "addon":
        (draft / f"{FAMILY}-cluster-{part}-v1").rename(draft / f"{FAMILY}-cluster-{part}-v2")
    for name, old, new in (
        ("metadata.yaml", "clusterStack: v1", "clusterStack: v2"),
        ("metadata.yaml", "clusterAddon: v1", "clusterAddon: v2"),
        ("clusteraddon.yaml", "    - name: metrics\n      action: apply\n", ""),
        (f"{FAMILY}-cluster-class-v2/Chart.yaml", "version: v1", "version: v2"),
        (f"{FAMILY}-cluster-addon-v2/network/Chart.yaml", '"1.0"', '"2.0"'),
    ):
        (draft / name).write_text((draft / name).read_text().replace(old, new))
    draft.rename(folder / f"cluster-stacks/{FAMILY}-v2")


def wait(sandbox: Sandbox, condition: str, what: str) -> None:
    for each in "create", condition:
        sandbox.kubectl("wait", f"--for={each}", "--timeout=180s", what)


def give_class(sandbox: Sandbox, version: str) -> None:
    topology = {"classRef": {"name": f"{FAMILY}-{version}"}, "version": "v1.33.4"}
    patch = json.dumps({"spec": {"topology": topology}})
    kubectl(sandbox, "patch", f"cluster/{NAME}", "--type=merge", f"--patch={patch}")
    wait(sandbox, f"jsonpath={{.spec.clusterStack}}={FAMILY}-{version}", ADDON)
    wait(sandbox, "condition=Ready", ADDON)
    kubectl(sandbox, "get", "clusteraddons")
    say("The workload cluster now has:")
    kubectl(sandbox.workload, "get", "deployments", THERE, IMAGES)


def tell_the_story(folder: Path, sandbox: Sandbox) -> None:
    say("A ClusterStack turns its newest release into a ClusterClass.")
    print(sandbox.kubectl("apply", "-f", "-", stdin=json.dumps(STACK)))
    wait(sandbox, "condition=Ready", "clusterstack/demo")
    kubectl(sandbox, "get", "clusterclasses")

    say("A Cluster takes that class, and gets its add-ons: the network, and then the metrics.")
    give_class(sandbox, "v1")

    say("A second release has a newer network and no metrics. The Cluster moves to its class.")
    publish_second_release(folder)
    give_class(sandbox, "v2")

    say("Somebody changes the network by hand. That is reported at the next resync.")
    kubectl(sandbox.workload, "set", "image", "deployment/network", "network=example.com/x", THERE)
    wait(sandbox, "condition=Drifted", ADDON)
    kubectl(
        sandbox,
        "get",
        ADDON,
        '--output=jsonpath={.status.conditions[?(@.type=="Drifted")].message}',
    )
    kubectl(sandbox, "annotate", ADDON, "ebbtide.io/reconcile-at=now")
    image = "jsonpath={.spec.template.spec.containers[0].image}=example.com/network:2.0"
    sandbox.workload.kubectl(
        "wait", f"--for={image}", "--timeout=180s", "deployment/network", THERE
    )
    kubectl(sandbox.workload, "get", "deployments", THERE, IMAGES)
    say("The workload cluster is a real API server with no node, so no container has run.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="ebbtide-releases-") as name:
        shutil.copytree(FIRST, Path(name, "cluster-stacks", FIRST.name))
        flags = (
            "--cluster-addons",
            "--local",
            f"--release-dir={name}",
            "--clusterstacks-resync-period=3s",
        )
        story = partial(tell_the_story, Path(name))
        perform(story, "workload-cluster", controllers=["clusterstacks"], flags=flags)
