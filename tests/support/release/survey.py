"""What the examples have become, by each server's own API."""

from tests.support import objects as o
from tests.support.openstack.project import LISTS

#: OpenStack changes these by itself when a server is stopped or shelved, and started again.
_TRACES = (
    *("updated", "updated_at", "revision_number", "OS-SRV-USG:launched_at"),
    *("attachment_id", "attached_at"),
)


class Survey:
    def __init__(self, cluster, namespace, cloud, project):
        self._cluster, self._namespace = cluster, namespace
        self._cloud, self._project = cloud, project

    async def power(self):
        """How much of each thing that sleeps is running."""
        databases = [
            await self._cloud.rds.describe_db_clusters(DBClusterIdentifier=output["OutputValue"])
            for stack in await self._cloud.stacks(self._namespace)
            for output in stack.get("Outputs", [])
            if output["OutputKey"] == "ClusterIdentifier"
        ]
        return {
            "workloads": {
                name: spec.get("replicas", not spec.get("suspend"))
                for name, spec in (await self._workloads()).items()
                if "scaleTargetRef" not in spec
            },
            "databases": [each["DBClusters"][0]["Status"] for each in databases],
            "servers": [_state(server) for server in await self._project.all("servers")],
        }

    async def everything(self):
        return await self._workloads() | await self._built() | await self._clouds()

    async def changes_since(self, before):
        """The old and the new state of each thing that differs from an earlier `everything()`."""
        now = await self.everything()
        pairs = {name: (before.get(name), now.get(name)) for name in before | now}
        return {name: (old, new) for name, (old, new) in pairs.items() if old != new}

    async def _workloads(self):
        found = {}
        for namespace, prefix in ("shop", "shop"), (self._namespace, "team"):
            for kind in o.deployment, o.stateful_set, o.cron_job, o.hpa:
                for obj in await self._cluster.list(example := kind(namespace)):
                    found[f"{example['kind']} {prefix}/{obj['metadata']['name']}"] = obj["spec"]
        return found

    async def _built(self):
        """Helm's records and objects, the class, and the Secrets that the operator publishes."""
        found = {}
        for version, kind, namespace, field in (
            ("v1", "Secret", "cni-system", "resourceVersion"),
            ("v1", "ConfigMap", "cni-system", "resourceVersion"),
            ("apps/v1", "Deployment", "cni-system", "generation"),
            ("cluster.x-k8s.io/v1beta1", "ClusterClass", self._namespace, "resourceVersion"),
        ):
            listed = await self._cluster.list(o.manifest(version, kind, namespace, ""))
            assert listed, f"there is no {kind} in {namespace}"
            found[f"each {kind} in {namespace}"] = {
                obj["metadata"]["uid"]: obj["metadata"][field] for obj in listed
            }
        secrets = await self._cluster.list(o.manifest("v1", "Secret", self._namespace, ""))
        return found | {f"Secret {obj['metadata']['name']}": obj["data"] for obj in secrets}

    async def _clouds(self):
        found = {"images": await self._project.images(), "members": await self._project.members()}
        for what in LISTS:
            for each in await self._project.all(what):
                found[f"{what} {each['id']}"] = _without_traces_of_sleep(each)
        for stack in await self._cloud.stacks(self._namespace):
            events = await self._cloud.cloudformation.describe_stack_events(
                StackName=stack["StackId"]
            )
            stack.pop("DriftInformation", None)
            found[f"stack {stack['StackName']}"] = stack, len(events["StackEvents"])
        return found


def _state(server):
    """Nova reports a server as offloaded first, and takes it off its host in a later write."""
    is_leaving_host = server["status"] == "SHELVED_OFFLOADED" and server["hostId"]
    return "changing" if is_leaving_host or server["OS-EXT-STS:task_state"] else server["status"]


def _without_traces_of_sleep(value):
    if isinstance(value, list):
        return [_without_traces_of_sleep(item) for item in value]
    if isinstance(value, dict):
        return {k: _without_traces_of_sleep(v) for k, v in value.items() if k not in _TRACES}
    return value
