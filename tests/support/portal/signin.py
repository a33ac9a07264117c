"""Runs the real oauth2-proxy with the chart's flags, and an OIDC provider for it on loopback."""

import asyncio
import base64
import hashlib
import json
import secrets
from contextlib import asynccontextmanager

import aiohttp
import time_machine
from aiohttp import web
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from yarl import URL

from ebbtide.sandbox import tools
from tests.support import chart
from tests.support.portal.portals import SECRET
from tests.support.waiting import eventually

PACKAGES = ["oauth2-proxy==7.15.1"]
_FORM = """<!doctype html><html lang="en"><title>Provider</title><form method="post">
<input name="email" aria-label="Email"><input name="groups" aria-label="Groups">
<button>Log in</button></form>"""


def _encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Provider:
    """It believes whatever is typed into its form."""

    def __init__(self):
        self._key = rsa.generate_private_key(65537, 2048)
        self._codes = {}

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.router.add_get("/.well-known/openid-configuration", self._discovery)
        app.router.add_get("/keys", self._keys)
        app.router.add_route("*", "/authorize", self._authorize)
        app.router.add_post("/token", self._token)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()

    async def _discovery(self, _):
        return web.json_response(
            {
                "issuer": self.url,
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "jwks_uri": f"{self.url}/keys",
                "id_token_signing_alg_values_supported": ["RS256"],
                "code_challenge_methods_supported": ["S256"],
            }
        )

    async def _keys(self, _):
        modulus = _encoded(self._key.public_key().public_numbers().n.to_bytes(256))
        return web.json_response({"keys": [{"kty": "RSA", "n": modulus, "e": "AQAB"}]})

    async def _authorize(self, request):
        if request.method == "GET":
            return web.Response(text=_FORM, content_type="text/html")
        self._codes[code := secrets.token_hex()] = dict(request.query), dict(await request.post())
        back = URL(request.query["redirect_uri"]).with_query(
            code=code, state=request.query["state"]
        )
        raise web.HTTPSeeOther(back)

    async def _token(self, request):
        given = await request.post()
        asked, typed = self._codes.pop(given["code"])
        challenge = _encoded(hashlib.sha256(given["code_verifier"].encode()).digest())
        assert challenge == asked["code_challenge"]
        now = int(time_machine.escape_hatch.time.time())  # The proxy has the real clock.
        claims = {
            "iss": self.url,
            "aud": asked["client_id"],
            "sub": "idp:1234",
            "iat": now,
            "exp": now + 3600,
            "email": typed["email"],
            "email_verified": True,
            "preferred_username": "somebody",
            "groups": typed["groups"].split(),
        }
        signed = ".".join(_encoded(json.dumps(e).encode()) for e in ({"alg": "RS256"}, claims))
        signature = self._key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        token = f"{signed}.{_encoded(signature)}"
        reply = {"id_token": token, "access_token": "a", "token_type": "Bearer", "expires_in": 3600}
        return web.json_response(reply)


@asynccontextmanager
async def oauth2_proxy(public_url, upstream, log):
    """Only its own address and the portal's differ from what the chart gives it."""
    async with Provider().serving() as provider:
        proxy = chart.OAUTH2_PROXY | {"issuerUrl": provider.url}
        values = {"enabled": True, "publicUrl": public_url, "oauth2Proxy": proxy}
        deployment = chart.of_kind(chart.render(web=values, crds={"install": False}), "Deployment")
        flags = deployment[1]["spec"]["template"]["spec"]["containers"][1]["args"]
        address = f"127.0.0.1:{URL(public_url).port}"
        flags = [
            e.replace(":4180", address).replace("http://127.0.0.1:8081", upstream) for e in flags
        ]
        variables = {
            "OAUTH2_PROXY_CLIENT_ID": "ebbtide",
            "OAUTH2_PROXY_CLIENT_SECRET": "secret",
            "OAUTH2_PROXY_COOKIE_SECRET": secrets.token_hex(16),
            "OAUTH2_PROXY_BASIC_AUTH_PASSWORD": SECRET,
        }
        folder = await asyncio.to_thread(tools.install, print, PACKAGES)
        with log.open("w") as output:
            process = await asyncio.create_subprocess_exec(
                folder / "oauth2-proxy", *flags, env=variables, stdout=output, stderr=output
            )

        async def answers():
            assert process.returncode is None, log.read_text()
            try:
                async with aiohttp.request("GET", f"http://{address}/ping") as reply:
                    return reply.ok
            except aiohttp.ClientConnectionError:
                return False

        try:
            await eventually(answers)
            yield
        finally:
            if process.returncode is None:
                process.kill()
            await process.wait()
