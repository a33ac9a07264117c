"""This module defines the area's settings."""

from ebbtide.reconcilers.clients.openstack.settings import OpenStackClientSettings
from ebbtide.reconcilers.framework.api.settings import Name, PollPeriod, ResyncPeriod


class OpenStackSettings(OpenStackClientSettings):
    cluster_name: Name
    """Name this installation in the ownership markers of cloud resources. Never change it."""
    openstack_poll_period: PollPeriod
    """Wait at least this long before reading a busy OpenStack resource again. The wait grows to ten
    times this, but to no more than 30s.
    """
    openstack_resync_period: ResyncPeriod
    """Read the OpenStack resources of a settled object again after this long, to repair drift."""
