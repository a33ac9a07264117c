"""The area's settings."""

from ebbtide.reconcilers.clients.openstack.settings import OpenStackClientSettings
from ebbtide.reconcilers.framework.api.settings import Name, PollPeriod, ResyncPeriod


class OpenStackSettings(OpenStackClientSettings):
    cluster_name: Name
    openstack_poll_period: PollPeriod
    openstack_resync_period: ResyncPeriod
