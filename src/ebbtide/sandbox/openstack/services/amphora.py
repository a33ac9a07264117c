"""This module lets a test make Octavia fail to update an amphora.

An amphora is the server of a load balancer. Octavia's own flows then handle the error.
"""

from pathlib import Path
from typing import Any

from octavia.amphorae.driver_exceptions.exceptions import TimeOutException
from octavia.amphorae.drivers.noop_driver.driver import NoopManager


def allow_failures() -> None:
    """Make updates of a load balancer fail while the data folder has a file `unreachable-ID`."""
    original_update = NoopManager.update

    def update(self: object, balancer: Any) -> None:
        if Path(f"unreachable-{balancer.id}").exists():
            raise TimeOutException
        original_update(self, balancer)

    NoopManager.update = update
