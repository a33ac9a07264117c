"""This module defines the model of an InstanceSet."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ebbtide.reconcilers.framework.api.models import (
    Column,
    Model,
    ObjectName,
    StatusModel,
    keyed_by,
)
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.openstack.api.common import (
    Address,
    FloatingIp,
    Id,
    ImageLookup,
    Mac,
    Metadata,
    OpenStackResource,
    OpenStackSpec,
    OpenStackStatus,
    ResourceReference,
    SecretKey,
    Tags,
    Text,
    columns,
    openstack_resource,
)
from ebbtide.reconcilers.openstack.api.port import PortConfig
from ebbtide.reconcilers.openstack.api.volume import VolumeConfig
from ebbtide.reconcilers.openstack.resources.base import omit_none
from ebbtide.reconcilers.power.drivers.nova import PowerState, Sleep
from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS, POWER, WAKE_ORDER

#: Nova accepts 65,535 bytes of user data, and counts them after encoding in base64.
LARGEST_USER_DATA = 65_535 // 4 * 3

#: If an instance sets one field of a group, it inherits none of that group from `sharedConfig`.
_ALTERNATIVES = (
    ("flavor_name", "flavor_id"),
    ("image_name", "image_id", "image"),
    ("key_pair", "key_pair_ref"),
    ("user_data", "user_data_from"),
    ("admin_pass", "admin_pass_from"),
    ("availability_zone", "availability_zone_hints"),
)

EntryKey = Annotated[str, Field(min_length=1, max_length=64)]


class PortEntry(PortConfig):
    exactly_one = (("network_id", "network", "port"),)

    key: EntryKey | None = None
    """This identifies the entry, so that the port keeps it when the list or its name changes. The
    default is the entry's `name`, or else its position in the list.
    """
    port: ResourceReference | None = None
    """This existing port, such as that of a Port object, is attached as it is. No other field may
    be set with it.
    """

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.port and len(self.model_fields_set) > 1:
            raise ValueError("port takes no other field")
        return self


class VolumeEntry(VolumeConfig):
    exactly_one = (("size", "volume"),)

    key: EntryKey | None = None
    """This identifies the entry, so that the volume keeps it when the list or its name changes. The
    default is the entry's `name`, or else its position in the list.
    """
    volume: ResourceReference | None = None
    """This existing volume, such as that of a Volume object, is attached as it is. No other field
    may be set with it.
    """

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.volume and len(self.model_fields_set) > 1:
            raise ValueError("volume takes no other field")
        return self


class NetworkEntry(Model):
    exactly_one = (("uuid", "name", "ref", "port"),)

    uuid: Id | None = None
    """The server gets a port on the network with this ID."""
    name: Text | None = None
    """The server gets a port on the network with this name."""
    ref: ObjectName | None = None
    """The server gets a port on the network of the Network object with this name."""
    port: Id | None = None
    """The server gets the existing port with this ID."""
    fixed_ip_v4: Address | None = None
    """The port gets this IPv4 address. By default Neutron chooses a free one."""
    fixed_ip_v6: Address | None = None
    """The port gets this IPv6 address. By default Neutron chooses a free one."""
    mac: Mac | None = None
    """The port gets this MAC address. By default Neutron chooses one."""
    access_network: bool | None = None
    """If this is true, the instance is reached through this network instead of the first one."""

    def as_port(self) -> PortEntry:
        """Return the entry of `portConfig` that means the same."""
        if self.port:
            return PortEntry(port=ResourceReference(id=self.port))
        addresses = [{"ipAddress": each} for each in (self.fixed_ip_v4, self.fixed_ip_v6) if each]
        network = omit_none(id=self.uuid, name=self.name, ref=self.ref)
        return PortEntry.model_validate(
            {"network": network, "fixedIps": addresses or None, "macAddress": self.mac}
        )


class BlockDevice(Model):
    at_most_one = (("uuid", "image", "volume"),)

    source_type: Literal["image", "volume", "snapshot", "blank"] | None = None
    """The device is made from this type of source. It can be left out if `image` or `volume` is
    set.
    """
    uuid: Id | None = None
    """The device is made from the image, volume or snapshot with this ID."""
    image: ImageLookup | None = None
    """The device is made from the image that this look-up finds."""
    volume: ResourceReference | None = None
    """The device is this existing volume, such as that of a Volume object."""
    destination_type: Literal["volume", "local"] | None = None
    """This says whether the device is a volume or a local disk. The default is `volume`."""
    volume_size: int | None = Field(default=None, ge=1)
    """The device has this size in GiB. The boot volume can grow later."""
    volume_type: Text | None = None
    """A volume that is made for the device has this type."""
    boot_index: int | None = Field(default=None, ge=-1)
    """This is the device's place in the boot order. The default is 0 for the first device, and -1,
    which means not bootable, for the others.
    """
    delete_on_termination: bool | None = None
    """If this is true, the volume is deleted with the server. The default is false."""
    device_type: Text | None = None
    """The guest sees this type of device, such as `disk` or `cdrom`."""
    disk_bus: Text | None = None
    """The device is on this bus, such as `virtio` or `scsi`."""
    guest_format: Text | None = None
    """A blank local device is given this format, such as `swap`."""
    multiattach: bool | None = None
    """If this is true, several instances may name the same volume. The volume's type must allow
    that.
    """

    @property
    def source(self) -> str | None:
        return "image" if self.image else "volume" if self.volume else self.source_type

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.source is None or self.source_type not in (None, self.source):
            raise ValueError("give image, volume, or a sourceType that goes with uuid")
        if (self.source != "blank") != bool(self.uuid or self.image or self.volume):
            raise ValueError("uuid goes with every sourceType but blank")
        if (
            self.source in ("image", "blank")
            and self.destination_type != "local"
            and not self.volume_size
        ):
            raise ValueError("volumeSize is required")
        return self


class SchedulerHint(Model):
    group: Id | None = None
    """The server joins the server group with this ID or name."""
    same_hosts: list[Id] | None = Field(default=None, max_length=50)
    """The server is placed on the same host as the servers with these IDs."""
    different_hosts: list[Id] | None = Field(default=None, max_length=50)
    """The server is not placed on a host of the servers with these IDs."""
    queries: list[Text] | None = Field(default=None, max_length=50)
    """This query is passed to Nova's JSON filter. It has an operator, a variable and a value."""
    target_cell: Text | None = None
    """The server is placed in this cell."""
    different_cells: list[Text] | None = Field(default=None, max_length=50)
    """The server is not placed in any of these cells."""
    build_near_host_ip: Annotated[str, Field(max_length=49)] | None = None
    """The server is placed on a host whose address is in this CIDR."""
    additional_properties: dict[str, Text] | None = Field(default=None, max_length=50)
    """These other hints are passed to Nova's scheduler as they are."""


