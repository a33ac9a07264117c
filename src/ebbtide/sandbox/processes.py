"""Background processes that one command starts and a later one stops."""

import socket
import ssl
import subprocess
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError

import psutil

from ebbtide.reconcilers.framework.commands.failure import Failure

START_TIMEOUT = 120.0
STOP_TIMEOUT = 5.0
POLL_PERIOD = 0.05


@dataclass(frozen=True)
class Launched:
    name: str
    process: psutil.Popen
    log: Path

    def has_succeeded(self) -> bool:
        return bool(self.process.poll() == 0)

    def wait_until(self, ready: Callable[[], bool], timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while True:
            # Asked first, as ending may be the very thing that is awaited.
            has_ended = self.process.poll() is not None
            if ready():
                return
            if has_ended or time.monotonic() > deadline:
                lines = "\n".join(self.log.read_text(errors="replace").splitlines()[-5:])
                raise Failure(f"{self.name} did not start. Its log, {self.log}, ends:\n{lines}")
            time.sleep(POLL_PERIOD)


class Processes:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._records = directory / "run"
        self._logs = directory / "log"

    def start(
        self,
        name: str,
        command: Sequence[str],
        *,
        ready: Callable[[], bool],
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.launch(name, command, variables=variables).wait_until(ready, START_TIMEOUT)

    def launch(
        self,
        name: str,
        command: Sequence[str],
        *,
        variables: Mapping[str, str] | None = None,
        inherited: Sequence[int] = (),
    ) -> Launched:
        """`variables` take the place of all of ours. `inherited` are file descriptors."""
        self._records.mkdir(exist_ok=True)
        self._logs.mkdir(exist_ok=True)
        log = self._logs / f"{name}.log"
        with log.open("wb") as output:
            # In a session of its own, so that a Ctrl-C meant for the operator does not reach it.
            process = psutil.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=variables,
                pass_fds=inherited,
                start_new_session=True,
            )
        try:
            (self._records / name).write_text(str(process.pid))
        except BaseException:
            process.kill()
            raise
        return Launched(name, process, log)

    def find(self, name: str) -> psutil.Process | None:
        """Process IDs get reused, so one counts only while its command names our folder."""
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int((self._records / name).read_text()))
            if any(f"{self._directory}/" in argument for argument in process.cmdline()):
                return process
        return None

    def stop(self, name: str) -> bool:
        """Returns whether it was running."""
        process = self.find(name)
        if process is not None:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
                if not _ends(process):
                    process.kill()
                    _ends(process)
        (self._records / name).unlink(missing_ok=True)
        return process is not None


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [sock.getsockname()[1] for sock in sockets]


def answers(url: str, *, tls: ssl.SSLContext | None = None, token: str = "") -> bool:
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    )
    opener.addheaders = [("Authorization", f"Bearer {token}")] if token else []
    try:
        opener.open(url, timeout=3).close()
    except HTTPError as error:
        # This is how some of OpenStack's services list their versions.
        return error.code == HTTPStatus.MULTIPLE_CHOICES
    except (OSError, HTTPException):
        return False
    return True


def _ends(process: psutil.Process) -> bool:
    deadline = time.monotonic() + STOP_TIMEOUT
    while time.monotonic() < deadline:
        with suppress(psutil.TimeoutExpired):
            process.wait(POLL_PERIOD)
            return True
        # In a container, the first process may never collect an orphan that has ended.
        if process.status() == psutil.STATUS_ZOMBIE:
            return True
    return False
