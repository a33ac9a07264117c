"""This module deletes the resources that a set no longer has, or lets go of imported ones."""

from ebbtide.reconcilers.framework.reconcile import consent
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing
from ebbtide.reconcilers.openstack.api.instance_set import InstanceSetSpec, ServerConfig
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager
from ebbtide.reconcilers.openstack.kinds.instance_set import power_states
from ebbtide.reconcilers.openstack.kinds.instance_set.attachments import attached_to
from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.neutron import FLOATING_IP, PORT
from ebbtide.reconcilers.openstack.resources.nova import ASLEEP_KEY, SERVER
from ebbtide.watchers.resources import Json

#: This has some of a set's resources, by their type.
Resources = dict[ResourceType, list[Json]]


def parts_of(server: Json, among: Resources, resources: ResourceManager) -> Resources:
    """Return those floating IPs, ports and volumes that a server uses."""
    ports = {raw["id"] for raw in attached_to(server, PORT, resources.owned.listed(PORT))}
    return {
        FLOATING_IP: [raw for raw in among[FLOATING_IP] if raw["port_id"] in ports],
        PORT: [raw for raw in among[PORT] if raw["id"] in ports],
        VOLUME: [raw for raw in among[VOLUME] if raw["id"] in SERVER.volumes(server)],
    }


def without(unwanted: Resources, servers: list[Json], resources: ResourceManager) -> Resources:
    """Return the unwanted resources, except these servers and what they use."""
    ids = {server["id"] for server in servers}
    for server in servers:
        parts = parts_of(server, unwanted, resources)
        ids.update(raw["id"] for each in parts.values() for raw in each)
    return {
        type_: [raw for raw in each if raw["id"] not in ids] for type_, each in unwanted.items()
    }


async def remove(
    unwanted: Resources, spec: InstanceSetSpec | None, resources: ResourceManager
) -> None:
    """Remove these resources in order, and raise `NotReady` until that is done."""
    others = without(unwanted, _retained_servers(unwanted, resources), resources)
    await resources.gather([release(unwanted, resources), _delete(others, spec, resources)])


async def release(unwanted: Resources, resources: ResourceManager) -> None:
    """Let go of those servers that were imported and are retained, and of what they use."""
    await resources.gather(
        _release(server, parts_of(server, unwanted, resources), resources)
        for server in _retained_servers(unwanted, resources)
    )


def _retained_servers(unwanted: Resources, resources: ResourceManager) -> list[Json]:
    owned = resources.owned
    return [
        server
        for server in unwanted[SERVER]
        if owned.is_retained(SERVER, server)
        and not (SERVER.is_soft_deleted(server) or owned.record(SERVER, server).doomed)
    ]


async def _release(server: Json, parts: Resources, resources: ResourceManager) -> None:
    """Leave an imported server as it was found: awake, with its parts, and without markers."""
    resources.wait_if_busy(SERVER, server)
    if server.get("locked"):
        message = (
            f"{SERVER.subject(server)} is locked, so its marker cannot be removed. Unlock it, or "
            "delete the set with deletionPolicy Retain to leave the markers."
        )
        raise Progressing("Conflict", message, after=resources.ctx.slow_poll)
    if ASLEEP_KEY in server["metadata"] and not SERVER.fault(server):
        step = power_states.next_action(
            server["status"], wanted=None, sleep=None, is_marked_asleep=True
        )
        if step in (None, power_states.OwnStep.WAIT):
            raise resources.ctx.in_progress(f"{SERVER.subject(server)} is {server['status']}.")
        await resources.start(SERVER, server, power_states.request(server, step))
    if not SERVER.takes_metadata(server):
        message = (
            f"{SERVER.subject(server)} is {server['status']}, so its marker cannot be removed."
        )
        if not resources.ctx.obj.is_deleting:
            raise Progressing(
                "Conflict",
                f"{message} Get it running or stopped. Until then it belongs to the set, and "
                "importedDeletionPolicy Delete would delete it.",
                after=resources.ctx.slow_poll,
            )
        resources.ctx.record_event("MarkersLeft", message, warning=True)
    # The server comes last, because its marker says that its parts are to stay.
    for type_, each in parts.items():
        for raw in each:
            await resources.release(type_, raw)
    if SERVER.takes_metadata(server):
        await resources.release(SERVER, server)


