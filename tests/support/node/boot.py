"""Starts Kubernetes inside a machine: the sandbox's control plane, and what a node adds to it."""

import json
import resource
import sys
from contextlib import suppress
from pathlib import Path

from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.sandbox.control_plane import CONTROLLERS, Sandbox
from ebbtide.sandbox.processes import Processes
from tests.support.node.commands import CommandFailed, run
from tests.support.node.host import CNI_PLUGINS
from tests.support.node.images import PAUSE

ADDRESS = "10.200.0.1"
PODS = "10.244.0.0/24"
KUBERNETES_SERVICE = "10.96.0.1"
#: Asking for a lower score than ours takes CAP_SYS_RESOURCE, which root in a container may lack.
OOM_SCORE = int(Path("/proc/self/oom_score_adj").read_text())


class Boot:
    def __init__(self, directory):
        self.directory = directory
        self.processes = Processes(directory)
        self.sandbox = Sandbox(
            directory / "control-plane",
            names=[KUBERNETES_SERVICE],
            api_server_flags={
                "bind-address": "0.0.0.0",
                "advertise-address": ADDRESS,
                "endpoint-reconciler-type": "lease",
                "kubelet-preferred-address-types": "InternalIP",
                # No controller runs that would lift a new Node's taint.
                "disable-admission-plugins": "TaintNodesByCondition",
            },
        )

    def all(self, pause_archive):
        run("ip", "address", "add", f"{ADDRESS}/32", "dev", "lo")
        self.control_plane()
        self.containerd()
        run("ctr", "--namespace=k8s.io", "images", "import", pause_archive)
        self.kubelet()
        self.kube_proxy()
        self.way_in()

    def control_plane(self):
        # In memory, or a busy disk could stall etcd for long enough to cost a leader its Lease.
        data = self.sandbox.directory / "etcd"
        data.mkdir(parents=True)
        run("mount", "-t", "tmpfs", "-o", "mode=700", "tmpfs", data)
        self.sandbox.up(pods=False, crds=())

        alone = "--secure-port=0", "--leader-elect=false"
        self.launch("kube-scheduler", *alone, ready=lambda: True)
        controllers = *CONTROLLERS, "root-ca-cert-publisher", "endpoint", "endpointslice"
        self.launch(
            "kube-controller-manager",
            *alone,
            f"--controllers={','.join(controllers)},disruption",
            f"--service-account-private-key-file={self.sandbox.pki.signing_key}",
            f"--root-ca-file={self.sandbox.pki.ca}",
            f"--flex-volume-plugin-dir={self.directory / 'plugins'}",
            ready=lambda: self.get("serviceaccount/default", "{.metadata.name}"),
        )

    def containerd(self):
        addresses = {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]}
        network = {"cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipam": addresses}
        networks = self.write("cni/pods.conf", json.dumps(network)).parent
        config = self.write(
            "containerd.toml",
            f"""
            version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{PAUSE}"
            restrict_oom_score_adj = true
            cni = {{ bin_dir = "{CNI_PLUGINS}", conf_dir = "{networks}" }}
            """,
        )

        def answers():
            with suppress(CommandFailed):
                return run("ctr", "version")

        self.processes.start("containerd", ["containerd", f"--config={config}"], ready=answers)

    def kubelet(self):
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "address": ADDRESS,
            # Nothing outside the machine can reach it.
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "cgroupDriver": "cgroupfs",
            "failSwapOn": False,
            "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
            "oomScoreAdj": OOM_SCORE,
            "resolvConf": "",
            "volumePluginDir": str(self.directory / "plugins"),
            # However full the host's disk is: an image that was collected cannot be pulled again.
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
        }
        is_ready = '{.status.conditions[?(@.type=="Ready")].status}'
        self.launch(
            "kubelet",
            f"--config={self.write('kubelet.json', json.dumps(config))}",
            f"--node-ip={ADDRESS}",
            ready=lambda: self.get("node/node", is_ready) == "True",
        )

    def kube_proxy(self):
        # Zero leaves a setting alone, and these would be the host's.
        conntrack = "max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait"
        self.launch(
            "kube-proxy",
            f"--cluster-cidr={PODS}",
            "--nodeport-addresses=primary",
            f"--oom-score-adj={OOM_SCORE}",
            *(f"--conntrack-{setting}=0" for setting in conntrack),
            ready=lambda: f"--to-destination {ADDRESS}:" in run("iptables-save"),
        )

    def way_in(self):
        """A socket file crosses network namespaces, where no address does."""
        socket = self.directory / "api.sock"
        self.launch("kubectl", "proxy", f"--unix-socket={socket}", ready=socket.exists)

    def launch(self, name, *arguments, ready):
        command = [self.sandbox.bin / name, *arguments, f"--kubeconfig={self.sandbox.kubeconfig}"]
        self.processes.start(name, command, ready=ready)

    def get(self, obj, path):
        with suppress(Failure):
            return self.sandbox.kubectl("get", obj, f"--output=jsonpath={path}")

    def write(self, name, text):
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path


if __name__ == "__main__":
    Boot(Path(sys.argv[1])).all(sys.argv[2])
