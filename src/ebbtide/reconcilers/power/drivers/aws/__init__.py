"""This package has the drivers for AWS. A new type is one module, and one line in `DRIVERS`.

The types of an AWSSleepTarget follow from that list. A test then asks for the type's IAM actions.
"""

from ebbtide.reconcilers.power.drivers.aws.autoscaling import AutoScalingGroupDriver
from ebbtide.reconcilers.power.drivers.aws.base import AwsDriver
from ebbtide.reconcilers.power.drivers.aws.ec2 import InstanceDriver
from ebbtide.reconcilers.power.drivers.aws.ecs import ServiceDriver
from ebbtide.reconcilers.power.drivers.aws.eks import NodeGroupDriver
from ebbtide.reconcilers.power.drivers.aws.rds import DBClusterDriver, DBInstanceDriver
from ebbtide.reconcilers.power.drivers.aws.redshift import RedshiftDriver

DRIVERS: tuple[type[AwsDriver], ...] = (
    InstanceDriver,
    AutoScalingGroupDriver,
    DBInstanceDriver,
    DBClusterDriver,
    ServiceDriver,
    NodeGroupDriver,
    RedshiftDriver,
)
