"""Control planes that are thrown away after the tests."""

from contextlib import ExitStack, contextmanager

import pytest

from ebbtide.sandbox.control_plane import Sandbox

# Several share two cores, so they trade memory and durability for CPU.
_THRIFT = {"GOGC": "300", "GOMAXPROCS": "1", "ETCD_UNSAFE_NO_FSYNC": "true"}


@contextmanager
def running(directory, *, extras=(), crds=None):
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in _THRIFT.items():
                patch.setenv(name, value)
            sandbox = stack.enter_context(Sandbox(directory, extras=extras).running(crds=crds))
        yield sandbox
