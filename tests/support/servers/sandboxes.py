"""Control planes that are thrown away after the tests."""

from contextlib import ExitStack, contextmanager

import pytest
import yaml

from ebbtide.sandbox import clusterapi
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


def upstream_stack_crds(upstream):
    """Return the CRDs of cluster-stack-operator and of its provider for OpenStack."""
    files = (
        *upstream.glob("cluster-stacks/crds/*/*.yaml"),
        *upstream.glob("cluster-addons/crds/*.yaml"),
    )
    return [yaml.load(file.read_text(), yaml.CSafeLoader) for file in files]


def with_upstream_stack_crds(upstream, directory):
    """Run a control plane with those CRDs, and with Cluster API's in v1beta1 alone."""
    crds = {each["metadata"]["name"]: each for each in clusterapi.stand_ins(("v1beta1",))}
    for plural in "clusters", "clusterclasses":
        text = (upstream / f"addons/crds/cluster.x-k8s.io_{plural}.yaml").read_text()
        real = yaml.load(text, yaml.CSafeLoader)
        (older,) = (v for v in real["spec"]["versions"] if v["name"] == "v1beta1")
        real["spec"]["versions"] = [older | {"storage": True}]
        crds[real["metadata"]["name"]] = real
    return running(directory, crds=[*upstream_stack_crds(upstream), *crds.values()])
