"""`make demo-waker` and `make demo-web`."""

import sys
from pathlib import Path

import pytest

from tests.support.commands import ebbtide

pytestmark = pytest.mark.slow

DEMO = Path(__file__).parents[2] / "examples/demo_waker.py"


async def test_the_database_starts_and_then_the_shop(tmp_path):
    command = sys.executable, DEMO, "--unattended"
    result = await ebbtide(command=command, timeout=1200, TMPDIR=str(tmp_path))
    assert result.code == 0, result.err
    before, after = result.out.split("presses the button")
    assert "Asleep." in before
    assert after.index("Databases: Done. Workloads: InProgress.") < after.index("The shop answers.")


async def test_the_portals_demo_wakes_a_namespace_and_has_savings(tmp_path):
    command = sys.executable, DEMO.with_name("demo_web.py"), "--unattended"
    result = await ebbtide(command=command, timeout=1200, TMPDIR=str(tmp_path))
    assert result.code == 0, result.err
    assert "Open http://127.0.0.1:" in result.out
    assert '"progress":"Done"' in result.out
    assert "server t3.micro" in result.out
