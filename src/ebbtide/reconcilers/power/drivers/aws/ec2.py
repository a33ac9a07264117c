"""This module stops and starts EC2 instances."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ebbtide.reconcilers.clients.aws import AwsClient, AwsError, tags_of
from ebbtide.reconcilers.power.drivers.aws.base import AwsDriver, batches, failed_launch
from ebbtide.reconcilers.power.drivers.base import (
    CloudResource,
    Power,
    Remark,
    Size,
    first_refusal,
    general_reason,
    member_opted_out,
)
from ebbtide.reconcilers.power.names import OPT_IN_TAG, OPT_OUT_TAG
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.watchers.resources import Json

_POWER = {
    "pending": Power.STARTING,
    "running": Power.ON,
    "stopping": Power.STOPPING,
    "stopped": Power.OFF,
}
_GONE = ("shutting-down", "terminated")
_FLEET_TAGS = ("aws:ec2:fleet-id", "aws:ec2spot:fleet-request-id")


async def _list_instances(aws: AwsClient, *, tag: str | None) -> list[Json]:
    """Return the instances that have this tag, or all. A cloud may ignore the filter."""
    filters = [{"Name": "tag-key", "Values": [tag]}] if tag else []
    reservations = await aws.items(
        "ec2", "DescribeInstances", key="Reservations", Filters=filters, MaxResults=1000
    )
    instances = (raw for reservation in reservations for raw in reservation["Instances"])
    return [raw for raw in instances if raw["State"]["Name"] not in _GONE]


async def refuse_opted_out(
    aws: AwsClient, groups: list[CloudResource], group_of: Callable[[str, dict[str, str]], str]
) -> list[CloudResource]:
    """Add a refusal to each group that has an instance with the opt-out tag.

    `group_of` is given an instance's ID and tags, and returns the ID of its group.
    """
    if all(each.power is Power.OFF for each in groups):
        return groups
    try:
        instances = await _list_instances(aws, tag=OPT_OUT_TAG)
    except AwsError as error:
        return _refusing_unchecked(groups, error)
    tagged = {raw["InstanceId"]: tags_of(raw.get("Tags")) for raw in instances}
    members = {
        group_of(id_, tags): id_ for id_, tags in sorted(tagged.items()) if OPT_OUT_TAG in tags
    }
    # The instances of a group that is shrinking are lost already.
    return [
        replace(each, refusal=member_opted_out(members[each.id]))
        if each.id in members and each.power not in (Power.OFF, Power.STOPPING)
        else each
        for each in groups
    ]


def _refusing_unchecked(resources: list[CloudResource], error: AwsError) -> list[CloudResource]:
    """Add a refusal to each resource that is not off, because a safety check has failed.

    Only a stop needs such a check. So its error must not fail a list, which would prevent starts.
    """
    message = f"Ebbtide cannot check that it is safe to stop: {error}"
    refusal = Remark(general_reason(error), message)
    return [r if r.power is Power.OFF else replace(r, refusal=refusal) for r in resources]


class InstanceDriver(AwsDriver):
    """This makes one call for each instance, because one bad instance would fail a whole batch."""

    type = "EC2Instance"
    stage = CloudStage.SERVERS
    unit = "server"
    state_errors = (
        "IncorrectInstanceState",
        "IncorrectSpotRequestState",
        "InvalidInstanceID.NotFound",
    )

    def __init__(self, aws: AwsClient) -> None:
        super().__init__(aws)
        #: This says for each instance type whether it has local disks, which never changes.
        self._has_local_disks: dict[str, bool] = {}

    async def find(self, *, untagged: bool) -> list[CloudResource]:
        instances = await _list_instances(self._aws, tag=None if untagged else OPT_IN_TAG)
        running = [raw for raw in instances if raw["State"]["Name"] != "stopped"]
        has_spot = any(raw.get("InstanceLifecycle") == "spot" for raw in running)
        try:
            await self._learn_types({raw["InstanceType"] for raw in running})
            persistent = await self._persistent_spot_requests() if has_spot else set()
        except AwsError as error:
            return _refusing_unchecked([self._read(raw, set()) for raw in instances], error)
        return [self._read(raw, persistent) for raw in instances]

    async def stop(self, resource: CloudResource) -> None:
        await self._aws.call("ec2", "StopInstances", InstanceIds=[resource.id])

    async def start(self, resource: CloudResource, size: Size) -> None:
        await self._aws.call("ec2", "StartInstances", InstanceIds=[resource.id])

    async def not_ready(self, started: Sequence[CloudResource]) -> dict[str, Remark]:
        """Name the instances that have yet to boot, which `running` does not tell."""
        checks = {each.id: "pending" for each in started}
        for ids in batches(list(checks), 100):
            reply = await self._aws.call("ec2", "DescribeInstanceStatus", InstanceIds=ids)
            for each in reply["InstanceStatuses"]:
                checks[each["InstanceId"]] = each["InstanceStatus"]["Status"]
        return {
            id_: Remark("Booting", f"Its status check is {status}.")
            for id_, status in checks.items()
            if status != "ok"
        }

    async def inspect(self, resource: CloudResource) -> Remark | None:
        reply = await self._aws.call(
            "ec2", "DescribeInstanceAttribute", InstanceId=resource.id, Attribute="disableApiStop"
        )
        is_protected = reply.get("DisableApiStop", {}).get("Value")
        return first_refusal((is_protected, "Protected", "It has stop protection."))

    async def _learn_types(self, names: set[str]) -> None:
        for some in batches(sorted(names - self._has_local_disks.keys()), 100):
            for each in await self._aws.items(
                "ec2", "DescribeInstanceTypes", key="InstanceTypes", InstanceTypes=some
            ):
                self._has_local_disks[each["InstanceType"]] = each["InstanceStorageSupported"]

    async def _persistent_spot_requests(self) -> set[str]:
        requests = await self._aws.items(
            "ec2", "DescribeSpotInstanceRequests", key="SpotInstanceRequests"
        )
        return {each["SpotInstanceRequestId"] for each in requests if each["Type"] == "persistent"}

    def _read(self, raw: Json, persistent_requests: set[str]) -> CloudResource:
        id_, state, tags = raw["InstanceId"], raw["State"]["Name"], tags_of(raw.get("Tags"))
        # A start can be accepted and then undone, for lack of capacity or of access to a KMS key.
        cause = raw.get("StateReason", {}).get("Message", "")
        is_fault = cause and "UserInitiated" not in cause
        has_local_disks = self._has_local_disks.get(raw["InstanceType"], True)
        return CloudResource(
            type=self.type,
            id=id_,
            uid=id_,
            name=tags.get("Name", ""),
            tags=tags,
            power=_POWER.get(state, Power.BUSY),
            state=state,
            instance_types={raw["InstanceType"]: 1},
            why_off=failed_launch(cause) if is_fault else None,
            has_crashed=bool(is_fault) and "InstanceInitiated" not in cause,
            refusal=_refusal(raw, tags, persistent_requests) if state != "stopped" else None,
            data_at_risk="its instance store volumes" if has_local_disks else "",
            warnings=tuple(_warnings(raw)),
            machines=frozenset([id_]),
        )


def _refusal(raw: Json, tags: dict[str, str], persistent_requests: set[str]) -> Remark | None:
    is_spot, group = raw.get("InstanceLifecycle") == "spot", tags.get("aws:autoscaling:groupName")
    return first_refusal(
        (
            group,
            "GroupMember",
            f"The Auto Scaling group {group} would replace it. Put the group to sleep instead.",
        ),
        (
            "karpenter.sh/nodepool" in tags,
            "GroupMember",
            "Karpenter would replace it. Put its NodePool to sleep instead.",
        ),
        (raw.get("Operator", {}).get("Managed"), "Managed", "An AWS service manages it."),
        (
            raw.get("RootDeviceType") == "instance-store",
            "CannotStop",
            "AWS cannot stop an instance whose root device is an instance store.",
        ),
        (
            is_spot and not tags.keys().isdisjoint(_FLEET_TAGS),
            "CannotStop",
            "AWS cannot stop a Spot Instance that is part of a fleet.",
        ),
        (
            is_spot and raw.get("SpotInstanceRequestId") not in persistent_requests,
            "CannotStop",
            "AWS can stop a Spot Instance only if its request is persistent.",
        ),
    )


def _warnings(raw: Json) -> list[str]:
    owners = (e.get("Association", {}).get("IpOwnerId") for e in raw.get("NetworkInterfaces", ()))
    cases = {
        "Its public address is not an Elastic IP, so it changes every morning.": "amazon" in owners,
        "It may route traffic for others, as a NAT instance or a VPN does.": (
            raw.get("SourceDestCheck") is False
        ),
    }
    return [text for text, applies in cases.items() if applies]
