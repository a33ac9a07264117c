"""This module keeps the values of Secrets out of messages.

Helm and the API server quote what they refuse.
"""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

HIDDEN = "***"


def spellings(value: Any) -> Iterator[str]:
    """Yield the ways in which a message may spell each scalar of a value."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from spellings(inner)
    elif not isinstance(value, bool | None) and (text := str(value).strip()):
        yield from (text, json.dumps(text)[1:-1], base64.b64encode(str(value).encode()).decode())
        yield from (line.strip() for line in text.splitlines() if len(line.strip()) >= 6)


def redact(secrets: Iterable[str], text: str) -> str:
    """Hide the secrets in a text. Call this before cutting a text short, or half a secret stays."""
    for secret in sorted((each for each in secrets if each in text), key=len, reverse=True):
        if len(secret) >= 6:
            text = text.replace(secret, HIDDEN)
        else:  # A short one is hidden only as a whole word, or it would garble every message.
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, text)
    return text
