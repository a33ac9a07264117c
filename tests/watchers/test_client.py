"""Both transports, against the real API server and against TLS as clusters set it up."""

import base64
import ssl
from contextlib import asynccontextmanager

import pytest
import trustme
from aiohttp import web

from ebbtide.reconcilers.clients.workload import Kubeconfig
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Unreachable
from ebbtide.watchers.kinds import CONFIG_MAPS
from ebbtide.watchers.transport.connection import Connection
from ebbtide.watchers.transport.credentials import Credentials
from tests.support.objects import manifest
from tests.support.operator import write_kubeconfig


@asynccontextmanager
async def at_home(kubeconfig):
    async with Connection(await Credentials.load(kubeconfig)) as connection:
        yield Client(connection)


def on_a_workload_cluster(kubeconfig):
    return Kubeconfig.read(kubeconfig.read_bytes()).connected()


both = pytest.mark.parametrize("connected", [at_home, on_a_workload_cluster])


@both
async def test_any_text_survives_an_apply(sandbox, ns, connected):
    texts = ["é \U0001f30a", "\x1b \x7f \x80", "a\x85 b \u2028 c", "\ufeff \uffff", r"\ud83c\udf0a"]
    data = {str(number): text for number, text in enumerate(texts)}
    body = manifest("v1", "ConfigMap", ns, "a", data=data)
    async with connected(sandbox.kubeconfig) as client:
        assert (await client.apply(CONFIG_MAPS, body))["data"] == data


@both
async def test_the_authority_of_a_kubeconfig_need_not_be_a_root(tmp_path, connected):
    root, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ours, sibling = root.create_child_ca(), root.create_child_ca()
    ours.issue_cert("127.0.0.1").configure_cert(tls)

    async def answer(request):
        return web.json_response({"gitVersion": "v1.34.3"})

    async def version_trusting(authority):
        server = f"https://127.0.0.1:{runner.addresses[0][1]}"
        trust = {
            "certificate-authority-data": base64.b64encode(authority.cert_pem.bytes()).decode()
        }
        file = write_kubeconfig(tmp_path / "config", server, {"token": "t"}, trust)
        async with connected(file) as client:
            return await client.version()

    runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        assert await version_trusting(ours) == "v1.34.3"
        with pytest.raises(Unreachable, match="certificate verify failed"):
            await version_trusting(sibling)
    finally:
        await runner.cleanup()
