"""The settings that hold for every cloud, whichever area calls it."""

from typing import Annotated

from pydantic import Field

from ebbtide.reconcilers.framework.api.settings import CloudFlags, Hosts, Seconds, within


class ClientFlags(CloudFlags):
    openstack_hosts: Hosts
    openstack_timeout: Annotated[Seconds, Field(default="30s"), within("1s", "2m")]
