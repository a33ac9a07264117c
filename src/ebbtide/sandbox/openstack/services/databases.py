"""This module creates a service's database in the current folder."""

import multiprocessing
import os
import sys
from importlib import import_module
from pathlib import Path

from sqlalchemy import create_engine

#: This maps each of Octavia's lookup tables to the constant that lists its rows.
_OCTAVIA_LOOKUP_TABLES = {
    "algorithm": "LB_ALGORITHMS",
    "amphora_roles": "AMPHORA_ROLES",
    "client_authentication_mode": "CLIENT_AUTH_MODES",
    "health_monitor_type": "HEALTH_MONITOR_TYPES",
    "l7policy_action": "L7POLICY_ACTIONS",
    "l7rule_compare_type": "L7RULE_COMPARE_TYPES",
    "l7rule_type": "L7RULE_TYPES",
    "lb_topology": "LB_TOPOLOGIES",
    "operating_status": "OPERATING_STATUSES",
    "protocol": "PROTOCOLS",
    "provisioning_status": "PROVISIONING_STATUSES",
    "session_persistence_type": "SP_TYPES",
    "vrrp_auth_method": "VRRP_AUTH",
}


def create(program: str) -> None:
    # The migrations of Neutron and Octavia alter constraints, which SQLite cannot do.
    if program == "neutron":
        metadata = import_module("neutron.db.migration.models.head").get_metadata()
        metadata.create_all(create_engine("sqlite:///neutron.db"))
    elif program == "octavia":
        _create_octavia()
    else:
        os.environ["OS_BOOTSTRAP_PASSWORD"] = Path("password").read_text()
        for command in _commands(program):
            # A process can parse its options only once.
            child = multiprocessing.get_context("fork").Process(
                target=_manage, args=(program, command)
            )
            child.start()
            child.join()
            if child.exitcode:
                sys.exit(f"{program}-manage {command} failed")


def _commands(program: str) -> list[str]:
    owner = f"--keystone-user {os.getuid()} --keystone-group {os.getgid()}"
    commands = {
        "keystone": [
            "db_sync",
            f"fernet_setup {owner}",
            f"credential_setup {owner}",
            "bootstrap --bootstrap-region-id RegionOne",
        ],
        "nova": [
            "api_db sync",
            "cell_v2 map_cell0 --database_connection sqlite:///nova_cell0.db",
            "cell_v2 create_cell --name sandbox",
            "db sync",
        ],
    }
    return commands.get(program, ["db sync"])


def _manage(program: str, command: str) -> None:
    sys.argv += command.split()
    sys.exit(import_module(f"{program}.cmd.manage").main())


def _create_octavia() -> None:
    constants = import_module("octavia.common.constants")
    metadata = import_module("octavia.db.models").LoadBalancer.metadata
    with create_engine("sqlite:///octavia.db").begin() as database:
        metadata.create_all(database)
        for table, constant in _OCTAVIA_LOOKUP_TABLES.items():
            rows = [{"name": name} for name in set(getattr(constants, f"SUPPORTED_{constant}"))]
            database.execute(metadata.tables[table].insert(), rows)
        slots = metadata.tables["amphora_build_slots"]
        database.execute(slots.insert(), {"id": 1, "slots_used": 0})
