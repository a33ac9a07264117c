"""The model of an InstanceSet."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ebbtide.reconcilers.framework.api.models import Column, Model, StatusModel, keyed_by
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
    Reference,
    SecretKey,
    Tags,
    Text,
    columns,
    openstack_resource,
)
from ebbtide.reconcilers.openstack.api.port import PortConfig
from ebbtide.reconcilers.openstack.api.volume import VolumeConfig
from ebbtide.reconcilers.openstack.resources.base import omit_none
from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS, POWER

PowerState = Literal["active", "shutoff", "paused", "shelved_offloaded"]
Sleep = Literal["Stop", "Shelve"]

#: Nova's limit on what it is sent, which is base64.
LARGEST_USER_DATA = 65_535 // 4 * 3

#: An entry that gives one of a group replaces whichever of them is shared.
_ALTERNATIVES = (
    ("flavor_name", "flavor_id"),
    ("image_name", "image_id", "image"),
    ("user_data", "user_data_from"),
    ("admin_pass", "admin_pass_from"),
    ("availability_zone", "availability_zone_hints"),
)


class PortEntry(PortConfig):
    exactly_one = (("network_id", "network", "port"),)

    port: Reference | None = None
    """A port that exists, such as a Port's. It is attached as it is."""

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.port and len(self.model_fields_set) > 1:
            raise ValueError("port takes no other field")
        return self


class VolumeEntry(VolumeConfig):
    exactly_one = (("size", "volume"),)

    volume: Reference | None = None
    """A volume that exists, such as a Volume's. It is attached as it is."""

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.volume and len(self.model_fields_set) > 1:
            raise ValueError("volume takes no other field")
        return self


class NetworkEntry(Model):
    exactly_one = (("uuid", "name", "port"),)

    uuid: Id | None = None
    """The network."""
    name: Text | None = None
    """The same, by name."""
    port: Id | None = None
    """A port that exists."""
    fixed_ip_v4: Address | None = None
    """By default a free one."""
    fixed_ip_v6: Address | None = None
    """By default a free one."""
    mac: Mac | None = None
    """By default Neutron chooses."""
    access_network: bool | None = None
    """Whether the instance is reached through this one, and not the first."""

    def as_port(self) -> PortEntry:
        if self.port:
            return PortEntry(port=Reference(id=self.port))
        addresses = [{"ipAddress": each} for each in (self.fixed_ip_v4, self.fixed_ip_v6) if each]
        network = omit_none(id=self.uuid, name=self.name)
        return PortEntry.model_validate(
            {"network": network, "fixedIps": addresses or None, "macAddress": self.mac}
        )


class BlockDevice(Model):
    at_most_one = (("uuid", "image", "volume"),)

    source_type: Literal["image", "volume", "snapshot", "blank"] | None = None
    """It follows from `image` or `volume`."""
    uuid: Id | None = None
    """The ID of the source."""
    image: ImageLookup | None = None
    """An image, by look-up."""
    volume: Reference | None = None
    """A volume that exists, such as a Volume's."""
    destination_type: Literal["volume", "local"] | None = None
    """By default volume."""
    volume_size: int | None = Field(default=None, ge=1)
    """In GiB. That of the boot volume can grow."""
    volume_type: Text | None = None
    """Of a volume that is made."""
    boot_index: int | None = Field(default=None, ge=-1)
    """By default 0 for the first device, and -1, not bootable, for the others."""
    delete_on_termination: bool | None = None
    """Whether the volume goes with the server. By default false."""
    device_type: Text | None = None
    """Such as `disk` or `cdrom`."""
    disk_bus: Text | None = None
    """Such as `virtio` or `scsi`."""
    guest_format: Text | None = None
    """For a blank, local device."""
    multiattach: bool | None = None
    """Whether several instances may name this one volume. Its type must allow that."""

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
    """A server group."""
    same_hosts: list[Id] | None = Field(default=None, max_length=50)
    """On the host of these servers."""
    different_hosts: list[Id] | None = Field(default=None, max_length=50)
    """Not on the host of these servers."""
    queries: list[Text] | None = Field(default=None, max_length=50)
    """For the JSON filter: an operator, a variable and a value."""
    target_cell: Text | None = None
    """In this cell."""
    different_cells: list[Text] | None = Field(default=None, max_length=50)
    """Not in these cells."""
    build_near_host_ip: Annotated[str, Field(max_length=49)] | None = None
    """On a host in this CIDR."""
    additional_properties: dict[str, Text] | None = Field(default=None, max_length=50)
    """Any other hints."""


