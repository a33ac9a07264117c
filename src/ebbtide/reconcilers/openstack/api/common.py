"""What the area's kinds have in common: credentials, look-ups, and the record of resources."""

import ipaddress
from typing import Annotated, Any, ClassVar, Literal

import re2
from pydantic import AfterValidator, Field

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.metadata import ADOPT, APPROVE
from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    Model,
    ObjectName,
    StatusModel,
)
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.openstack.resources.markers import OWN_KEYS
from ebbtide.watchers.resources import Resource

GROUP = "openstack.ebbtide.io"


def openstack_resource(kind: str, plural: str) -> Resource:
    return Resource(GROUP, "v1alpha1", plural, kind)


def _check_regex(text: str) -> str:
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(text, options)
    except re2.error:
        raise ValueError("is not a regular expression in RE2's syntax") from None
    return text


def _check_metadata(metadata: dict[str, str]) -> dict[str, str]:
    if any(key.startswith(OWN_KEYS) for key in metadata):
        raise ValueError(f"keys that begin with {OWN_KEYS} are Ebbtide's own")
    return metadata


# It becomes a part of a URL's path.
Id = Annotated[str, Field(max_length=64, pattern="^[A-Za-z0-9][A-Za-z0-9._-]*$")]
Text = Annotated[str, Field(min_length=1, max_length=255)]
#: The marker takes the rest of 255.
Description = Annotated[str, Field(max_length=160)]
Tags = Annotated[
    list[Annotated[str, Field(max_length=60, pattern="^[^/,]+$")]], Field(max_length=40)
]
Metadata = Annotated[
    dict[str, Annotated[str, Field(max_length=255)]],
    Field(max_length=100),
    AfterValidator(_check_metadata),
]
PortNumber = Annotated[int, Field(ge=1, le=65_535)]
Mac = Annotated[
    str, Field(pattern="^([0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}$"), AfterValidator(str.lower)
]
# In the form that OpenStack gives back, or they would look like drift.
Address = Annotated[
    str,
    Field(max_length=45, pattern="^[0-9A-Fa-f.:]+$"),
    AfterValidator(lambda text: str(ipaddress.ip_address(text))),
]
Prefix = Annotated[
    str,
    Field(max_length=49, pattern="^[0-9A-Fa-f.:]+(/[0-9]{1,3})?$"),
    AfterValidator(lambda text: str(ipaddress.ip_interface(text))),
]
FreeForm = dict[str, Any]


class Lookup(Model):
    """Exactly one resource must match."""

    id: Id | None = None
    """Its ID."""
    name: Text | None = None
    """Its exact name."""


class Reference(Lookup):
    exactly_one = (("id", "name", "ref"),)

    ref: ObjectName | None = None
    """An object of Ebbtide's in this namespace."""

    def __str__(self) -> str:
        return self.ref or self.name or self.id or ""


class NetworkLookup(Lookup):
    external: bool | None = None
    """Whether it is an external network."""
    matching_subnet_cidr: Prefix | None = None
    """It has a subnet with this CIDR."""
    tags: Tags | None = None
    """It has all of these."""


class SubnetLookup(Lookup):
    cidr: Prefix | None = None
    """Its CIDR. It is looked for within the network that is given beside it."""
    network_id: Id | None = None
    """Its network, where none is given beside it."""
    ip_version: Literal[4, 6] | None = None
    """Its IP version."""
    gateway_ip: Address | None = None
    """Its gateway."""
    tags: Tags | None = None
    """It has all of these."""


class ImageLookup(Lookup):
    at_most_one = (("id", "name", "name_regex"),)

    name_regex: Annotated[Text, AfterValidator(_check_regex)] | None = None
    """Found anywhere in its name, in RE2's syntax."""
    most_recent: bool | None = None
    """Of several, take the newest. What exists keeps the image that it was made from."""
    visibility: Literal["public", "private", "shared", "community"] | None = None
    """Its visibility."""
    owner: Id | None = None
    """The project that owns it."""
    tags: Tags | None = None
    """It has all of these."""
    properties: Metadata | None = None
    """It has all of these."""
    hidden: bool | None = None
    """Look among hidden images instead."""
    disk_format: Text | None = None
    """Such as `qcow2`."""
    container_format: Text | None = None
    """Such as `bare`."""
    size_min: int | None = Field(default=None, ge=0)
    """In bytes."""
    size_max: int | None = Field(default=None, ge=0)
    """In bytes."""


class FloatingIp(Model):
    network: NetworkLookup = Field(default_factory=NetworkLookup)
    """The external network. By default the only one."""
    address: Address | None = None
    """A particular address, if the cloud lets you choose."""


class SecretKey(Model):
    name: ObjectName
    """A Secret in this namespace."""
    key: Text
    """One of its keys."""


class IdentityRef(Model):
    name: ObjectName = "openstack"
    """A Secret in this namespace, with the keys `clouds.yaml`, `cloudName` and `cacert`."""
    cloud_name: Text | None = None
    """The cloud in `clouds.yaml`. By default the key `cloudName`, or the only one."""


class OpenStackSpec(Model):
    identity_ref: IdentityRef = Field(default_factory=IdentityRef)
    """The credentials. They may change, but not to another project."""
    region: Text | None = None
    """By default that of `clouds.yaml`. What has been made cannot move to another."""
    tenant_id: Id | None = None
    """If it is given, the credentials must be for this project."""
    deletion_policy: Literal["Delete", "Retain"] = "Delete"
    """What becomes of its resources when this object is deleted."""


class SentRequest(StatusModel):
    request: str
    """A digest of it."""
    time: Time
    """When it was last sent."""
    times: int = 1
    """How often."""


class ResourceRecord(StatusModel):
    type: str
    """What it is."""
    id: str
    """Its ID."""
    owner: str = ""
    """The UID in its marker, once that has been this object's."""
    asked: str = ""
    """A digest of the generation and retry that created it."""
    doomed: bool = False
    """Whether Ebbtide is deleting it."""
    attached: list[str] = Field(default_factory=list)
    """The ports and volumes that Ebbtide attached to it."""
    sent: SentRequest | None = None
    """A request whose effect has yet to show."""
    repairs: dict[str, SentRequest] = Field(default_factory=dict)
    """The last update that was sent because it, or one of its members, is in ERROR."""
    failed_at: Time | None = None
    """When Ebbtide first saw this part of a load balancer in ERROR, until it has recovered."""


class OpenStackStatus(Status):
    id: str | None = None
    """The ID of its main resource."""
    project: str = ""
    """The project and region that its resources are in."""
    types: list[str] = Field(default_factory=list)
    """The types of resource that it may have made."""
    resources: dict[str, ResourceRecord] = Field(default_factory=dict)
    """Its resources, by the last word of their markers."""

    def visible_to_referrers(self) -> object:
        """What other objects read of it."""
        return self.id


def columns(*own: Column) -> tuple[Column, ...]:
    return (*READY_COLUMNS, *own, *LAST_COLUMNS)


ID = Column("ID", ".status.id", priority=1)


class OpenStackResource(CustomResource):
    annotations: ClassVar[tuple[str, ...]] = (APPROVE, ADOPT)
    columns = columns(ID)

    spec: OpenStackSpec
    status: OpenStackStatus = Field(default_factory=OpenStackStatus)
    """What the operator last saw."""
