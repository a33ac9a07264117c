"""This module applies a router with its gateway, its interfaces and its routes."""

from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.framework.reconcile import consent
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing
from ebbtide.reconcilers.openstack.api.network import NetworkStatus
from ebbtide.reconcilers.openstack.api.router import (
    Router,
    RouterInterface,
    RouterSpec,
    RouterStatus,
)
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.imports import Import
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import (
    ResourceManager,
    ResourcePlan,
    constant,
)
from ebbtide.reconcilers.openstack.resources.base import omit_none
from ebbtide.reconcilers.openstack.resources.neutron import FLOATING_IP, PORT, ROUTER, SUBNET
from ebbtide.watchers.resources import Json

#: These fields have the same names in the spec and in Neutron.
ROUTER_FIELDS = {"description", "admin_state_up", "tags"}


class RouterKind(OpenStackKind[RouterSpec, RouterStatus]):
    model = Router
    types = (ROUTER,)
    main_type = ROUTER
    referenced_kinds = ("Network",)

    def plan(self, name: str, spec: RouterSpec) -> ResourcePlan:
        return {ROUTER: {"": spec.name or name}}

    def parts(self, spec: RouterSpec) -> dict[str, list[str]]:
        return {
            "interface": [str(each) for each in spec.interfaces],
            "route": [f"{each.destination_cidr} via {each.next_hop}" for each in spec.routes or ()],
        }

    async def include_parts(self, spec: RouterSpec, raw: Json, importing: Import) -> None:
        """Refuse an import that would cut the router off from its external network."""
        if lost := _lost_gateway(raw, await _external_network(spec, importing.look_up)):
            importing.preview.harmful.append(f"make {ROUTER.describe(raw)} lose {lost}")

    async def apply(
        self,
        ctx: OpenStackContext[RouterSpec, RouterStatus],
        resources: ResourceManager,
        look_up: Lookups,
    ) -> str:
        spec = ctx.spec
        router = await _ensure_router(spec, ctx.obj.key.name, resources, look_up)
        ctx.status.external_addresses = _external_addresses(router)

        wanted: set[str] = set()
        unresolved: NotReady | None = None
        for interface in spec.interfaces:
            try:
                wanted.update(await _subnets_of(interface, resources, look_up))
            except NotReady as outcome:  # One missing network must not cut off the others.
                unresolved = unresolved or outcome
        present = await _attached_subnets(router, resources)
        record = resources.owned.record(ROUTER, router)
        record.attached = sorted(wanted | (present & {*record.attached}))
        if missing := sorted(wanted - present):
            await ctx.patch_status()  # An unrecorded interface could never be removed.
            await resources.send_all(
                ROUTER, router, (ROUTER.attachment(router, s) for s in missing)
            )
        if unresolved:
            raise unresolved
        # A route needs the interface that leads to its next hop, and keeps it from being removed.
        if spec.routes is not None:
            routes = [route.body() for route in spec.routes]
            await resources.send_all(ROUTER, router, ROUTER.routes(router, routes))
        dropped = sorted({*record.attached} - wanted)
        if dropped and resources.owned.is_retained(ROUTER, router):
            message = f"The imported router would be detached from the subnet {listing(dropped)}."
            consent.require_approval(
                ctx.obj, ("detach", ctx.obj.generation, sorted(wanted)), message
            )
        await resources.send_all(ROUTER, router, (ROUTER.detachment(router, s) for s in dropped))
        record.attached = sorted(wanted)
        ctx.status.subnets = sorted(wanted | present.difference(dropped))
        # The ID is published only now, because new servers wait for it.
        ctx.status.id = router["id"]
        return f"It is attached to {counted(len(wanted), 'subnet')}."

    async def delete(self, resources: ResourceManager) -> None:
        ctx = resources.ctx
        for router in resources.owned.of_type(ROUTER):
            # This is checked first, so that a router which is still in use keeps all its parts.
            floating = await resources.reader.matching(FLOATING_IP, router_id=router["id"])
            if users := sorted(ctx.with_owner(f["floating_ip_address"], f["id"]) for f in floating):
                message = f"The router serves the floating IP {listing(users, separator=', ')}."
                raise Progressing("InUse", message, after=ctx.slow_poll)
            await resources.send_all(ROUTER, router, ROUTER.routes(router, []))
            for subnet in sorted(await _attached_subnets(router, resources)):
                await resources.send(ROUTER.detachment(router, subnet))
        await super().delete(resources)


