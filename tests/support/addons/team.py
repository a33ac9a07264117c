"""One namespace's HelmOps and Clusters, as its team sees them.

The Clusters share one API server. Each has a namespace there, which its target leads to.
"""

import asyncio
import json
from contextlib import suppress
from functools import partial
from itertools import count
from operator import gt

import yaml

from ebbtide.reconcilers.addons.api.objects import HELM_LOCK
from tests.support import chart, objects, team
from tests.support.cluster import Refused
from tests.support.objects import manifest

HELM_OP, GROUP, RELEASE = "HelmOp", "ClusterGroup", "AddonRelease"
_VERSIONS = {RELEASE: "ebbtide.io/v1alpha1", "Cluster": "cluster.x-k8s.io/v1beta2", "Secret": "v1"}
INITIALIZED = {"initialization": {"controlPlaneInitialized": True}}


def kubeconfig(sandbox, user=None, **cluster):
    config = yaml.safe_load(sandbox.kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= cluster
    config["users"][0]["user"] = user or config["users"][0]["user"]
    return yaml.safe_dump(config)


def deployment(name="web", **options):
    """For a chart's `extra`."""
    return objects.deployment("", name, 1, **options)


def locking(call):
    """Whether a call takes, renews or gives up the lock of an AddonRelease."""
    return HELM_LOCK in ((call.body or {}).get("metadata", {}).get("annotations") or {})


class Team(team.Team):
    area = "addons"

    def __init__(self, cluster, namespace, start, workload, remote, repository):
        super().__init__(cluster, namespace, start, patience=90)
        self.workload, self.remote, self.repository = workload, remote, repository
        self._edits = count()
        self.flags = {
            "helm": str(workload.bin / "helm"),
            "addons_poll_period": "50ms",
            "addons_resync_period": "500ms",
        }

    def api_version(self, kind):
        return _VERSIONS.get(kind, "fleet.cattle.io/v1alpha1")

    def home(self, cluster="c1"):
        return f"{self.ns}-{cluster}"

    def target(self, cluster="c1", **more):
        return {"clusterName": cluster, "defaultNamespace": self.home(cluster)} | more

    async def add_cluster(self, name="c1", *, config=None, status=INITIALIZED, **fields):
        await self.set_kubeconfig(name, config or kubeconfig(self.workload))
        await self.cluster.create(cluster := self.manifest("Cluster", name, **fields))
        if status:
            await self.cluster.patch_status(cluster, **status)
        return cluster

    async def set_kubeconfig(self, name, config):
        secret = self.secret(f"{name}-kubeconfig", value=config)
        if await self.cluster.get(secret):
            await self.cluster.patch(secret, stringData=secret["stringData"])
        else:
            await self.cluster.create(secret)

    def secret(self, name, **data):
        return manifest("v1", "Secret", self.ns, name, stringData=data)

    async def helm_op(self, name="main", *, on=("c1",), helm=(), wait="Ready", **spec):
        helm = {"repo": self.repository.url, "chart": "demo"} | dict(helm)
        usual = {"helm": helm, "targets": [self.target(each) for each in on]}
        return await self.create(HELM_OP, name, wait=wait, **usual | spec)

    async def release(self, cluster="c1", name="main"):
        """The AddonRelease."""
        for each in await self.cluster.list(self.manifest(RELEASE)):
            if (each["spec"]["helmOp"], each["spec"]["cluster"]["name"]) == (name, cluster):
                return each
        return None

    def there(self, kind="ConfigMap", name="main", cluster="c1", **rest):
        version = "apps/v1" if kind == "Deployment" else "v1"
        return manifest(version, kind, self.home(cluster), name, **rest)

    async def shown(self, field="color", cluster="c1", name="main"):
        """What the chart's ConfigMap says, or None if there is none."""
        found = await self.remote.get(self.there(name=name, cluster=cluster))
        value = found and found["data"].get(field)
        return json.loads(value) if value and field == "values" else value

    async def shows(self, value, field="color", cluster="c1", name="main"):
        await self.eventually(lambda: self.shown(field, cluster, name), value)

    async def history(self, cluster="c1", name="main", remote=None):
        """The status of each revision, by its number."""
        example, selector = self.there("Secret", cluster=cluster), f"owner=helm,name={name}"
        found = await (remote or self.remote).list(example, labelSelector=selector)
        labels = [secret["metadata"]["labels"] for secret in found]
        return {int(each["version"]): each["status"] for each in labels}

    async def revision(self, cluster="c1", name="main"):
        return max(await self.history(cluster, name), default=None)

    async def helm(self, *arguments, cluster="c1"):
        """As a person would run it."""
        flags = f"--kubeconfig={self.workload.kubeconfig}", f"--namespace={self.home(cluster)}"
        return await asyncio.to_thread(chart.helm, *arguments, *flags)

    async def runs(self, command="upgrade"):
        return await self.operator.metric("ebbtide_helm_runs_total", command=command) or 0

    async def reports(self, obj, reason, *named, type_="Ready"):
        """Wait until a condition has this reason, and its message names all of these."""

        async def current():
            conditions = await self.cluster.status(obj, "conditions") or []
            found = next((each for each in conditions if each["type"] == type_), {})
            is_named = all(each in found.get("message", "") for each in named)
            return (found.get("reason") == reason and is_named) or found

        await self.eventually(current, True)

    async def release_reports(self, obj, reason, *named, cluster="c1"):
        """Wait until a HelmOp's AddonRelease has this reason, and both messages name these."""
        release = await self.eventually(lambda: self.release(cluster, obj["metadata"]["name"]))
        await self.reports(release, reason, *named)
        for each in f"cluster {cluster}: ", *named:
            await self.says(obj, each)

    async def settles(self, rounds=3):
        """Have the HelmOps and their AddonReleases reconciled this many more times."""
        helm_ops = await self.cluster.list(self.manifest(HELM_OP))

        async def counts():
            return [await self.passes(self.manifest(kind)) or 0 for kind in (HELM_OP, RELEASE)]

        async def have_grown(before):
            return all(map(gt, await counts(), before))

        for _ in range(rounds):
            before = await counts()
            for obj in helm_ops:  # This edit means nothing, and saves the wait for a resync.
                await self.annotate(obj, "test.ebbtide.io/edit", str(next(self._edits)))
            await self.eventually(partial(have_grown, before))

    async def clean_up(self):
        """Or the next test's operator would find them."""
        for kind in HELM_OP, RELEASE:
            for obj in await self.cluster.list(self.manifest(kind)):
                with suppress(Refused):
                    await self.cluster.patch(obj, metadata={"finalizers": None})
                    await self.cluster.delete(obj)
