"""Runs a benchmark of add-ons on a management cluster and a workload cluster."""

import argparse
import asyncio
import sys
import tempfile
from pathlib import Path

from ebbtide.sandbox.control_plane import Sandbox

MOST_RATIO = 1.5


def main(measure, description, *, rounds):
    """`measure` returns the ratio, and the runs of Helm and the writes of a settled operator."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--clusters", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=rounds)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="ebbtide-bench-") as directory,
        Sandbox(Path(directory), extras=["workload-cluster"]).running() as sandbox,
    ):
        ratio, runs, written = asyncio.run(measure(sandbox, options.clusters, options.rounds))
    if ratio > MOST_RATIO or runs or written:
        sys.exit(f"The limits are a ratio of {MOST_RATIO}, and no run or write afterwards.")
