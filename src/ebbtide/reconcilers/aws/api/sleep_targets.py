"""This module defines the kinds AWSSleepTarget and AWSSleepRecord."""

from typing import Annotated, Literal

from pydantic import Field

from ebbtide.reconcilers.aws.api.limits import Region, TargetType
from ebbtide.reconcilers.aws.api.models import api_resource
from ebbtide.reconcilers.framework.api.models import Like
from ebbtide.reconcilers.power.drivers.aws import DRIVERS
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.reconcilers.power.targets.models import TargetResource, TargetSpec
from ebbtide.reconcilers.power.targets.records import RecordResource


class AwsTargetSpec(TargetSpec):
    types: list[TargetType] = Field(min_length=1, max_length=20)
    """The target has resources of these types. `DBCluster` is Aurora, DocumentDB and Neptune."""
    region: Region | None = None
    """The resources are in this region, which the grant must list. The default is the operator's
    own region."""
    account: (
        Annotated[str, Field(max_length=64), Like("[0-9]{12}", "an account's 12 digits, in quotes")]
        | None
    ) = None
    """The resources are in the account with this ID, for which the grant must name a role. The
    default is the operator's own account."""
    maintenance: Literal["Sleep", "Wake"] = "Sleep"
    """With `Wake`, a database runs from 30 minutes before its maintenance window until the window
    closes, even at night. With `Sleep`, it misses a window that lies in the night."""
    cluster_autoscaler: bool = False
    """Set this if Cluster Autoscaler manages the target's EKS node groups. Ebbtide then lowers only
    their minimum, and leaves it to the autoscaler to remove the nodes."""

    @property
    def stages(self) -> set[CloudStage]:
        return {driver.stage for driver in DRIVERS if driver.type in self.types}

    @property
    def wakes_for_maintenance(self) -> bool:
        return self.maintenance == "Wake"


class AWSSleepTarget(TargetResource):
    """An AWSSleepTarget makes AWS resources that Ebbtide did not build sleep with its namespace.

    A resource opts in with the tag `ebbtide:namespace`, whose value is CLUSTER/NAMESPACE.
    """

    resource = api_resource("AWSSleepTarget", "awssleeptargets")

    spec: AwsTargetSpec
    """The spec says where the resources are, and narrows down those that have opted in."""


class AWSSleepRecord(RecordResource):
    """An AWSSleepRecord lists the resources that one AWSSleepTarget has stopped, with their sizes.

    The operator writes it. Deleting it wakes those resources.
    """

    resource = api_resource("AWSSleepRecord", "awssleeprecords", namespaced=False)
