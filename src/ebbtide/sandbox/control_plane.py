"""This module starts and stops the sandbox: etcd, Kubernetes' servers and a stand-in kubelet."""

import json
import shlex
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from filelock import FileLock

from ebbtide.controlplane.crds import crd
from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.sandbox import aws, clusterapi, moto, tools, workload
from ebbtide.sandbox.openstack import boot as openstack
from ebbtide.sandbox.openstack.cloud import PROGRAMS as OPENSTACK_PROGRAMS
from ebbtide.sandbox.pki import Pki
from ebbtide.sandbox.processes import Processes, answers, free_ports
from ebbtide.watchers.resources import Json

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubelet")
#: This maps each value of `--with` to the programs that it adds.
EXTRAS = {
    "aws": ("aws", "moto"),
    "openstack": OPENSTACK_PROGRAMS,
    "cluster-api": (),
    "workload-cluster": (),
}
CONTROLLERS = (
    *("garbagecollector", "namespace", "serviceaccount", "serviceaccount-token"),
    *("clusterrole-aggregation", "resourcequota", "pvc-protection", "ttl-after-finished"),
    *("deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob"),
)

Progress = Callable[[str], None]


class Sandbox:
    """A Sandbox is a Kubernetes control plane on loopback that keeps its data in one folder."""

    def __init__(
        self,
        directory: Path,
        *,
        extras: Sequence[str] = (),
        names: Sequence[str] = (),
        api_server_flags: Mapping[str, object] | None = None,
    ) -> None:
        """Pass `names` and `api_server_flags` to join a real node, which cannot reach loopback."""
        self.directory = directory.resolve()
        self.kubeconfig = self.directory / "kubeconfig"
        self.pki = Pki(self.directory / "pki", names)
        self.processes = Processes(self.directory)
        #: These environment variables lead a program to the sandbox. `up` sets them.
        self.variables: dict[str, str] = {}
        self._extras = extras
        self._api_server_flags = api_server_flags or {}
        #: `up` sets the API server's URL and the folder of the programs.
        self.server = ""
        self.bin = Path()

    @contextmanager
    def running(
        self,
        *,
        pods: bool = True,
        crds: Sequence[Json] | None = None,
        progress: Progress = lambda _: None,
    ) -> Iterator[Self]:
        """Start the sandbox before the block, and stop it afterwards."""
        with self.going_down_afterwards():
            self.up(pods=pods, crds=crds, progress=progress)
            yield self

    @contextmanager
    def going_down_afterwards(self) -> Iterator[Self]:
        """Stop the sandbox after the block, even if this process is killed."""
        down = [sys.executable, "-m", "ebbtide", "sandbox", "down", "--dir", str(self.directory)]
        # However this process ends, the pipe closes. `read` then fails, and the shell runs `down`.
        with subprocess.Popen(
            ["sh", "-c", 'read -r _ || exec "$@"', "sh", *down],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as undertaker:
            try:
                yield self
            finally:
                self.down()
                undertaker.communicate(b"done\n")

    def up(
        self,
        *,
        pods: bool = True,
        crds: Sequence[Json] | None = None,
        progress: Progress = lambda _: None,
    ) -> None:
        """Start the sandbox, unless it is running already.

        If `pods` is False, no controller or kubelet runs, so nothing acts on the stored objects.
        If `crds` are given, they are installed instead of Ebbtide's.
        """
        self.bin = tools.install(progress)
        self._claim_directory()
        with FileLock(self.directory / "lock"):
            if self._is_running():
                progress("It was running already")
                self._install_stand_ins()
                return
            try:
                self._stop()
                self._start(pods, crds, progress)
            except BaseException:
                self._stop()
                raise

    def down(self) -> bool:
        """Stop the sandbox, and return whether anything was running."""
        return self.directory.is_dir() and self._stop()

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        """Run kubectl against the sandbox, and return its output."""
        done = subprocess.run(
            [
                self.bin / "kubectl",
                f"--kubeconfig={self.kubeconfig}",
                f"--cache-dir={self.directory / 'cache'}",
                *arguments,
            ],
            input=stdin,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise Failure(f"kubectl {shlex.join(arguments)} failed: {done.stderr.strip()}")
        return done.stdout

    def install(self, crds: Sequence[Json]) -> None:
        """Apply the CRDs, and wait until the API server serves them."""
        if manifest := "".join(map(json.dumps, crds)):
            apply = "apply", "--server-side", "--force-conflicts", "--validate=false"
            self.kubectl(*apply, "-f", "-", stdin=manifest)
            self.kubectl("wait", "--for=condition=Established", "-f", "-", stdin=manifest)

    @cached_property
    def workload(self) -> "Sandbox":
        """Return the second sandbox, which `--with workload-cluster` starts."""
        return Sandbox(self.directory / "workload")

    def _is_running(self) -> bool:
        if "workload-cluster" in self._extras and not self.workload._is_running():
            return False
        return all(map(self.processes.find, _programs(self._extras)))

    def _claim_directory(self) -> None:
        try:
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            is_foreign = any(self.directory.iterdir()) and not (self.directory / "lock").exists()
        except OSError as error:
            raise Failure(
                f"Cannot use {self.directory}: {error.strerror}. Choose another --dir."
            ) from None
        # The sandbox would overwrite somebody's own `kubeconfig` or `env`.
        if is_foreign and any((self.directory / name).exists() for name in ("kubeconfig", "env")):
            raise Failure(
                f"{self.directory} holds files that are not a sandbox's. Choose another --dir."
            )

    def _stop(self) -> bool:
        with _ignoring_interrupts():
            stopped = [self.processes.stop(name) for name in reversed(_programs(EXTRAS))]
            stopped.append(self.workload.down())
        return any(stopped)

    def _start(self, pods: bool, crds: Sequence[Json] | None, progress: Progress) -> None:
        self.pki.create_if_missing()
        api_port, etcd_port, peer_port = free_ports(3)
        self.server, etcd = f"https://127.0.0.1:{api_port}", f"https://127.0.0.1:{etcd_port}"
        self.pki.write_kubeconfig(self.kubeconfig, self.server)

        progress("Starting etcd")
        self._start_etcd(etcd, f"https://127.0.0.1:{peer_port}")
        progress(f"Starting kube-apiserver on {self.server}")
        self._start_api_server(api_port, etcd)
        # The CRDs come before the controllers, as the garbage collector is slow to notice a new
        # kind.
        if crds is None:
            progress("Installing the CRDs")
            crds = [crd(kind) for kind in areas.kinds()]
        self.install(crds)
        self._install_stand_ins()
        if pods:
            progress("Starting kube-controller-manager")
            self._start_controllers()
        self.variables = {"KUBECONFIG": str(self.kubeconfig)}
        if "aws" in self._extras:
            self.variables |= aws.start(self.directory, self.processes, progress)
            self.variables |= moto.variables(moto.start(self.directory, self.processes, progress))
            self.kubectl("apply", "-f", "-", stdin=json.dumps(aws.grant()))
        if "openstack" in self._extras:
            cloud = openstack.start(self.directory, self.processes, progress)
            self.variables |= cloud.variables()
            # A client-side apply would copy the password into an annotation.
            apply = "apply", "--server-side", "--force-conflicts", "-f", "-"
            self.kubectl(*apply, stdin=json.dumps(cloud.secret()))
        if "workload-cluster" in self._extras:
            self._start_workload_cluster(progress)
        self._write_env()

    def _start_workload_cluster(self, progress: Progress) -> None:
        progress(f"Starting the workload cluster {workload.NAME}")
        (second := self.workload).up(crds=())
        manifests = "".join(map(json.dumps, workload.objects(second.kubeconfig)))
        self.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=manifests)
        cluster = f"clusters.cluster.x-k8s.io/{workload.NAME}", "--namespace=default"
        patch = "--subresource=status", "--type=merge", f"--patch={json.dumps(workload.STATUS)}"
        self.kubectl("patch", *cluster, *patch)
        self.variables["WORKLOAD_KUBECONFIG"] = str(second.kubeconfig)

    def _install_stand_ins(self) -> None:
        """Install stand-ins for those of Cluster API's CRDs that the sandbox does not have."""
        if {"cluster-api", "workload-cluster"}.intersection(self._extras):
            present = self.kubectl("get", "crds", "-o=jsonpath={.items[*].metadata.name}").split()
            self.install(
                [c for c in clusterapi.stand_ins() if c["metadata"]["name"] not in present]
            )

    def _write_env(self) -> None:
        lines = [f"export {name}={shlex.quote(value)}" for name, value in self.variables.items()]
        lines.append(f'export PATH={shlex.quote(str(self.bin))}:{shlex.quote(_scripts())}:"$PATH"')
        if "aws" in self._extras:
            lines.append(f"unset {' '.join(aws.OVERRIDING)}")
        if "openstack" in self._extras:
            lines.append(f"unset {' '.join(openstack.OVERRIDING)}")
        (self.directory / "env").write_text("".join(f"{line}\n" for line in lines))

    def _start_etcd(self, url: str, peer_url: str) -> None:
        tls = {
            "client-cert-auth": "true",
            "trusted-ca-file": self.pki.ca,
            "cert-file": self.pki.certificate,
            "key-file": self.pki.key,
        }
        flags = {
            "data-dir": self.directory / "etcd",
            "listen-client-urls": url,
            "advertise-client-urls": url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": f"default={peer_url}",
            "heartbeat-interval": 20,
            "election-timeout": 100,
            "logger": "zap",
            "log-level": "warn",
            **tls,
            **{f"peer-{name}": value for name, value in tls.items()},
        }
        self._launch("etcd", flags, ready=f"{url}/health")

    def _start_api_server(self, port: int, etcd: str) -> None:
        flags = {
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            # A loopback address is not a legal endpoint for the `kubernetes` Service.
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.96.0.0/24",
            "tls-cert-file": self.pki.certificate,
            "tls-private-key-file": self.pki.key,
            "etcd-servers": etcd,
            "etcd-cafile": self.pki.ca,
            "etcd-certfile": self.pki.certificate,
            "etcd-keyfile": self.pki.key,
            # A CNI and a CSI driver have privileged containers, and kubeadm allows them too.
            "allow-privileged": "true",
            "authorization-mode": "RBAC",
            "token-auth-file": self.pki.tokens,
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": self.pki.signing_key,
            "service-account-signing-key-file": self.pki.signing_key,
            # conda-forge's etcd is too old for the watch cache to stream lists.
            "feature-gates": "WatchList=false",
            "shutdown-watch-termination-grace-period": "1s",
            "profiling": "false",
            **self._api_server_flags,
        }
        self._launch("kube-apiserver", flags, ready=f"{self.server}/readyz")

    def _start_controllers(self) -> None:
        flags = {
            "kubeconfig": self.kubeconfig,
            "controllers": ",".join(CONTROLLERS),
            "secure-port": 0,
            "leader-elect": "false",
            "kube-api-qps": 200,
            "kube-api-burst": 400,
            "service-account-private-key-file": self.pki.signing_key,
            "root-ca-file": self.pki.ca,
            "flex-volume-plugin-dir": self.directory / "flexvolume",
        }
        kubelet = [sys.executable, "-m", "ebbtide.sandbox.kubelet"]
        self.processes.start("kubelet", [*kubelet, str(self.kubeconfig)], ready=lambda: True)
        # Pods are refused until their namespace has its default ServiceAccount.
        account = f"{self.server}/api/v1/namespaces/default/serviceaccounts/default"
        self._launch("kube-controller-manager", flags, ready=account)

    def _launch(self, name: str, flags: Mapping[str, object], *, ready: str) -> None:
        command = [str(self.bin / name), *(f"--{flag}={value}" for flag, value in flags.items())]
        tls, token = self.pki.tls(), self.pki.admin_token
        self.processes.start(name, command, ready=lambda: answers(ready, tls=tls, token=token))


def _programs(extras: Iterable[str]) -> list[str]:
    return [*PROGRAMS, *(program for extra in extras for program in EXTRAS[extra])]


@contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """Ignore Ctrl-C during the block, as a second one would leave half of the sandbox running."""
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _scripts() -> str:
    """Return the folder of the `ebbtide` command that belongs to this Python."""
    return sysconfig.get_path("scripts")
