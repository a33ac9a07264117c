"""A proxy in front of the real API server that records every request and spoils chosen ones.

proxy.inject(answer(429, retry_after=1), when=watches("deployments"), times=3)
proxy.inject(drop_reply, when=writes("deployments"), skip=2, times=1)
proxy.delay_watches("deployments", float("inf"))
"""

import asyncio
import json
import math
import ssl
from collections import Counter
from collections.abc import Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web


@dataclass
class Call:
    method: str
    path: str
    query: dict
    token: str
    body: dict | None
    time: float
    #: Of the real server, once it has answered.
    status: int | None = None
    reply: dict | None = None
    answered_at: float | None = None

    @property
    def _parts(self):
        """Namespace, plural, name and subresource."""
        parts = self.path.split("/")[3 if self.path.startswith("/api/") else 4 :]
        parts = parts[1:] if parts[:1] == ["namespaces"] and len(parts) > 2 else ["", *parts]
        return [*parts, "", "", ""]

    namespace = property(lambda self: self._parts[0])
    plural = property(lambda self: self._parts[1])
    name = property(lambda self: self._parts[2])
    subresource = property(lambda self: self._parts[3])

    def __repr__(self):
        return f"<{self.method} {self.path} {self.body or self.query} -> {self.status}>"


def _of(plurals, call):
    return not plurals or call.plural in plurals


def everything(call):
    return True


def writes(*plurals, namespace=None):
    """With no plurals, every write but those of Leases."""
    return lambda call: (
        call.method != "GET"
        and (call.plural in plurals if plurals else call.plural != "leases")
        and namespace in (None, call.namespace)
    )


def watches(*plurals):
    return lambda call: "watch" in call.query and _of(plurals, call)


def readiness(call):
    return call.path == "/readyz"


def refused_by_rbac(call):
    """Admission answers 403 too, but only to a write, and in other words."""
    return call.status == 403 and (call.reply is None or " cannot " in call.reply["message"])


def lists(*plurals):
    return lambda call: "limit" in call.query and _of(plurals, call)


# A fault gets the call, and a function that forwards it. It returns the reply, or None to hang up.


def answer(status, *, retry_after=None, text=None):
    async def fault(call, forward):
        headers = {"Retry-After": str(retry_after)} if retry_after else {}
        body = json.dumps({"kind": "Status", "code": status, "message": f"injected {status}"})
        return web.Response(status=status, text=text or body, headers=headers)

    return fault


def before(action):
    """Let something else happen between the client's decision and its request."""

    async def fault(call, forward):
        await action(call)
        return await forward()

    return fault


async def drop_reply(call, forward):
    await forward()


async def hang_up(call, forward):
    pass


async def hang(call, forward):
    await asyncio.Event().wait()


@dataclass(eq=False)
class Rule:
    fault: Callable
    when: Callable
    skip: int
    times: float
    hits: int = 0

    def takes(self, call):
        if self.hits >= self.times or not self.when(call):
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.hits += 1
        return True

    def end(self):
        self.times = 0


class Faults:
    """What any such proxy does, whichever server it stands before."""

    def __init__(self, upstream):
        self.url = ""
        self.calls = []
        #: Each is awaited with every call, before any fault strikes it.
        self.observers = []
        self._upstream = upstream
        self._rules = []

    def inject(self, fault, *, when=everything, skip=0, times=math.inf):
        self._rules.append(Rule(fault, when, skip, times))
        return self._rules[-1]

    def heal(self):
        self._rules.clear()

    def seen(self, when):
        return [call for call in self.calls if when(call)]

    @asynccontextmanager
    async def serving(self, tls=None):
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()

    async def _answer(self, request, call, forward):
        self.calls.append(call)
        for observer in self.observers:
            await observer(call)
        rule = next((rule for rule in self._rules if rule.takes(call)), None)
        try:
            response = await (rule.fault(call, forward) if rule else forward())
        except aiohttp.ClientError:  # The server is down, so we seem to be.
            response = None
        if response is None and request.transport:
            request.transport.abort()
        return web.Response() if response is None else response


