"""`make demo-addons`: a workload cluster gets its CNI, which is repaired and removed again."""

import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml
from stage import kubectl, perform, say

from ebbtide.sandbox.control_plane import Sandbox
from ebbtide.sandbox.kubelet import KEEP_PENDING

EXAMPLE = Path(__file__).with_name("addons")
THERE = "--namespace=cni-system"


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def chart_repository(sandbox: Sandbox) -> Iterator[str]:
    folder, helm = sandbox.directory / "charts", sandbox.bin / "helm"
    for arguments in ("package", EXAMPLE / "chart", "-d", folder), ("repo", "index", folder):
        subprocess.run([helm, *arguments], check=True, capture_output=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def wait(sandbox: Sandbox, condition: str, *what: str) -> None:
    sandbox.kubectl("wait", f"--for={condition}", "--timeout=180s", *what)


def tell_the_story(sandbox: Sandbox) -> None:
    workload = sandbox.workload
    with chart_repository(sandbox) as url:
        say("One HelmOp asks for a CNI on each matching Cluster, with that cluster's pod networks.")
        helm_op = yaml.safe_load((EXAMPLE / "helmop.yaml").read_text())
        helm_op["spec"]["helm"]["repo"] = url
        helm_op["spec"]["helm"]["values"]["podAnnotations"] = {KEEP_PENDING: "true"}
        print(sandbox.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(helm_op)))
        wait(sandbox, "jsonpath={.status.display.state}=NotReady", "helmop/cni")
        kubectl(sandbox, "get", "helmop")

        say("On the workload cluster, its Pod starts.")
        wait(workload, "jsonpath={.status.replicas}=1", "deployment/cni", THERE)
        workload.kubectl("annotate", "pods", "--all", f"{KEEP_PENDING}-", THERE)
        wait(sandbox, "condition=Ready", "helmop/cni")
        kubectl(sandbox, "get", "helmop,addonrelease")
        kubectl(workload, "get", "configmap/cni", THERE, "-o", "jsonpath={.data}")

        say("Somebody deletes its ConfigMap. It is back within a minute, or at once if asked.")
        kubectl(workload, "delete", "configmap/cni", THERE)
        sandbox.kubectl("annotate", "helmop/cni", "ebbtide.io/reconcile-at=now")
        wait(sandbox, "jsonpath={.status.revision}=2", "addonreleases", "--all")
        kubectl(workload, "get", "configmap/cni", THERE)

        say("Deleting the HelmOp uninstalls it.")
        kubectl(sandbox, "delete", "helmop/cni", "--timeout=180s")
        columns = "custom-columns=REASON:.reason,MESSAGE:.message"
        selector = "--field-selector=involvedObject.kind=AddonRelease"
        kubectl(sandbox, "get", "events", selector, "--sort-by=.eventTime", "-o", columns)


if __name__ == "__main__":
    perform(tell_the_story, "workload-cluster", controllers=["addons"])
