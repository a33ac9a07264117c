"""This tests `sandbox up --with aws,openstack`. It is one story, because each start is costly."""

import base64
import json
import sys

import pytest

from tests.sandbox.inspection import listening_addresses, processes_in, run_inside
from tests.support.commands import ebbtide

pytestmark = pytest.mark.slow

CONNECT = """
import botocore.session, json, openstack
cloud = openstack.connect()
sqs = botocore.session.get_session().create_client("sqs")
"""
# The services cache their replies. None may be repeated after a write, or for another token.
CREATE = """
def has_network(client, name):
    return name in [network.name for network in client.network.networks()]

assert not has_network(cloud, "kept")
cloud.create_network("kept")
assert has_network(cloud, "kept")
assert has_network(openstack.connect(cloud="admin"), "amphora")
assert not has_network(cloud, "amphora")
wrong_token = {"headers": {"X-Auth-Token": "wrong"}, "authenticated": False, "raise_exc": False}
url = cloud.network.get("/networks").url
assert cloud.session.get(url, **wrong_token).status_code == 401

sqs.create_queue(QueueName="kept")
"""
SURVEY = """
listings = {
    "flavors": cloud.compute.flavors(),
    "images": cloud.image.images(status="active"),
    "networks": cloud.network.networks(),
    "volume types": cloud.block_storage.types(),
    "balancers": cloud.load_balancer.load_balancers(),
}
names = {kind: sorted(item.name for item in items) for kind, items in listings.items()}
queues = [url.rpartition("/")[2] for url in sqs.list_queues()["QueueUrls"]]
print(json.dumps(names | {"queues": queues}))
"""


async def test_it_listens_on_loopback_has_what_the_examples_name_and_keeps_its_data(tmp_path):
    directory = tmp_path / "with a space"

    async def sandbox(*arguments):
        result = await ebbtide("sandbox", *arguments, "--dir", directory, timeout=3600)
        assert result.code == 0, result.err

    def inside(*command):
        return run_inside(directory, *command)

    try:
        await sandbox("up", "--with", "aws,openstack")
        running = processes_in(directory)
        # Kubernetes has four processes, the AWS emulators two, and OpenStack seven.
        assert (len(running), listening_addresses(running)) == (4 + 2 + 7, {"127.0.0.1"})
        inside("kubectl", "create", "deployment", "web", "--image=x")
        inside(sys.executable, "-c", CONNECT + CREATE)
        await sandbox("down")
        assert processes_in(directory) == []

        await sandbox("up", "--with", "aws,openstack")
        assert inside("kubectl", "get", "deployments", "-o", "name") == "deployment.apps/web\n"
        assert json.loads(inside(sys.executable, "-c", CONNECT + SURVEY)) == {
            "flavors": ["d1.impossible", "d1.ram1cpu1", "d1.ram2cpu2"],
            "images": ["Ubuntu-Server-24.04-LTS-20260101"],
            "networks": ["dev-network", "kept", "public"],
            "volume types": ["__DEFAULT__", "ceph-hdd", "ceph-ssd"],
            "balancers": [],
            "queues": ["kept"],
        }
        secret = json.loads(inside("kubectl", "get", "secret", "openstack", "-o", "json"))
        data = {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
        auth = json.loads(data["clouds.yaml"])["clouds"][data["cloudName"]]["auth"]
        names = "OS_AUTH_URL", "OS_PASSWORD", "OS_PROJECT_NAME", "EBBTIDE_CLUSTER_NAME"
        expected = [auth["auth_url"], auth["password"], "demo", "sandbox"]
        assert inside("printenv", *names).split() == expected
    finally:
        await sandbox("down")
