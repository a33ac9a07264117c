"""Chooses the writes after which a crash test stops the operator."""

import pytest

from tests.support.servers.proxy import writes


def parametrize_points(metafunc, *, most_writes, sample, default):
    """The points of the sample other than `default` run with the slow tests."""
    every = metafunc.config.getoption("--every-crash-point")
    sampled = [pytest.param(n, marks=() if n == default else pytest.mark.slow) for n in sample]
    metafunc.parametrize("point", range(most_writes) if every else sampled)


def is_state_write(call):
    return writes()(call) and call.plural != "events"