async def _ensure_router(
    spec: RouterSpec, name: str, resources: ResourceManager, look_up: Lookups
) -> Json:
    wanted = spec.model_dump(include=ROUTER_FIELDS, exclude_none=True)
    wanted["name"] = resources.owned.name_for(ROUTER, "", spec.name, name)
    network = await _external_network(spec, look_up)
    if network:
        wanted["external_gateway_info"] = omit_none(
            network_id=network, enable_snat=spec.enable_snat
        )
    raw, obj = resources.owned.get(ROUTER, ""), resources.ctx.obj
    lost = raw and resources.owned.is_retained(ROUTER, raw) and _lost_gateway(raw, network)
    if lost and not resources.is_preview:  # An import refuses this in `include_parts`.
        message = f"The imported router would lose {lost}."
        consent.require_approval(obj, ("gateway", obj.generation, network), message)
    zones = constant(omit_none(availability_zone_hints=spec.availability_zone_hints))
    return await resources.ensure(ROUTER, "", wanted, zones)


async def _external_network(spec: RouterSpec, look_up: Lookups) -> str | None:
    lookup = spec.external_network
    return None if lookup is None else await look_up.external_network(lookup)


def _external_addresses(router: Json) -> list[str]:
    gateway = router["external_gateway_info"] or {}
    return sorted(ip["ip_address"] for ip in gateway.get("external_fixed_ips", ()))


def _lost_gateway(router: Json, network: str | None) -> str | None:
    """Describe the gateway that a router would lose by having this external network, or none."""
    gateway = router["external_gateway_info"]
    if gateway and gateway["network_id"] != network:
        return f"its gateway ({listing(_external_addresses(router), separator=', ')})"
    return None


async def _subnets_of(
    interface: RouterInterface, resources: ResourceManager, look_up: Lookups
) -> list[str]:
    """Return the IDs of the subnets that one entry of `interfaces` stands for."""
    network = await look_up.network(None, interface.network)
    if chosen := await look_up.subnet(interface.subnet_id, interface.subnet, network):
        return [chosen]
    subnets = await resources.reader.matching(SUBNET, network_id=network or "")
    owner = look_up.cached_object("Network", interface.network_ref or "")
    if owner and owner.status.id and isinstance(owner.status, NetworkStatus):
        # A Network drops a subnet from its status when it wants to delete it.
        subnets = [raw for raw in subnets if any(raw["id"] == s.id for s in owner.status.subnets)]
    return [raw["id"] for raw in subnets if SUBNET.takes_router(raw)]


async def _attached_subnets(router: Json, resources: ResourceManager) -> set[str]:
    return {*ROUTER.subnets(await resources.reader.matching(PORT, device_id=router["id"]))}


def wait_for_routers(network: str, resources: ResourceManager, look_up: Lookups) -> None:
    """Raise `Progressing` while a Router that names a Network object is first being built.

    A server that boots before its router cannot reach its metadata or a package mirror, and
    cloud-init does not try again.
    """
    ctx = resources.ctx
    for router in look_up.cached_objects("Router"):
        interfaces = router.spec.interfaces if isinstance(router.spec, RouterSpec) else ()
        is_pending = router.status.id is None and not (router.is_deleting or router.import_id)
        if is_pending and any(each.network_ref == network for each in interfaces):
            message = f"The Router {router.key.name} has yet to join the Network {network}."
            age = (ctx.now - router.created).total_seconds()
            raise Progressing("ReferenceNotReady", message, after=ctx.poll(age / 5))
