import asyncio
import json
import sys
import time
from contextlib import asynccontextmanager

import pytest

from ebbtide.watchers.client import ApiRequest, Client
from ebbtide.watchers.errors import Unauthorized
from ebbtide.watchers.transport import credentials
from ebbtide.watchers.transport.connection import Connection
from ebbtide.watchers.transport.credentials import Credentials
from ebbtide.watchers.transport.proxies import proxy_for
from tests.support.operator import write_kubeconfig
from tests.support.servers.proxy import answer
from tests.support.waiting import eventually


@asynccontextmanager
async def refreshed(found):
    refreshing = asyncio.create_task(found.run())
    async with Connection(found) as connection:
        yield connection
    refreshing.cancel()


@asynccontextmanager
async def connected(kubeconfig):
    async with refreshed(await Credentials.load(kubeconfig)) as connection:
        yield Client(connection)


async def test_a_token_file_is_read_again_after_a_401(sandbox, proxy, tmp_path):
    (token := tmp_path / "token").write_text("revoked\n")
    kubeconfig = write_kubeconfig(tmp_path / "config", proxy.url, {"tokenFile": str(token)})
    async with connected(kubeconfig) as client:
        with pytest.raises(Unauthorized):
            await client.version()
        token.write_text(f"{sandbox.pki.admin_token}\n")
        assert await client.version() == "v1.34.3"


async def test_in_a_pod_the_rotated_token_is_picked_up_unasked(
    sandbox, cluster, ns, tmp_path, monkeypatch
):
    _, first = await cluster.service_account(ns, "first")
    (tmp_path / "token").write_text(first)
    (tmp_path / "namespace").write_text(ns)
    (tmp_path / "ca.crt").write_bytes(sandbox.pki.ca.read_bytes())
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setattr(credentials, "RELOAD_PERIOD", 0.2)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", sandbox.server.rpartition(":")[2])

    found = await Credentials.load()
    assert found.pod_namespace == ns
    async with refreshed(found) as connection:

        async def who_am_i():
            url = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
            async with await connection.send(ApiRequest("POST", url, body={}), 10) as reply:
                return (await reply.json())["status"]["userInfo"]["username"].rpartition(":")[2]

        assert await who_am_i() == "first"
        (tmp_path / "token").write_text((await cluster.service_account(ns, "second"))[1])
        await eventually(who_am_i, "second")


PLUGIN = """
import datetime, json, time
expiry = int(time.time()) + 6
stamp = datetime.datetime.fromtimestamp(expiry, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
status = {"token": str(expiry), "expirationTimestamp": stamp}
version = "client.authentication.k8s.io/v1"
print(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))
"""


def plugin(code):
    command = {"command": sys.executable, "args": ["-c", code]}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **command}}


async def test_an_exec_plugin_is_run_again_before_its_token_expires(proxy, tmp_path):
    # The real server cannot judge these tokens, so the proxy does.
    expired = proxy.inject(answer(401), when=lambda call: int(call.token) < time.time())
    proxy.inject(answer(200))
    async with connected(
        write_kubeconfig(tmp_path / "config", proxy.url, plugin(PLUGIN))
    ) as client:

        async def tokens_used():
            await asyncio.gather(*(client.version() for _ in range(4)))
            return len({call.token for call in proxy.calls}) >= 3

        await eventually(tokens_used)
    assert expired.hits == 0


@pytest.mark.slow
async def test_a_plugin_that_hangs_holds_up_no_request_while_the_old_token_lasts(proxy, tmp_path):
    ran, hanging, release = (tmp_path / name for name in ("ran", "hanging", "release"))
    code = f"""
import os, time
if os.path.exists({str(ran)!r}):
    open({str(hanging)!r}, "w").close()
    while not os.path.exists({str(release)!r}):
        time.sleep(0.05)
open({str(ran)!r}, "w").close()
"""
    user = plugin(code + PLUGIN.replace("+ 6", "+ 12"))
    proxy.inject(answer(200))
    async with connected(write_kubeconfig(tmp_path / "config", proxy.url, user)) as client:
        await client.version()
        await eventually(hanging.exists)
        try:
            await asyncio.wait_for(client.version(), 30)
        finally:
            release.touch()
    assert proxy.calls[0].token == proxy.calls[1].token


async def test_switching_the_context_does_not_move_a_running_client(sandbox, proxy, kubeconfig):
    async with connected(kubeconfig) as client:
        kubeconfig.write_text(
            kubeconfig.read_text().replace("current-context: test", "current-context: x")
        )
        proxy.inject(answer(401), times=1)
        assert await client.version() == "v1.34.3"


def config_with(user):
    context = {"name": "c", "context": {"cluster": "c", "user": "u"}}
    cluster = {"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}
    return json.dumps(
        {"current-context": "c", "contexts": [context], "clusters": [cluster], "users": [user]}
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "shape of a kubeconfig"),
        ("users:\n- token: hunter2: x", "line 2 is not valid YAML"),
        (config_with({"name": "u", "token": "hunter2"}), "Expected key user"),
        (
            config_with({"name": "u", "user": plugin("raise SystemExit('log in first')")}),
            "log in first",
        ),
    ],
    ids=["empty", "not YAML", "incomplete", "plugin fails"],
)
async def test_a_broken_kubeconfig_is_explained_without_its_secrets(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    with pytest.raises(Unauthorized, match=cause) as raised:
        await Credentials.load(tmp_path / "config")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("server", "is_proxied"),
    [
        ("https://api.example.com", True),
        ("https://api.internal.example", False),
        ("https://127.0.0.1:6443", False),
        ("https://192.0.2.1", False),
        ("https://api.starred.example", False),
        ("https://unstarred.example", True),
        ("https://port.example:6443", False),
        ("https://port.example", True),
        ("https://[2001:db8::1]", False),
    ],
)
def test_proxy_variables_are_read_as_kubectl_reads_them(monkeypatch, server, is_proxied):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv(
        "no_proxy",
        ".internal.example, 192.0.2.0/24,*.starred.example,Port.example:6443,[2001:db8::1]:443,",
    )
    assert proxy_for(server) == ("http://proxy.example:3128" if is_proxied else None)
