"""What the release offered may grow, and never shrink. See docs/compatibility.md."""

from pathlib import Path

import pytest
import yaml

from tests.support.release import golden, interfaces
from tests.support.release.checkout import PRESENT
from tests.support.release.comparison import losses

pytestmark = pytest.mark.program

ALLOWED = yaml.safe_load(Path(__file__).with_name("allowed.yaml").read_text()) or {}


def assert_kept(name, present):
    found = {line.lstrip(": ") for line in losses(golden.read(name), present, "")}
    allowed = ALLOWED.get(name, {})
    if lost := sorted(found - allowed.keys()):
        pytest.fail("\n".join([f"Compared with the release's {name}:", *lost]), pytrace=False)
    assert [line for line in allowed if line not in found] == [], "allowed.yaml is out of date"
    assert all(allowed.values()), "each line of allowed.yaml needs its reason"


@pytest.mark.parametrize(
    "name",
    ["crds", "chart_values", "commands", "variables", "reasons", "metadata_keys", "make_targets"],
)
def test_nothing_is_removed_or_narrowed(name):
    assert_kept(name, getattr(interfaces, name)(PRESENT))


def test_plan_reads_the_released_examples_and_keeps_its_json_keys(helm_program):
    assert_kept("plan", interfaces.plan(PRESENT, golden.MANIFESTS, helm_program))


async def test_the_operator_keeps_its_routes_and_metrics(
    admin_kubeconfig, tmp_path, helm_program, files
):
    found = await interfaces.endpoints(PRESENT, admin_kubeconfig, tmp_path, helm_program, files.url)
    assert_kept("endpoints", found)
