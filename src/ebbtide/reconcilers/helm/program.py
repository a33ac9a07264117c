"""This module runs `helm` with limits on time and memory, and none of the operator's variables."""

import asyncio
import os
import resource
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Self

from prometheus_client import CollectorRegistry, Counter

from ebbtide.reconcilers.framework.formats.wording import size
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.helm.idleness import noticing_idleness
from ebbtide.reconcilers.helm.settings import HelmSettings

LARGEST_OUTPUT = 32 * 2**20
LARGEST_MEMORY = 1024 * 2**20
LONGEST_MESSAGE = 1000
RENDERERS = 2
#: Helm gets this many seconds after SIGTERM to mark its release as failed. SIGKILL would leave the
#: release pending.
GRACE = 5.0
#: Helm drops what a plugin says of its failure, so one may leave that in this file.
REASON_FILE = "reason"

Files = Mapping[str, str]


class HelmError(Exception):
    """Helm could not be run, or it failed. The text is safe to show in a condition."""


class Helm:
    def __init__(self, settings: HelmSettings, registry: CollectorRegistry | None) -> None:
        self._program = settings.helm
        self._rendering_slots = asyncio.Semaphore(min(settings.helm_concurrency, RENDERERS))
        self._runs = Counter(
            "ebbtide_helm_runs_total",
            "This counts the runs of Helm, by command and by result, which is OK or Failed.",
            ["command", "result"],
            registry=registry,
        )

    @classmethod
    def of(cls, manager: ManagerContext, settings: HelmSettings) -> Self:
        """Return the process's one instance, so that all areas share its limits and metrics."""
        return manager.shared(cls, lambda: cls(settings, manager.registry))

    @property
    def is_installed(self) -> bool:
        return shutil.which(self._program) is not None

    async def run(
        self,
        command: str,
        *arguments: str,
        files: Files | None = None,
        timeout: float = 30,
        memory: int = LARGEST_MEMORY,
        redact: Callable[[str], str] = str,
        on_idle: Callable[[], None] = lambda: None,
    ) -> str:
        """Run Helm in a private folder with these `files`. One named kubeconfig gives it a cluster.

        Runs of `template` take turns here, and the caller limits all others. `on_idle` is called
        once Helm only waits, as it does for readiness, for a hook or for a silent server.
        """
        if (program := shutil.which(self._program)) is None:
            raise HelmError(f"there is no program {self._program}: install Helm 4, or set --helm")
        async with self._rendering_slots if command == "template" else nullcontext():
            result = "Failed"
            try:
                with tempfile.TemporaryDirectory(prefix="ebbtide-helm-") as home:
                    _write(Path(home), files or {})
                    process = await _start(program, command, *arguments, home=home, memory=memory)
                    with noticing_idleness(process.pid, on_idle):
                        output = await _finish(process, Path(home), timeout, memory, redact)
                result = "OK"
                return output
            finally:
                self._runs.labels(command, result).inc()


def _write(home: Path, files: Files) -> None:
    for name, text in files.items():
        (file := home / name).parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
        file.write_text(text, encoding="utf-8", newline="")


async def _start(
    program: str, *arguments: str, home: str, memory: int
) -> asyncio.subprocess.Process:
    process = await asyncio.create_subprocess_exec(
        os.path.abspath(program),  # noqa: ASYNC240, PTH100
        *arguments,
        cwd=home,
        env={"HOME": home, "TMPDIR": home, "KUBECONFIG": f"{home}/kubeconfig"},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    # The limit is set from outside, as code between fork and exec is not safe beside threads.
    if sys.platform == "linux":
        with suppress(ProcessLookupError, PermissionError, ValueError):
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (memory, memory))
    return process


async def _finish(
    process: asyncio.subprocess.Process,
    home: Path,
    timeout: float,
    memory: int,
    redact: Callable[[str], str],
) -> str:
    try:
        async with asyncio.timeout(timeout):
            output, stderr = await asyncio.gather(
                _read(process, process.stdout), _read(process, process.stderr)
            )
            await process.wait()
    except TimeoutError:
        raise HelmError(f"helm took longer than {timeout:.0f} s") from None
    finally:
        await _stop(process)
    if len(output) > LARGEST_OUTPUT:
        raise HelmError(f"helm printed more than {size(LARGEST_OUTPUT)}")
    if process.returncode:
        with suppress(FileNotFoundError):
            stderr = b"Error: " + (home / REASON_FILE).read_bytes()
        raise HelmError(
            _reason(redact(stderr.decode(errors="replace")), process.returncode, memory)
        )
    return output.decode(errors="replace")


async def _read(process: asyncio.subprocess.Process, stream: asyncio.StreamReader | None) -> bytes:
    data = bytearray()
    while stream and (chunk := await stream.read(2**16)):
        if len(data) <= LARGEST_OUTPUT:
            data += chunk
        else:
            with suppress(ProcessLookupError):
                process.kill()
    return bytes(data)


async def _stop(process: asyncio.subprocess.Process) -> None:
    if process.returncode is not None:
        return
    try:
        with suppress(ProcessLookupError, TimeoutError):
            process.terminate()
            await asyncio.wait_for(process.wait(), GRACE)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    await process.wait()


def _reason(stderr: str, code: int, memory: int) -> str:
    """Return the error in what Helm printed, on one line."""
    if "Error: " not in stderr and (
        "out of memory" in stderr or "cannot allocate memory" in stderr
    ):
        return f"helm needed more than {size(memory)} of memory"
    error = stderr.partition("Error: ")[2].partition("Use --debug flag")[0]
    if error.startswith("unknown flag"):
        error += "(Ebbtide needs Helm 4)"
    return " ".join(error.split())[:LONGEST_MESSAGE] or f"helm ended with the status {code}"
