import pytest


@pytest.fixture(autouse=True)
def cheap_control_planes(monkeypatch):
    """Make the control planes that these tests start trade memory and durability for CPU."""
    monkeypatch.setenv("GOGC", "300")
    monkeypatch.setenv("GOMAXPROCS", "1")
    monkeypatch.setenv("ETCD_UNSAFE_NO_FSYNC", "true")
