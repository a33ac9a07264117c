"""This module finds what Helm would load for a chart's schema: any URL, or any local file."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from ebbtide.reconcilers.clients.web import shown
from ebbtide.reconcilers.framework.formats.documents import Unreadable
from ebbtide.reconcilers.helm import archives

NAME = "values.schema.json"
LARGEST_SCHEMA = 5 * 2**20

_KEYWORDS = ("$ref", "$dynamicRef", "$recursiveRef", "$schema")
#: Helm loads nothing for these references: a place in the same file, a draft that it has built in,
#: and a URN, which it never resolves.
_AT_HAND = re.compile(
    r"(https?://json-schema\.org/(draft-0[467]/|draft/(2019-09|2020-12)/)?schema)?(#.*)?|urn:.*"
)


def schema_problem(chart: Path) -> str:
    """Return why Helm might load a file from outside the chart, or nothing.

    The text continues a sentence that begins with "The chart". This blocks.
    """
    try:
        for schema in archives.find(chart, NAME, LARGEST_SCHEMA):
            for reference in _references(json.loads(schema)):
                if not _AT_HAND.fullmatch(reference):
                    what = shown(reference) if "://" in reference else reference
                    return f"has a {NAME} that refers to {what[:200]!r}"
    except Unreadable as error:
        return f"or a subchart {error}"
    except (ValueError, RecursionError):
        return f"has a {NAME} that is not JSON"
    return ""


def _references(node: object) -> Iterator[str]:
    """Yield every reference, even under a key such as `default`, where a pointer may lead."""
    if isinstance(node, dict):
        yield from (node[key] for key in _KEYWORDS if isinstance(node.get(key), str))
        node = list(node.values())
    for inner in node if isinstance(node, list) else ():
        yield from _references(inner)
