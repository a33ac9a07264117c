"""This module defines the model of a KeyPair."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ebbtide.reconcilers.framework.api.models import Column, Like
from ebbtide.reconcilers.openstack.api.common import (
    ID,
    OpenStackResource,
    OpenStackStatus,
    SingleResourceSpec,
    columns,
    openstack_resource,
)


def _check_key(text: str) -> str:
    """Return the key as one line with single spaces, which is the only form that Nova reads."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_ssh_public_key

    line = " ".join(text.split())
    try:
        load_ssh_public_key(line.encode())
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError("is not a whole SSH public key: copy it again from its file") from None
    return line


KeyName = Annotated[
    str,
    Field(max_length=255),
    Like(
        "[A-Za-z0-9_][A-Za-z0-9_ .@-]*",
        "a key pair's name, made of letters, digits, spaces, '_', '-', '.' and '@'",
    ),
]
PublicKey = Annotated[
    str,
    Field(max_length=8192),
    Like(
        r"\s*(ssh|ecdsa|sk)-[a-z0-9@.-]+[ \t]+[A-Za-z0-9+/]+=*([ \t][^\r\n]*)?\s*",
        "one SSH public key as in id_ed25519.pub, and never a private key. "
        "ssh-keygen -i converts a key that PuTTY saved",
    ),
    AfterValidator(_check_key),
]


class KeyPairSpec(SingleResourceSpec):
    name: KeyName | None = None
    """The key pair gets this name, or by default the object's. No other key pair of the same user
    may have it. A change replaces the key pair, once it is approved.
    """
    public_key: PublicKey
    """This is the SSH public key, on one line as in `authorized_keys`. A change of more than its
    comment replaces the key pair, once it is approved.
    """
    import_id: KeyName | None = None
    """The object takes over the existing key pair of this name, and creates none. It first waits
    for approval.
    """


class KeyPairStatus(OpenStackStatus):
    fingerprint: str | None = None
    """This is the key's fingerprint, as Nova reports it."""


class KeyPair(OpenStackResource):
    """A KeyPair is an SSH public key that Nova gives to new servers. It has no private key."""

    resource = openstack_resource("KeyPair", "keypairs")
    is_optional = True
    columns = columns(Column("Fingerprint", ".status.fingerprint"), ID)

    spec: KeyPairSpec
    """The spec gives the public key."""
    status: KeyPairStatus = Field(default_factory=KeyPairStatus)
    """The status reports what the operator last saw."""
