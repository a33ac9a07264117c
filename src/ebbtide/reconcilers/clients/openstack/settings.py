"""This module defines the settings that apply to every cloud, whichever area calls it."""

from typing import Annotated

from pydantic import Field

from ebbtide.reconcilers.framework.api.settings import CloudSettings, Hosts, Seconds, within


class OpenStackClientSettings(CloudSettings):
    openstack_hosts: Hosts
    """Connect only to OpenStack endpoints on these hosts, separated by commas, with * as a
    wildcard. Without it, any host is allowed."""
    openstack_timeout: Annotated[Seconds, Field(default="30s"), within("1s", "2m")]
    """Give up on a request to OpenStack after this long."""
