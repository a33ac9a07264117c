"""These tests read kubeconfigs that a tenant could have written."""

import base64
import json
import ssl

import pytest
import trustme
import yaml
from aiohttp import web

from ebbtide.reconcilers.clients import workload
from ebbtide.reconcilers.clients.workload import BadKubeconfig, Kubeconfig
from ebbtide.watchers.errors import ApiError

SERVER = "https://127.0.0.1:1"


def config(user=(), **cluster):
    dangerous = {"name": "other", "user": {"exec": {"command": "x"}}}
    return yaml.safe_dump(
        {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": SERVER} | cluster}],
            "users": [dangerous, {"name": "u", "user": {"token": "s3cret\n"} | dict(user)}],
        }
    ).encode()


def test_only_the_current_context_is_kept_however_it_was_saved():
    saved = b"\xef\xbb\xbf---\r\n---\r\n" + config(extensions=[{}]).replace(b"\n", b"\r\n")
    rebuilt = json.loads(Kubeconfig.read(saved).as_text())
    assert rebuilt["users"] == [{"name": "only", "user": {"token": "s3cret"}}]
    assert rebuilt["clusters"] == [{"name": "only", "cluster": {"server": SERVER}}]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        *(
            (config({key: "x"}), f"has {key}, which is refused")
            for key in (
                "exec",
                "auth-provider",
                "tokenFile",
                "client-key",
                "client-certificate",
                "as",
            )
        ),
        (config(**{"certificate-authority": "/x"}), "has certificate-authority,"),
        (config(**{"proxy-url": SERVER}), "--allow-kubeconfig-keys"),
        (config(server="http://127.0.0.1:1"), "plain https URL"),
        (config(server="https://me:s3cret@127.0.0.1:1"), "plain https URL"),
        (config(server="https://localhost:1"), "--workload-hosts"),
        (config({"token": "s3cret\nX: y"}), "no header can hold"),
        (config({"token": ["s3cret"]}), "wrong type"),
        (b"token: s3cret: [", "not valid YAML"),
        (b"[" * 200 + b"s3cret" + b"]" * 200, "100 levels"),
        (b"[s3cret]", "no current context"),
        (b"#" * 2**19, "larger than 256 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_refused_is_named_and_no_secret_is(data, words):
    with pytest.raises(BadKubeconfig, match=words) as refusal:
        Kubeconfig.read(data, hosts=["127.0.0.1"])
    assert "s3cret" not in str(refusal.value)


async def test_a_client_certificate_a_server_name_and_a_limit(monkeypatch):
    ca, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca.issue_cert("kubernetes").configure_cert(tls)
    ca.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED

    async def answer(request):
        return web.json_response({"gitVersion": "v1.34.3"})

    def encoded(blob):
        return base64.b64encode(blob.bytes()).decode()

    admin = ca.issue_cert("admin")
    user = {"client-certificate-data": encoded(admin.cert_chain_pems[0])}
    user["client-key-data"] = encoded(admin.private_key_pem)
    trust = {"certificate-authority-data": encoded(ca.cert_pem), "tls-server-name": "kubernetes"}
    runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        server = f"https://127.0.0.1:{runner.addresses[0][1]}"
        kubeconfig = Kubeconfig.read(config(user, server=server, **trust))
        async with kubeconfig.connected() as client:
            assert await client.version() == "v1.34.3"
        monkeypatch.setattr(workload, "LARGEST_REPLY", 10)
        async with kubeconfig.connected() as client:
            with pytest.raises(ApiError, match="longer than 10 bytes"):
                await client.version()
    finally:
        await runner.cleanup()
