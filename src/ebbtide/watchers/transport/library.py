"""This module imports the parts of kubernetes-asyncio that Ebbtide uses, without the rest.

Its packages import a class for every API and model, which is a third of the operator's memory.
Here each `__init__` runs only when a name is not found, so the whole library still works.
"""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

__all__ = ["Configuration", "RESTClientObject", "load_incluster_config", "load_kube_config"]


def _defer_import(name: str) -> None:
    if name in sys.modules or not (spec := find_spec(name)) or not (loader := spec.loader):
        return
    package = sys.modules[name] = module_from_spec(spec)

    def load_and_get(attribute: str) -> Any:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load_and_get
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)


_defer_import("kubernetes_asyncio")
_defer_import("kubernetes_asyncio.client")
_defer_import("kubernetes_asyncio.client.models")

from kubernetes_asyncio.client.configuration import Configuration  # noqa: E402
from kubernetes_asyncio.client.rest import RESTClientObject  # noqa: E402

# The loaders ask the package for these two, and would miss them.
vars(sys.modules["kubernetes_asyncio.client"]).update(
    Configuration=Configuration,
    ApiClient=import_module("kubernetes_asyncio.client.api_client").ApiClient,
)

from kubernetes_asyncio.config import load_incluster_config, load_kube_config  # noqa: E402
