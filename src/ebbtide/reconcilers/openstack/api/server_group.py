"""This module defines the model of a ServerGroup."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from ebbtide.reconcilers.framework.api.models import Column, cel
from ebbtide.reconcilers.openstack.api.common import (
    ID,
    OpenStackResource,
    SingleResourceSpec,
    columns,
    openstack_resource,
)

#: Nova allows 255 characters, and the marker takes the rest of them.
LONGEST_NAME = 160
_LIMIT = "maxServersPerHost needs the policy anti-affinity"


class ServerGroupSpec(SingleResourceSpec):
    model_config = ConfigDict(
        json_schema_extra=cel(
            ("!has(self.maxServersPerHost) || self.policy == 'anti-affinity'", _LIMIT)
        )
    )

    name: Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)] | None = None
    """The server group gets this name, or by default the object's, followed by Ebbtide's marker. A
    change replaces the group, once it is approved.
    """
    policy: Literal["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"]
    """This says whether the group's servers share a host or stay apart. A soft policy gives way if
    no host fits. A change replaces the group, once it is approved.
    """
    max_servers_per_host: int | None = Field(default=None, ge=1)
    """With the policy `anti-affinity`, one host may have this many of the group's servers. The
    default is 1. A change replaces the group, once it is approved.
    """

    @model_validator(mode="after")
    def _limit_fits_policy(self) -> Self:
        if self.max_servers_per_host and self.policy != "anti-affinity":
            raise ValueError(_LIMIT)
        return self


class ServerGroup(OpenStackResource):
    """A ServerGroup is a Nova server group, which keeps its servers on one host or apart."""

    resource = openstack_resource("ServerGroup", "servergroups")
    is_optional = True
    columns = columns(Column("Policy", ".spec.policy"), ID)

    spec: ServerGroupSpec
    """The spec gives the group's policy."""
