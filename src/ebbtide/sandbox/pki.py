"""This module creates a throwaway certificate authority, and the administrator's token."""

import base64
import secrets
import ssl
from collections.abc import Sequence
from pathlib import Path

import trustme
import yaml


class Pki:
    """This is the folder of a sandbox's certificates, keys and tokens."""

    def __init__(self, directory: Path, names: Sequence[str] = ()) -> None:
        """Name the files. The server's certificate will be valid for loopback and for `names`."""
        self.directory = directory
        self._names = names
        self.ca = directory / "ca.crt"
        self.certificate = directory / "server.crt"
        self.key = directory / "server.key"
        self.signing_key = directory / "service-account.key"
        self.tokens = directory / "tokens.csv"

    def create_if_missing(self) -> None:
        if self.tokens.exists():
            return
        self.directory.mkdir(mode=0o700, exist_ok=True)
        authority = trustme.CA(organization_name="Ebbtide sandbox")
        server = authority.issue_cert("127.0.0.1", "localhost", *self._names)
        authority.cert_pem.write_to_path(self.ca)
        server.cert_chain_pems[0].write_to_path(self.certificate)
        server.private_key_pem.write_to_path(self.key)
        authority.issue_cert("service-accounts").private_key_pem.write_to_path(self.signing_key)
        self.tokens.write_text(f"{secrets.token_hex(24)},admin,admin,system:masters\n")

    @property
    def admin_token(self) -> str:
        return self.tokens.read_text().partition(",")[0]

    def tls(self) -> ssl.SSLContext:
        """Return a TLS context for the API server and for etcd.

        It presents a client certificate, because etcd requires one.
        """
        context = ssl.create_default_context(cafile=self.ca)
        context.load_cert_chain(self.certificate, self.key)
        return context

    def write_kubeconfig(self, path: Path, server: str) -> None:
        """Write a kubeconfig that logs in to the server as the administrator."""
        authority = base64.b64encode(self.ca.read_bytes()).decode()
        cluster = {"server": server, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "admin"}}],
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.admin_token}}],
        }
        path.touch(mode=0o600)
        path.write_text(yaml.safe_dump(config))
