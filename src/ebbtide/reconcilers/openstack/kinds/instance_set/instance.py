"""This module applies one instance of a set: its server, and all that is attached to it."""

from contextlib import suppress
from functools import partial

from ebbtide.reconcilers.framework.reconcile import consent
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing
from ebbtide.reconcilers.openstack.api.common import ResourceReference
from ebbtide.reconcilers.openstack.api.instance_set import InstanceConfig, InstanceStatus
from ebbtide.reconcilers.openstack.engine.context import CloudWorking, Queued
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager
from ebbtide.reconcilers.openstack.kinds.instance_set import (
    power_states,
    removal,
    renames,
    server_bodies,
)
from ebbtide.reconcilers.openstack.kinds.instance_set.attachments import attached_to, root_volume
from ebbtide.reconcilers.openstack.kinds.instance_set.power_states import OwnStep
from ebbtide.reconcilers.openstack.kinds.instance_set.rollout import Rollout
from ebbtide.reconcilers.openstack.kinds.instance_set.shelving import ShelvingConsent
from ebbtide.reconcilers.openstack.kinds.port import ensure_floating_ip, ensure_port
from ebbtide.reconcilers.openstack.kinds.router import wait_for_routers
from ebbtide.reconcilers.openstack.kinds.volume import ensure_volume
from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.neutron import FLOATING_IP, PORT
from ebbtide.reconcilers.openstack.resources.nova import ASLEEP_KEY, IMAGE_KEY, SERVER
from ebbtide.reconcilers.power.drivers.nova import SHELVED, ServerAction, Sleep
from ebbtide.watchers.resources import Json


