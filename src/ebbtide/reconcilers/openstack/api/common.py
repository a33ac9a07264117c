"""This module defines what the area's kinds share: credentials, look-ups and resource records."""

import ipaddress
from typing import Annotated, Any, ClassVar, Literal, Self

import re2
from pydantic import AfterValidator, Field

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.metadata import ADOPT, APPROVE
from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    EditableStatusModel,
    Like,
    Model,
    ObjectName,
    StatusModel,
)
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.framework.reconcile.retries import RetryState
from ebbtide.reconcilers.openstack.resources.markers import RESERVED_PREFIX
from ebbtide.watchers.resources import Json, Resource

GROUP = "openstack.ebbtide.io"
DEFAULT_SECRET = "openstack"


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
    if any(key.startswith(RESERVED_PREFIX) for key in metadata):
        raise ValueError(f"keys that begin with {RESERVED_PREFIX} are Ebbtide's own")
    return metadata


# The pattern is strict because an ID becomes a part of a URL's path.
Id = Annotated[
    str,
    Field(max_length=64),
    Like("[A-Za-z0-9][A-Za-z0-9._-]*", "an ID, made of letters, digits, '.', '_' and '-'"),
]
Text = Annotated[str, Field(min_length=1, max_length=255)]
#: OpenStack allows 255 characters, and the marker takes the rest of them.
Description = Annotated[str, Field(max_length=160)]
Tags = Annotated[
    list[Annotated[str, Field(max_length=60), Like("[^/,]+", "a tag without '/' or ','")]],
    Field(max_length=40),
]
Metadata = Annotated[
    dict[str, Annotated[str, Field(max_length=255)]],
    Field(max_length=100),
    AfterValidator(_check_metadata),
]
PortNumber = Annotated[int, Field(ge=1, le=65_535)]
Mac = Annotated[
    str,
    Like("([0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}", "a MAC address, like fa:16:3e:12:34:56"),
    AfterValidator(str.lower),
]
# Addresses are put into the form that OpenStack returns, or they would look like drift.
Address = Annotated[
    str,
    Field(max_length=45),
    Like("[0-9A-Fa-f.:]+", "an IP address, like 10.0.0.5"),
    AfterValidator(lambda text: str(ipaddress.ip_address(text))),
]
Prefix = Annotated[
    str,
    Field(max_length=49),
    Like("[0-9A-Fa-f.:]+(/[0-9]{1,3})?", "an address or a network, like 10.0.0.0/24"),
    AfterValidator(lambda text: str(ipaddress.ip_interface(text))),
]
Cidr = Annotated[
    str,
    Field(max_length=49),
    Like("[0-9A-Fa-f.:]+/[0-9]{1,3}", "a network, like 10.0.0.0/24 or fd00:1::/64"),
    AfterValidator(lambda text: str(ipaddress.ip_network(text))),
]
FreeForm = dict[str, Any]


class Lookup(Model):
    """A look-up finds a resource in the cloud. Exactly one resource must match."""

    id: Id | None = None
    """The resource must have this ID."""
    name: Text | None = None
    """The resource must have exactly this name."""

    def __str__(self) -> str:
        return ", ".join(str(value) for _, value in self if value is not None)


class ResourceReference(Lookup):
    """This names a resource by its ID, by its name, or by the Ebbtide object that manages it."""

    exactly_one = (("id", "name", "ref"),)

    ref: ObjectName | None = None
    """This names an Ebbtide object in the same namespace, whose resource is used."""


class NetworkLookup(Lookup):
    at_most_one = (("ref", "id"), ("ref", "name"))

    ref: ObjectName | None = None
    """The network is that of the Network object with this name, in the same namespace. The
    other fields of the look-up are then not used.
    """
    external: bool | None = None
    """The network must be external if this is true, and internal if it is false."""
    matching_subnet_cidr: Prefix | None = None
    """The network must have a subnet with this CIDR."""
    tags: Tags | None = None
    """The network must have all of these tags."""


class SubnetLookup(Lookup):
    at_most_one = (("network_id", "network"),)

    cidr: Prefix | None = None
    """The subnet must have this CIDR. If a network is given beside this look-up, only that network
    is searched.
    """
    network_id: Id | None = None
    """The subnet must be in the network with this ID, unless a network is given beside this
    look-up.
    """
    network: NetworkLookup | None = None
    """The subnet must be in this network, such as that of a Network object, unless a network is
    given beside this look-up.
    """
    ip_version: Literal[4, 6] | None = None
    """The subnet must have this IP version."""
    gateway_ip: Address | None = None
    """The subnet must have this gateway address."""
    tags: Tags | None = None
    """The subnet must have all of these tags."""


class ImageLookup(Lookup):
    at_most_one = (("id", "name", "name_regex"),)

    name_regex: Annotated[Text, AfterValidator(_check_regex)] | None = None
    """This regular expression, in RE2's syntax, must match somewhere in the image's name."""
    most_recent: bool | None = None
    """If this is true and several images match, the newest is used. An existing resource keeps the
    image that it was made from.
    """
    visibility: Literal["public", "private", "shared", "community"] | None = None
    """The image must have this visibility."""
    owner: Id | None = None
    """The image must belong to the project with this ID."""
    tags: Tags | None = None
    """The image must have all of these tags."""
    properties: Metadata | None = None
    """The image must have all of these properties."""
    hidden: bool | None = None
    """If this is true, hidden images are searched instead of the others."""
    disk_format: Text | None = None
    """The image must have this disk format, such as `qcow2`."""
    container_format: Text | None = None
    """The image must have this container format, such as `bare`."""
    size_min: int | None = Field(default=None, ge=0)
    """The image must have at least this many bytes."""
    size_max: int | None = Field(default=None, ge=0)
    """The image must have at most this many bytes."""


