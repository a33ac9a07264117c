"""What the demos share: a sandbox with the operator running, and ways to show things."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.sandbox.control_plane import Sandbox

EBBTIDE = [sys.executable, "-m", "ebbtide"]

console = Console(highlight=False, markup=False, soft_wrap=True)


def say(text: str) -> None:
    console.print(f"\n{text}", style="bold")


def kubectl(sandbox: Sandbox, *arguments: str) -> None:
    console.print(f"$ kubectl {' '.join(arguments)}", style="dim")
    console.print(sandbox.kubectl(*arguments))


@contextmanager
def running(sandbox: Sandbox, command: str, *flags: str) -> Iterator[None]:
    """Run one of Ebbtide's commands against the sandbox during the block."""
    # The reader's own settings are dropped, because they may lead to a real account.
    for name in [name for name in os.environ if name.startswith(("AWS_", "EBBTIDE_"))]:
        del os.environ[name]
    os.environ.update(sandbox.variables, EBBTIDE_HELM=str(sandbox.bin / "helm"))
    with (sandbox.directory / "log" / f"ebbtide-{command}.log").open("w") as log:
        words = [*EBBTIDE, command, "--http-address=127.0.0.1:0", *flags]
        process = subprocess.Popen(words, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def perform(
    story: Callable[[Sandbox], None],
    *extras: str,
    controllers: Sequence[str] = (),
    flags: Sequence[str] = (),
) -> None:
    say("Starting a real Kubernetes control plane on loopback, and the operator.")
    areas = ",".join(controllers or ["schedules", *extras])
    try:
        with (
            tempfile.TemporaryDirectory(prefix="ebbtide-demo-") as directory,
            Sandbox(Path(directory), extras=extras).running(progress=console.print) as sandbox,
            running(sandbox, "run", f"--controllers={areas}", *flags),
        ):
            story(sandbox)
    except Failure as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Nothing is left running.")
    command = ".venv/bin/ebbtide sandbox up" + (f" --with {','.join(extras)}" if extras else "")
    say(f"Done, and nothing is left running. For a cluster to keep: {command}")
