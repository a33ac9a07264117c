"""The drivers read descriptions that no emulator gives, with only the fields that matter."""

import pytest

from ebbtide.reconcilers.clients.aws import Refused, Unavailable
from ebbtide.reconcilers.power.drivers.aws import DRIVERS
from ebbtide.reconcilers.power.drivers.base import Power
from ebbtide.reconcilers.power.drivers.nova import ServerDriver

USUAL = {
    "EC2Instance": {"InstanceId": "i-1", "InstanceType": "t3.micro", "State": {"Name": "running"}},
    "AutoScalingGroup": {
        "AutoScalingGroupName": "g",
        "AutoScalingGroupARN": "arn:g",
        "MinSize": 1,
        "DesiredCapacity": 2,
        "MaxSize": 4,
        "Tags": [],
        "Instances": [],
    },
    "DBInstance": {
        "DBInstanceIdentifier": "d",
        "DbiResourceId": "db-1",
        "DBInstanceArn": "arn:d",
        "DBInstanceStatus": "available",
        "Engine": "postgres",
    },
    "DBCluster": {
        "DBClusterIdentifier": "c",
        "DbClusterResourceId": "cluster-1",
        "DBClusterArn": "arn:c",
        "Status": "available",
        "Engine": "aurora-mysql",
    },
    "ECSService": {
        "clusterArn": "arn:cluster/k",
        "serviceName": "s",
        "serviceArn": "arn:s",
        "status": "ACTIVE",
        "desiredCount": 2,
        "runningCount": 2,
        "pendingCount": 0,
    },
    "EKSNodeGroup": {
        "clusterName": "k",
        "nodegroupName": "n",
        "nodegroupArn": "arn:n",
        "status": "ACTIVE",
        "scalingConfig": {"minSize": 1, "desiredSize": 2, "maxSize": 4},
    },
    "RedshiftCluster": {"ClusterIdentifier": "r", "ClusterStatus": "available"},
    "Server": {"id": "s", "name": "s", "status": "ACTIVE", "metadata": {}, "flavor": {}},
}
BY_TYPE = {driver.type: driver for driver in DRIVERS}


class Canned:
    """This answers every driver's reads with one resource."""

    def __init__(self, raw, members=()):
        self._raw = raw
        self._lists = {
            "Reservations": [{"Instances": [raw] if "InstanceId" in raw else []}],
            "InstanceTypes": [{"InstanceType": "t3.micro", "InstanceStorageSupported": False}],
            "SpotInstanceRequests": [
                {"SpotInstanceRequestId": f"sir-{type_}", "Type": type_}
                for type_ in ("persistent", "one-time")
            ],
            "DBInstances": [raw] if "DBInstanceStatus" in raw else list(members),
            "ScheduledUpdateGroupActions": [],
            "ScalableTargets": [],
        }

    async def items(self, service, operation, *, key, **parameters):
        return self._lists.get(key, [self._raw])

    async def call(self, service, operation, **parameters):
        return {"services": [self._raw], "nodegroup": self._raw}

    async def list(self, service, path, field):
        return [self._raw]


async def read(type_, members=(), **fields):
    cloud = Canned(USUAL[type_] | fields, members)
    driver = ServerDriver(cloud, "Shelve") if type_ == "Server" else BY_TYPE[type_](cloud)
    return next(iter(await driver.find(untagged=False)), None)


def tags(*names):
    return {"Tags": [{"Key": name, "Value": "x"} for name in names]}


def instances(*states, **fields):
    usual = {"InstanceId": "i-1", "HealthStatus": "Healthy"} | fields
    return {"Instances": [usual | {"LifecycleState": state} for state in states]}


def spot(request):
    return {"InstanceLifecycle": "spot", "SpotInstanceRequestId": f"sir-{request}"}


