"""`make demo-web`: the portal of a company with four teams, whose past is made up.

With `--unattended`, the demo wakes a namespace through the JSON API, prints the savings and ends.
"""

import json
import signal
import subprocess
import sys
import webbrowser
from collections.abc import Iterable
from http.client import HTTPConnection

import company
from old_resources import OldResources
from stage import EBBTIDE, console, perform, running, say

from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.reconcilers.schedules.savings.months import Month
from ebbtide.sandbox.control_plane import Sandbox
from ebbtide.sandbox.processes import free_ports
from ebbtide.watchers.resources import Json


def apply(sandbox: Sandbox, manifests: Iterable[Json]) -> None:
    text = "".join(map(json.dumps, manifests))
    sandbox.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=text)


def move_in(sandbox: Sandbox) -> None:
    now = wall_clock().replace(microsecond=0)
    OldResources(sandbox.variables).create("billing-dev")
    apply(sandbox, company.contents())
    sandbox.kubectl("wait", "--for=condition=Ready", "--timeout=300s", "--all", "-A", "postgres")
    apply(sandbox, company.policies(now).values())
    for each in company.ENVIRONMENTS:
        status = "sleepstatus/current", f"--namespace={each.name}"
        sandbox.kubectl("wait", "--for=create", "--timeout=300s", *status)
        patch = json.dumps({"status": {"history": company.past_transitions(each, now)}})
        sandbox.kubectl("patch", *status, "--type=merge", "--patch", patch)
    apply(sandbox, (company.past_months(each, now) for each in company.ENVIRONMENTS))
    apply(sandbox, company.overrides(now))


def wake_as_a_pipeline_would(port: int) -> None:
    path = "/api/v1/namespaces/search-load-test/wake?wait=300"
    console.print(f"""$ curl -d '{{"for": "2h"}}' 'http://127.0.0.1:{port}{path}'""", style="dim")
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("POST", path, '{"for": "2h"}')
    console.print(connection.getresponse().read().decode())
    words = ["report", "--by=team", f"--month={Month.of(wall_clock()).plus(-1)}"]
    console.print(f"$ ebbtide {' '.join(words)}", style="dim")
    subprocess.run([*EBBTIDE, *words], check=True)


def tell_the_story(sandbox: Sandbox) -> None:
    say("Four teams move in, with two Aurora clusters, an old database and a host (emulated).")
    port = free_ports(1)[0]
    with running(sandbox, "web", f"--http-address=127.0.0.1:{port}"):
        move_in(sandbox)
        say(f"Open http://127.0.0.1:{port}/ now. The history and the past savings are made up.")
        if "--unattended" in sys.argv:
            wake_as_a_pipeline_would(port)
            return
        if sys.stdin.isatty():
            webbrowser.open(f"http://127.0.0.1:{port}/")
        signal.pause()


if __name__ == "__main__":
    perform(tell_the_story, "aws")
