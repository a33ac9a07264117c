"""These tests cover mistakes in objects. `validate` finds all of them, and the API server most."""

import json

import pytest
import yaml

from ebbtide.controlplane.settings import read_all
from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands import manifests
from ebbtide.reconcilers.framework.commands.failure import Failure
from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.openstack.team import EXAMPLE, NETWORK, SMALL, named, public_key

POOL = {"name": "p", "protocol": "TCP", "lbMethod": "ROUND_ROBIN", "members": []}
LISTENER = {"name": "l", "protocol": "TCP", "protocolPort": 80}


def rule(**fields):
    return "SecurityGroup", {"rules": {"ingress": [fields]}}


def instances(names="ab", **shared):
    return "InstanceSet", {"sharedConfig": SMALL | shared, "instanceConfig": named(*names)}


def balancer(*listeners):
    return "LoadBalancer", {"vipNetwork": {"name": "n"}, "listeners": list(listeners)}


def network(*subnets):
    return "Network", {"subnets": list(subnets)}


V4 = {"cidr": "10.0.0.0/24"}
PUTTY = "---- BEGIN SSH2 PUBLIC KEY ----\nAAAA\n---- END SSH2 PUBLIC KEY ----"
BY_BOTH = [
    (network({}), "exactly one of cidr, fromPool"),
    (network({"cidr": "10.0.0.0"}), "subnets[0].cidr"),
    (("Router", {"interfaces": [{"network": {"ref": "a", "id": "b"}}]}), "at most one of ref, id"),
    (("KeyPair", {"publicKey": "-----BEGIN OPENSSH PRIVATE KEY-----"}), "never a private key"),
    (("KeyPair", {"publicKey": PUTTY}), "ssh-keygen -i"),
    (("KeyPair", {"publicKey": f"{public_key()}\n{public_key(1)}"}), "one SSH public key"),
    (("ServerGroup", {"policy": "affinity", "maxServersPerHost": 2}), "needs the policy"),
    (instances(keyPair="a", keyPairRef="b"), "at most one of keyPair, keyPairRef"),
    (instances(importId="shared"), "importId"),
    (rule(remoteIpPrefix=[]), "remoteIpPrefix"),
    (rule(port=22), "need a protocol"),
    (rule(remoteIpPrefix=["10.0.0.0/8"], remoteGroupId="g"), "at most one of remoteIpPrefix"),
    (rule(remoteGroup={"ref": "a", "name": "b"}), "exactly one of id, name, ref"),
    (rule(remoteIpPrefix=["office"]), "remoteIpPrefix[0]"),
    (instances("aa"), "spec.instanceConfig"),
    (instances(flavorId="1"), "at most one of flavorName, flavorId"),
    (instances(tags=["a/b"]), "tags[0]"),
    (instances(portConfig=[{}]), "exactly one of networkId, network, port"),
    (instances(imageName=None, imageId="../../servers"), "imageId"),
    (instances(personalities=[]), "personalities"),
    (balancer(LISTENER | {"pools": [POOL, POOL]}), "pools"),
    (("InstanceSet", instances()[1] | {"maxUnavailable": 0}), "spec.maxUnavailable"),
    (("Volume", {}), "spec.size"),
    (("Port", {}), "exactly one of networkId, network"),
]
BY_THE_OPERATOR = [
    (network({"cidr": "10.0.0.5/24"}), "has host bits set"),
    (network(V4, {"cidr": "10.0.0.0/16"}), "overlap"),
    (network(V4 | {"gatewayIp": "fd00::1"}), "is not an IPv4 address"),
    (network(V4 | {"allocationPools": [{"start": "10.0.1.1", "end": "10.0.1.9"}]}), "not a range"),
    (network(V4 | {"ipv6RaMode": "slaac"}), "need an IPv6 subnet"),
    (network({"cidr": "fd00::/48", "ipv6AddressMode": "slaac"}), "must be a /64"),
    (network({"fromPool": {"ipVersion": 6}}), "needs a name"),
    (("Router", {"interfaces": [{}]}), "give a network, subnet or subnetId"),
    (("KeyPair", {"publicKey": public_key()[:-8]}), "not a whole SSH public key"),
    (instances(serverGroup={"ref": "a"}, schedulerHints=[{"group": "b"}]), "both a serverGroup"),
    (rule(ethertype="IPv4", remoteIpPrefix=["fd00::/8"]), "not of the ethertype IPv4"),
    (rule(protocol="tcp", portRangeMin=9, portRangeMax=1), "portRangeMin <= portRangeMax"),
    (rule(protocol="ssh", port=22), "ssh is no IP protocol"),
    (rule(protocol="icmp", port=8), "ICMP has no port"),
    (instances(flavorName=None), "the instance a needs a flavorName"),
    (
        instances(portConfig=[NETWORK | {"fixedIps": [{"ipAddress": "10.0.0.5"}]}]),
        "the address 10.0.0.5 would be",
    ),
    (instances(dataVolumesConfig=[{"volume": {"ref": "v"}}]), "the volume v would be"),
    (instances(imageName=None, image={"nameRegex": "(?=x)"}), "RE2"),
    (instances(metadata={"ebbtide.io:marker": "x"}), "Ebbtide's own"),
    (balancer(LISTENER, LISTENER | {"protocol": "HTTP"}), "two listeners have the TCP port 80"),
    (balancer(LISTENER | {"protocol": "UDP", "pools": [POOL]}), "cannot have a TCP pool"),
]


def manifest(kind, spec):
    return o.manifest("openstack.ebbtide.io/v1alpha1", kind, "default", "main", spec=spec)


@pytest.mark.parametrize(
    ("obj", "said"), BY_BOTH + BY_THE_OPERATOR, ids=lambda v: v if isinstance(v, str) else ""
)
def test_a_mistake_is_named(tmp_path, obj, said):
    (file := tmp_path / "manifest.json").write_text(json.dumps(manifest(*obj)))
    assert said in "\n".join(manifests.read([file], areas.kinds()).errors)


async def test_the_api_server_names_the_mistakes_that_a_schema_can_see(cluster):
    for obj, said in BY_BOTH + BY_THE_OPERATOR:
        assert (said in await cluster.try_create(manifest(*obj))) is ((obj, said) in BY_BOTH), said


@pytest.mark.parametrize("name", ["port-and-volume", "network", "key-pair"])
async def test_the_other_examples_are_valid(cluster, name):
    file = EXAMPLE.with_name(f"openstack-{name}.yaml")
    assert manifests.read([file], areas.kinds()).errors == []
    for document in yaml.safe_load_all(file.read_text()):
        document["metadata"]["namespace"] = "default"
        assert await cluster.try_create(document) == ""


def test_the_area_needs_a_cluster_name():
    with pytest.raises(Failure, match="--cluster-name: is required"):
        read_all({"controllers": "openstack"})


async def test_plan_names_a_routers_interfaces():
    plan = await ebbtide("plan", "-f", EXAMPLE.with_name("openstack-network.yaml"))
    assert "  router: app\n  interface: the network app\n" in plan.out


async def test_plan_lists_each_objects_resources():
    group, servers, balancer = json.loads((await ebbtide("plan", "-f", EXAMPLE, "-o", "json")).out)
    assert len(group["resources"]["rule"]) == 10
    assert servers["resources"]["server"] == [f"dev-example-pg-0{n}" for n in (1, 2, 3)]
    assert balancer["resources"]["listener"] == ["TCP/80", "TCP/443"]
    assert "  rule: ingress IPv4 tcp 22-22 anywhere\n" in (await ebbtide("plan", "-f", EXAMPLE)).out
