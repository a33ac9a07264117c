"""One instance of a set: its server, and all that is attached to it."""

from contextlib import suppress
from functools import partial
from math import inf

from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Stalled
from ebbtide.reconcilers.openstack.api.common import Reference
from ebbtide.reconcilers.openstack.api.instance_set import InstanceConfig, InstanceStatus, Sleep
from ebbtide.reconcilers.openstack.engine.context import CloudWorking, Queued
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.manager import ResourceManager
from ebbtide.reconcilers.openstack.kinds.instance_set import power_states, renames, server_bodies
from ebbtide.reconcilers.openstack.kinds.instance_set.power_states import PowerAction
from ebbtide.reconcilers.openstack.kinds.instance_set.rollout import Rollout
from ebbtide.reconcilers.openstack.kinds.instance_set.shelving import ShelvingConsent
from ebbtide.reconcilers.openstack.kinds.port import ensure_floating_ip, ensure_port
from ebbtide.reconcilers.openstack.kinds.volume import ensure_volume
from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.markers import OWN_KEYS
from ebbtide.reconcilers.openstack.resources.neutron import FLOATING_IP, PORT
from ebbtide.reconcilers.openstack.resources.nova import IMAGE, SERVER, SLEPT
from ebbtide.watchers.resources import Json


class Instance:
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
        """`sleep` is given only while the set should be asleep."""
        self.name = config.name
        self._config = config
        self._server = server
        self._resources = resources
        self._look_up = look_up
        self._ctx = resources.ctx
        self._sleep = sleep
        self._rollout = rollout
        self._shelving = shelving
        self._before_outage = partial(rollout.begin, config.name)
        self._access_port: Json | None = None
        self.problem = ""
        #: Whether the whole spec has reached it. It waits while the server sleeps.
        self.is_up_to_date = False
        #: Whether sleep has nothing more to do with it for now.
        self.has_reached_power_state = self._server is None

    async def apply(self) -> None:
        try:
            with self._resources.translating("Cannot read the cloud"):
                await self._apply()
        except NotReady as outcome:
            self.problem = outcome.message
            raise
        finally:
            # Its power state holds up no other instance, but a change that sleep cut short does.
            if self.is_up_to_date:
                self._rollout.finish(self.name)

    async def follow_power(self) -> None:
        """Let the old server of a renamed instance sleep and wake, and change nothing else."""
        if self._server and not SERVER.fault(self._server):
            await self._follow_power(self._server)
        else:
            self.has_reached_power_state = True

    async def _apply(self) -> None:
        server = self._server
        if server and SERVER.fault(server):
            self.has_reached_power_state = (
                self._sleep is not None or SLEPT not in server["metadata"]
            )
            await self._build()
        elif server and (SLEPT in server["metadata"] or server["status"] in power_states.SHELVED):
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
                # What is stuck must not keep it running all night.
                self.has_reached_power_state = self.has_reached_power_state or server is None
                if server:
                    with suppress(NotReady):
                        await self._follow_power(server)
                raise
            assert server is not None
            await self._follow_power(server)

    async def _build(self) -> None:
        config, resources = self._config, self._resources
        # Side by side, so that a volume which cannot be had does not keep it from booting.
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
        """Returns it, and then its ports."""
        config, ports = self._config, {}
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
        creation_fields = partial(server_bodies.at_creation, config, first, self._look_up)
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
        """Before any is made, as a new one may want the same address."""
        kept = [
            self._resources.owned.get(PORT, key)
            for key, (_, e) in self._config.ports().items()
            if not e.port
        ]
        dropped = [
            port
            for port in self._resources.owned.of_type(PORT)
            if port not in kept and server["id"] in PORT.users(port)
        ]
        renames.check_ports(self._config, dropped, self._resources)
        if dropped and not SERVER.fault(server):
            await self._before_outage()
            await self._begin(server, SERVER.detachment(server, PORT, dropped[0]["id"]))

    async def _ensure_volumes(self) -> list[Json]:
        return await self._resources.gather(
            self._existing(VOLUME, entry.volume)
            if entry.volume
            else ensure_volume(
                entry, key, name, self._resources, self._look_up, self._before_outage
            )
            for key, (name, entry) in self._config.volumes().items()
        )

    async def _existing(self, type_: ResourceType, reference: Reference) -> Json:
        id_ = await self._look_up.reference(type_, reference)
        listed = {raw["id"]: raw for raw in self._resources.owned.listed(type_)}
        with self._resources.translating(f"Cannot read the {type_.name} {id_}"):
            return listed.get(id_) or await self._resources.reader.read(type_, id_)

    async def _resize(self, server: Json) -> None:
        config = self._config
        if server["status"] == "VERIFY_RESIZE":
            if config.vendor_options and config.vendor_options.ignore_resize_confirmation:
                message = f"The resize of {config.name} has yet to be confirmed."
                raise self._ctx.waiting("ResizePending", message, age=inf)
            await self._begin(
                server, SERVER.action("confirm the resize of", server, "confirmResize")
            )
        # A server shows its flavor's name, and no ID.
        if config.flavor_name != server["flavor"]["original_name"]:
            flavor = await self._look_up.flavor(config.flavor_id, config.flavor_name)
            if flavor["name"] != server["flavor"]["original_name"]:
                await self._before_outage()
                await self._begin(
                    server, SERVER.action("resize", server, "resize", {"flavorRef": flavor["id"]})
                )

    async def _attach(self, server: Json, ports: list[Json], volumes: list[Json]) -> None:
        resources = self._resources
        wanted = {raw["id"] for raw in (*ports, *volumes)}
        ours = {raw["id"] for type_ in (PORT, VOLUME) for raw in resources.owned.of_type(type_)}
        recorded = set(resources.owned.record(SERVER, server).attached)
        attached = {
            raw["id"]: type_
            for type_ in (PORT, VOLUME)
            for raw in attached_to(server, type_, resources)
        }
        resources.owned.remember(
            SERVER, server, attached=sorted((wanted | (recorded & attached.keys())) - ours)
        )
        for id_ in sorted((attached.keys() & (ours | recorded)) - wanted):
            is_swap = attached[id_] is VOLUME and any(
                v["id"] in ours - attached.keys() for v in volumes
            )
            if is_swap and id_ in ours and (how := self._ctx.lacks_consent("swap", id_)):
                message = f"A new, empty volume would take the place of {id_} on {server['name']}."
                raise Stalled("ConsentRequired", f"{message} Is it only renamed? Undo that. {how}")
            await self._before_outage()
            await self._begin(server, SERVER.detachment(server, attached[id_], id_))
        for type_, raw in [*((PORT, raw) for raw in ports), *((VOLUME, raw) for raw in volumes)]:
            if raw["id"] in attached:
                continue
            if raw["id"] in SERVER.volumes(server) or type_.busy(raw):
                raise self._ctx.progress(
                    "InProgress", f"Waiting for {type_.describe(raw)} to attach."
                )
            if not raw.get("multiattach"):
                resources.wait_if_used(type_, raw)
            await self._ctx.patch_status()  # What is not recorded could never be detached.
            await self._begin(server, SERVER.attachment(server, type_, raw))

    async def _grow_boot_volume(self, server: Json) -> None:
        """Nova made it, so it has no marker. It is ours as a part of the server."""
        resources, device = self._resources, self._config.boot_volume()
        if not (device and device.volume_size):
            return
        # While a set is being built, reading its volumes on each poll would only slow the cloud.
        if resources.owned.is_from_current_request(SERVER, server) and any(
            s["status"] == "BUILD" for s in resources.owned.of_type(SERVER)
        ):
            return
        volumes = await resources.reader.find_attached(VOLUME)
        disks = [
            raw
            for raw in volumes
            if server["id"] in VOLUME.users(raw) and raw["bootable"] == "true"
        ]
        disk = min(disks, key=lambda raw: raw["attachments"][0]["device"] or "~", default=None)
        if disk and disk["size"] != device.volume_size:
            resources.wait_if_busy(VOLUME, disk)
            await resources.send_all(SERVER, server, VOLUME.growth(device.volume_size, disk))

    async def _follow_power(self, server: Json) -> None:
        is_marked_asleep = SLEPT in server["metadata"]
        is_sleeps_doing = is_marked_asleep or self._sleep is not None
        self.has_reached_power_state = not is_sleeps_doing
        try:
            self._resources.wait_if_busy(SERVER, server)
            action = power_states.next_action(
                server["status"],
                wanted=self._config.power_state,
                sleep=self._sleep,
                is_marked_asleep=is_marked_asleep,
            )
            if action is PowerAction.WAIT:
                raise self._ctx.progress(
                    "InProgress", f"The server {self._config.name} is {server['status']}."
                )
            if action is PowerAction.SHELVE or (
                action is PowerAction.MARK and self._sleep == "Shelve"
            ):
                self._shelving.check(self.name)
            if action:
                await self._begin(server, _power_request(server, action))
            self.has_reached_power_state = True
        except CloudWorking as progress:
            if not is_sleeps_doing:
                raise
            self._ctx.requeue_after(
                progress.after or 0
            )  # On its way to sleep or back, it stays Ready.

    async def _begin(self, server: Json, request: CloudRequest) -> None:
        await self._resources.begin(SERVER, server, request)

    def status(self) -> InstanceStatus:
        config, resources, server = self._config, self._resources, self._server
        if server is None:
            return InstanceStatus(name=config.name, problem=self.problem)
        ports = attached_to(server, PORT, resources)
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
            image=server["metadata"].get(IMAGE),
            address=first.get("ip_address"),
            subnet_id=first.get("subnet_id"),
            addresses=sorted(ip["ip_address"] for ip in addresses),
            floating_ip=floating.get("floating_ip_address"),
            ports=[port["id"] for port in ports],
            volumes=sorted(SERVER.volumes(server)),
            tags=sorted(tag for tag in server["tags"] if not tag.startswith("ebbtide-")),
            metadata={k: v for k, v in server["metadata"].items() if not k.startswith(OWN_KEYS)},
        )


def attached_to(server: Json, type_: ResourceType, resources: ResourceManager) -> list[Json]:
    found = (raw for raw in resources.owned.listed(type_) if server["id"] in type_.users(raw))
    return sorted(found, key=lambda raw: (raw["created_at"], raw["name"] or "", raw["id"]))


def _power_request(server: Json, action: PowerAction) -> CloudRequest:
    if action is PowerAction.MARK:
        return SERVER.request(
            "mark", "POST", server, "metadata", body={"metadata": {SLEPT: "true"}}
        )
    if action is PowerAction.UNMARK:
        return SERVER.request("unmark", "DELETE", server, "metadata", SLEPT)
    return SERVER.action(action.name.lower(), server, action.value)
