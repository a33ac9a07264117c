"""These tests cover a cloud behind a private CA.

The sandbox's cloud speaks plain HTTP, so they use a Keystone of their own that only refuses.
"""

import json
import ssl

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.clients.openstack.errors import BadLogin
from ebbtide.reconcilers.clients.openstack.logins import read


@pytest.mark.parametrize(
    ("trusted", "verify", "said"),
    [
        (True, True, "refused the credentials"),
        (False, True, "cacert"),
        (False, False, "refused the credentials"),
    ],
)
@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
async def test_the_secrets_ca_is_trusted_and_no_other(trusted, verify, said):
    async def refuse(request):
        return web.Response(status=401)

    authority, tls, app = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), web.Application()
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    app.router.add_post("/v3/auth/tokens", refuse)
    server, clouds = Server(app, host="127.0.0.1"), Clouds(hosts=(), timeout=60, registry=None)
    await server.start_server(ssl=tls)
    try:
        auth = {
            "auth_url": str(server.make_url("/v3")),
            "user_id": "u",
            "password": "p",
            "project_id": "p",
        }
        secret = {
            "clouds.yaml": json.dumps({"clouds": {"c": {"auth": auth, "verify": verify}}}).encode(),
            "cacert": (authority if trusted else trustme.CA()).cert_pem.bytes(),
        }
        with pytest.raises(BadLogin, match=said):
            await clouds.open(read(secret)).project()
    finally:
        clouds.close()
        await server.close()
