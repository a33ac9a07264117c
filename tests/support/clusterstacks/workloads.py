"""This module gives a team Clusters that lead to a second API server, through a proxy.

All tests share that server's `kube-system`, so each object there has the team's namespace in its
name.
"""

from ebbtide.reconcilers.clusterstacks.api.inventory import INVENTORY
from tests.support import objects
from tests.support.addons.team import INITIALIZED, kubeconfig
from tests.support.clusterstacks import releases, team
from tests.support.clusterstacks.team import ADDON, RELEASE
from tests.support.objects import manifest
from tests.support.servers.proxy import writes

OWNED = {"clusterstack.x-k8s.io/instance": "owned"}
#: A stage with these values gives `.Values.color` the Cluster's variable of that name.
COLOR = "values: |\n  color: {{ (first .Cluster.spec.topology.variables).value }}"


def topology(version="v1", color="red", kubernetes="v1.33.4"):
    variables = [{"name": "color", "value": color}]
    return {"class": f"{releases.FAMILY}-{version}", "version": kubernetes, "variables": variables}


class Team(team.Team):
    def __init__(self, cluster, namespace, start, directory, workload, remote, wire=None):
        """Without a proxy as `wire`, the operator reaches the workload cluster directly."""
        super().__init__(cluster, namespace, start, directory)
        self.workload_sandbox, self.remote, self.wire = workload, remote, wire
        self.flags |= {"cluster_addons": True, "clusterstacks_poll_period": "30ms"}
        self.addon = self.addon_of("c")

    def addon_of(self, cluster):
        return self.manifest(ADDON, f"cluster-addon-{cluster}")

    # What charts hold

    def there(self, name, kind="ConfigMap", api_version="v1", **rest):
        return manifest(api_version, kind, "kube-system", f"{self.ns}-{name}", **rest)

    def config(self, name, **data):
        return self.there(name, data=data)

    def deployment(self, name="agent", **options):
        return objects.deployment("kube-system", f"{self.ns}-{name}", 1, **options)

    def crd(self, kind="Widget"):
        return objects.open_crd(self.there("", kind, f"{self.ns}.example.com/v1"))

    # The management cluster

    async def offer(self, version, addons, **contents):
        """Publish a release, and create its ClusterStackRelease."""
        self.publish(version, addons=addons, **contents)
        await self.cluster.create(self.of(RELEASE, version))

    async def add_cluster(self, name="c", *, server=None, status=INITIALIZED, spec=(), **fields):
        server = server or (self.wire.url if self.wire else self.workload_sandbox.server)
        config = kubeconfig(self.workload_sandbox, server=server)
        secret = manifest(
            "v1", "Secret", self.ns, f"{name}-kubeconfig", stringData={"value": config}
        )
        cluster = self.manifest("Cluster", name, **{"topology": topology(**fields)} | dict(spec))
        stored = await self.cluster.create(secret, cluster)
        if status:
            await self.cluster.patch_status(cluster, **status)
        return stored

    async def install(self, addons, *, wait="Ready", **flags):
        """Start the operator with one Cluster, whose class is that of a release with these."""
        await self.offer("v1", addons)
        await self.add_cluster()
        await self.start(**flags)
        return await self.becomes(self.addon, wait)

    async def move_to(self, version, *, wait="Ready", **fields):
        await self.cluster.patch(
            self.manifest("Cluster", "c"), spec={"topology": topology(version, **fields)}
        )
        if wait == "Ready":
            await self.has_applied(version)
        return await self.becomes(self.addon, wait) if wait else None

    async def has_applied(self, version):
        async def recorded():
            spec = (await self.cluster.get(self.addon) or {}).get("spec", {})
            return spec.get("clusterStack"), spec.get("hook")

        await self.eventually(recorded, (f"{releases.FAMILY}-{version}", None))

    async def phases(self):
        return [each["phase"] for each in await self.cluster.status(self.addon, "stages") or ()]

    async def inventory(self):
        return (await self.cluster.get(self.addon))["metadata"]["annotations"][INVENTORY]

    async def look_again(self):
        """Have the ClusterAddon reconciled from its start, through an edit that means nothing."""
        for _ in range(2):
            before = await self.passes(self.addon) or 0
            await self.annotate(self.addon, "test.example.com/edit", f"{before}")

            async def has_passed(before=before):
                return (await self.passes(self.addon) or 0) > before

            await self.eventually(has_passed)

    async def renderings(self):
        return await self.operator.metric("ebbtide_helm_runs_total") or 0

    # The workload cluster

    async def data(self, name):
        found = await self.remote.get(self.there(name))
        return found and found.get("data", {})

    async def present(self):
        """Return the team's ConfigMaps on the workload cluster, by their short names."""
        names = [name for _, name in await self.remote.names(self.there(""))]
        return [name.removeprefix(f"{self.ns}-") for name in names if name.startswith(self.ns)]

    def written(self):
        """Return the method and the short name of each write to the workload cluster."""
        return [(c.method, c.name.removeprefix(f"{self.ns}-")) for c in self.wire.seen(writes())]
