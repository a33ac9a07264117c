"""This module defines the kinds OpenStackSleepTarget and OpenStackSleepRecord."""

from pydantic import Field

from ebbtide.reconcilers.openstack.api.common import GROUP, IdentityRef, Text, openstack_resource
from ebbtide.reconcilers.power.drivers.nova import Sleep
from ebbtide.reconcilers.power.targets.models import TargetResource, TargetSpec
from ebbtide.reconcilers.power.targets.records import RecordResource
from ebbtide.watchers.resources import Resource


class OpenStackTargetSpec(TargetSpec):
    sleep: Sleep = "Stop"
    """`Stop` shuts the servers off, and they keep their hosts. `Shelve` also frees the hosts, which
    many clouds require before they stop billing."""
    identity_ref: IdentityRef = Field(default_factory=IdentityRef)
    """This names the credentials, and so the project that the servers are in."""
    region: Text | None = None
    """The servers are in this region. The default is the region in `clouds.yaml`."""


class OpenStackSleepTarget(TargetResource):
    """An OpenStackSleepTarget makes servers that Ebbtide did not build sleep with its namespace.

    A server opts in with the metadata item `ebbtide:namespace`, whose value is CLUSTER/NAMESPACE.
    """

    resource = openstack_resource("OpenStackSleepTarget", "openstacksleeptargets")

    spec: OpenStackTargetSpec = Field(default_factory=OpenStackTargetSpec)
    """The spec says how the servers sleep, and narrows down those that have opted in."""


class OpenStackSleepRecord(RecordResource):
    """An OpenStackSleepRecord lists the servers that one OpenStackSleepTarget has stopped.

    The operator writes it. Deleting it wakes those servers.
    """

    resource = Resource(
        GROUP, "v1alpha1", "openstacksleeprecords", "OpenStackSleepRecord", namespaced=False
    )
