"""Starts the services in the order in which they need each other."""

import hashlib
import secrets
import shutil
import socket
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import trustme
from filelock import FileLock

from ebbtide.sandbox import environments
from ebbtide.sandbox.openstack import configuration, contents
from ebbtide.sandbox.openstack.client import Session
from ebbtide.sandbox.openstack.cloud import PROGRAMS, SERVICES, Cloud
from ebbtide.sandbox.processes import Launched, Processes, answers

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
START_TIMEOUT = 900.0

#: Left over from work on a real cloud, these would win over ours or be sent along with them.
OVERRIDING = (
    *("OS_CLOUD", "OS_TOKEN", "OS_CACERT", "OS_SYSTEM_SCOPE", "OS_TENANT_ID", "OS_TENANT_NAME"),
    *("OS_USER_ID", "OS_USER_DOMAIN_ID", "OS_PROJECT_ID", "OS_PROJECT_DOMAIN_ID"),
    *("OS_APPLICATION_CREDENTIAL_ID", "OS_APPLICATION_CREDENTIAL_SECRET"),
)

_FIRST_CALLS = {
    "image": "/images",
    "placement": "/resource_providers",
    "compute": "/servers",
    "network": "/networks",
    "block-storage": "/volumes",
    "load-balancer": "/lbaas/loadbalancers",
}

Progress = Callable[[str], None]


def start(directory: Path, processes: Processes, progress: Progress) -> Cloud:
    python = environments.install("OpenStack", REQUIREMENTS, progress)
    with ExitStack() as stack:
        # The services inherit these. They take so long to load that a free port would not stay so.
        listeners = {
            kind: stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
            for kind in SERVICES
        }
        ports = {kind: listener.getsockname()[1] for kind, listener in listeners.items()}
        cloud = Cloud(directory / "openstack", python, ports)
        _Boot(cloud, processes, listeners, progress).run()
    return cloud


class _Boot:
    def __init__(
        self,
        cloud: Cloud,
        processes: Processes,
        listeners: Mapping[str, socket.socket],
        progress: Progress,
    ) -> None:
        self._cloud = cloud
        self._processes = processes
        self._listeners = listeners
        self._progress = progress
        self._launched: dict[str, Launched] = {}

    def run(self) -> None:
        cloud = self._cloud
        furnished = cloud.data / "furnished"
        is_new = not furnished.exists()
        cloud.home.mkdir(mode=0o700, exist_ok=True)
        configuration.lay_out(cloud)
        if is_new:
            self._obtain_databases()

        self._progress(f"Starting OpenStack on {cloud.root('identity')}")
        self._serve("identity", "placement", "network", "image", "block-storage")
        self._wait("identity")
        admin = Session(cloud, "admin")
        contents.publish_catalog(cloud, admin)
        if is_new:
            contents.add_users(cloud, admin)
        service = Session(cloud, "service")

        # Nova registers its host as it starts, and for that it has to log in.
        self._serve("compute")
        self._wait("placement", "network", "image", "block-storage")
        if is_new:
            contents.add_networks(service, Session(cloud, "demo"))
        self._serve("load-balancer", amphora_network=contents.amphora_network(service))
        self._wait("compute")
        if is_new:
            contents.add_images(service)
            contents.add_volume_types(service)
            contents.add_flavors(service)
        self._wait("load-balancer")

        # Each sets some things up on its first call, and not safely for two calls at once.
        for kind, path in _FIRST_CALLS.items():
            service.call("GET", kind, path)
        configuration.write_clouds(cloud)
        furnished.touch()

    def _obtain_databases(self) -> None:
        """Empty ones take long to make, so a copy stays beside the programs."""
        sources = (
            Path(__file__),
            Path(configuration.__file__),
            configuration.SOURCE / "databases.py",
        )
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources)))
        cached = self._cloud.python.parents[1] / f"first-boot-{digest.hexdigest()[:12]}"
        shutil.rmtree(self._cloud.data, ignore_errors=True)
        with FileLock(cached.with_suffix(".lock")):
            if cached.exists():
                shutil.copytree(cached, self._cloud.data)
                return
            self._progress("Creating OpenStack's databases (once)")
            self._create_databases()
            unfinished = cached.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            shutil.copytree(self._cloud.data, unfinished)
            unfinished.rename(cached)

    def _create_databases(self) -> None:
        data = self._cloud.data
        data.mkdir(mode=0o700)
        # Octavia takes it as a passphrase too, which must have 32 characters.
        (data / "password").write_text(secrets.token_hex(16))
        # Octavia signs a certificate for each balancer's server, though none will read it.
        authority = trustme.CA(key_type=trustme.KeyType.RSA)
        authority.cert_pem.write_to_path(data / "ca.pem")
        authority.private_key_pem.write_to_path(data / "ca.key")
        for launched in [self._launch(program) for program in PROGRAMS]:
            launched.wait_until(launched.has_succeeded, START_TIMEOUT)

    def _serve(self, *kinds: str, amphora_network: str = "") -> None:
        for kind in kinds:
            with self._listeners[kind] as listener:
                program = SERVICES[kind].program
                self._launched[kind] = self._launch(program, listener, amphora_network)

    def _wait(self, *kinds: str) -> None:
        for kind in kinds:
            is_ready = partial(answers, self._cloud.origin(kind))
            self._launched[kind].wait_until(is_ready, START_TIMEOUT)

    def _launch(
        self, program: str, listener: socket.socket | None = None, amphora_network: str = ""
    ) -> Launched:
        """Without a listener, the program creates its database and ends."""
        cloud = self._cloud
        file = configuration.write(cloud, program, amphora_network=amphora_network)
        inherited = [listener.fileno()] if listener else []
        command = cloud.python, "-uPm", configuration.PACKAGE, program, cloud.data, file, *inherited
        return self._processes.launch(
            program,
            [str(word) for word in command],
            variables=configuration.variables(cloud),
            inherited=inherited,
        )
