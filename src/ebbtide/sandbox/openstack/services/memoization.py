# mypy: disable-error-code="import-not-found"
"""This module makes the services remember results that never change while they run."""

import inspect
from functools import cache, lru_cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any


def remember_policies() -> None:
    """Make oslo.policy load its rules once, and not before every check. It still checks them."""
    from oslo_policy import _checks
    from oslo_policy.policy import Enforcer

    load = Enforcer.load_rules

    def load_rules(enforcer: Any, force_reload: bool = False) -> None:
        # The sandbox has no policy files, so only a service itself can add or drop rules.
        if force_reload or getattr(enforcer, "loaded_counts", None) != _count_rules(enforcer):
            registered = len(enforcer.registered_rules)
            load(enforcer, force_reload)
            enforcer.loaded_counts = registered, len(enforcer.rules)

    Enforcer.load_rules = load_rules
    # oslo.policy inspects the signature of each part of a rule whenever it evaluates that part.
    signature = cache(inspect.getfullargspec)
    _checks.inspect = SimpleNamespace(getfullargspec=lambda method: signature(method.__func__))


def _count_rules(enforcer: Any) -> tuple[int, int]:
    return len(enforcer.registered_rules), len(enforcer.rules)


def remember_routes() -> None:
    """Make Pecan inspect each controller's method once, and not for every request."""
    from pecan import util

    signature = lru_cache(maxsize=1000)(util._getargspec)
    util._getargspec = lambda method: signature(getattr(method, "__func__", method))


def remember_network_driver() -> None:
    """Make Octavia create one network driver. Each new one lists Neutron's extensions again."""
    from octavia.common import utils

    utils.get_network_driver = cache(utils.get_network_driver)


def remember_sdk_fields() -> None:
    """Make openstacksdk look for the fields of each class once, and not for every object."""
    resource = import_module("openstack.resource").Resource
    find = resource._attributes_iterator.__func__
    fields: Any = cache(lambda *arguments, **options: tuple(find(*arguments, **options)))
    resource._attributes_iterator = classmethod(fields)
