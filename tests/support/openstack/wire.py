"""This proxy stands in front of all of OpenStack. It takes these faults and those of `proxy.py`."""

import json
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from tests.support.servers.proxy import Faults

_OF_ONE_HOP = {"host", "connection", "content-length", "transfer-encoding", "expect"}


@dataclass
class Call:
    service: str
    method: str
    #: This starts below the root of the API's version. Version discovery has "/".
    path: str
    query: dict
    body: dict | list | None
    #: This is the real service's status, once it has answered.
    status: int | None = None
    #: The answer to a GET had this many resources.
    items: int = 0

    def __repr__(self):
        return f"<{self.method} {self.service} {self.path} {self.query or ''} -> {self.status}>"


def calls(method, path):
    """Select the calls whose whole path matches a pattern."""
    return lambda call: call.method == method and bool(re.fullmatch(path, call.path))


def logins(call):
    return (call.service, call.method, call.path) == ("identity", "POST", "/auth/tokens")


def writes(call):
    return call.method not in ("GET", "HEAD") and not logins(call)


def error(status, body=None, headers=None):
    async def fault(call, forward):
        said = body or {"message": f"injected {status}"}
        return web.json_response(said, status=status, headers=headers)

    return fault


def rewrite(change):
    """Return a fault in which `change` edits the decoded reply in place. Refusals are kept."""

    async def fault(call, forward):
        response = await forward()
        if response.status < 400 and response.body:
            reply = json.loads(response.body)
            change(reply)
            response.body = json.dumps(reply).encode()
        return response

    return fault


class Wire(Faults):
    """This serves each service under a path that is named for the service's type."""

    def __init__(self, upstream, cloud):
        super().__init__(upstream)
        self._cloud = cloud
        self._services = {cloud.origin(service): service for service in cloud.ports}

    @classmethod
    @asynccontextmanager
    async def before(cls, cloud):
        connector = aiohttp.TCPConnector(limit=0)
        async with (
            aiohttp.ClientSession(connector=connector) as upstream,
            cls(upstream, cloud).serving() as wire,
        ):
            yield wire

    def divert(self, text):
        """Replace the services' addresses in a text by the proxy's."""

        def diverted(found):
            service = self._services.get(found[0])
            return f"{self.url}/{service}" if service else found[0]

        return re.sub(r"http://127\.0\.0\.1:\d+", diverted, text)

    async def _handle(self, request):
        data = await request.content.read()
        service, rest = re.fullmatch(r"/([\w-]+)(.*)", request.raw_path).groups()
        path = re.sub(r"^/[\w-]+(/v[\d.]+)?", "", request.path) or "/"
        body = json.loads(data) if data and "json" in request.content_type else None
        call = Call(service, request.method, path, dict(request.query), body)

        async def forward():
            async with self._upstream.request(
                request.method,
                URL(self._cloud.origin(service) + rest, encoded=True),
                data=data or None,
                headers=_passed_on(request.headers),
                skip_auto_headers=["Content-Type"],
                allow_redirects=False,
            ) as reply:
                content = await reply.read()
                call.status = reply.status
                if "json" in reply.content_type:
                    content = self.divert(content.decode()).encode()
                    if call.method == "GET" and reply.ok:
                        call.items = _count(json.loads(content))
                headers = [(name, self.divert(value)) for name, value in _passed_on(reply.headers)]
                return web.Response(status=reply.status, body=content, headers=headers)

        return await self._answer(request, call, forward)


def _count(reply):
    lists = [v for k, v in reply.items() if isinstance(v, list) and not k.endswith("links")]
    return sum(map(len, lists)) if lists else 1


def _passed_on(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in _OF_ONE_HOP]
