"""This tests the make targets that Tilt's buttons call."""

import os

import yaml

from tests.support.objects import manifest


async def test_a_stack_and_a_cluster_come_and_go(make, sandbox, cluster, ns, tmp_path):
    config = yaml.safe_load(sandbox.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = ns
    (kubeconfig := sandbox.kubeconfig.with_name(ns)).write_text(yaml.safe_dump(config))
    written = tmp_path / "workload"
    variables = {
        "PATH": f"{sandbox.bin}:{os.environ['PATH']}",
        "KUBECONFIG": str(kubeconfig),
        "WORKLOAD_KUBECONFIG": str(written),
    }

    def present():
        return sandbox.kubectl("get", "clusterstacks,clusters", "-n", ns, "-o=name").count("\n")

    for count, target in enumerate(["apply-clusterstack", "apply-workload-cluster"], 1):
        assert make(target, **variables).returncode == 0
        assert present() == count

    early = make("get-kubeconfig-workload-cluster", **variables)
    assert f"There is no Secret workload-kubeconfig in the namespace {ns}" in early.stderr
    await cluster.create(
        manifest("v1", "Secret", ns, "workload-kubeconfig", stringData={"value": "a: b"})
    )
    make("get-kubeconfig-workload-cluster", **variables)
    assert (written.read_text(), written.stat().st_mode & 0o777) == ("a: b\n", 0o600)

    for target, count in (
        ("delete-workload-cluster", 1),
        ("create-workload-cluster-openstack", 2),
        ("delete-workload-cluster-openstack", 1),
        ("delete-clusterstack", 0),
    ):
        assert (make(target, **variables).returncode, present()) == (0, count)
