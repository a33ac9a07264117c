"""Runs Debian's OCI registry, with TLS and a login."""

import asyncio
import base64
import hashlib
import json
import ssl
import time
from contextlib import asynccontextmanager, suppress

import aiohttp
import trustme
import yaml
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

from tests.support.operator import free_port
from tests.support.waiting import eventually

USER, PASSWORD = "reader", "open-sesame"
#: PASSWORD under bcrypt, the only hash that the registry reads.
_HASHED = "$2b$04$EbbtideTestsSaltValue.vFDwSEgZvUqcGn5I5ghv.GqHeyIRuPe"
_LOGIN = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_INDEX = "application/vnd.oci.image.index.v1+json"


def descriptor_of(media_type, data):
    digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
    return {"mediaType": media_type, "digest": digest, "size": len(data)}


def _encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Registry:
    def __init__(self, directory):
        self.host = f"127.0.0.1:{free_port()}"
        self.ca_file = directory / "ca.pem"
        self._directory = directory
        self._ca = trustme.CA(key_type=trustme.KeyType.RSA)
        self._ca.cert_pem.write_to_path(self.ca_file)
        self._certificate = self._ca.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
        self._tls = ssl.create_default_context(cafile=self.ca_file)

    @classmethod
    @asynccontextmanager
    async def running(cls, directory, login):
        """`login` is basic, or token for a token service as the hosted registries have."""
        directory.mkdir()
        registry = cls(directory)
        registry._uses_tokens = login == "token"
        async with registry._issuing_tokens() as realm:
            with (directory / "log").open("w") as log:
                process = await asyncio.create_subprocess_exec(
                    "docker-registry", "serve", registry._configure(realm), stdout=log, stderr=log
                )
            try:
                await eventually(lambda: registry._answers(process), timeout=60)
                yield registry
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()

    async def push(self, path, tag, files, *, layer="application/octet-stream", config=None):
        """`config` is a media type and its bytes. Returns the manifest's descriptor."""
        root = f"https://{self.host}/v2/{path}"
        async with self._session(path) as session:

            async def blob(media_type, data):
                descriptor = descriptor_of(media_type, data)
                location = (await session.post(f"{root}/blobs/uploads/")).headers["Location"]
                await session.put(f"{location}&digest={descriptor['digest']}", data=data)
                return descriptor

            config = await blob(*config or ("application/vnd.oci.empty.v1+json", b"{}"))
            layers = [
                await blob(layer, data) | {"annotations": {"org.opencontainers.image.title": name}}
                for name, data in files.items()
            ]
        return await self._put(path, tag, _MANIFEST, config=config, layers=layers)

    async def push_index(self, path, tag, *descriptors):
        return await self._put(path, tag, _INDEX, manifests=descriptors)

    async def _put(self, path, tag, media_type, **fields):
        """Without a tag, the manifest is known only by its digest."""
        data = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
        descriptor = descriptor_of(media_type, data)
        url = f"https://{self.host}/v2/{path}/manifests/{tag or descriptor['digest']}"
        async with self._session(path) as session:
            await session.put(url, data=data, headers={"Content-Type": media_type})
        return descriptor

    def _session(self, path):
        login = f"Bearer {self._token(path, 'pull', 'push')}" if self._uses_tokens else _LOGIN
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls),
            headers={"Authorization": login},
            raise_for_status=True,
        )

    def spoil(self, data):
        """Changes the last byte of a blob, behind the registry's back."""
        [file] = self._directory.rglob(f"blobs/sha256/*/{hashlib.sha256(data).hexdigest()}/data")
        file.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))

    def _configure(self, realm):
        keys, users = self._directory / "server.pem", self._directory / "users"
        self._certificate.private_key_and_cert_chain_pem.write_to_path(keys)
        users.write_text(f"{USER}:{_HASHED}\n")
        tokens = {"realm": realm, "service": "registry", "issuer": "tests"}
        config = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(self._directory / "data")}},
            "http": {"addr": self.host, "tls": {"certificate": str(keys), "key": str(keys)}},
            "auth": {"token": tokens | {"rootcertbundle": str(self.ca_file)}}
            if self._uses_tokens
            else {"htpasswd": {"realm": "tests", "path": str(users)}},
        }
        (file := self._directory / "config.yaml").write_text(yaml.safe_dump(config))
        return file

    def _token(self, path, *actions):
        leaf = x509.load_pem_x509_certificate(self._certificate.cert_chain_pems[0].bytes())
        chain = [base64.b64encode(leaf.public_bytes(serialization.Encoding.DER)).decode()]
        access = [{"type": "repository", "name": path, "actions": actions}]
        claims = {"iss": "tests", "aud": "registry", "exp": int(time.time()) + 600}
        parts = {"alg": "RS256", "x5c": chain}, claims | {"access": access}
        signed = ".".join(_encoded(json.dumps(part).encode()) for part in parts)
        key = serialization.load_pem_private_key(self._certificate.private_key_pem.bytes(), None)
        return (
            f"{signed}.{_encoded(key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"
        )

    @asynccontextmanager
    async def _issuing_tokens(self):
        async def issue(request):
            if request.headers.get("Authorization") != _LOGIN:
                return web.Response(status=401)
            _, path, actions = request.query["scope"].split(":")
            return web.json_response({"token": self._token(path, *actions.split(","))})

        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._certificate.configure_cert(tls)
        runner = web.ServerRunner(web.Server(issue, access_log=None), shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        try:
            yield f"https://127.0.0.1:{runner.addresses[0][1]}/token"
        finally:
            await runner.cleanup()

    async def _answers(self, process):
        assert process.returncode is None, (self._directory / "log").read_text()
        with suppress(aiohttp.ClientConnectionError):
            async with aiohttp.ClientSession() as session:
                return await session.get(f"https://{self.host}/v2/", ssl=self._tls)
        return False