class FaultProxy(Faults):
    def __init__(self, upstream):
        super().__init__(upstream)
        #: How many of each plural's deliveries were held back.
        self.delayed = Counter()
        self._watch_delays = {}
        self._watches = {}

    @classmethod
    @asynccontextmanager
    async def before(cls, sandbox, *, with_tls=False):
        """With TLS it shows the server's own certificate, as a workload cluster must have one."""
        tls = None
        if with_tls:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(sandbox.pki.certificate, sandbox.pki.key)
        connector = aiohttp.TCPConnector(ssl=sandbox.pki.tls(), limit=0)
        async with (
            aiohttp.ClientSession(sandbox.server, connector=connector) as upstream,
            cls(upstream).serving(tls) as proxy,
        ):
            yield proxy

    def heal(self):
        super().heal()
        self._watch_delays.clear()

    def hide(self, *plurals):
        """Answer as a server on which these kinds are not installed, in discovery too."""

        async def without_them(call, forward):
            body = json.loads((await forward()).body)
            kept = [each for each in body.get("resources", ()) if each["name"] not in plurals]
            return web.json_response(body | {"resources": kept})

        self.inject(answer(404, text="404 page not found"), when=lambda c: c.plural in plurals)
        self.inject(without_them, when=lambda call: call.path.count("/") == 3 and not call.plural)

    def start_up(self, *plurals, status=403):
        """Answer as a server that is starting, whose discovery has none of the CRDs' groups yet.

        Requests for these kinds, or for all custom ones, get `status`. A real server answers 403
        until it has read the roles.
        """

        def is_custom(call):
            return call.path.startswith("/apis/") and "." in call.path.split("/")[2]

        self.inject(answer(status), when=lambda call: is_custom(call) and _of(plurals, call))
        self.inject(answer(200, text='{"groups": []}'), when=lambda call: call.path == "/apis")
        self.inject(answer(500), when=readiness)

    def delay_watches(self, plural, seconds):
        """Hold back what these watches deliver. An endless delay is a silent connection."""
        self._watch_delays[plural] = seconds

    def cut_watches(self, *plurals):
        """Returns how many there were."""
        transports = [each for each, call in self._watches.items() if _of(plurals, call)]
        for transport in transports:
            transport.abort()
        return len(transports)

    async def _handle(self, request):
        data = await request.read()
        call = Call(
            request.method,
            request.path,
            dict(request.query),
            request.headers.get("Authorization", "").removeprefix("Bearer "),
            json.loads(data) if data else None,
            asyncio.get_running_loop().time(),
        )

        async def forward():
            names = ("Accept", "Authorization", "Content-Type", "User-Agent")
            headers = {name: request.headers[name] for name in names if name in request.headers}
            async with self._upstream.request(
                call.method, call.path, params=call.query, data=data, headers=headers
            ) as reply:
                call.status, call.answered_at = reply.status, asyncio.get_running_loop().time()
                if "watch" in call.query and reply.ok:
                    return await self._stream(call, request, reply)
                body = await reply.read()
                if call.method != "GET":
                    call.reply = json.loads(body)
                kept = {"Retry-After": wait} if (wait := reply.headers.get("Retry-After")) else {}
                return web.Response(status=reply.status, body=body, headers=kept)

        return await self._answer(request, call, forward)

    async def _stream(self, call, request, reply):
        response, transport = web.StreamResponse(), request.transport
        self._watches[transport] = call
        try:
            with suppress(ConnectionError):
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    await self._hold_back(call)
                    await response.write(chunk)
                await self._hold_back(call)
        finally:
            del self._watches[transport]
        return response

    async def _hold_back(self, call):
        loop = asyncio.get_running_loop()
        arrived = loop.time()
        self.delayed[call.plural] += bool(self._watch_delays.get(call.plural))
        while loop.time() < arrived + self._watch_delays.get(call.plural, 0):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
