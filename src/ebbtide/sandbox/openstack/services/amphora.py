"""Lets a test make Octavia's pushes to an amphora fail, so that its own flows handle the error."""

from pathlib import Path
from typing import Any

from octavia.amphorae.driver_exceptions.exceptions import TimeOutException
from octavia.amphorae.drivers.noop_driver.driver import NoopManager


def allow_failures() -> None:
    """A push fails while the data folder has a file `unreachable-ID`, with the balancer's ID."""
    push = NoopManager.update

    def update(self: object, balancer: Any) -> None:
        if Path(f"unreachable-{balancer.id}").exists():
            raise TimeOutException
        push(self, balancer)

    NoopManager.update = update
