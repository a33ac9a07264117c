"""A way to an API server that can be cut. It passes TLS through, as Helm needs."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit


class Relay:
    def __init__(self, server):
        self.connections = 0
        self._port = urlsplit(server).port
        #: The connections that get no answer.
        self.stalled = 0
        self._is_cut = self._is_silent = False
        self._writers = set()

    @asynccontextmanager
    async def serving(self):
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        try:
            yield self
        finally:
            server.close()
            self.cut()

    def cut(self):
        self._is_cut = True
        for writer in self._writers:
            writer.close()

    def stall(self):
        """Accept new connections, and never answer them."""
        self._is_cut, self._is_silent = False, True

    def heal(self):
        self._is_cut = self._is_silent = False

    async def _serve(self, reader, writer):
        self.connections += 1
        if self._is_cut:
            writer.close()
            return
        if self._is_silent:
            self.stalled += 1
            self._writers.add(writer)
            return
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        self._writers.add(writer)
        with suppress(ConnectionError, RuntimeError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()
        self._writers.discard(writer)
