"""This module installs the control plane's programs from conda-forge, once for each user."""

import asyncio
import hashlib
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from ebbtide.reconcilers.framework.commands.failure import Failure

KUBERNETES_VERSION = "1.34.3"
#: The Dockerfile has the same version, and a test compares the two.
HELM_VERSION = "4.2.0"
PACKAGES = (
    f"kubernetes-server=={KUBERNETES_VERSION}",
    f"kubernetes-client=={KUBERNETES_VERSION}",
    "etcd==3.4.16",
    f"kubernetes-helm=={HELM_VERSION}",
)


def install(progress: Callable[[str], None], packages: Sequence[str] = PACKAGES) -> Path:
    """Install the packages unless they are cached, and return the folder of their programs."""
    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    prefix = user_cache_path("ebbtide", ensure_exists=True) / f"tools-{digest}"
    complete = prefix / "complete"
    with FileLock(prefix.with_suffix(".lock")):
        if not complete.exists():
            progress(f"Installing {', '.join(packages).replace('==', ' ')} into {prefix} (once)")
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_install(packages, prefix))
            complete.touch()
    return prefix / "bin"


async def _install(packages: Sequence[str], prefix: Path) -> None:
    import rattler  # It is large, and only the first run needs it.

    try:
        platform = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=platform)
        await rattler.install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())
    except Exception as error:  # Its errors share no base class.
        raise Failure(
            f"Cannot install {', '.join(packages)} from conda-forge: {error}",
            "Check the network and the free disk space (1 GB), and try again.",
        ) from error