async def _delete(
    unwanted: Resources, spec: InstanceSetSpec | None, resources: ResourceManager
) -> None:
    shared = spec.shared_config if spec else ServerConfig()
    configs = {each.name: each for each in spec.instances()} if spec else {}
    await resources.gather(resources.remove(FLOATING_IP, raw) for raw in unwanted[FLOATING_IP])
    await resources.gather(
        _delete_server(raw, configs.get(raw["name"], shared), resources) for raw in unwanted[SERVER]
    )
    # What is still attached to one of our servers is detached by that instance, once awake.
    servers = {raw["id"] for raw in resources.owned.of_type(SERVER)}
    is_erased = spec is not None and spec.data_volume_deletion_policy == "Delete"
    await resources.gather(
        resources.remove(PORT, raw)
        if type_ is PORT
        else _remove_volume(raw, resources, is_erased=is_erased)
        for type_ in (PORT, VOLUME)
        for raw in unwanted[type_]
        if servers.isdisjoint(type_.users(raw))
    )


async def _remove_volume(volume: Json, resources: ResourceManager, *, is_erased: bool) -> None:
    """Delete a data volume if the spec says so, or let go of an imported one with its set."""
    obj = resources.ctx.obj
    if obj.is_deleting and resources.owned.is_retained(VOLUME, volume):
        await resources.release(VOLUME, volume)
    elif is_erased:
        # An entry that moved up in its list looks like one that was removed.
        if not (obj.is_deleting or VOLUME.busy(volume)):
            message = f"The spec no longer has {VOLUME.describe(volume)}, which would be deleted."
            consent.require_approval(obj, ("delete", volume["id"]), message)
        await resources.delete(VOLUME, volume)


async def _delete_server(server: Json, config: ServerConfig, resources: ResourceManager) -> None:
    """Delete a server, after stopping it or detaching its ports if the spec says so."""
    if not SERVER.busy(server):
        if config.stop_before_destroy and server["status"] == "ACTIVE":
            await resources.start(SERVER, server, SERVER.action("stop", server, "os-stop"))
        detaches = config.vendor_options and config.vendor_options.detach_ports_before_destroy
        if detaches and server["status"] in ("ACTIVE", "SHUTOFF", "PAUSED"):
            for port in attached_to(server, PORT, resources.owned.listed(PORT)):
                await resources.start(SERVER, server, SERVER.detachment(server, PORT, port["id"]))
    if SERVER.is_soft_deleted(server) and not config.force_delete:
        raise Progressing(
            "SoftDeleted",
            f"{SERVER.subject(server)} is deleted, but this cloud keeps it for a while so that it "
            "can be restored, and it holds its ports and volumes until then. To end the wait, set "
            "sharedConfig.forceDelete to true.",
            after=resources.ctx.slow_poll,
        )
    await resources.delete(SERVER, server, _forced(server) if config.force_delete else None)


async def purge_before_recreation(
    server: Json, config: ServerConfig, resources: ResourceManager
) -> None:
    """Raise `NotReady` until the soft-deleted server of an instance has freed its ports."""
    ctx, step = resources.ctx, ("recreate", server["id"])
    if resources.owned.record(SERVER, server).doomed and not consent.is_approved(ctx.obj, step):
        await _delete_server(server, config, resources)
    message = (
        f"{SERVER.subject(server)} was deleted outside Ebbtide. This cloud keeps it for a while, "
        f"so `openstack server restore {server['id']}` brings it back. A new one would start "
        "empty, and approving that deletes the old one for good."
    )
    consent.require_approval(ctx.obj, step, message, reason="ResourceLost", after=ctx.slow_poll)
    await resources.delete(SERVER, server, _forced(server))


def _forced(server: Json) -> CloudRequest:
    return SERVER.action("delete", server, "forceDelete")