class FloatingIp(Model):
    network: NetworkLookup = Field(default_factory=NetworkLookup)
    """The floating IP is taken from this external network. By default the cloud's only external
    network is used.
    """
    address: Address | None = None
    """The floating IP gets this address, if the cloud lets you choose."""
    description: Description | None = None
    """The floating IP gets this description, followed by Ebbtide's marker."""


class Route(Model):
    destination_cidr: Cidr
    """The route is for traffic to this network."""
    next_hop: Address
    """The traffic is sent to this address."""

    def body(self) -> Json:
        return {"destination": self.destination_cidr, "nexthop": self.next_hop}


class SecretKey(Model):
    name: ObjectName
    """The value is read from the Secret of this name, in the same namespace."""
    key: Text
    """The value is read from this key of the Secret."""


class IdentityRef(Model):
    name: ObjectName = DEFAULT_SECRET
    """The credentials are in the Secret of this name, in the same namespace. It has the key
    `clouds.yaml`, and may have `cloudName` and `cacert`.
    """
    cloud_name: Text | None = None
    """This entry of `clouds.yaml` is used. The default is the one that the Secret's key `cloudName`
    names, or else the only one.
    """


class OpenStackSpec(Model):
    identity_ref: IdentityRef = Field(default_factory=IdentityRef)
    """This names the credentials. They may change, but not to those of another project."""
    region: Text | None = None
    """The resources are made in this region, and cannot move to another. The default is the region
    in `clouds.yaml`.
    """
    tenant_id: Id | None = None
    """If this is set, the credentials must be for the project with this ID."""
    deletion_policy: Literal["Delete", "Retain"] = "Delete"
    """This says whether the cloud resources are deleted or retained when the object is deleted."""
    imported_deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """An imported resource is retained whatever `deletionPolicy` says, unless this is `Delete`."""


class SingleResourceSpec(OpenStackSpec):
    """This is the spec of a kind whose objects have one main resource."""

    import_id: Id | None = None
    """The object takes over the existing resource with this ID, and creates none. It first shows
    what it would change, and waits for approval.
    """


class SentRequest(StatusModel):
    """This is the form in which the status stores a `RetryState`."""

    request: str
    """This digest identifies the request."""
    time: Time
    """The request was last sent at this time."""
    times: int = 1
    """The request has been sent this many times."""

    @classmethod
    def of(cls, state: RetryState) -> Self:
        return cls(request=state.request, time=state.last_tried, times=state.tries)

    @property
    def retry_state(self) -> RetryState:
        return RetryState(self.request, self.times, self.time)


class ResourceRecord(EditableStatusModel):
    """This records one cloud resource of an object."""

    type: str
    """This is the type of the resource, such as `server` or `port`."""
    id: str
    """This is the resource's ID in OpenStack."""
    owner: str = ""
    """This is the UID in the resource's marker, once that has been this object's UID."""
    asked: str = ""
    """This is a digest of the generation and the `ebbtide.io/reconcile-at` value at which the
    resource was created.
    """
    doomed: bool = False
    """This is true once Ebbtide has begun to delete the resource."""
    attached: list[str] = Field(default_factory=list)
    """Ebbtide attached the ports, volumes or subnets with these IDs to the server or the router."""
    imported: bool = False
    """This is true if something else made the resource, and the object imported it."""
    claimed: bool = False
    """This is true while the resource belongs to the object without carrying its marker. That lasts
    from the approval of an import until the marker is written, and for good if it cannot be.
    """
    sent: SentRequest | None = None
    """OpenStack has accepted this request, and its effect has not shown yet."""
    repairs: dict[str, SentRequest] = Field(default_factory=dict)
    """These are the last updates that were sent because the resource, or one of its members, is in
    ERROR.
    """
    failed_at: Time | None = None
    """Ebbtide first saw this part of a load balancer in ERROR at this time. The field is removed
    when the part recovers.
    """


class PendingImport(StatusModel):
    changes: list[str] = Field(default_factory=list)
    """The import would make these changes, besides adding Ebbtide's markers."""
    approval: str
    """This hash approves the import, as the value of the annotation `ebbtide.io/approve`."""


class OpenStackStatus(Status):
    id: str | None = None
    """This is the ID of the object's main resource in OpenStack."""
    project: str = ""
    """This field says where the object's resources were made. It holds the cluster name, the
    project ID and the region, separated by spaces.
    """
    types: list[str] = Field(default_factory=list)
    """The object may have made resources of these types."""
    resources: dict[str, ResourceRecord] = Field(default_factory=dict)
    """This map has a record for each of the object's resources. Each key is a digest of 12 hex
    digits, which also ends the resource's ownership marker."""
    imported: list[str] = Field(default_factory=list)
    """The object has imported the resources with these IDs, which the spec still names. It does not
    look for one again once that has been replaced.
    """
    pending_import: PendingImport | None = None
    """This describes an import that waits for approval."""

    def visible_to_referrers(self) -> object:
        """Return what other objects read of this status. They are reconciled when it changes."""
        return self.id


def columns(*own: Column) -> tuple[Column, ...]:
    """Return a kind's printer columns, with its own between those that every kind has."""
    return (*READY_COLUMNS, *own, *LAST_COLUMNS)


ID = Column("ID", ".status.id", priority=1)


class OpenStackResource(CustomResource):
    """This is the base of the models of the area's kinds."""

    annotations: ClassVar[tuple[str, ...]] = (APPROVE, ADOPT)
    columns = columns(ID)
    #: The area also runs without this kind's CRD, because an upgrade need not install it.
    is_optional: ClassVar[bool] = False

    spec: OpenStackSpec
    status: OpenStackStatus = Field(default_factory=OpenStackStatus)
    """The status reports what the operator last saw."""
