"""`make demo-openstack`."""

import sys
from pathlib import Path

import pytest

from tests.support.commands import ebbtide

pytestmark = pytest.mark.slow

DEMO = Path(__file__).parents[2] / "examples/demo_openstack.py"


async def test_it_shows_the_set_grow_sleep_and_wake(tmp_path):
    result = await ebbtide(command=(sys.executable, DEMO), timeout=1800, TMPDIR=str(tmp_path))
    assert result.code == 0, result.err
    rows = [line.split() for line in result.out.splitlines()]
    states = [row[1] for row in rows if row[:1] == ["dev-example-pg-01"]]
    assert states == ["ACTIVE", "ACTIVE", "SHELVED_OFFLOADED", "ACTIVE"]
    assert [len(row[2:]) for row in rows if row[:2] == ["HTTPS", "->"]] == [3, 4, 4, 4]
