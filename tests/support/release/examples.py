"""The released examples, pointed at the test's own servers."""

import shutil

import yaml

from tests.support import objects as o
from tests.support.addons.charts import Repository
from tests.support.addons.team import INITIALIZED, kubeconfig
from tests.support.aws import objects as a
from tests.support.clusterstacks.releases import archive

FILES = (
    *("shop.yaml", "schedules.yaml", "environment.yaml", "aws.yaml", "openstack.yaml"),
    *("addons/cluster.yaml", "addons/helmop.yaml", "cluster-stacks/stack.yaml"),
)
_CLUSTER_SCOPED = ("Namespace", "LightsOutSchedule", "HolidayCalendar")


class Examples:
    """Those that name no namespace go into `namespace`."""

    def __init__(self, release, namespace):
        self._folder, self._namespace = release.root / "examples", namespace
        self.manifests = [
            manifest
            for name in FILES
            for manifest in yaml.safe_load_all((self._folder / name).read_text())
        ]
        for manifest in self.manifests:
            if manifest["kind"] not in _CLUSTER_SCOPED:
                manifest["metadata"].setdefault("namespace", namespace)
        # Two examples have an object named orders, and each would publish a Secret of that name.
        self.of_kind("SQSQueue")[0]["spec"]["secret"] = "orders-queue"
        self.schedules = self.of_kind("LightsOutSchedule", "LightsOutNamespaceSchedule")
        for schedule in self.schedules:
            # The operators run on the real clock, so neither hours nor holidays may decide.
            schedule["spec"] |= o.ALWAYS_UP
            annotations = schedule["metadata"].setdefault("annotations", {})
            annotations.pop("ebbtide.io/holidays", None)
            annotations[o.GRACE_PERIOD] = "0s"

    def of_kind(self, *kinds):
        return [manifest for manifest in self.manifests if manifest["kind"] in kinds]

    def publish_chart(self, files):
        chart, repository = self._folder / "addons/chart", Repository(files)
        contents = {
            f"demo-cni/{file.relative_to(chart)}": file.read_bytes()
            for file in chart.rglob("*.yaml")
        }
        repository.publish(name="demo-cni", data=archive(contents))
        [helm_op] = self.of_kind("HelmOp")
        helm_op["spec"]["helm"]["repo"] = repository.url

    def publish_cluster_stack(self, files, release_dir):
        folder = self._folder / "cluster-stacks"
        shutil.copytree(folder / "releases", release_dir)
        files.put("demo-node.raw", (folder / "images/demo-node.raw").read_bytes())
        [images] = release_dir.rglob("node-images.yaml")
        images.write_text(images.read_text().replace("http://127.0.0.1:8000", files.url))

    async def create(self, cluster, sandbox):
        """The control plane is its own workload cluster, which saves starting a second."""
        namespace, [workload] = self._namespace, self.of_kind("Cluster")
        name, data = f"{workload['metadata']['name']}-kubeconfig", {"value": kubeconfig(sandbox)}
        await cluster.create(
            a.grant(namespace, namespaces=[namespace], kinds=a.KINDS),
            o.manifest("v1", "Secret", namespace, name, stringData=data),
            *self.manifests,
        )
        await cluster.patch_status(workload, **INITIALIZED)
