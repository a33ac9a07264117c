"""This module makes AWS resources as Terraform would, and reads their state from AWS itself."""

import secrets
from dataclasses import dataclass

OPT_IN = "ebbtide:namespace"
_LOGIN = {"MasterUsername": "admin", "MasterUserPassword": "Password123"}
_ROLE = "arn:aws:iam::123456789012:role/nodes"

#: A resource of each type is in these states by day and by night, with the sizes given below.
STATES = {
    "EC2Instance": ("running", "stopped"),
    "AutoScalingGroup": ((2, 3, 5), (0, 0, 0)),
    "DBInstance": ("available", "stopped"),
    "DBCluster": ("available", "stopped"),
    "ECSService": (3, 0),
    "EKSNodeGroup": ((2, 3, 5), (0, 0, 5)),
    "RedshiftCluster": ("available", "paused"),
}


@dataclass(frozen=True)
class Thing:
    type: str
    id: str

    @property
    def awake(self):
        return STATES[self.type][0]

    @property
    def asleep(self):
        return STATES[self.type][1]


class Legacy:
    """By default each resource has the opt-in tag with the value `owner`."""

    def __init__(self, cloud, owner):
        self.cloud, self.owner = cloud, owner

    async def make(self, type_, *, name=None, tags=None, **options):
        tags = {k: v for k, v in ({OPT_IN: self.owner} | (tags or {})).items() if v is not None}
        make = {
            "EC2Instance": self._instance,
            "AutoScalingGroup": self._group,
            "DBInstance": self._database,
            "DBCluster": self._cluster,
            "ECSService": self._service,
            "EKSNodeGroup": self._node_group,
            "RedshiftCluster": self._warehouse,
        }[type_]
        return Thing(type_, await make(name or f"old-{secrets.token_hex(4)}", tags, options))

    async def describe(self, thing):
        cloud, id_ = self.cloud, thing.id
        parent, _, name = id_.partition("/")
        match thing.type:
            case "EC2Instance":
                reply = await cloud.ec2.describe_instances(InstanceIds=[id_])
                return reply["Reservations"][0]["Instances"][0]
            case "AutoScalingGroup":
                reply = await cloud.autoscaling.describe_auto_scaling_groups(
                    AutoScalingGroupNames=[id_]
                )
                return reply["AutoScalingGroups"][0]
            case "DBInstance":
                return (await cloud.rds.describe_db_instances(DBInstanceIdentifier=id_))[
                    "DBInstances"
                ][0]
            case "DBCluster":
                return (await cloud.rds.describe_db_clusters(DBClusterIdentifier=id_))[
                    "DBClusters"
                ][0]
            case "ECSService":
                return (await cloud.ecs.describe_services(cluster=parent, services=[name]))[
                    "services"
                ][0]
            case "EKSNodeGroup":
                return (await cloud.eks.describe_nodegroup(clusterName=parent, nodegroupName=name))[
                    "nodegroup"
                ]
        return (await cloud.redshift.describe_clusters(ClusterIdentifier=id_))["Clusters"][0]

    async def state(self, thing):
        match await self.describe(thing):
            case {"State": {"Name": state}}:
                return state
            case {"MinSize": least, "DesiredCapacity": desired, "MaxSize": most}:
                return least, desired, most
            case {"scalingConfig": {"minSize": least, "desiredSize": desired, "maxSize": most}}:
                return least, desired, most
            case {"DBInstanceStatus": state} | {"Status": state} | {"ClusterStatus": state}:
                return state
            case {"desiredCount": count}:
                return count

    async def states(self, *things):
        return [await self.state(thing) for thing in things]

    async def resize(self, group, least, desired, most):
        await self.cloud.autoscaling.update_auto_scaling_group(
            AutoScalingGroupName=group.id, MinSize=least, DesiredCapacity=desired, MaxSize=most
        )

    async def untag(self, thing):
        if thing.type == "EC2Instance":
            await self.cloud.ec2.delete_tags(Resources=[thing.id], Tags=[{"Key": OPT_IN}])
        else:
            tag = {"ResourceId": thing.id, "ResourceType": "auto-scaling-group", "Key": OPT_IN}
            await self.cloud.autoscaling.delete_tags(Tags=[tag])

    async def autoscale(self, service, **settings):
        await getattr(self.cloud, "application-autoscaling").register_scalable_target(
            ServiceNamespace="ecs",
            ScalableDimension="ecs:service:DesiredCount",
            ResourceId=f"service/{service.id}",
            **settings,
        )

    async def autoscaling(self, service):
        """Return a service's bounds and the switches that are suspended, or None if it has none."""
        scaling = getattr(self.cloud, "application-autoscaling")
        for each in (await scaling.describe_scalable_targets(ServiceNamespace="ecs"))[
            "ScalableTargets"
        ]:
            if each["ResourceId"] == f"service/{service.id}":
                suspended = {name for name, on in each.get("SuspendedState", {}).items() if on}
                return each["MinCapacity"], each["MaxCapacity"], suspended
        return None

    async def _instance(self, name, tags, options):
        specifications = [{"ResourceType": "instance", "Tags": _pairs({"Name": name} | tags)}]
        usual = {
            "ImageId": "ami-12345678",
            "InstanceType": "t3.micro",
            "MinCount": 1,
            "MaxCount": 1,
        }
        reply = await self.cloud.ec2.run_instances(
            TagSpecifications=specifications, **usual | options
        )
        return reply["Instances"][0]["InstanceId"]

    async def _group(self, name, tags, options):
        await self.cloud.autoscaling.create_launch_configuration(
            LaunchConfigurationName=name, ImageId="ami-12345678", InstanceType="t3.micro"
        )
        await self.cloud.autoscaling.create_auto_scaling_group(
            AutoScalingGroupName=name,
            LaunchConfigurationName=name,
            AvailabilityZones=["eu-west-1a"],
            Tags=[pair | {"PropagateAtLaunch": False} for pair in _pairs(tags)],
            **{"MinSize": 2, "DesiredCapacity": 3, "MaxSize": 5} | options,
        )
        return name

    async def _database(self, name, tags, options):
        usual = {"Engine": "postgres", "DBInstanceClass": "db.t3.medium"}
        usual |= {} if "DBClusterIdentifier" in options else _LOGIN | {"AllocatedStorage": 20}
        await self.cloud.rds.create_db_instance(
            DBInstanceIdentifier=name, Tags=_pairs(tags), **usual | options
        )
        return name

    async def _cluster(self, name, tags, options):
        options = {"Engine": "aurora-postgresql"} | _LOGIN | options
        await self.cloud.rds.create_db_cluster(
            DBClusterIdentifier=name, Tags=_pairs(tags), **options
        )
        return name

    async def _service(self, name, tags, options):
        ecs, container = (
            self.cloud.ecs,
            {"name": "app", "image": "example.invalid/app", "memory": 64},
        )
        await ecs.create_cluster(clusterName=self._parent)
        await ecs.register_task_definition(family=name, containerDefinitions=[container])
        await ecs.create_service(
            cluster=self._parent,
            serviceName=name,
            taskDefinition=name,
            tags=[{"key": key, "value": value} for key, value in tags.items()],
            **{"desiredCount": 3} | options,
        )
        return f"{self._parent}/{name}"

    async def _node_group(self, name, tags, options):
        eks = self.cloud.eks
        if self._parent not in (await eks.list_clusters())["clusters"]:
            await eks.create_cluster(name=self._parent, roleArn=_ROLE, resourcesVpcConfig={})
        await eks.create_nodegroup(
            clusterName=self._parent,
            nodegroupName=name,
            subnets=["subnet-1"],
            nodeRole=_ROLE,
            tags=tags,
            scalingConfig={"minSize": 2, "desiredSize": 3, "maxSize": 5},
        )
        return f"{self._parent}/{name}"

    async def _warehouse(self, name, tags, options):
        await self.cloud.redshift.create_cluster(
            ClusterIdentifier=name, NodeType="ra3.xlplus", Tags=_pairs(tags), **_LOGIN | options
        )
        return name

    @property
    def _parent(self):
        """Return the name of the ECS cluster and of the EKS cluster."""
        return self.owner.replace("/", "-")


def _pairs(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]