class VendorOptions(Model):
    ignore_resize_confirmation: bool | None = None
    """For a cloud that confirms a resize by itself."""
    detach_ports_before_destroy: bool | None = None
    """For a cloud that would delete them with the server."""


class ServerConfig(Model):
    """No field has a default here, or an entry's default would replace the shared value."""

    at_most_one = _ALTERNATIVES

    flavor_name: Text | None = None
    """A change resizes the server, which reboots it."""
    flavor_id: Id | None = None
    """The same, by ID."""
    image_name: Text | None = None
    """For a server that does not boot from a block device."""
    image_id: Id | None = None
    """The same, by ID."""
    image: ImageLookup | None = None
    """The same, by look-up."""
    block_devices: list[BlockDevice] | None = Field(default=None, max_length=16)
    """The disks that it is made with."""
    port_config: list[PortEntry] | None = Field(default=None, max_length=16)
    """The ports that it boots with. They replace `networks`."""
    secondary_port_config: list[PortEntry] | None = Field(default=None, max_length=16)
    """The ports that are attached once it has booted."""
    data_volumes_config: list[VolumeEntry] | None = Field(default=None, max_length=16)
    """The volumes that are attached once it has booted. Name them, or they go by position."""
    networks: list[NetworkEntry] | None = Field(default=None, max_length=16)
    """A shorter form of `portConfig`."""
    network_mode: Literal["auto", "none"] | None = None
    """For a server with no ports. By default auto."""
    security_groups: list[Reference] | None = Field(default=None, max_length=32)
    """For each of its own ports that names none."""
    floating_ip: FloatingIp | None = Field(default=None, alias="floatingIP")
    """A floating IP that leads to its first port."""
    key_pair: Text | None = None
    """The name of one that the credentials' user has."""
    user_data: str | None = Field(default=None, max_length=LARGEST_USER_DATA)
    """As it is, not in base64."""
    user_data_from: SecretKey | None = None
    """The same, from a Secret, which is read only when a server is made."""
    config_drive: bool | None = None
    """Whether it gets its metadata on a disk too."""
    metadata: Metadata | None = None
    """An entry's replaces the shared one whole."""
    tags: Tags | None = None
    """Ebbtide adds one of its own."""
    admin_pass: Text | None = None
    """Set at its creation."""
    admin_pass_from: SecretKey | None = None
    """The same, from a Secret."""
    availability_zone: Text | None = None
    """Its zone."""
    availability_zone_hints: Text | None = None
    """The same, but a change of it leaves servers where they are."""
    hypervisor_hostname: Text | None = None
    """For administrators."""
    scheduler_hints: list[SchedulerHint] | None = Field(default=None, max_length=8)
    """Where it is placed."""
    power_state: PowerState | None = None
    """It is enforced. Without it a server starts active, and stays as its owner leaves it."""
    stop_before_destroy: bool | None = None
    """Whether it is shut down before it is deleted."""
    force_delete: bool | None = None
    """Whether to skip the cloud's soft deletion."""
    vendor_options: VendorOptions | None = None
    """For clouds that behave differently."""


class InstanceConfig(ServerConfig):
    name: str = Field(min_length=1, max_length=200)
    """The server's name. A new name means a new server, so a change waits for consent."""

    def boot_ports(self) -> dict[str, tuple[str, PortEntry]]:
        """By key, each with its default name."""
        entries = self.port_config or [network.as_port() for network in self.networks or ()]
        return {
            self._key("port", n, e): (f"{self.name}-port-{n}", e) for n, e in enumerate(entries)
        }

    def ports(self) -> dict[str, tuple[str, PortEntry]]:
        entries = enumerate(self.secondary_port_config or ())
        later = {
            self._key("secondary", n, e): (f"{self.name}-secondary-port-{n}", e) for n, e in entries
        }
        return self.boot_ports() | later

    def volumes(self) -> dict[str, tuple[str, VolumeEntry]]:
        entries = enumerate(self.data_volumes_config or ())
        return {self._key("volume", n, e): (f"{self.name}-dataVolume-{n}", e) for n, e in entries}

    def access_port(self) -> str | None:
        chosen = (n for n, each in enumerate(self.networks or ()) if each.access_network)
        keys = list(self.boot_ports())
        return keys[0 if self.port_config else next(chosen, 0)] if keys else None

    def boot_volume(self) -> BlockDevice | None:
        """The device that Nova makes a volume for, and boots from."""
        for number, device in enumerate(self.block_devices or ()):
            if device.boot_index == 0 or (number, device.boot_index) == (0, None):
                is_made = device.source != "volume" and device.destination_type != "local"
                return device if is_made else None
        return None

    def _key(self, role: str, number: int, entry: PortEntry | VolumeEntry) -> str:
        return f"{self.name}/{role}/{f'={entry.name}' if entry.name else number}"

    def exclusive_claims(self) -> Iterator[str]:
        """What no other instance can have too."""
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
        if self.floating_ip and self.floating_ip.address:
            yield f"the address {self.floating_ip.address}"

    def mistakes(self) -> Iterator[str]:
        if not (self.flavor_name or self.flavor_id):
            yield "needs a flavorName or flavorId"
        if not (self.image_name or self.image_id or self.image or self.block_devices):
            yield "needs an image or blockDevices"
        if self.floating_ip and not self.boot_ports():
            yield "needs a port for its floatingIP"
        if self.network_mode and self.boot_ports():
            yield "cannot have both ports and a networkMode"
        listed = [*(self.port_config or self.networks or ()), *(self.secondary_port_config or ())]
        if len(self.ports()) < len(listed) or len(self.volumes()) < len(
            self.data_volumes_config or ()
        ):
            yield "has two ports or volumes of one name"


