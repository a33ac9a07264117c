"""Runs commands as processes."""

import asyncio
import multiprocessing
import os
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ebbtide.controlplane.cli import app

EBBTIDE = (sys.executable, "-m", "ebbtide")

# Most of a command's time goes to imports, so it is forked from a process that has done them.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "tests.support.preload"])


def environment(**variables):
    """Without anything that could lead a command to a cluster or account that is not ours."""
    prefixes = ("KUBE", "EBBTIDE_", "AWS_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}
    return inherited | {"KUBECONFIG": "/nonexistent", "COLUMNS": "200", "TZ": "UTC"} | variables


@dataclass
class Result:
    code: int
    out: str
    err: str


async def ebbtide(*arguments, stdin=b"", command=None, timeout=300, **variables):
    """With a `command`, such as EBBTIDE, the process starts from nothing."""
    words, variables = list(map(str, arguments)), environment(**variables)
    async with asyncio.timeout(timeout):
        if command:
            result = await _spawned([*command, *words], stdin, variables)
        else:
            result = await _forked(words, stdin, variables)
    assert "Traceback" not in result.err, result.err
    return result


async def _spawned(words, stdin, variables):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(*words, **pipes, env=variables)
    try:
        out, err = await process.communicate(stdin)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    return Result(process.returncode, out.decode(), err.decode())


async def _forked(words, stdin, variables):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("in", "out", "err")]
        for file, data in zip(files, (stdin, b"", b""), strict=True):
            file.write_bytes(data)
        process = _FORKS.Process(target=_in_the_fork, args=(words, files, variables))
        await asyncio.to_thread(process.start)
        try:
            await asyncio.to_thread(process.join)
        finally:
            process.kill()
        return Result(process.exitcode, files[1].read_text(), files[2].read_text())


def _in_the_fork(words, files, variables):
    for descriptor, file in enumerate(files):
        os.dup2(os.open(file, os.O_RDWR), descriptor)
    sys.stdin, sys.argv[1:] = os.fdopen(0), words
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()
    app.main()
