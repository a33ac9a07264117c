"""This module starts OpenStack's services, each after the ones that it needs."""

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
from ebbtide.sandbox.openstack.client import SetupClient
from ebbtide.sandbox.openstack.cloud import PROGRAMS, SERVICES, SandboxCloud
from ebbtide.sandbox.processes import LaunchedProcess, Processes, answers

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
START_TIMEOUT = 900.0

#: The sandbox's `env` file unsets these variables. If they were left over from work on a real
#: cloud, they would override the sandbox's login or be sent along with it.
OVERRIDING = (
    *("OS_CLOUD", "OS_TOKEN", "OS_CACERT", "OS_SYSTEM_SCOPE", "OS_TENANT_ID", "OS_TENANT_NAME"),
    *("OS_USER_ID", "OS_USER_DOMAIN_ID", "OS_PROJECT_ID", "OS_PROJECT_DOMAIN_ID"),
    *("OS_APPLICATION_CREDENTIAL_ID", "OS_APPLICATION_CREDENTIAL_SECRET"),
)

_WARM_UP_PATHS = {
    "image": "/images",
    "placement": "/resource_providers",
    "compute": "/servers",
    "network": "/networks",
    "block-storage": "/volumes",
    "load-balancer": "/lbaas/loadbalancers",
}


def start(directory: Path, processes: Processes, progress: Callable[[str], None]) -> SandboxCloud:
    """Install and start the services, and return once they are all ready."""
    python = environments.install("OpenStack", REQUIREMENTS, progress)
    with ExitStack() as stack:
        # The services inherit these sockets. They take so long to load that another program could
        # take a port that had only been found to be free.
        listeners = {
            kind: stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
            for kind in SERVICES
        }
        ports = {kind: listener.getsockname()[1] for kind, listener in listeners.items()}
        cloud = SandboxCloud(directory / "openstack", python, ports)
        _Starter(cloud, processes, listeners, progress).run()
    return cloud


class _Starter:
    """This starts the services of one cloud, and populates the cloud on its first start."""

    def __init__(
        self,
        cloud: SandboxCloud,
        processes: Processes,
        listeners: Mapping[str, socket.socket],
        progress: Callable[[str], None],
    ) -> None:
        self._cloud = cloud
        self._processes = processes
        self._listeners = listeners
        self._progress = progress
        self._launched: dict[str, LaunchedProcess] = {}

    def run(self) -> None:
        cloud = self._cloud
        populated_marker = cloud.data / "furnished"
        is_new = not populated_marker.exists()
        cloud.home.mkdir(mode=0o700, exist_ok=True)
        configuration.prepare_scratch(cloud)
        if is_new:
            self._copy_or_create_databases()

        self._progress(f"Starting OpenStack on {cloud.root('identity')}")
        self._serve("identity", "placement", "network", "image", "block-storage")
        self._wait("identity")
        admin = SetupClient(cloud, "admin")
        contents.publish_catalog(cloud, admin)
        if is_new:
            contents.add_users(cloud, admin)
        service = SetupClient(cloud, "service")

        # Nova registers its host as it starts, and for that it has to log in.
        self._serve("compute")
        self._wait("placement", "network", "image", "block-storage")
        if is_new:
            contents.add_networks(service, SetupClient(cloud, "demo"))
        self._serve("load-balancer", amphora_network=contents.amphora_network(service))
        self._wait("compute")
        if is_new:
            contents.add_images(service)
            contents.add_volume_types(service)
            contents.add_flavors(service)
        self._wait("load-balancer")

        # Each service finishes setting up on its first request, which is not safe for two at once.
        for kind, path in _WARM_UP_PATHS.items():
            service.call("GET", kind, path)
        configuration.write_clouds_yaml(cloud)
        populated_marker.touch()

    def _copy_or_create_databases(self) -> None:
        """Fill the data folder with empty databases.

        Creating them is slow, so a copy is kept in the virtual environment. Its name has a digest
        of the code that creates them.
        """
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
        # Octavia also uses the password as a passphrase, which must have 32 characters.
        (data / "password").write_text(secrets.token_hex(16))
        # Octavia signs a certificate for each load balancer's server, though none reads it.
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
    ) -> LaunchedProcess:
        """Start a program that serves on the listener, or else creates its database and exits."""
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
