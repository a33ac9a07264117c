"""This module builds a virtual environment for each server that is written in Python."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from ebbtide.reconcilers.framework.commands.failure import Failure


def install(name: str, requirements: Path, progress: Callable[[str], None]) -> Path:
    """Install the requirements in the user's cache folder once, and return the path of Python."""
    digest = hashlib.sha256(requirements.read_bytes() + sys.version.encode()).hexdigest()[:12]
    prefix = user_cache_path("ebbtide", ensure_exists=True) / f"{name.lower()}-{digest}"
    python, complete = prefix / "bin/python", prefix / "complete"
    with FileLock(prefix.with_suffix(".lock")):
        if not (complete.exists() and python.exists()):
            progress(f"Installing {name} into {prefix} (once)")
            shutil.rmtree(prefix, ignore_errors=True)
            _run(name, sys.executable, "-m", "venv", prefix)
            # Most modules are never imported, and the rest are compiled when they are.
            options = "--require-hashes", "--no-deps", "--no-compile"
            _run(name, python, "-I", "-m", "pip", "install", *options, "-r", requirements)
            complete.touch()
    return python


def _run(name: str, *command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        last_lines = "\n".join((done.stderr or done.stdout).splitlines()[-5:])
        raise Failure(f"Cannot install {name}:\n{last_lines}")
