"""This module scales ECS services to zero and back, along with their Application Auto Scaling."""

from ebbtide.reconcilers.clients.aws import Unavailable
from ebbtide.reconcilers.power.drivers.aws.base import AwsDriver, batches, failed_launch
from ebbtide.reconcilers.power.drivers.base import (
    NO_CAPACITY,
    CloudResource,
    Power,
    Remark,
    Size,
    first_refusal,
)
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.watchers.resources import Json

_DIMENSION: Json = {"ServiceNamespace": "ecs", "ScalableDimension": "ecs:service:DesiredCount"}
#: This maps the parts of a size to the switches of a scalable target.
_SWITCHES = {
    "scaleInSuspended": "DynamicScalingInSuspended",
    "scaleOutSuspended": "DynamicScalingOutSuspended",
    "scheduledScalingSuspended": "ScheduledScalingSuspended",
}


class ServiceDriver(AwsDriver):
    """A service's ID is CLUSTER/SERVICE."""

    type = "ECSService"
    stage = CloudStage.SERVICES
    unit = "task"
    asleep_size = {"desired": 0, "min": 0} | dict.fromkeys(_SWITCHES, 1)
    state_errors = (
        "ServiceNotFoundException",
        "ServiceNotActiveException",
        "ConcurrentUpdateException",
    )

    async def find(self, *, untagged: bool) -> list[CloudResource]:
        aws, services = self._aws, []
        for cluster in await aws.items("ecs", "ListClusters", key="clusterArns", maxResults=100):
            arns = await aws.items(
                "ecs", "ListServices", key="serviceArns", cluster=cluster, maxResults=100
            )
            for some in batches(arns, 10):
                reply = await aws.call(
                    "ecs", "DescribeServices", cluster=cluster, services=some, include=["TAGS"]
                )
                if failures := [e for e in reply.get("failures", ()) if e["reason"] != "MISSING"]:
                    raise Unavailable("DescribeServices", failures[0]["reason"], failures[0]["arn"])
                services += [raw for raw in reply["services"] if raw["status"] == "ACTIVE"]
        if not services:
            return []
        targets = await aws.items(
            "application-autoscaling",
            "DescribeScalableTargets",
            key="ScalableTargets",
            ServiceNamespace="ecs",
        )
        by_id = {each["ResourceId"].removeprefix("service/"): each for each in targets}
        return [self._read(raw, by_id) for raw in services]

    async def stop(self, resource: CloudResource) -> None:
        # Any update of a scalable target pulls the count inside its bounds, so that comes first.
        await self._set_autoscaling(resource, self.asleep_size)
        await self._set_count(resource, 0)

    async def start(self, resource: CloudResource, size: Size) -> None:
        await self._set_count(resource, size["desired"])
        await self._set_autoscaling(resource, size)

    async def _set_count(self, resource: CloudResource, count: int) -> None:
        if resource.size["desired"] != count:
            cluster, service = resource.id.split("/")
            await self._aws.call(
                "ecs", "UpdateService", cluster=cluster, service=service, desiredCount=count
            )

    async def _set_autoscaling(self, resource: CloudResource, size: Size) -> None:
        now = resource.size
        if "min" in now and any(now[part] != size[part] for part in ("min", *_SWITCHES)):
            # Without a maximum this cannot create a target, if somebody has just deregistered it.
            await self._aws.call(
                "application-autoscaling",
                "RegisterScalableTarget",
                ResourceId=f"service/{resource.id}",
                MinCapacity=size["min"],
                SuspendedState={name: bool(size[part]) for part, name in _SWITCHES.items()},
                **_DIMENSION,
            )

    def _read(self, raw: Json, scalable_targets: dict[str, Json]) -> CloudResource:
        id_ = f"{raw['clusterArn'].rpartition('/')[2]}/{raw['serviceName']}"
        desired, running = raw["desiredCount"], raw["runningCount"]
        size = {"desired": desired}
        if target := scalable_targets.get(id_):
            switches = target.get("SuspendedState", {})
            size |= {"min": target["MinCapacity"], "max": target["MaxCapacity"]}
            size |= {part: int(switches.get(name, False)) for part, name in _SWITCHES.items()}
        is_daemon = raw.get("schedulingStrategy") == "DAEMON"
        # A service that is deleted and created again has the same ARN.
        created = f" {raw['createdAt'].timestamp():.0f}" if "createdAt" in raw else ""
        return CloudResource(
            type=self.type,
            id=id_,
            uid=raw["serviceArn"] + created,
            name=raw["serviceName"],
            arn=raw["serviceArn"],
            tags={each["key"]: each.get("value", "") for each in raw.get("tags", ())},
            power=Power.of_group(desired=desired, members=running + raw["pendingCount"]),
            state=f"{running} of {desired} tasks",
            size=size,
            not_ready=_not_ready(raw) if running < desired else None,
            refusal=first_refusal(
                (is_daemon, "CannotStop", "It is a daemon service, which has no count to lower.")
            ),
        )


def _not_ready(raw: Json) -> Remark:
    newest = failed_launch(next((each["message"] for each in raw.get("events", ())), ""))
    running = Remark("Booting", f"It runs {raw['runningCount']} of {raw['desiredCount']} tasks.")
    return newest if newest.reason == NO_CAPACITY else running
