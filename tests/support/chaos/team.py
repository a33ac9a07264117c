"""One namespace with an OpenStack project of its own, and the team that acts out a story there."""

import base64
import json
import secrets
from contextlib import suppress

from tests.support import objects as o
from tests.support.addons.team import INITIALIZED
from tests.support.aws import objects as a
from tests.support.chaos import story
from tests.support.cluster import Refused, path
from tests.support.clusterstacks import releases
from tests.support.clusterstacks.team import PROVIDER, TEMPLATE
from tests.support.targets.legacy import OPT_IN, Legacy
from tests.support.team import APPROVE
from tests.support.waiting import eventually

PATIENCE = 600
STACKS = "clusterstack.x-k8s.io/v1alpha1"
CLUSTERS = "c1", "c2"


class Team:
    def __init__(self, cluster, namespace, project, cloud, repository):
        self.cluster, self.ns, self.project = cluster, namespace, project
        self.legacy, self.old_things = Legacy(cloud, f"sandbox/{namespace}"), []
        self.parts = story.parts(namespace, repository)
        self.workloads = story.workloads(namespace)
        self.dependency = story.dependency(namespace)
        self._releases = [
            o.manifest(STACKS, "ClusterStackRelease", namespace, releases.tag(version))
            for version in story.ADDON_VERSIONS
        ]
        self._addon = o.manifest(STACKS, "ClusterAddon", namespace, "cluster-addon-stacked")
        self.canary = f"canary-{secrets.token_hex(8)}"
        self._last_valid = dict.fromkeys(self.parts, 0)

    async def move_in(self, kubeconfig):
        """Makes what the story takes for granted, and then the first version of each part."""
        login = {"clouds.yaml": json.dumps(self.project.clouds), "cloudName": "openstack"}
        private = {"userData": self.canary, "values.yaml": f"password: {self.canary}"}
        self.old_things = [await self.legacy.make(type_) for type_ in story.LEGACY_TYPES]
        await self.project.boot("old", metadata={OPT_IN: self.legacy.owner})
        old_port = {"name": "old", "network_id": self.project.network_id}
        port_id = await self.project.create("network", "/ports", "port", **old_port)
        self.parts["Port"] = story.imported_port(self.ns, port_id)
        self._last_valid["Port"] = 0
        await self.cluster.create(
            a.grant(self.ns, namespaces=[self.ns], kinds=[*a.KINDS, "AWSSleepTarget"]),
            self._secret("openstack", login),
            self._secret("private", private),
            o.manifest(PROVIDER, TEMPLATE, self.ns, "main", spec={"template": {"spec": {}}}),
            self._secret("stacked-kubeconfig", {"value": kubeconfig}),
            *self._releases,
            *self.workloads,
            *self.dependency,
        )
        for name in CLUSTERS:
            cluster = o.manifest("cluster.x-k8s.io/v1beta2", "Cluster", self.ns, name, spec={})
            secret = self._secret(f"{name}-kubeconfig", {"value": kubeconfig})
            await self.cluster.create(secret, cluster)
            await self.cluster.patch_status(cluster, **INITIALIZED)
        await self.cluster.create(*(part.manifest for part in self.parts.values()))
        await self.cluster.patch_status(self.parts["Cluster"].manifest, **INITIALIZED)

    def _secret(self, name, data):
        return o.manifest("v1", "Secret", self.ns, name, stringData=data)

    async def take(self, step):
        """An edit of an object that is on its way out waits for its end, and makes it anew."""
        await self._approve_import()
        part = self.parts[step.kind]
        if step.verb == "delete":
            await self._delete(part.manifest)
            return
        if step.verb == "valid":
            self._last_valid[step.kind] = step.choice
        version = part.version(getattr(part, step.verb)[step.choice])
        await eventually(lambda: self._apply(version), timeout=PATIENCE)

    async def _approve_import(self):
        port = await self.cluster.get(self.parts["Port"].manifest)
        if pending := port and port["status"].get("pendingImport"):
            with suppress(Refused):  # It may be gone by now.
                await self.cluster.patch(
                    port, metadata={"annotations": {APPROVE: pending["approval"]}}
                )

    def ending(self):
        """Each part is there, and valid. It is day, as some edits wait for the morning.

        The stack asks for its newest release alone. Had it asked for an older one, it would also
        keep the newest if that had ever become ready, which is a matter of timing.
        """
        choices = self._last_valid | {"SleepPolicy": 0, "ClusterStack": 2, "Cluster": 1}
        return [story.Step(kind, "valid", choice) for kind, choice in choices.items()]

    async def _apply(self, manifest):
        stored = await self.cluster.get(manifest)
        try:
            if stored is None:
                return await self.cluster.create(manifest)
            if "deletionTimestamp" in stored["metadata"]:
                return False
            replaced = stored | {"spec": manifest["spec"]}
            return await self.cluster.request("PUT", path(manifest), replaced)
        except Refused as refusal:
            if refusal.status != 409:
                raise
            return False

    async def _delete(self, manifest):
        if await self.cluster.get(manifest):
            await self.cluster.delete(manifest)

    async def move_out(self):
        for manifest in self._manifests():
            await self._delete(manifest)
        await eventually(self._remaining, [], timeout=PATIENCE)

    def _manifests(self):
        return [*(part.manifest for part in self.parts.values()), *self._releases]

    async def _remaining(self):
        found = [await self.cluster.get(each) for each in (*self._manifests(), self._addon)]
        return [(obj["kind"], obj.get("status", {}).get("conditions")) for obj in found if obj]

    async def unready(self):
        """What is not Ready for its present spec, and why. The schedule gives way to the policy."""
        await self._approve_import()
        found = {}
        for kind, part in self.parts.items():
            stored = await self.cluster.get(self._addon if kind == "Cluster" else part.manifest)
            if stored is None:
                found[kind] = None
                continue
            conditions = stored.get("status", {}).get("conditions", [])
            ready = next((c for c in conditions if c["type"] == "Ready"), {})
            is_current = ready.get("observedGeneration") in (None, stored["metadata"]["generation"])
            is_superseded = kind == "LightsOutNamespaceSchedule" and any(
                each["reason"] == "Superseded" for each in conditions
            )
            if not (is_current and (ready.get("status") == "True" or is_superseded)):
                found[kind] = ready.get("reason"), ready.get("message")
        return found

    def secrets(self, proxy):
        """Its own, and every password that the operator has published for it."""
        published = [
            (call.reply or {}).get("data", {}).get("Password")
            for call in proxy.calls
            if (call.plural, call.namespace) == ("secrets", self.ns)
        ]
        login = self.project.clouds["clouds"]["openstack"]["auth"]["password"]
        return {self.canary, login, *(base64.b64decode(p).decode() for p in published if p)}
