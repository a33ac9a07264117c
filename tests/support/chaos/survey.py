"""What a team has, by each server's own account, with nothing that differs by chance."""

import json
import re

from tests.support import objects as o
from tests.support.aws.team import tags
from tests.support.chaos.team import CLUSTERS


async def survey(team, installation):
    found = {
        **await _workloads(team),
        **await _aws(team, installation.cloud),
        **await _openstack(team.project),
        **await _sleep_targets(team),
        **await _cluster_stacks(team, installation.remote),
        **await _addons(team, installation.remote),
    }
    text = json.dumps({what: things for what, things in found.items() if things})
    return json.loads(text.replace(team.ns, "NAMESPACE").replace(team.canary, "CANARY"))


async def _workloads(team):
    found = {}
    for manifest in team.workloads:
        stored = await team.cluster.get(manifest)
        size = stored["spec"].get("replicas", stored["spec"].get("suspend"))
        saved = o.marks_of(stored).keys() & {o.ORIGINAL_REPLICAS, o.ORIGINAL_SUSPEND}
        found[manifest["metadata"]["name"]] = [size, *saved]
    shared = team.dependency[1]
    states = [await team.cluster.state(n) for n in (team.ns, shared["metadata"]["namespace"])]
    return {"workloads": found, "dependency": [await team.cluster.replicas(shared), *states]}


async def _aws(team, cloud):
    """Resources are found by their names too, or one that has outlived its stack would hide."""

    def ours(things, name):
        beginning = team.ns[:8]  # A database's name has room for no more.
        return [thing for thing in things if beginning in name(thing).lower()]

    queues, rights = [], []
    for url in ours((await cloud.sqs.list_queues()).get("QueueUrls", []), str):
        reply = await cloud.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])
        queues.append(reply["Attributes"]["DelaySeconds"])
    for role in ours((await cloud.iam.list_roles())["Roles"], lambda role: role["RoleName"]):
        name, actions = role["RoleName"], set()
        for policy in (await cloud.iam.list_role_policies(RoleName=name))["PolicyNames"]:
            reply = await cloud.iam.get_role_policy(RoleName=name, PolicyName=policy)
            actions.update(*(each["Action"] for each in reply["PolicyDocument"]["Statement"]))
        rights.append(sorted(actions))
    databases = ours(
        (await cloud.rds.describe_db_clusters())["DBClusters"], lambda c: c["DBClusterIdentifier"]
    )
    buckets = ours((await cloud.s3.list_buckets())["Buckets"], lambda bucket: bucket["Name"])
    stacks = await cloud.stacks(team.ns)
    return {
        "stacks": sorted(tags(stack)["ebbtide.io/kind"] for stack in stacks),
        "queues": queues,
        "roles": rights,
        "databases": [(each["Status"], each["BackupRetentionPeriod"]) for each in databases],
        "buckets": len(buckets),
        "settings": sorted([each for stack in stacks for each in await _settings(cloud, stack)]),
    }


async def _settings(cloud, stack):
    """A bucket's versioning and a database's capacity, as their templates have them."""
    reply = await cloud.cloudformation.get_template(StackName=stack["StackId"])
    return re.findall(r"Suspended|MaxCapacity\W+\d+", str(reply["TemplateBody"]))


async def _openstack(project):
    def fields(things, *names):
        return sorted([str(thing.get(name)) for name in names] for thing in things)

    def metadata(thing):
        return {k: v for k, v in thing["metadata"].items() if not k.startswith("ebbtide.io")}

    servers, ports = await project.all("servers"), await project.all("ports")
    names = {
        address["addr"]: server["name"]
        for server in servers
        for addresses in server["addresses"].values()
        for address in addresses
    }
    return {
        "servers": [(each["name"], each["status"], metadata(each)) for each in servers],
        "volumes": [(v["size"], v["status"], metadata(v)) for v in await project.all("volumes")],
        "ports": fields(ports, "name", "device_owner"),
        "imported": [port["name"] for port in ports if "imported]" in port["description"]],
        "subnets": fields(await project.all("subnets"), "name", "cidr", "dns_nameservers"),
        "networks": fields(await project.all("networks"), "name"),
        "routers": sorted(
            [
                (
                    r["name"],
                    bool(r["external_gateway_info"]),
                    str(r["routes"]),
                    await project.attached_subnets(r),
                )
                for r in await project.all("routers")
            ]
        ),
        "key pairs": fields(await project.all("key pairs"), "name", "fingerprint"),
        "server groups": fields(await project.all("server groups"), "policy"),
        "floating IPs": [bool(ip["port_id"]) for ip in await project.all("floating IPs")],
        "groups": sorted(
            (group["name"], fields(group["security_group_rules"], "direction", "port_range_min"))
            for group in await project.all("groups")
        ),
        "balancers": fields(await project.all("balancers"), "name", "provisioning_status"),
        "listeners": fields(await project.all("listeners"), "name", "protocol_port"),
        "members": [
            sorted(names.get(address, address) for address, _ in members)
            for members in await project.members()
        ],
    }


async def _sleep_targets(team):
    targets = [part.manifest for kind, part in team.parts.items() if kind.endswith("SleepTarget")]
    records = [await team.cluster.get(o.sleep_record(each)) for each in targets]
    return {
        "old resources": await team.legacy.states(*team.old_things),
        "sleep records": [each["spec"] for each in records if each],
    }


async def _cluster_stacks(team, remote):
    system = await remote.list(o.manifest("v1", "ConfigMap", "kube-system", ""))
    colors = {each["metadata"]["name"]: each.get("data", {}).get("color") for each in system}
    example = o.manifest("cluster.x-k8s.io/v1beta1", "ClusterClass", team.ns, "")
    images = await team.project.images()
    return {
        "add-ons of the stack": {n: c for n, c in colors.items() if n.startswith(team.ns)},
        "classes": [obj["metadata"]["name"] for obj in await team.cluster.list(example)],
        "images": sorted((each["name"], each["status"], each["os_hidden"]) for each in images),
    }


async def _addons(team, remote):
    found = {}
    for name in CLUSTERS:
        home = f"{team.ns}-{name}"
        shown = await remote.get(o.manifest("v1", "ConfigMap", home, "main"))
        secrets = await remote.list(o.manifest("v1", "Secret", home, ""))
        labels = [secret["metadata"].get("labels", {}) for secret in secrets]
        # Helm's revisions differ, as a busy operator passes over an edit that is outdated.
        states = sorted(each.get("status", "a copy") for each in labels)
        live = [state for state in states if state not in ("superseded", "failed")]
        found[f"add-on of {name}"] = (shown or live) and [shown and shown["data"], live]
    return found
