"""This module computes the digests that Ebbtide compares and stores."""

import hashlib
import json


def digest(*parts: object, length: int = 16) -> str:
    """Return a digest of JSON values. Clouds store these, so the encoding must never change."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:length]
