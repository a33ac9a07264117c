"""`make demo-openstack`: servers behind a load balancer grow and sleep, on OpenStack."""

import json
from pathlib import Path

from stage import kubectl, perform, say

from ebbtide.sandbox.control_plane import Sandbox

EXAMPLE = str(Path(__file__).with_name("openstack.yaml"))
SERVERS = r"jsonpath={range .status.instances[*]}{.name}  {.state}  {.address}{'\n'}{end}"


def wait_for(sandbox: Sandbox, condition: str, *objects: str) -> None:
    sandbox.kubectl("wait", f"--for={condition}", "--timeout=600s", *objects)


def show(sandbox: Sandbox) -> None:
    print(sandbox.kubectl("get", "instanceset/pg", "-o", SERVERS), end="")
    for listener in json.loads(
        sandbox.kubectl("get", "loadbalancer/pg", "-o", "jsonpath={.status.listeners}")
    ):
        print(f"{listener['name']} -> {', '.join(listener['members'])}")


def set_power(sandbox: Sandbox, power: str) -> None:
    kubectl(sandbox, "annotate", "--overwrite", "instanceset/pg", f"ebbtide.io/power={power}")
    wait_for(sandbox, f"jsonpath={{.status.power}}={power}", "instanceset/pg")
    show(sandbox)


def tell_the_story(sandbox: Sandbox) -> None:
    say("A security group, three servers that boot from volumes, and a load balancer.")
    print(sandbox.kubectl("apply", "-f", EXAMPLE))
    wait_for(sandbox, "condition=Ready", "-f", EXAMPLE)
    kubectl(sandbox, "get", "securitygroups,instancesets,loadbalancers")
    show(sandbox)

    say("A fourth server. The load balancer follows.")
    added = [
        {"op": "add", "path": "/spec/instanceConfig/-", "value": {"name": "dev-example-pg-04"}}
    ]
    sandbox.kubectl("patch", "instanceset/pg", "--type=json", "-p", json.dumps(added))
    wait_for(sandbox, "jsonpath={.status.readyInstances}=4/4", "instanceset/pg")
    address = sandbox.kubectl(
        "get", "instanceset/pg", "-o", "jsonpath={.status.instances[3].address}"
    )
    member = f'{{.status.listeners[1].members[?(@=="{address}:30443")]}}'
    wait_for(sandbox, f"jsonpath={member}", "loadbalancer/pg")
    show(sandbox)

    say("Evening: the servers are shelved, and keep their addresses and disks.")
    set_power(sandbox, "asleep")
    say("Morning.")
    set_power(sandbox, "awake")


if __name__ == "__main__":
    perform(tell_the_story, "openstack")
