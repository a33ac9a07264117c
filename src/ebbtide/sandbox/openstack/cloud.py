"""Where a cloud's files and services are, and how to log in."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

REGION = "RegionOne"


class Service(NamedTuple):
    program: str
    #: Of the API's version.
    root: str
    #: Otherwise clients discover the version.
    is_root_in_catalog: bool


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
class Cloud:
    home: Path
    python: Path
    #: By the type of service.
    ports: Mapping[str, int]

    @property
    def data(self) -> Path:
        """All that outlives a stop."""
        return self.home / "data"

    @property
    def scratch(self) -> Path:
        """Written anew for each start."""
        return self.home / "scratch"

    @property
    def password(self) -> str:
        """Of every user."""
        return (self.data / "password").read_text()

    def origin(self, service: str) -> str:
        return f"http://127.0.0.1:{self.ports[service]}"

    def root(self, service: str) -> str:
        return self.origin(service) + SERVICES[service].root

    def endpoint(self, service: str) -> str:
        return self.root(service) if SERVICES[service].is_root_in_catalog else self.origin(service)

    def auth(self, user: str) -> dict[str, str]:
        """Each user works in the project of the same name."""
        return {
            "auth_url": self.root("identity"),
            "username": user,
            "password": self.password,
            "project_name": user,
            "user_domain_name": "Default",
            "project_domain_name": "Default",
        }

    def entry(self, user: str) -> dict[str, Any]:
        """For a clouds.yaml."""
        return {"auth": self.auth(user), "region_name": REGION}

    def variables(self) -> dict[str, str]:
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
        clouds = json.dumps({"clouds": {"openstack": self.entry("demo")}}, indent=2)
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "openstack", "namespace": "default"},
            "stringData": {"clouds.yaml": clouds, "cloudName": "openstack"},
        }
