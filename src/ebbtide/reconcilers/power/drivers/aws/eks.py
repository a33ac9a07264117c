"""This module scales EKS managed node groups to zero and back."""

from dataclasses import replace

from ebbtide.reconcilers.clients.aws import Refused, without_request_ids
from ebbtide.reconcilers.power.drivers.aws.base import TERMINATES, AwsDriver, failed_launch
from ebbtide.reconcilers.power.drivers.aws.ec2 import refuse_opted_out
from ebbtide.reconcilers.power.drivers.base import CloudResource, Power, Remark, Size
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.watchers.resources import Json

_PARTS = {"min": "minSize", "desired": "desiredSize", "max": "maxSize"}
#: These health issues mean that nodes are missing. A group can work despite any other issue.
_LAUNCH_ISSUES = (
    "AsgInstanceLaunchFailures",
    "InstanceLimitExceeded",
    "InsufficientFreeAddresses",
    "NodeCreationFailure",
)


def _node_group_of(_: str, tags: dict[str, str]) -> str:
    """Return the ID of an instance's node group, from the tags that EKS gives the instance."""
    return f"{tags.get('eks:cluster-name')}/{tags.get('eks:nodegroup-name')}"


class NodeGroupDriver(AwsDriver):
    """A node group's ID is CLUSTER/GROUP. Its maximum stays, because EKS allows none under 1."""

    type = "EKSNodeGroup"
    stage = CloudStage.NODES
    unit = "node"
    asleep_size = {"min": 0, "desired": 0}
    state_errors = ("ResourceInUseException", "ResourceNotFoundException")

    async def find(self, *, untagged: bool) -> list[CloudResource]:
        """Describe every group, because EKS shows the tags of only one at a time."""
        aws, found = self._aws, []
        for cluster in await aws.items("eks", "ListClusters", key="clusters", maxResults=100):
            for name in await aws.items(
                "eks", "ListNodegroups", key="nodegroups", clusterName=cluster, maxResults=100
            ):
                if raw := await self._describe(cluster, name):
                    found.append(self._read(raw))
        return await refuse_opted_out(aws, found, _node_group_of)

    async def stop(self, resource: CloudResource) -> None:
        await self._resize(resource, self.asleep_size)

    async def start(self, resource: CloudResource, size: Size) -> None:
        await self._resize(resource, size)

    async def _describe(self, cluster: str, name: str) -> Json | None:
        try:
            reply = await self._aws.call(
                "eks", "DescribeNodegroup", clusterName=cluster, nodegroupName=name
            )
        except Refused as error:
            if error.code != "ResourceNotFoundException":
                raise
            return None
        raw: Json = reply["nodegroup"]
        return raw

    async def _resize(self, resource: CloudResource, size: Size) -> None:
        cluster, name = resource.id.split("/")
        changes = {_PARTS[part]: n for part, n in size.items() if n != resource.size[part]}
        await self._aws.call(
            "eks",
            "UpdateNodegroupConfig",
            clusterName=cluster,
            nodegroupName=name,
            scalingConfig=changes,
        )

    def _power(self, size: Size) -> Power:
        return Power.ON if size["desired"] else Power.OFF

    def _read(self, raw: Json) -> CloudResource:
        name, status = raw["nodegroupName"], raw["status"]
        size = {part: raw["scalingConfig"][field] for part, field in _PARTS.items()}
        power = self._power(size) if status in ("ACTIVE", "DEGRADED") else Power.BUSY
        issues = (e for e in raw.get("health", {}).get("issues", ()) if e["code"] in _LAUNCH_ISSUES)
        faults = (
            failed_launch(without_request_ids(f"{e['code']}: {e['message']}")) for e in issues
        )
        # EKS does not say how a group with several types has divided its nodes among them.
        types = raw.get("instanceTypes") or []
        return CloudResource(
            type=self.type,
            id=f"{raw['clusterName']}/{name}",
            uid=raw["nodegroupArn"],
            name=name,
            arn=raw["nodegroupArn"],
            tags=raw.get("tags") or {},
            power=Power.BROKEN if status.endswith("_FAILED") else power,
            state=f"{status} with {size['desired']} nodes desired",
            size=size,
            instance_types={types[0]: size["desired"]} if len(types) == 1 else {},
            not_ready=next(faults, None),
            warnings=(TERMINATES,),
            node_label=("eks.amazonaws.com/nodegroup", name),
        )


class AutoscaledNodeGroupDriver(NodeGroupDriver):
    """This lowers only a group's minimum, and leaves it to Cluster Autoscaler to remove nodes."""

    asleep_size = {"min": 0}
    variant = "ClusterAutoscaler"
    # The autoscaler takes ten minutes by default, and may have a reason to keep a node all night.
    is_stop_awaited = False

    def _power(self, size: Size) -> Power:
        return Power.of_group(desired=size["min"], members=size["desired"])

    def _read(self, raw: Json) -> CloudResource:
        group = super()._read(raw)
        message = "Its minimum is already 0, so Cluster Autoscaler alone decides its size."
        return group if group.size["min"] else replace(group, refusal=Remark("NoMinimum", message))