class VendorOptions(Model):
    ignore_resize_confirmation: bool | None = None
    """If this is true, Ebbtide does not confirm a resize. Use it for a cloud that confirms resizes
    by itself.
    """
    detach_ports_before_destroy: bool | None = None
    """If this is true, the ports are detached before the server is deleted. Use it for a cloud that
    would delete them with the server.
    """


class ServerConfig(Model):
    """This configures a server, for all instances of a set or for one.

    No field has a default, because an instance's default would replace the shared value.
    """

    at_most_one = _ALTERNATIVES

    flavor_name: Text | None = None
    """The server has the flavor with this name. A change resizes the server, which reboots it."""
    flavor_id: Id | None = None
    """The server has the flavor with this ID. A change resizes the server, which reboots it."""
    image_name: Text | None = None
    """The server boots from the image with this name, unless it boots from a block device."""
    image_id: Id | None = None
    """The server boots from the image with this ID, unless it boots from a block device."""
    image: ImageLookup | None = None
    """The server boots from the image that this look-up finds, unless it boots from a block device.
    """
    block_devices: list[BlockDevice] | None = Field(default=None, max_length=16)
    """The server is created with these disks."""
    port_config: list[PortEntry] | None = Field(default=None, max_length=16)
    """The server boots with these ports. If this is set, `networks` is ignored."""
    secondary_port_config: list[PortEntry] | None = Field(default=None, max_length=16)
    """These ports are attached once the server has booted."""
    data_volumes_config: list[VolumeEntry] | None = Field(default=None, max_length=16)
    """These volumes are attached once the server has booted. A volume without a key or a name is
    identified by its position in the list.
    """
    networks: list[NetworkEntry] | None = Field(default=None, max_length=16)
    """The server boots with a port on each of these networks. This is a shorter form of
    `portConfig`.
    """
    network_mode: Literal["auto", "none"] | None = None
    """This says whether Nova gives a network to a server that has no ports. The default is `auto`.
    """
    security_groups: list[ResourceReference] | None = Field(default=None, max_length=32)
    """Each port that is made for the server gets these security groups, unless it names its own."""
    floating_ip: FloatingIp | None = Field(default=None, alias="floatingIP")
    """If this is set, the server's first port gets a floating IP."""
    key_pair: Text | None = None
    """The server gets the key pair with this name, which must belong to the user of the
    credentials.
    """
    key_pair_ref: ObjectName | None = None
    """The server gets the key pair of the KeyPair object with this name, in the same namespace."""
    server_group: ResourceReference | None = None
    """The server joins this server group, which is given by ID, name or reference. A change
    replaces the server, once it is approved.
    """
    user_data: str | None = Field(default=None, max_length=LARGEST_USER_DATA)
    """The server gets this user data. Write it as plain text, and not in base64."""
    user_data_from: SecretKey | None = None
    """The server gets its user data from this Secret, which is read only when a server is created.
    """
    config_drive: bool | None = None
    """If this is true, the server also gets its metadata on a disk."""
    metadata: Metadata | None = None
    """The server gets this metadata. An instance's metadata replaces all of the shared metadata."""
    tags: Tags | None = None
    """The server gets these tags, and one of Ebbtide's own besides."""
    admin_pass: Text | None = None
    """The server gets this administrator's password when it is created."""
    admin_pass_from: SecretKey | None = None
    """The server gets its administrator's password from this Secret when it is created."""
    availability_zone: Text | None = None
    """The server is made in this availability zone. A change replaces the server, once it is
    approved.
    """
    availability_zone_hints: Text | None = None
    """A new server is made in this availability zone. A change leaves existing servers where they
    are.
    """
    hypervisor_hostname: Text | None = None
    """The server is placed on this hypervisor. Only administrators may set this."""
    scheduler_hints: list[SchedulerHint] | None = Field(default=None, max_length=8)
    """These hints tell Nova's scheduler where to place the server."""
    power_state: PowerState | None = None
    """The server is kept in this power state. Without this field, a server starts active and then
    stays as its owner leaves it.
    """
    stop_before_destroy: bool | None = None
    """If this is true, the server is shut down before it is deleted."""
    force_delete: bool | None = None
    """If this is true, the server is deleted at once, even if the cloud uses soft deletion."""
    vendor_options: VendorOptions | None = None
    """These options are for clouds that behave differently from most."""


