"""Holds a step that would destroy data until somebody approves exactly that step."""

import hashlib
import json

from ebbtide.reconcilers.framework.api.metadata import APPROVE


def digest(*parts: object, length: int = 16) -> str:
    """Of JSON values. Digests are stored in clouds, so the encoding must never change."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def step_hash(uid: str, *step: object) -> str:
    """It begins with a letter, as YAML would read 12345678 or 1234e567 as a number."""
    return "c" + digest(uid, *step, length=9)


def how_to_approve(hash_: str) -> str:
    return f"To allow it, set the annotation {APPROVE}={hash_}"