class Instance:
    """This applies one instance during one reconcile, and remembers how far it got."""

    def __init__(
        self,
        config: InstanceConfig,
        server: Json | None,
        resources: ResourceManager,
        look_up: Lookups,
        *,
        sleep: Sleep | None,
        rollout: Rollout,
        shelving: ShelvingConsent,
    ) -> None:
        """`sleep` is set only while the set should be asleep."""
        self.name = config.name
        self.config = config
        self._server = server
        self._resources = resources
        self._look_up = look_up
        self._ctx = resources.ctx
        self._sleep = sleep
        self._rollout = rollout
        self._shelving = shelving
        self._before_outage = partial(rollout.start, config.name)
        self._access_port: Json | None = None
        self.problem = ""
        #: This is true once the whole spec has reached it. Edits wait while its server sleeps.
        self.is_up_to_date = False
        #: This is true if no step of falling asleep or waking is left for it.
        self.has_reached_power_state = self._server is None

    async def apply(self) -> None:
        """Make the instance match its spec and the power state that is due, or raise `NotReady`."""
        try:
            with self._ctx.translate_errors("Cannot read the cloud"):
                await self._apply()
        except NotReady as outcome:
            self.problem = outcome.message
            raise
        finally:
            # Its power state delays no other instance, but a change that sleep cut short does.
            if self.is_up_to_date:
                self._rollout.finish(self.name)

    async def follow_power(self) -> None:
        """Let a server that the spec does not describe sleep and wake, and change nothing else."""
        if self._server and not SERVER.fault(self._server):
            await self._follow_power(self._server)
        else:
            self.has_reached_power_state = True

    async def _apply(self) -> None:
        server = self._server
        if server and SERVER.is_soft_deleted(server):
            self.has_reached_power_state = True
            await removal.purge_before_recreation(server, self.config, self._resources)
        elif server and SERVER.fault(server):
            self.has_reached_power_state = (
                self._sleep is not None or ASLEEP_KEY not in server["metadata"]
            )
            await self._build()
        elif server and (ASLEEP_KEY in server["metadata"] or server["status"] in SHELVED):
            await self._follow_power(server)
        else:
            self.has_reached_power_state = self._sleep is None
            try:
                await self._build()
            except CloudWorking:
                raise
            except Queued:
                if server:
                    await self._follow_power(server)
                raise
            except NotReady:
                # A change that is stuck must not keep the server running all night.
                self.has_reached_power_state = self.has_reached_power_state or server is None
                if server:
                    with suppress(NotReady):
                        await self._follow_power(server)
                raise
            assert server is not None
            await self._follow_power(server)

    async def _build(self) -> None:
        """Ensure the server, its flavor, its ports, its volumes and its floating IP."""
        config, resources = self.config, self._resources
        # These run side by side, so that a missing volume does not keep the server from booting.
        (server, *ports), volumes = await resources.gather(
            [self._ensure_server(), self._ensure_volumes()]
        )
        await self._resize(server)
        await self._attach(server, ports, volumes)
        await self._grow_boot_volume(server)
        if config.floating_ip and self._access_port:
            await ensure_floating_ip(
                config.floating_ip,
                config.name,
                self._access_port["id"],
                resources,
                self._look_up,
                self._before_outage,
            )
        self.is_up_to_date = True

    async def _ensure_server(self) -> list[Json]:
        """Ensure the ports and then the server. Return the server, followed by its ports."""
        config, ports = self.config, {}
        if self._server:
            self._resources.wait_if_busy(SERVER, self._server)
            await self._drop_old_ports(self._server)
        for key, (name, entry) in config.ports().items():
            if entry.port:
                ports[key] = await self._existing(PORT, entry.port)
            else:
                ports[key] = await ensure_port(
                    entry,
                    key,
                    name,
                    self._resources,
                    self._look_up,
                    config.security_groups,
                    self._before_outage,
                )
        self._access_port = ports.get(config.access_port() or "")
        first = [ports[key]["id"] for key in config.boot_ports()]

        async def creation_fields() -> Json:
            for _, entry in config.boot_ports().values():
                if entry.network and entry.network.ref:
                    wait_for_routers(entry.network.ref, self._resources, self._look_up)
            return await server_bodies.at_creation(config, first, self._look_up)

        devices = config.block_devices or ()
        has_data = any(each.source == "volume" and each.delete_on_termination for each in devices)
        wanted = server_bodies.wanted(config)
        server = await self._resources.ensure(
            SERVER,
            config.name,
            wanted,
            creation_fields,
            has_data=has_data,
            before_outage=self._before_outage,
        )
        return [server, *ports.values()]

    async def _drop_old_ports(self, server: Json) -> None:
        """Detach the ports that the spec no longer has, as a new one may want their address."""
        kept = [
            self._resources.owned.get(PORT, key)
            for key, (_, e) in self.config.ports().items()
            if not e.port
        ]
        dropped = [
            port
            for port in self._resources.owned.of_type(PORT)
            if port not in kept and server["id"] in PORT.users(port)
        ]
        renames.check_ports(self.config, dropped, self._resources)
        for port in dropped:  # Nova deletes a port that it made itself as soon as it is detached.
            self._resources.require_approval_if_retained(PORT, port)
        if dropped and not SERVER.fault(server):
            await self._before_outage()
            await self._start(server, SERVER.detachment(server, PORT, dropped[0]["id"]))

    async def _ensure_volumes(self) -> list[Json]:
        return await self._resources.gather(
            self._existing(VOLUME, entry.volume)
            if entry.volume
            else ensure_volume(
                entry, key, name, self._resources, self._look_up, self._before_outage
            )
            for key, (name, entry) in self.config.volumes().items()
        )

    async def _existing(self, type_: ResourceType, reference: ResourceReference) -> Json:
        """Return a port or a volume that the spec refers to and does not create."""
        id_ = await self._look_up.reference(type_, reference)
        listed = {raw["id"]: raw for raw in self._resources.owned.listed(type_)}
        with self._ctx.translate_errors(f"Cannot read the {type_.name} {id_}"):
            return listed.get(id_) or await self._resources.reader.read(type_, id_)

    async def _resize(self, server: Json) -> None:
        """Start or confirm a resize, if one is needed."""
        config = self.config
        if server["status"] == "VERIFY_RESIZE":
            if config.vendor_options and config.vendor_options.ignore_resize_confirmation:
                message = f"The resize of {config.name} has yet to be confirmed."
                raise Progressing("ResizePending", message, after=self._ctx.slow_poll)
            await self._start(
                server, SERVER.action("confirm the resize of", server, "confirmResize")
            )
        # A server shows its flavor's name, and no ID.
        if config.flavor_name != server["flavor"]["original_name"]:
            flavor = await self._look_up.flavor(config.flavor_id, config.flavor_name)
            if flavor["name"] != server["flavor"]["original_name"]:
                await self._before_outage()
                await self._start(
                    server, SERVER.action("resize", server, "resize", {"flavorRef": flavor["id"]})
                )

    async def _attach(self, server: Json, ports: list[Json], volumes: list[Json]) -> None:
        """Attach these ports and volumes, after detaching those that the spec has dropped."""
        resources = self._resources
        wanted = {raw["id"] for raw in (*ports, *volumes)}
        ours = {raw["id"] for type_ in (PORT, VOLUME) for raw in resources.owned.of_type(type_)}
        record = resources.owned.record(SERVER, server)
        recorded = set(record.attached)
        attached = {
            raw["id"]: type_
            for type_ in (PORT, VOLUME)
            for raw in attached_to(server, type_, resources.owned.listed(type_))
        }
        record.attached = sorted((wanted | (recorded & attached.keys())) - ours)
        for id_ in sorted((attached.keys() & (ours | recorded)) - wanted):
            is_swap = attached[id_] is VOLUME and any(
                v["id"] in ours - attached.keys() for v in volumes
            )
            if is_swap and id_ in ours:
                consent.require_approval(
                    self._ctx.obj,
                    ("swap", id_),
                    f"A new, empty volume would take the place of {id_} on {server['name']}. "
                    "If you only meant to rename it, undo the edit.",
                )
            await self._before_outage()
            await self._start(server, SERVER.detachment(server, attached[id_], id_))
        for type_, raw in [*((PORT, raw) for raw in ports), *((VOLUME, raw) for raw in volumes)]:
            if raw["id"] in attached:
                continue
            if raw["id"] in SERVER.volumes(server) or type_.busy(raw):
                raise self._ctx.in_progress(f"Waiting for {type_.describe(raw)} to attach.")
            if not raw.get("multiattach"):
                resources.wait_if_attached(type_, raw)
            await self._ctx.patch_status()  # An unrecorded attachment could never be undone.
            await self._start(server, SERVER.attachment(server, type_, raw))

    async def _grow_boot_volume(self, server: Json) -> None:
        """Grow the boot volume. Nova made it, so it has no marker and belongs to the server."""
        resources, device = self._resources, self.config.boot_volume()
        if not (device and device.volume_size):
            return
        # While a set is being built, reading its volumes on each poll would only slow the cloud.
        if resources.owned.is_of_this_revision(SERVER, server) and any(
            s["status"] == "BUILD" for s in resources.owned.of_type(SERVER)
        ):
            return
        disk = root_volume(server, await resources.reader.find_attached(VOLUME))
        if disk and disk["size"] != device.volume_size:
            resources.wait_if_busy(VOLUME, disk)
            await resources.send_all(SERVER, server, VOLUME.extension(device.volume_size, disk))

    async def _follow_power(self, server: Json) -> None:
        """Take the next step towards the power state that is due."""
        is_marked_asleep = ASLEEP_KEY in server["metadata"]
        is_for_sleep = is_marked_asleep or self._sleep is not None
        self.has_reached_power_state = not is_for_sleep
        try:
            self._resources.wait_if_busy(SERVER, server)
            action = power_states.next_action(
                server["status"],
                wanted=self.config.power_state,
                sleep=self._sleep,
                is_marked_asleep=is_marked_asleep,
            )
            if action is OwnStep.WAIT:
                raise self._ctx.in_progress(f"The server {self.config.name} is {server['status']}.")
            if action is ServerAction.SHELVE or (
                action is OwnStep.MARK and self._sleep == "Shelve"
            ):
                self._shelving.check(self.name)
            if action:
                await self._start(server, power_states.request(server, action))
            self.has_reached_power_state = True
        except CloudWorking as progress:
            if not is_for_sleep:
                raise
            # The set stays Ready while a server falls asleep or wakes.
            self._ctx.requeue_after(progress.after or 0)

    async def _start(self, server: Json, request: CloudRequest) -> None:
        await self._resources.start(SERVER, server, request)

    def status(self) -> InstanceStatus:
        config, resources, server = self.config, self._resources, self._server
        if server is None:
            return InstanceStatus(name=config.name, problem=self.problem)
        ports = attached_to(server, PORT, resources.owned.listed(PORT))
        addresses = [ip for port in ports for ip in port["fixed_ips"]]
        access = self._access_port or resources.owned.get(PORT, config.access_port() or "")
        first: Json = next(iter(access["fixed_ips"] if access else addresses), {})
        floating = resources.owned.get(FLOATING_IP, config.name) or {}
        return InstanceStatus(
            name=config.name,
            id=server["id"],
            state=server["status"],
            problem=self.problem,
            flavor=server["flavor"].get("original_name"),
            image=server["metadata"].get(IMAGE_KEY),
            address=first.get("ip_address"),
            subnet_id=first.get("subnet_id"),
            addresses=sorted(ip["ip_address"] for ip in addresses),
            floating_ip=floating.get("floating_ip_address"),
            ports=[port["id"] for port in ports],
            volumes=sorted(SERVER.volumes(server)),
            tags=sorted(tag for tag in server["tags"] if not tag.startswith("ebbtide-")),
            metadata=SERVER.without_marker(server)["metadata"],
        )
