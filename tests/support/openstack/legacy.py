"""This module builds a project as another tool would, and takes a snapshot of it."""

import json
import re

from tests.support.openstack.project import FOUNDATIONS, LISTS
from tests.support.openstack.team import public_key
from tests.support.waiting import eventually

_MARKS = re.compile(r" ?\[ebbtide\.io:1 [^]]*\]|ebbtide-[0-9a-f]{16}")
_TIMES = ("updated", "updated_at", "revision_number")


async def build(project):
    """Make one resource of every type, with the blanks and the repeated names that tools leave."""

    async def neutron(kind, **fields):
        return await project.create("network", f"/{kind.replace('_', '-')}s", kind, **fields)

    network = await neutron("network", name="Shop net", description="made by hand", mtu=1400)
    on_it = {"network_id": network}
    v4 = await neutron(
        "subnet",
        cidr="10.40.0.0/24",
        ip_version=4,
        dns_nameservers=["10.0.0.2", "10.0.0.1"],
        **on_it,
    )
    slaac = {"ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"}
    await neutron("subnet", name="v6", cidr="fd00:40::/64", ip_version=6, **slaac, **on_it)
    [public] = await project.list("network", "/networks", name="public")
    router = await neutron("router", external_gateway_info={"network_id": public["id"]})
    await project.put("network", f"/routers/{router}/add_router_interface", {"subnet_id": v4})

    groups = [await neutron("security_group", name="web") for _ in range(2)]
    for group, remote in groups, groups[::-1]:
        rule = {"direction": "ingress", "protocol": "tcp", "remote_group_id": remote}
        await neutron("security_group_rule", security_group_id=group, **rule)
    pairs = [{"ip_address": "10.40.0.200"}]
    port = await neutron("port", security_groups=groups[:1], allowed_address_pairs=pairs, **on_it)
    await neutron("floatingip", floating_network_id=public["id"], port_id=port, description="shop")
    await neutron("port", name="spare", **on_it)

    key = {"name": "deploy key", "public_key": f"{public_key()} ci\n"}
    await project.post("compute", "/os-keypairs", {"keypair": key})
    apart = await project.create(
        "compute", "/os-server-groups", "server_group", name="apart", policy="soft-anti-affinity"
    )
    volumes = [
        await project.create("block-storage", "/volumes", "volume", name=name, size=1)
        for name in ("data", "data", None)
    ]
    await _boot(project, [{"uuid": network}, {"port": port}], apart, volumes[:2])
    await _balance(project, v4)


async def _boot(project, networks, group, volumes):
    [image] = await project.list("image", "/images", name="Ubuntu-Server-24.04-LTS-20260101")
    [flavor] = [f for f in await project.list("compute", "/flavors") if f["name"] == "d1.ram1cpu1"]
    root = {"source_type": "image", "uuid": image["id"], "volume_size": 2, "boot_index": 0}
    disks = [root | {"delete_on_termination": True}]
    disks += [{"source_type": "volume", "uuid": id_} for id_ in volumes]
    server = {
        "name": "shop_1",
        "flavorRef": flavor["id"],
        "key_name": "deploy key",
        "networks": networks,
        "block_device_mapping_v2": [disk | {"destination_type": "volume"} for disk in disks],
        "metadata": {"team": "shop"},
        "tags": ["old"],
    }

    async def states(what):
        return {raw["status"] for raw in await project.all(what)}

    await eventually(lambda: states("volumes"), {"available"}, timeout=300)
    await project.post(
        "compute", "/servers", {"server": server, "os:scheduler_hints": {"group": group}}
    )
    await eventually(lambda: states("servers"), {"ACTIVE"}, timeout=300)


async def _balance(project, subnet):
    monitor = {"type": "TCP", "delay": 5, "timeout": 3, "max_retries": 2, "tags": ["probe"]}
    pool = {
        "name": "web",
        "protocol": "TCP",
        "lb_algorithm": "ROUND_ROBIN",
        "healthmonitor": monitor,
        "members": [{"address": "10.40.0.50", "protocol_port": 8080, "weight": 3}],
    }
    listener = {"protocol": "TCP", "protocol_port": 80, "default_pool": pool}
    fields = {"name": "shop", "vip_subnet_id": subnet, "listeners": [listener]}
    await project.create("load-balancer", "/lbaas/loadbalancers", "loadbalancer", **fields)
    await until_settled(project)


async def until_settled(project):
    async def states():
        return {raw["provisioning_status"] for raw in await project.all("balancers")} - {"ACTIVE"}

    await eventually(states, set(), timeout=300)


async def snapshot(project, *, markers=True):
    """Return every field of every resource, apart from the times of the last updates."""

    def cleaned(node):
        if isinstance(node, dict):
            return {
                key: cleaned(value)
                for key, value in node.items()
                if key not in _TIMES and (markers or not key.startswith("ebbtide.io:"))
            }
        if isinstance(node, list):
            return sorted(filter(None, map(cleaned, node)), key=json.dumps)
        return _MARKS.sub("", node) if isinstance(node, str) and not markers else node

    await until_settled(project)
    found = {what: await project.all(what) for what in LISTS | FOUNDATIONS}
    return cleaned(found | {"members": await project.members()})
