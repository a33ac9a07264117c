"""A web server for files. It takes the faults of `proxy.py`."""

from dataclasses import dataclass

from aiohttp import web

from tests.support.servers.proxy import Faults


@dataclass
class Call:
    path: str
    headers: dict


class Files(Faults):
    def __init__(self):
        super().__init__(None)
        self.files = {}

    def put(self, name, data):
        """Returns its URL."""
        self.files[f"/{name}"] = data
        return f"{self.url}/{name}"

    async def _handle(self, request):
        async def forward():
            data = self.files.get(request.path)
            return web.Response(status=404) if data is None else web.Response(body=data)

        return await self._answer(request, Call(request.path, dict(request.headers)), forward)
