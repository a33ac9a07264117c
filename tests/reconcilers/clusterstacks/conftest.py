import pytest

from ebbtide.reconcilers.clusterstacks.controllers import setup
from ebbtide.watchers.backoff import Backoff


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    """These tests wait in real time for the retry after each conflict or injected fault."""
    monkeypatch.setattr(setup, "BACKOFF", Backoff(0.05, 1))
