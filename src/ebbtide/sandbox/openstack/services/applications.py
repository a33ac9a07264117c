"""This module loads a service's API, and starts its workers in the same process.

They share a process because their messages are passed in memory. Imports are late and their order
matters: a service's first import chooses threads over eventlet, and parses the configuration.
"""

import time
from importlib import import_module

from oslo_config import cfg

from . import memoization, relationships, replies


def load(program: str) -> object:
    """Start the program's workers, and return its WSGI application."""
    loaders = {"nova": _nova, "neutron": _neutron, "cinder": _cinder, "octavia": _octavia}
    memoization.remember_policies()
    relationships.load_cheaply()
    if program in replies.SOURCES:
        replies.cache_replies(program)
    return loaders[program]() if program in loaders else _api(program)


def _api(program: str, module: str = "api") -> object:
    return import_module(f"{program}.wsgi.{module}").application


def _nova() -> object:
    application = _api("nova", "osapi_compute")
    from nova import context, objects, service
    from nova.compute import rpcapi
    from nova.objects import host_mapping
    from nova.virt import fake

    from . import messaging
    from .hypervisor import SandboxComputeDriver
    from .soft_deletion import allow_soft_deletion

    def start(binary: str, **options: str) -> None:
        # The periodic audits have no hardware to audit, and grow slower with every server.
        service.Service.create(binary=binary, periodic_enable=False, **options).start()

    messaging.deliver_at_once()
    allow_soft_deletion()
    # Nova looks for drivers under nova.virt alone.
    fake.SandboxHypervisor = SandboxComputeDriver
    start("nova-conductor")
    start("nova-compute", topic_alt=rpcapi.RPC_TOPIC_ALT)
    host_mapping.discover_hosts(context.get_admin_context())
    start("nova-scheduler")
    objects.Service.enable_min_version_cache()
    return application


def _neutron() -> object:
    import_module("neutron.cmd.server")
    application = _api("neutron")
    # Otherwise the first request loads the policy, and a second one meanwhile gets 403.
    import_module("neutron.policy").init()
    memoization.remember_routes()
    return application


def _cinder() -> object:
    import_module("cinder.cmd.volume")
    application = _api("cinder")
    from cinder import context, service

    from . import messaging

    messaging.deliver_at_once()
    cfg.CONF.register_opt(cfg.StrOpt("backend_host"), group="void")
    scheduler = service.Service.create(binary="cinder-scheduler")
    scheduler.start()
    # This one starts last, as Cinder keeps the ID that gets the heartbeats in a class attribute.
    volumes = service.Service.create(
        binary="cinder-volume", host="sandbox@void", service_name="void", coordination=True
    )
    volumes.start()
    volumes.report_state()
    # Until the scheduler has heard of the back end, a new volume would fail for good.
    admin = context.get_admin_context()
    while not scheduler.manager.get_pools(admin):
        volumes.manager.publish_service_capabilities(admin)
        time.sleep(0.2)
    return application


def _octavia() -> object:
    application = _api("octavia")
    from octavia.controller.queue.v2.consumer import ConsumerService

    from . import messaging
    from .amphora import allow_failures

    messaging.deliver_at_once()
    memoization.remember_routes()
    memoization.remember_network_driver()
    memoization.remember_sdk_fields()
    allow_failures()
    ConsumerService(0, cfg.CONF).run()
    return application
