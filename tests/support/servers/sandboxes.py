"""Control planes that are thrown away after the tests."""

from contextlib import ExitStack, contextmanager

import pytest

from ebbtide.sandbox.control_plane import Sandbox
from tests.support import objects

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


@contextmanager
def with_other_projects_crds(directory):
    """Run a control plane that also has stand-ins for the kinds of other projects."""
    with running(directory, extras=["cluster-api"]) as sandbox:
        examples = [*objects.GITOPS_EXAMPLES, objects.node_pool("", "")]
        sandbox.install([objects.open_crd(example) for example in examples])
        yield sandbox
