"""These helpers look at a running sandbox from outside."""

import subprocess

import psutil

from tests.support.commands import environment


def processes_in(directory):
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if any(f"{directory}/" in argument for argument in process.info["cmdline"] or [])
    ]


def listening_addresses(processes):
    return {c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"}


def run_inside(directory, *command):
    """Run a command with the sandbox's `env` file sourced, and return its output."""
    words = "bash", "-ec", 'source "$0"; "$@"', directory / "env", *command
    done = subprocess.run(words, capture_output=True, text=True, env=environment(), timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout
