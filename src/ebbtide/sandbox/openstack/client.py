"""This module has a small OpenStack client, which is enough to populate a new cloud."""

import json
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError

from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.sandbox.openstack.cloud import SandboxCloud

TIMEOUT = 300


class SetupClient:
    """This client logs in as one user when it is created, and then sends requests as that user."""

    def __init__(self, cloud: SandboxCloud, user: str) -> None:
        self._cloud = cloud
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self._headers = {"Accept": "application/json"}
        named = {"name": user, "domain": {"id": "default"}}
        password = {"user": named | {"password": cloud.password}}
        identity = {"methods": ["password"], "password": password}
        body = {"auth": {"identity": identity, "scope": {"project": named}}}
        reply, headers = self._send("POST", "identity", "/auth/tokens", body)
        self._headers["X-Auth-Token"] = headers["X-Subject-Token"]
        self.project: str = reply["token"]["project"]["id"]

    def call(self, method: str, service: str, path: str, body: object = None) -> Any:
        """Send a request to a path below the service's root, and return the decoded reply."""
        return self._send(method, service, path, body)[0]

    def create(self, service: str, path: str, kind: str, /, **fields: object) -> str:
        """Create a resource, and return its ID."""
        return str(self.call("POST", service, path, {kind: fields})[kind]["id"])

    def _send(self, method: str, service: str, path: str, body: object) -> tuple[Any, Any]:
        request = urllib.request.Request(
            self._cloud.root(service) + path, method=method, headers=self._headers
        )
        if isinstance(body, bytes):
            request.data = body
            request.add_header("Content-Type", "application/octet-stream")
        elif body is not None:
            request.data = json.dumps(body).encode()
            request.add_header("Content-Type", "application/json")
        try:
            with self._opener.open(request, timeout=TIMEOUT) as reply:
                return json.loads(reply.read() or "null"), reply.headers
        except (OSError, HTTPException) as error:
            details = error.read().decode(errors="replace") if isinstance(error, HTTPError) else ""
            raise Failure(f"OpenStack: {method} {request.full_url}: {error} {details}") from None
