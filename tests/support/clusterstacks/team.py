"""This module creates and watches one namespace's cluster stacks, as its team would."""

from contextlib import suppress

from ebbtide.sandbox import tools
from tests.support import team
from tests.support.cluster import Refused
from tests.support.clusterstacks import releases
from tests.support.objects import manifest

PROVIDER = "infrastructure.clusterstack.x-k8s.io/v1alpha1"
STACK, RELEASE = "ClusterStack", "ClusterStackRelease"
TEMPLATE = "OpenStackClusterStackReleaseTemplate"
PROVIDER_RELEASE, IMAGE = "OpenStackClusterStackRelease", "OpenStackNodeImageRelease"
ADDON = "ClusterAddon"
CLASS, MACHINES = "ClusterClass", "OpenStackMachineTemplate"
_VERSIONS = {
    STACK: "clusterstack.x-k8s.io/v1alpha1",
    RELEASE: "clusterstack.x-k8s.io/v1alpha1",
    ADDON: "clusterstack.x-k8s.io/v1alpha1",
    CLASS: "cluster.x-k8s.io/v1beta1",
    "Cluster": "cluster.x-k8s.io/v1beta1",
    MACHINES: "infrastructure.cluster.x-k8s.io/v1beta1",
}

#: A fix that no watch reports is noticed after ten poll periods. Some tests wait for that.
QUICK_POLL = {"clusterstacks_poll_period": "20ms"}


def identity(name="openstack"):
    return {"kind": "Secret", "name": name}


class Team(team.Team):
    area = "clusterstacks"

    def __init__(self, cluster, namespace, start, directory):
        super().__init__(cluster, namespace, start, patience=120)
        self.directory = directory
        (directory / "cluster-stacks").mkdir(parents=True)
        self.flags = {
            "local": True,
            "release_dir": directory,
            "helm": str(tools.install(lambda _: None) / "helm"),
            "clusterstacks_poll_period": "100ms",
            "openstack_timeout": "2m",
        }

    def api_version(self, kind):
        return _VERSIONS.get(kind, PROVIDER)

    def publish(self, version="v1", **contents):
        """Put a release where an operator with --local finds it."""
        files = releases.release(version, **contents)
        return releases.store(self.directory, releases.tag(version), files)

    async def stack(self, *versions, provider=False, wait="Ready", name="main", spec=(), **more):
        """Create a ClusterStack, which subscribes if no version is given."""
        usual = {"provider": "openstack", "name": "demo", "kubernetesVersion": "1.33"}
        usual |= {"versions": list(versions), "autoSubscribe": not versions}
        if provider:
            await self.create(TEMPLATE, name, wait=None, template={"spec": {}})
            usual["providerRef"] = {"apiVersion": PROVIDER, "kind": TEMPLATE, "name": name}
        else:
            usual["noProvider"] = True
        await self.cluster.create(stack := self.manifest(STACK, name, **usual | dict(spec) | more))
        if wait:
            await self.becomes(stack, wait)
        return stack

    async def image(self, url, name="main", /, *, wait="Ready", annotations=None, **options):
        spec = {"identityRef": identity(), "image": releases.image(url, **options)}
        return await self.create(IMAGE, name, wait=wait, annotations=annotations, **spec)

    def of(self, kind, version="v1"):
        """Return a manifest that names a release's object of this kind."""
        is_dotted = kind in (CLASS, MACHINES)
        name = f"{releases.FAMILY}-{version}" if is_dotted else releases.tag(version)
        return self.manifest(kind, name)

    async def reports(self, obj, reason, *data, type_="Ready"):
        """Wait until a condition has this reason, and a message that names all of the data."""

        async def mismatch():
            stored = await self.cluster.get(obj) or {}  # The operator may have yet to create it.
            conditions = stored.get("status", {}).get("conditions", [])
            seen = next((c for c in conditions if c["type"] == type_), {})
            names_all = all(each in seen.get("message", "") for each in data)
            return None if seen.get("reason") == reason and names_all else seen

        await self.eventually(mismatch, None)

    async def passes_up(self, stack, reason, *data, version="v1"):
        """Wait until a release reports this reason and data, and its stack repeats the data."""
        await self.reports(self.of(RELEASE, version), reason, *data)
        await self.reports(stack, "ProcessOngoing", *data)

    async def names(self, kind):
        found = await self.cluster.list(self.manifest(kind))
        return [obj["metadata"]["name"].removeprefix(f"{releases.FAMILY}-") for obj in found]

    async def has(self, kind, *names):
        await self.eventually(lambda: self.names(kind), list(names))

    async def workload(self, version="v1", namespace=None, **topology):
        topology = topology or {"class": f"{releases.FAMILY}-{version}"}
        spec = {"topology": topology}
        cluster = manifest(_VERSIONS["Cluster"], "Cluster", namespace or self.ns, "c", spec=spec)
        await self.cluster.create(cluster)
        return cluster

    async def clean_up(self):
        """Delete what the operator made, which the next test's operator would otherwise find."""
        for kind in STACK, RELEASE, ADDON, PROVIDER_RELEASE, IMAGE:
            for obj in await self.cluster.list(self.manifest(kind)):
                with suppress(Refused):
                    await self.cluster.patch(obj, metadata={"finalizers": None})
                    await self.cluster.delete(obj)
