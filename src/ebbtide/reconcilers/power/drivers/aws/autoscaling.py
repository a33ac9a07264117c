"""This module scales Auto Scaling groups to zero and back, which replaces their instances."""

from collections import Counter
from collections.abc import Sequence

from ebbtide.reconcilers.clients.aws import tags_of, without_request_ids
from ebbtide.reconcilers.power.drivers.aws.base import TERMINATES, AwsDriver, failed_launch
from ebbtide.reconcilers.power.drivers.aws.ec2 import refuse_opted_out
from ebbtide.reconcilers.power.drivers.base import CloudResource, Power, Remark, Size, first_refusal
from ebbtide.reconcilers.power.names import OPT_IN_TAG
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.watchers.resources import Json

#: A scheduled action can set all three sizes. A maximum of 0 is enough against a scaling policy.
_SCHEDULED = "ScheduledActions"
_SUSPENDED = "scheduledActionsSuspended"
#: Each costs a call, so only this many groups are asked at a time why they lack instances.
MOST_EXPLAINED = 10


class AutoScalingGroupDriver(AwsDriver):
    type = "AutoScalingGroup"
    stage = CloudStage.SERVERS
    unit = "server"
    asleep_size = {"min": 0, "desired": 0, "max": 0, _SUSPENDED: 1}
    state_errors = ("ScalingActivityInProgress", "ResourceContention", "ResourceInUse")

    async def find(self, *, untagged: bool) -> list[CloudResource]:
        groups = await self._aws.items(
            "autoscaling",
            "DescribeAutoScalingGroups",
            key="AutoScalingGroups",
            MaxRecords=100,
            **{} if untagged else {"Filters": [{"Name": "tag-key", "Values": [OPT_IN_TAG]}]},
        )
        if not groups:
            return []
        actions = await self._aws.items(
            "autoscaling",
            "DescribeScheduledActions",
            key="ScheduledUpdateGroupActions",
            MaxRecords=100,
        )
        scheduled = {each["AutoScalingGroupName"] for each in actions}
        # A group has a status only while it is being deleted.
        found = [self._read(raw, scheduled) for raw in groups if not raw.get("Status")]
        group_of = {machine: each.id for each in found for machine in each.machines}
        if not group_of:
            return found
        return await refuse_opted_out(self._aws, found, lambda id_, _: group_of.get(id_, ""))

    async def stop(self, resource: CloudResource) -> None:
        if resource.size.get(_SUSPENDED) == 0:
            await self._aws.call("autoscaling", "SuspendProcesses", **_scheduled_actions(resource))
        await self._resize(resource, self.asleep_size)

    async def start(self, resource: CloudResource, size: Size) -> None:
        await self._resize(resource, size)
        if size.get(_SUSPENDED) != resource.size.get(_SUSPENDED):
            await self._aws.call("autoscaling", "ResumeProcesses", **_scheduled_actions(resource))

    async def not_ready(self, started: Sequence[CloudResource]) -> dict[str, Remark]:
        """Name the groups that lack healthy instances, and quote a launch that has failed."""
        found = await super().not_ready(started)
        short = [r for r in started if r.id in found and len(r.machines) < r.size["desired"]]
        for group in short[:MOST_EXPLAINED]:
            reply = await self._aws.call(
                "autoscaling",
                "DescribeScalingActivities",
                AutoScalingGroupName=group.id,
                MaxRecords=1,
            )
            match reply["Activities"]:
                case [{"StatusCode": "Failed" | "Cancelled", "StatusMessage": str(message)}, *_]:
                    found[group.id] = failed_launch(without_request_ids(message))
        return found

    async def _resize(self, resource: CloudResource, size: Size) -> None:
        if any(size[part] != resource.size[part] for part in ("min", "desired", "max")):
            await self._aws.call(
                "autoscaling",
                "UpdateAutoScalingGroup",
                AutoScalingGroupName=resource.id,
                MinSize=size["min"],
                DesiredCapacity=size["desired"],
                MaxSize=size["max"],
            )

    def _read(self, raw: Json, scheduled: set[str]) -> CloudResource:
        name, tags, members = raw["AutoScalingGroupName"], tags_of(raw["Tags"]), raw["Instances"]
        suspended = {each["ProcessName"] for each in raw.get("SuspendedProcesses", ())}
        size = {"min": raw["MinSize"], "desired": raw["DesiredCapacity"], "max": raw["MaxSize"]}
        if name in scheduled or _SCHEDULED in suspended:
            size[_SUSPENDED] = int(_SCHEDULED in suspended)
        power = Power.of_group(desired=size["desired"], members=len(members))
        warnings = [TERMINATES]
        if raw.get("WarmPoolConfiguration"):
            warnings.append("Its warm pool may be emptied too, and then has to fill again.")
        return CloudResource(
            type=self.type,
            id=name,
            uid=raw["AutoScalingGroupARN"],
            arn=raw["AutoScalingGroupARN"],
            tags=tags,
            power=power,
            state=f"{len(members)} of {size['desired']} instances",
            size=size,
            instance_types=Counter(each.get("InstanceType", "") for each in members),
            not_ready=_not_ready(raw),
            refusal=_refusal(raw, tags, suspended),
            warnings=tuple(warnings),
            machines=frozenset(each["InstanceId"] for each in members),
        )


def _scheduled_actions(resource: CloudResource) -> Json:
    # Without a list of processes, AWS would suspend or resume all nine.
    return {"AutoScalingGroupName": resource.id, "ScalingProcesses": [_SCHEDULED]}


def _not_ready(raw: Json) -> Remark | None:
    members = raw["Instances"]
    healthy = [
        each
        for each in members
        if (each["LifecycleState"], each["HealthStatus"].lower()) == ("InService", "healthy")
    ]
    if raw.get("DesiredCapacityType", "units") == "units":
        is_ready = sum(int(e.get("WeightedCapacity", 1)) for e in healthy) >= raw["DesiredCapacity"]
    else:  # The capacity is in cores or memory, which the reply does not give for an instance.
        is_ready = 0 < len(healthy) == len(members)
    return None if is_ready else Remark("Booting", f"It has {len(healthy)} healthy instances.")


def _refusal(raw: Json, tags: dict[str, str], suspended: set[str]) -> Remark | None:
    node_group, members = tags.get("eks:nodegroup-name"), raw["Instances"]
    process = min(suspended & {"Launch", "Terminate"}, default="")
    return first_refusal(
        (
            node_group,
            "Managed",
            f"It belongs to the EKS node group {node_group}. Put that to sleep instead.",
        ),
        (raw.get("Operator", {}).get("Managed"), "Managed", "An AWS service manages it."),
        (process, "CannotStop", f"Its process {process} is suspended."),
        (
            any(each.get("ProtectedFromScaleIn") for each in members),
            "Protected",
            "Some of its instances are protected from scale-in.",
        ),
        (
            any("Standby" in each["LifecycleState"] for each in members),
            "Protected",
            "Some of its instances are on standby.",
        ),
    )
