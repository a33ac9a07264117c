"""`make demo`: workloads, databases and servers go to sleep and wake, in order."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml
from old_resources import OldResources
from stage import EBBTIDE, console, perform, say

from ebbtide.sandbox.control_plane import Sandbox

POLICY, *ENVIRONMENT = yaml.safe_load_all(Path(__file__).with_name("environment.yaml").read_text())
TARGET, _ = yaml.safe_load_all(Path(__file__).with_name("sleep-targets.yaml").read_text())
STEPS = "ScaledDown", "ScaledUp", "SleepRequested", "WakeRequested"
#: A transition has one Event for each of four objects, and two for the sleep target's resources.
EVENTS = 6


def apply(sandbox: Sandbox, *manifests: object) -> None:
    sandbox.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(manifests))


def wait_for(sandbox: Sandbox, condition: str, *objects: str) -> None:
    sandbox.kubectl("wait", f"--for=condition={condition}", "--timeout=600s", *objects)


def ebbtide(sandbox: Sandbox, *arguments: str) -> None:
    console.print(f"$ ebbtide {' '.join(arguments)}", style="dim")
    subprocess.run([*EBBTIDE, *arguments, "--kubeconfig", sandbox.kubeconfig], check=True)


def show(sandbox: Sandbox) -> None:
    columns = "NAME:.metadata.name,PODS:.status.readyReplicas,RDS:.status.state"
    kinds, servers = "deployments,postgres,instancesets", "NOVA:.status.instances[*].state"
    print(sandbox.kubectl("get", kinds, "-o", f"custom-columns=KIND:.kind,{columns},{servers}"))
    console.print(OldResources(sandbox.variables).describe())


def subject_of(event: dict[str, Any]) -> str | None:
    """Return what an Event says has been stopped or started, if it is about such a step."""
    kind, name = event["regarding"]["kind"], event["regarding"]["name"]
    if kind == TARGET["kind"]:
        is_call = event["reason"] in ("Stopping", "Starting")
        return " ".join(event["note"].rstrip(".").split()[-2:]) if is_call else None
    return f"{kind} {name}" if event["reason"] in STEPS and kind != POLICY["kind"] else None


def steps(sandbox: Sandbox) -> list[str]:
    events = json.loads(sandbox.kubectl("get", "events.events.k8s.io", "-o", "json"))["items"]
    return sorted(
        f"{event['eventTime'][11:23]}  {event['reason']:15} {subject}"
        for event in events
        if (subject := subject_of(event))
    )


@contextmanager
def showing_the_order(sandbox: Sandbox) -> Iterator[None]:
    """Print the Events of the transition that the block makes, and then the new state."""
    before = len(steps(sandbox))
    yield
    deadline = time.monotonic() + 30
    while len(taken := steps(sandbox)[before:]) < EVENTS and time.monotonic() < deadline:
        time.sleep(0.2)
    console.print(*taken, "", sep="\n")
    show(sandbox)


def night(began: datetime, ends: datetime) -> dict[str, object]:
    """Return the example's policy, with a night that need not wait for the evening."""
    return POLICY | {"spec": {"awake": [f"Daily {ends:%H:%M}-{began:%H:%M}"]}}


def tell_the_story(sandbox: Sandbox) -> None:
    say("A shop by day: two Deployments, an Aurora database (emulated) and two OpenStack servers.")
    apply(sandbox, *ENVIRONMENT)
    wait_for(sandbox, "Ready", "postgres/orders", "instanceset/search")
    wait_for(sandbox, "Available", "deployments", "--all")

    say("It also has a database and a host that Ebbtide did not build. A tag opts them in.")
    OldResources(sandbox.variables).create("default")
    apply(sandbox, TARGET)
    wait_for(sandbox, "Ready", "awssleeptarget/legacy")
    ebbtide(sandbox, "preview")
    show(sandbox)

    say("Evening. The workloads go first, and the clouds once the last Pod has.")
    evening, policy = datetime.now(UTC), "sleeppolicy/office-hours"
    with showing_the_order(sandbox):
        apply(sandbox, night(evening, evening + timedelta(hours=12)))
        wait_for(sandbox, "Asleep", policy)

    morning = (datetime.now(UTC) + timedelta(seconds=65)).replace(second=0, microsecond=0)
    say(f"This night ends at {morning:%H:%M} UTC. Nobody touches anything: the clock wakes it.")
    with showing_the_order(sandbox):
        apply(sandbox, night(evening, morning))
        ebbtide(sandbox, "status")
        with console.status("") as status:
            while (left := (morning - datetime.now(UTC)).total_seconds()) > 0:
                status.update(f"Morning in {left:.0f} s")
                time.sleep(min(left, 0.5))
        say("Morning. No application starts before its database and its servers are back.")
        wait_for(sandbox, "WorkloadsReady", policy)
    sandbox.kubectl("wait", "--for=jsonpath={.status.state}=Awake", "sleepstatus/current")
    ebbtide(sandbox, "history")


if __name__ == "__main__":
    perform(tell_the_story, "aws", "openstack")
