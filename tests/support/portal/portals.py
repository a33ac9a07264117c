"""Runs a portal on loopback, and sends it requests as one user or another."""

import asyncio
import base64
from contextlib import asynccontextmanager

import aiohttp

from ebbtide.controlplane.cli.web import serve
from ebbtide.controlplane.settings import PortalProcessSettings
from tests.support import objects as o
from tests.support.ondemand.wakers import Answer
from tests.support.operator import Endpoints, Program, free_port

PUBLIC_URL, SECRET = "https://sleep.invalid", "shared-with-the-proxy"
RBAC = "rbac.authorization.k8s.io"


def from_proxy(user, *groups, secret=SECRET):
    """Return the headers that oauth2-proxy and a browser on the portal's own page would send."""
    basic = base64.b64encode(f"{user}:{secret}".encode()).decode()
    return {
        "Authorization": f"Basic {basic}",
        "X-Forwarded-Email": user,
        "X-Forwarded-Groups": ",".join(groups),
        "Origin": PUBLIC_URL,
    }


def binding(namespace, role, name, kind="Group"):
    """Give a subject a ClusterRole in one namespace, or for "" in all."""
    subject = {"kind": kind, "name": name} | ({"namespace": namespace} if "Account" in kind else {})
    return o.manifest(
        f"{RBAC}/v1",
        "RoleBinding" if namespace else "ClusterRoleBinding",
        namespace,
        f"{role}-{name}",
        subjects=[subject],
        roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
    )


class Caller:
    def __init__(self, url, headers):
        self._url, self.headers = url, headers

    async def request(self, method, path, *, headers=None, **options):
        headers = {k: v for k, v in (self.headers | (headers or {})).items() if v is not None}
        options |= {"headers": headers, "allow_redirects": False}
        async with aiohttp.request(method, self._url + path, **options) as reply:
            return Answer(reply.status, reply.headers, await reply.text())

    async def get(self, path, **options):
        return await self.request("GET", path, **options)

    async def post(self, path, body=None, **options):
        return await self.request("POST", path, json=body, **options)

    async def names(self, query=""):
        return [e["name"] for e in (await self.get(f"/api/v1/namespaces?{query}")).json["items"]]


class RunningPortal(Endpoints):
    """This runs in the test's process, and so follows the test's clock."""

    @classmethod
    @asynccontextmanager
    async def running(cls, kubeconfig, *, wait=True, port=None, **flags):
        portal, stopping, address = cls(), asyncio.Event(), f"127.0.0.1:{port or free_port()}"
        portal.url = f"http://{address}"
        flags |= {"kubeconfig": kubeconfig, "http_address": address}
        settings = PortalProcessSettings(**flags, metrics_address=portal.address)
        task = asyncio.create_task(serve(settings, stopping))
        try:
            if wait:
                await portal.ready()
            yield portal
        finally:
            stopping.set()
            await task

    def caller(self, headers=None):
        return Caller(self.url, headers or {})

    def member(self, user, *groups):
        return self.caller(from_proxy(user, *groups))


class PortalProgram(Program):
    """This is `ebbtide web` as a process of its own. Its `address` is that of the pages."""

    verb = "web"