class InstanceConfig(ServerConfig):
    name: str = Field(min_length=1, max_length=200)
    """The server gets this name. A new name means a new server, so a change waits for approval."""
    import_id: Id | None = None
    """The instance takes over the existing server with this ID, with its ports, data volumes and
    floating IP. The set first shows what it would change, and waits for approval.
    """

    def boot_ports(self) -> dict[str, tuple[str, PortEntry]]:
        """Return the default name and the entry of each port that the server boots with, by key."""
        entries = self.port_config or [network.as_port() for network in self.networks or ()]
        return {
            self._key("port", n, e): (f"{self.name}-port-{n}", e) for n, e in enumerate(entries)
        }

    def ports(self) -> dict[str, tuple[str, PortEntry]]:
        """Return the default name and the entry of each boot port and secondary port, by key."""
        entries = enumerate(self.secondary_port_config or ())
        later = {
            self._key("secondary", n, e): (f"{self.name}-secondary-port-{n}", e) for n, e in entries
        }
        return self.boot_ports() | later

    def volumes(self) -> dict[str, tuple[str, VolumeEntry]]:
        """Return the name that each data volume is created with, and its entry, by key."""
        entries = enumerate(self.data_volumes_config or ())
        return {self._key("volume", n, e): (self._volume_name(n, e), e) for n, e in entries}

    def _volume_name(self, number: int, entry: VolumeEntry) -> str:
        """Return a name that says whose volume it is, because the volume may outlive the server."""
        name = entry.name or f"dataVolume-{number}"
        has_owner = entry.name and f"-{self.name}-" in f"-{name}-"
        return name if has_owner else f"{self.name}-{name}"[:255]

    def access_port(self) -> str | None:
        """Return the key of the port that floating IPs and load balancers lead to."""
        chosen = (n for n, each in enumerate(self.networks or ()) if each.access_network)
        keys = list(self.boot_ports())
        return keys[0 if self.port_config else next(chosen, 0)] if keys else None

    def boot_volume(self) -> BlockDevice | None:
        """Return the device that the server boots from, if Nova makes a volume for it."""
        device = self.boot_device()
        return device if device and device.source != "volume" and self.boots_from_volume() else None

    def boots_from_volume(self) -> bool:
        device = self.boot_device()
        return device is not None and device.destination_type != "local"

    def boot_device(self) -> BlockDevice | None:
        for number, device in enumerate(self.block_devices or ()):
            if device.boot_index == 0 or (number, device.boot_index) == (0, None):
                return device
        return None

    def _key(self, role: str, number: int, entry: PortEntry | VolumeEntry) -> str:
        """Return the key of a port or a volume. Markers store a digest of it."""
        label = entry.key or entry.name
        return f"{self.name}/{role}/{f'={label}' if label else number}"

    def exclusive_claims(self) -> Iterator[str]:
        """Describe each address, port and volume that no other instance can have as well."""
        for _, port in self.ports().values():
            yield from (
                f"the address {ip.ip_address}" for ip in port.fixed_ips or () if ip.ip_address
            )
            yield from [f"the MAC address {port.mac_address}"] if port.mac_address else []
            yield from [f"the port {port.port}"] if port.port else []
        for _, entry in self.volumes().values():
            yield from [f"the volume {entry.volume}"] if entry.volume else []
        for device in self.block_devices or ():
            if device.source == "volume" and not device.multiattach:
                yield f"the volume {device.volume or device.uuid}"
        if self.import_id:
            yield f"the server {self.import_id}"
        if self.floating_ip and self.floating_ip.address:
            yield f"the address {self.floating_ip.address}"

    def mistakes(self) -> Iterator[str]:
        """Describe each mistake that shows only once the shared fields have been merged in."""
        if not (self.flavor_name or self.flavor_id):
            yield "needs a flavorName or flavorId"
        if not (self.image_name or self.image_id or self.image or self.block_devices):
            yield "needs an image or blockDevices"
        if self.floating_ip and not self.boot_ports():
            yield "needs a port for its floatingIP"
        if self.network_mode and self.boot_ports():
            yield "cannot have both ports and a networkMode"
        if self.server_group and any(hint.group for hint in self.scheduler_hints or ()):
            yield "cannot have both a serverGroup and a group in its schedulerHints"
        listed = [*(self.port_config or self.networks or ()), *(self.secondary_port_config or ())]
        if len(self.ports()) < len(listed) or len(self.volumes()) < len(
            self.data_volumes_config or ()
        ):
            yield "has two ports or volumes of one name or key"


