"""This module runs `ebbtide sandbox up` and `down`."""

import shlex
import signal
from pathlib import Path

from rich.console import Console

from ebbtide.reconcilers.framework.api.settings import words
from ebbtide.reconcilers.framework.commands.failure import Failure

try:
    from ebbtide.sandbox.control_plane import EXTRAS, Sandbox
except ModuleNotFoundError as missing:
    raise Failure(
        f"The sandbox needs {missing.name}, which comes with the `sandbox` extra. "
        "In a clone of Ebbtide, run: pip install '.[sandbox]'"
    ) from None


def up(directory: Path, extras: str) -> None:
    for name in words(extras):
        if name not in EXTRAS:
            raise Failure(f"--with: there is no {name!r}: choose from {', '.join(EXTRAS)}")
    # These signals must raise an exception as Ctrl-C does, so that a half-started sandbox stops.
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
    Sandbox(directory, extras=words(extras)).up(progress=console.print)
    print(f"The sandbox is up. To use it: source {shlex.quote(str(directory / 'env'))}")


def down(directory: Path) -> None:
    was_up = Sandbox(directory).down()
    print("The sandbox is down." if was_up else f"No sandbox is running in {directory}.")
