"""This module puts a proxy before the emulator. It takes the faults of `proxy.py`, and these."""

import json
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass
from urllib.parse import parse_qsl

import aiohttp
from aiohttp import web
from yarl import URL

from tests.support.servers.proxy import Faults

_JSON_SERVICES = ("ecs", "eks", "application-autoscaling")
_READS = ("Describe", "Get", "List", "GET", "AssumeRole", "DetectStackDrift")


@dataclass
class Call:
    service: str
    #: For S3, this is the HTTP method and the first word of the query.
    operation: str
    parameters: dict
    access_key: str

    def __repr__(self):
        return f"<{self.service} {self.operation}>"


def calls(*operations, mentioning=""):
    return lambda call: call.operation in operations and mentioning in str(call.parameters)


def writes(call):
    return not call.operation.startswith(_READS)


def error(code, message="injected", status=400):
    async def fault(call, forward):
        body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
        if call.service == "ec2":
            return web.Response(status=status, text=f"<Response><Errors>{body}</Errors></Response>")
        if call.service in _JSON_SERVICES:
            return web.json_response({"__type": code, "message": message}, status=status)
        return web.Response(status=status, text=f"<ErrorResponse>{body}</ErrorResponse>")

    return fault


def rewrite(*replacements):
    """Return a fault that applies each (pattern, replacement) to the emulator's reply."""

    async def fault(call, forward):
        response = await forward()
        text = response.body.decode()
        for pattern, replacement in replacements:
            text = re.sub(pattern, replacement, text)
        response.body = text.encode()
        return response

    return fault


def showing(status):
    """Return a fault that shows a stack status which the emulator skips or never reaches."""
    return rewrite((r"<StackStatus>\w+<", f"<StackStatus>{status}<"))


async def accept(call, forward):
    name = call.operation
    return web.Response(text=f"<{name}Response><{name}Result/></{name}Response>")


class Wire(Faults):
    @classmethod
    @asynccontextmanager
    async def before(cls, url):
        async with aiohttp.ClientSession(url) as upstream, cls(upstream).serving() as wire:
            yield wire

    def operations(self, when=writes):
        return [call.operation for call in self.seen(when)]

    async def _handle(self, request):
        data = await request.content.read()
        key, _, _, service = re.search(r"Credential=(\S+)/aws4", request.headers["Authorization"])[
            1
        ].split("/")
        if target := request.headers.get("X-Amz-Target"):
            call = Call(service, target.rpartition(".")[2], json.loads(data), key)
        elif service == "s3":
            operation = f"{request.method} {next(iter(request.query), '')}".strip()
            call = Call(service, operation, {"path": request.path}, key)
        elif service == "eks":
            operation = "UpdateNodegroupConfig" if request.method == "POST" else "GET"
            call = Call(service, operation, {"path": request.path, **json.loads(data or "{}")}, key)
        else:
            form = dict(parse_qsl(data.decode()))
            call = Call(service, form["Action"], form, key)

        async def forward():
            headers = {k: v for k, v in request.headers.items() if k not in ("Host", "Expect")}
            url = URL(request.raw_path, encoded=True)
            async with self._upstream.request(
                request.method, url, data=data, headers=headers
            ) as reply:
                kept = {k: v for k, v in reply.headers.items() if k.lower().startswith("x-amz")}
                return web.Response(status=reply.status, body=await reply.read(), headers=kept)

        return await self._answer(request, call, forward)