class InstanceSetSpec(OpenStackSpec):
    shared_config: ServerConfig = Field(default_factory=ServerConfig)
    """Every instance gets these settings, unless its own entry replaces them."""
    instance_config: Annotated[list[InstanceConfig], *keyed_by("name")] = Field(max_length=100)
    """The set has one server for each entry. A field of an entry replaces the whole of the same
    field in `sharedConfig`.
    """
    sleep: Sleep | None = None
    """If this is set, the annotation `ebbtide.io/power` puts the running servers to sleep, by
    stopping or by shelving them.
    """
    data_volume_deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """This says whether a data volume is retained or deleted when the set, its instance or its
    entry is deleted.
    """
    max_unavailable: int = Field(default=1, ge=1, le=100)
    """A resize or a replacement waits while this many instances are out of service."""

    def instances(self) -> list[InstanceConfig]:
        """Return the entry of each instance, with the shared fields merged in."""
        return [self.merged(entry) for entry in self.instance_config]

    def merged(self, entry: InstanceConfig) -> InstanceConfig:
        own = set(entry.model_fields_set)
        own.update(name for group in _ALTERNATIVES if own.intersection(group) for name in group)
        return entry.model_copy(
            update={name: value for name, value in self.shared_config if name not in own}
        )

    @model_validator(mode="after")
    def _instances_are_whole_and_distinct(self) -> Self:
        instances = self.instances()
        for instance in instances:
            for fault in instance.mistakes():
                raise ValueError(f"the instance {instance.name} {fault}")
        claims = Counter(thing for instance in instances for thing in instance.exclusive_claims())
        if shared := [thing for thing, count in claims.items() if count > 1]:
            raise ValueError(f"{listing(shared)} would be used more than once")
        return self


