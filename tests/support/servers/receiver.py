"""A webhook on loopback that keeps the notifications it gets. It takes the faults of `proxy.py`."""

from aiohttp import web

from tests.support import objects as o
from tests.support.servers.proxy import Faults

#: The channel's URL has this in it, and it must never show anywhere.
PASSWORD = "s3cr3t-hook-token"


class Receiver(Faults):
    def __init__(self):
        super().__init__(None)
        #: These are the bodies of the requests that were answered with 200.
        self.messages = []

    def address(self, scheme="json"):
        return f"{self.url.replace('http', scheme)}/{PASSWORD}"

    def secret(self, namespace, **urls):
        return o.manifest("v1", "Secret", namespace, "chat", stringData=urls)

    @property
    def titles(self):
        return [each["title"] for each in self.messages]

    async def _handle(self, request):
        body = await request.json()

        async def forward():
            self.messages.append(body)
            return web.Response()

        return await self._answer(request, body, forward)
