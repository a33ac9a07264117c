import pytest

from ebbtide.reconcilers.framework.reconcile import context


@pytest.fixture(autouse=True)
def short_slow_poll(request, monkeypatch):
    """Shorten the wait for what no watch reports, such as a quota that has been raised."""
    if "openstack" in request.fixturenames:
        monkeypatch.setattr(context, "LONGEST_POLL", 3.0)
