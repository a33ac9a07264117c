"""This module reads the hash that an image's properties ask for."""

import hashlib
import re
from typing import NamedTuple

from ebbtide.reconcilers.clusterstacks.api.provider_models import CreateOpts

_ALGORITHMS = ("md5", "sha1", "sha256", "sha384", "sha512")
#: These properties say which hash is expected. They are not sent to Glance.
HASH_PROPERTIES = ("os_hash_algo", "os_hash_value", "checksum")


class Hash(NamedTuple):
    algorithm: str
    value: str


def wanted_hash(options: CreateOpts) -> Hash | None:
    """Return the hash that the image must have, if any. Raise `ValueError` if it is malformed."""
    algorithm, value, md5 = (options.properties.get(name, "").lower() for name in HASH_PROPERTIES)
    if not (algorithm or value):
        if not md5:
            return None
        algorithm, value = "md5", md5
    if algorithm not in _ALGORITHMS:
        raise ValueError(f"os_hash_algo must be one of {', '.join(_ALGORITHMS)}")
    digits = 2 * hashlib.new(algorithm, usedforsecurity=False).digest_size
    if not re.fullmatch(f"[0-9a-f]{{{digits}}}", value):
        raise ValueError(f"the {algorithm} hash must have {digits} hexadecimal digits")
    return Hash(algorithm, value)
