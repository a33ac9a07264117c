"""This module says where the sandbox's OpenStack has its files and services, and how to log in."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

REGION = "RegionOne"


class Service(NamedTuple):
    """This describes one of OpenStack's services."""

    program: str
    #: This is the path below which the service has the version of its API that is used.
    root: str
    #: The catalog's URL includes `root` if this is True. Otherwise clients discover the version.
    is_root_in_catalog: bool


#: The keys are the types of the services, as the catalog names them.
SERVICES = {
    "identity": Service("keystone", "/v3", True),
    "image": Service("glance", "/v2", False),
    "placement": Service("placement", "", False),
    "compute": Service("nova", "/v2.1", True),
    "network": Service("neutron", "/v2.0", False),
    "block-storage": Service("cinder", "/v3", True),
    "load-balancer": Service("octavia", "/v2", False),
}
PROGRAMS = tuple(service.program for service in SERVICES.values())


@dataclass(frozen=True)
class SandboxCloud:
    """This holds the folder and the ports of one sandbox's OpenStack."""

    home: Path
    #: This is the interpreter of the virtual environment that has the services.
    python: Path
    #: This maps the type of each service to its port.
    ports: Mapping[str, int]

    @property
    def data(self) -> Path:
        """Return the folder of everything that is kept while the sandbox is down."""
        return self.home / "data"

    @property
    def scratch(self) -> Path:
        """Return the folder that is written anew for each start."""
        return self.home / "scratch"

    @property
    def password(self) -> str:
        """Return the password, which is the same for every user."""
        return (self.data / "password").read_text()

    def origin(self, service: str) -> str:
        """Return the service's URL without any path."""
        return f"http://127.0.0.1:{self.ports[service]}"

    def root(self, service: str) -> str:
        """Return the service's URL with the version of its API."""
        return self.origin(service) + SERVICES[service].root

    def endpoint(self, service: str) -> str:
        """Return the URL that the catalog lists for the service."""
        return self.root(service) if SERVICES[service].is_root_in_catalog else self.origin(service)

    def auth(self, user: str) -> dict[str, str]:
        """Return the user's login to the project that has the same name as the user."""
        return {
            "auth_url": self.root("identity"),
            "username": user,
            "password": self.password,
            "project_name": user,
            "user_domain_name": "Default",
            "project_domain_name": "Default",
        }

    def entry(self, user: str) -> dict[str, Any]:
        """Return the user's entry for a clouds.yaml."""
        return {"auth": self.auth(user), "region_name": REGION}

    def variables(self) -> dict[str, str]:
        """Return the environment variables that log a client in as the user `demo`."""
        return {
            **{f"OS_{name.upper()}": value for name, value in self.auth("demo").items()},
            "OS_AUTH_TYPE": "password",
            "OS_IDENTITY_API_VERSION": "3",
            "OS_INTERFACE": "public",
            "OS_REGION_NAME": REGION,
            "OS_CLIENT_CONFIG_FILE": str(self.home / "clouds.yaml"),
            "EBBTIDE_CLUSTER_NAME": "sandbox",
        }

    def secret(self) -> dict[str, Any]:
        """Return a Secret with which the operator logs in as the user `demo`."""
        clouds = json.dumps({"clouds": {"openstack": self.entry("demo")}}, indent=2)
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "openstack", "namespace": "default"},
            "stringData": {"clouds.yaml": clouds, "cloudName": "openstack"},
        }
