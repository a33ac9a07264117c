"""`sandbox up --with openstack`."""

import base64
import json
import subprocess
import sys

import psutil
import pytest

from tests.support.commands import EBBTIDE, environment

pytestmark = pytest.mark.slow

SURVEY = """
import json, openstack
cloud = openstack.connect()
listings = {
    "flavors": cloud.compute.flavors(),
    "images": cloud.image.images(status="active"),
    "networks": cloud.network.networks(),
    "volume types": cloud.block_storage.types(),
    "balancers": cloud.load_balancer.load_balancers(),
}
print(json.dumps({kind: sorted(item.name for item in items) for kind, items in listings.items()}))
"""


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=3600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def processes_in(directory):
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if any(f"{directory}/" in argument for argument in process.info["cmdline"] or [])
    ]


def test_it_keeps_to_loopback_has_what_the_example_names_and_keeps_its_data(tmp_path):
    directory = tmp_path / "with a space"

    def sandbox(*arguments):
        run(*EBBTIDE, "sandbox", *arguments, "--dir", directory)

    def inside(*command):
        return run("bash", "-ec", 'source "$0"; "$@"', directory / "env", *command)

    try:
        sandbox("up", "--with", "openstack")
        running = processes_in(directory)
        listening = [c for p in running for c in p.net_connections() if c.status == "LISTEN"]
        assert (len(running), {c.laddr.ip for c in listening}) == (11, {"127.0.0.1"})
        inside(sys.executable, "-c", "import openstack; openstack.connect().create_network('kept')")
        sandbox("down")
        assert processes_in(directory) == []

        sandbox("up", "--with", "openstack")
        assert json.loads(inside(sys.executable, "-c", SURVEY)) == {
            "flavors": ["d1.impossible", "d1.ram1cpu1", "d1.ram2cpu2"],
            "images": ["Ubuntu-Server-24.04-LTS-20260101"],
            "networks": ["dev-network", "kept", "public"],
            "volume types": ["__DEFAULT__", "ceph-hdd", "ceph-ssd"],
            "balancers": [],
        }
        secret = json.loads(inside("kubectl", "get", "secret", "openstack", "-o", "json"))
        data = {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
        auth = json.loads(data["clouds.yaml"])["clouds"][data["cloudName"]]["auth"]
        names = "OS_AUTH_URL", "OS_PASSWORD", "OS_PROJECT_NAME", "EBBTIDE_CLUSTER_NAME"
        expected = [auth["auth_url"], auth["password"], "demo", "sandbox"]
        assert inside("printenv", *names).split() == expected
    finally:
        sandbox("down")
