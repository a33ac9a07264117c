"""Reads and writes the golden files."""

import json

import yaml

from tests.support.release.checkout import RELEASE, ROOT

FOLDER = ROOT / "tests/release/golden"
#: The input of `plan`: the released examples.
MANIFESTS = FOLDER / "manifests.yaml"

_HEADER = f"# Made from commit {RELEASE[:7]} by hack/golden.py. Do not edit.\n"


def read(name):
    return yaml.load((FOLDER / f"{name}.yaml").read_text(), yaml.CSafeLoader)


def write(name, *documents):
    shared = (_shared(document, {}) for document in documents)
    text = yaml.safe_dump_all(shared, default_flow_style=None, sort_keys=False, width=10_000)
    (FOLDER / f"{name}.yaml").write_text(_HEADER + text)


def _shared(value, seen):
    """Makes large equal parts one object, which YAML then writes once, with an anchor."""
    text = json.dumps(value)
    if isinstance(value, dict):
        value = {key: _shared(item, seen) for key, item in value.items()}
    elif isinstance(value, list):
        value = [_shared(item, seen) for item in value]
    return seen.setdefault(text, value) if len(text) > 150 else value
