"""This plug-in marks the tests that need a server, and shares the tests out among the workers."""

import pytest

#: A test that uses one of these fixtures gets the marker `server`.
SERVERS = (
    "sandbox",
    "account",
    "moto_url",
    "openstack",
    "workload_sandbox",
    "registry",
    "workspace",
)
#: These take long to start, so the default tests that need one of them share a worker.
COSTLY_SERVERS = ("workload_sandbox", "openstack")
#: Tests with these markers take minutes, so they start first and all workers end together.
LONGEST_FIRST = ("chaos", "node", "prometheus", "installs", "slow")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    shared = {
        item.path: server
        for server in COSTLY_SERVERS
        for item in items
        if server in item.fixturenames and not _marks(item) & set(LONGEST_FIRST)
    }
    ranks = {}
    for item in items:
        if set(SERVERS).intersection(item.fixturenames):
            item.add_marker(pytest.mark.server)
        elif "helm_program" in item.fixturenames:
            item.add_marker(pytest.mark.program)
        group = "node" if "node" in _marks(item) else shared.get(item.path, _file(item))
        item.add_marker(pytest.mark.xdist_group(group))
        ranks[item.path] = min(ranks.get(item.path, _rank(item)), _rank(item))
    items.sort(key=lambda item: (ranks[item.path], item.path not in shared))


def _marks(item):
    return {mark.name for mark in item.iter_markers()}


def _file(item):
    return f"{item.path.parent.name}.{item.path.stem}"


def _rank(item):
    order = (*LONGEST_FIRST, "server")
    return next((rank for rank, name in enumerate(order) if name in _marks(item)), len(order))