class InstanceSetSpec(OpenStackSpec):
    shared_config: ServerConfig = Field(default_factory=ServerConfig)
    """For every instance."""
    instance_config: Annotated[list[InstanceConfig], *keyed_by("name")] = Field(max_length=100)
    """One entry for each server. A field here replaces the shared one whole."""
    sleep: Sleep | None = None
    """Lets the annotation `ebbtide.io/power` put its running servers to sleep, in this way."""
    data_volume_deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """What becomes of a data volume when the set, its instance or its entry is deleted."""
    max_unavailable: int = Field(default=1, ge=1, le=100)
    """How many instances may be out of service before a resize or replacement has to wait."""

    def instances(self) -> list[InstanceConfig]:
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
    """As in the spec."""
    id: str | None = None
    """The server's ID."""
    state: str | None = None
    """Its status in Nova."""
    problem: str = ""
    """Why it is not as the spec says."""
    flavor: str | None = None
    """The name of its flavor."""
    image: str | None = None
    """The ID of the image that it was made from."""
    address: str | None = None
    """The address that load balancers use."""
    subnet_id: str | None = None
    """The subnet of that address."""
    addresses: list[str] = Field(default_factory=list)
    """All of its fixed addresses."""
    floating_ip: str | None = Field(default=None, alias="floatingIP")
    """Its floating IP."""
    ports: list[str] = Field(default_factory=list)
    """The IDs of the ports that are attached."""
    volumes: list[str] = Field(default_factory=list)
    """The IDs of the volumes that are attached."""
    tags: list[str] = Field(default_factory=list)
    """Without Ebbtide's own."""
    metadata: dict[str, str] = Field(default_factory=dict)
    """Without Ebbtide's own."""


class InstanceSetStatus(OpenStackStatus):
    instances: list[InstanceStatus] = Field(default_factory=list)
    """In the order of the spec."""
    ready_instances: str | None = None
    """How many are as the spec says, such as `2/3`."""
    retained_volumes: list[str] = Field(default_factory=list)
    """The IDs of data volumes that the spec no longer has."""
    updating: list[str] = Field(default_factory=list)
    """The instances that a change took out of service or a rename added, and are not yet ready."""
    leaving: list[str] = Field(default_factory=list)
    """The instances that an edit removed while it added others, and that are not yet deleted."""
    applied_generation: int | None = None
    """The last generation that reached every instance."""
    power: str | None = None
    """The annotation `ebbtide.io/power`, once every server has done as it says."""

    def visible_to_referrers(self) -> object:
        instances = [(i.name, i.state, i.address, i.subnet_id) for i in self.instances]
        return instances, self.leaving


class InstanceSet(OpenStackResource):
    """Nova servers, with their ports, volumes and floating IPs."""

    resource = openstack_resource("InstanceSet", "instancesets")
    annotations = (*OpenStackResource.annotations, POWER, ALLOW_DATA_LOSS)
    columns = columns(
        Column("Instances", ".status.readyInstances"),
        Column("Asleep", '.status.conditions[?(@.type=="Asleep")].status'),
    )

    spec: InstanceSetSpec
    """Its servers."""
    status: InstanceSetStatus = Field(default_factory=InstanceSetStatus)
    """What the operator last saw."""