@pytest.mark.parametrize(
    ("type_", "fields", "reason"),
    [
        *((type_, {}, None) for type_ in USUAL),
        ("EC2Instance", {"RootDeviceType": "instance-store"}, "CannotStop"),
        ("EC2Instance", spot("one-time"), "CannotStop"),
        ("EC2Instance", spot("persistent"), None),
        ("EC2Instance", spot("persistent") | tags("aws:ec2:fleet-id"), "CannotStop"),
        ("EC2Instance", tags("aws:autoscaling:groupName"), "GroupMember"),
        ("EC2Instance", tags("karpenter.sh/nodepool"), "GroupMember"),
        ("EC2Instance", {"Operator": {"Managed": True}}, "Managed"),
        ("AutoScalingGroup", tags("eks:nodegroup-name"), "Managed"),
        ("AutoScalingGroup", instances("InService", ProtectedFromScaleIn=True), "Protected"),
        ("AutoScalingGroup", instances("Standby"), "Protected"),
        ("AutoScalingGroup", {"SuspendedProcesses": [{"ProcessName": "Launch"}]}, "CannotStop"),
        ("AutoScalingGroup", {"SuspendedProcesses": [{"ProcessName": "Terminate"}]}, "CannotStop"),
        ("AutoScalingGroup", {"SuspendedProcesses": [{"ProcessName": "AZRebalance"}]}, None),
        ("DBInstance", {"DBClusterIdentifier": "c"}, "GroupMember"),
        ("DBInstance", {"ReadReplicaSourceDBInstanceIdentifier": "s"}, "Replicated"),
        ("DBInstance", {"ReadReplicaDBInstanceIdentifiers": ["r"]}, "Replicated"),
        ("DBInstance", {"MultiAZ": True, "Engine": "sqlserver-se"}, "CannotStop"),
        ("DBInstance", {"MultiAZ": True}, None),
        ("DBInstance", {"Engine": "custom-oracle-ee"}, "CannotStop"),
        ("DBCluster", {"GlobalClusterIdentifier": "g"}, "Replicated"),
        ("DBCluster", {"ReadReplicaIdentifiers": ["arn:r"]}, "Replicated"),
        ("DBCluster", {"EngineMode": "serverless"}, "CannotStop"),
        ("DBCluster", {"ServerlessV2ScalingConfiguration": {}, "EngineMode": "provisioned"}, None),
        ("DBCluster", {"Engine": "postgres"}, "CannotStop"),
        ("DBCluster", {"ClusterScalabilityType": "limitless"}, "CannotStop"),
        ("ECSService", {"schedulingStrategy": "DAEMON"}, "CannotStop"),
        ("RedshiftCluster", {"AutomatedSnapshotRetentionPeriod": 0}, "CannotStop"),
        ("RedshiftCluster", {"HsmStatus": {"Status": "active"}}, "CannotStop"),
        ("Server", {"locked": True}, "Protected"),
        (
            "Server",
            {"security_groups": [{"name": "k8s-cluster-a-b-secgroup-worker"}]},
            "GroupMember",
        ),
        ("Server", {"metadata": {"metering.server_group": "x"}}, "GroupMember"),
        ("Server", {"flavor": {"extra_specs": {"hw:tpm_version": "2.0"}}}, "CannotStop"),
    ],
)
async def test_what_cannot_stop_is_known_from_its_description(type_, fields, reason):
    refusal = (await read(type_, **fields)).refusal
    assert (refusal and refusal.reason) == reason


@pytest.mark.parametrize(
    ("type_", "fields", "power"),
    [
        ("EC2Instance", {"State": {"Name": "pending"}}, Power.STARTING),
        ("EC2Instance", {"State": {"Name": "terminated"}}, None),
        (
            "AutoScalingGroup",
            {"DesiredCapacity": 0} | instances("Terminating:Wait"),
            Power.STOPPING,
        ),
        ("AutoScalingGroup", {"Status": "Delete in progress"}, None),
        ("DBInstance", {"DBInstanceStatus": "storage-optimization"}, Power.BUSY),
        ("DBInstance", {"DBInstanceStatus": "inaccessible-encryption-credentials"}, Power.BROKEN),
        ("DBInstance", {"DBInstanceStatus": "incompatible-network"}, Power.BROKEN),
        ("DBInstance", {"DBInstanceStatus": "insufficient-capacity"}, Power.BROKEN),
        (
            "DBCluster",
            {
                "members": [
                    USUAL["DBInstance"]
                    | {"DBClusterIdentifier": "c", "DBInstanceStatus": "starting"}
                ]
            },
            Power.BUSY,
        ),
        ("ECSService", {"desiredCount": 0, "runningCount": 0, "pendingCount": 1}, Power.STOPPING),
        ("ECSService", {"status": "DRAINING"}, None),
        ("EKSNodeGroup", {"status": "UPDATING"}, Power.BUSY),
        ("EKSNodeGroup", {"status": "DEGRADED"}, Power.ON),
        ("RedshiftCluster", {"ClusterStatus": "pausing"}, Power.STOPPING),
        ("RedshiftCluster", {"ClusterStatus": "something new"}, Power.BUSY),
        ("Server", {"OS-EXT-STS:task_state": "shelving_image_uploading"}, Power.STOPPING),
        ("Server", {"status": "VERIFY_RESIZE"}, Power.BUSY),
        ("Server", {"status": "ERROR"}, Power.BROKEN),
        ("Server", {"status": "SOFT_DELETED"}, None),
    ],
)
async def test_a_state_is_read_or_the_resource_counts_as_gone(type_, fields, power):
    resource = await read(type_, **fields)
    assert (resource and resource.power) == power