class InstanceStatus(StatusModel):
    name: str
    """This is the instance's name in the spec."""
    id: str | None = None
    """This is the server's ID in Nova."""
    state: str | None = None
    """This is the server's status in Nova."""
    problem: str = ""
    """This says why the instance does not match the spec."""
    flavor: str | None = None
    """This is the name of the server's flavor."""
    image: str | None = None
    """The server was made from the image with this ID."""
    address: str | None = None
    """Load balancers reach the server at this address."""
    subnet_id: str | None = None
    """The server's `address` is on the subnet with this ID."""
    addresses: list[str] = Field(default_factory=list)
    """These are all of the server's fixed addresses."""
    floating_ip: str | None = Field(default=None, alias="floatingIP")
    """This is the address of the server's floating IP."""
    ports: list[str] = Field(default_factory=list)
    """The ports with these IDs are attached to the server."""
    volumes: list[str] = Field(default_factory=list)
    """The volumes with these IDs are attached to the server."""
    tags: list[str] = Field(default_factory=list)
    """These are the server's tags, without Ebbtide's own."""
    metadata: dict[str, str] = Field(default_factory=dict)
    """This is the server's metadata, without Ebbtide's own keys."""


class InstanceSetStatus(OpenStackStatus):
    instances: list[InstanceStatus] = Field(default_factory=list)
    """This reports on each instance, in the order of the spec."""
    ready_instances: str | None = None
    """This says how many of the instances match the spec, such as `2/3`."""
    retained_volumes: list[str] = Field(default_factory=list)
    """The data volumes with these IDs have been retained, though the spec no longer has them."""
    updating: list[str] = Field(default_factory=list)
    """These instances are not ready yet. Either a change took them out of service, or a rename
    added them.
    """
    leaving: list[str] = Field(default_factory=list)
    """These old instances of a rename are waiting to be deleted. An edit that removes some
    instances and adds others counts as a rename."""
    applied_generation: int | None = None
    """This is the last generation of the spec that has reached every instance."""
    power: str | None = None
    """This repeats the annotation `ebbtide.io/power`, once every server has done as it says."""

    def visible_to_referrers(self) -> object:
        instances = [(i.name, i.state, i.address, i.subnet_id) for i in self.instances]
        return instances, self.leaving


class InstanceSet(OpenStackResource):
    """An InstanceSet is a set of Nova servers, with their ports, volumes and floating IPs."""

    resource = openstack_resource("InstanceSet", "instancesets")
    annotations = (*OpenStackResource.annotations, POWER, WAKE_ORDER, ALLOW_DATA_LOSS)
    columns = columns(
        Column("Instances", ".status.readyInstances"),
        Column("Asleep", '.status.conditions[?(@.type=="Asleep")].status'),
    )

    spec: InstanceSetSpec
    """The spec describes the set's servers."""
    status: InstanceSetStatus = Field(default_factory=InstanceSetStatus)
    """The status reports what the operator last saw."""
