"""These tests keep the Dockerfile in step with the source. tests/cluster builds it."""

import ast
import re

from ebbtide.sandbox import tools
from tests.support.release.checkout import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def stage(name):
    [text] = (each for each in DOCKERFILE.split("\nFROM ") if re.match(rf"\S+ AS {name}\n", each))
    return text


def with_imports(path):
    """Return the path of a module, and those of all the project's modules that it needs."""
    found = {path}
    for node in ast.walk(ast.parse((ROOT / path).read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ebbtide"):
            found |= with_imports(f"src/{node.module.replace('.', '/')}.py")
    return found


def test_the_image_has_the_helm_that_the_tests_run():
    assert re.findall(r"^ARG HELM_VERSION=(.*)$", stage("helm"), re.M) == [tools.HELM_VERSION]


def test_helm_is_fetched_without_the_projects_code():
    assert stage("helm").startswith("base ")
    assert re.findall(r"^COPY (\S+)", stage("helm"), re.M) == ["requirements/sandbox.txt"]


def test_the_sandbox_stage_copies_what_its_installer_imports():
    copied = set(re.findall(r"\bsrc/\S+\.py", stage("sandbox")))

    assert copied == with_imports("src/ebbtide/sandbox/tools.py")