@pytest.mark.parametrize(
    ("type_", "fields", "reason"),
    [
        ("AutoScalingGroup", instances("InService", "Pending"), "Booting"),
        (
            "AutoScalingGroup",
            instances("InService", "InService", HealthStatus="Unhealthy"),
            "Booting",
        ),
        ("AutoScalingGroup", instances("InService", WeightedCapacity="2"), None),
        ("EKSNodeGroup", {"health": {"issues": [{"code": "IamNodeRoleNotFound"}]}}, None),
        ("AutoScalingGroup", instances("InService") | {"DesiredCapacityType": "vcpu"}, None),
        ("ECSService", {"runningCount": 1}, "Booting"),
        (
            "ECSService",
            {"runningCount": 1, "events": [{"message": "(service s) was unable to place a task"}]},
            "NoCapacity",
        ),
        (
            "EKSNodeGroup",
            {
                "health": {
                    "issues": [
                        {
                            "code": "AsgInstanceLaunchFailures",
                            "message": "InsufficientInstanceCapacity",
                        }
                    ]
                }
            },
            "NoCapacity",
        ),
    ],
)
async def test_running_is_not_always_ready(type_, fields, reason):
    remark = (await read(type_, **fields)).not_ready
    assert (remark and remark.reason) == reason


@pytest.mark.parametrize(
    ("type_", "error", "reason"),
    [
        ("EC2Instance", Unavailable("Start", "InsufficientInstanceCapacity", ""), "NoCapacity"),
        ("EC2Instance", Unavailable("Start", "RequestLimitExceeded", ""), "CloudUnavailable"),
        ("EC2Instance", Refused("Start", "IncorrectSpotRequestState", ""), "WrongState"),
        ("DBInstance", Refused("Start", "InvalidVPCNetworkStateFault", ""), "CloudRefused"),
        ("DBCluster", Refused("Stop", "InvalidDBClusterStateFault", ""), "WrongState"),
        ("RedshiftCluster", Refused("Resume", "InsufficientClusterCapacity", ""), "NoCapacity"),
    ],
)
def test_an_error_gets_its_reason(type_, error, reason):
    assert BY_TYPE[type_](None).reason_of(error) == reason


@pytest.mark.parametrize(
    ("cause", "has_crashed"),
    [
        ("Server.InternalError: Internal error on launch", True),
        ("Client.UserInitiatedShutdown: User initiated shutdown", False),
        ("Client.InstanceInitiatedShutdown: Instance initiated shutdown", False),
    ],
)
async def test_an_instance_says_whether_a_fault_has_stopped_it(cause, has_crashed):
    found = await read("EC2Instance", State={"Name": "stopped"}, StateReason={"Message": cause})
    assert found.has_crashed == has_crashed


@pytest.mark.parametrize("type_", ["EC2Instance", "AutoScalingGroup", "EKSNodeGroup"])
@pytest.mark.parametrize(
    ("error", "reason"), [(Refused, "CloudRefused"), (Unavailable, "CloudUnavailable")]
)
async def test_a_failed_check_prevents_the_stop_but_not_the_list(type_, error, reason):
    class Denying(Canned):
        async def items(self, service, operation, *, key, **parameters):
            if key == "InstanceTypes" or "keep-awake" in str(parameters):
                raise error(operation, "Injected", "")
            return await super().items(service, operation, key=key, **parameters)

    (found,) = await BY_TYPE[type_](Denying(USUAL[type_] | instances("InService"))).find(
        untagged=False
    )
    assert (found.power, found.refusal.reason) == (Power.ON, reason)


async def test_a_service_that_cannot_be_described_does_not_look_deleted():
    class Failing(Canned):
        async def call(self, service, operation, **parameters):
            return {"services": [], "failures": [{"arn": "arn:s", "reason": "InternalError"}]}

    with pytest.raises(Unavailable, match="arn:s"):
        await BY_TYPE["ECSService"](Failing({})).find(untagged=False)
