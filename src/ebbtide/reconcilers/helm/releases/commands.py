"""This module builds Helm's command lines. Values and credentials go into private files."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import yaml

from ebbtide.reconcilers.helm.program import REASON_FILE
from ebbtide.reconcilers.helm.releases import postrender
from ebbtide.reconcilers.helm.releases.names import ReleaseRef

#: This is Helm's own default, in seconds. It limits hooks, and the wait that `atomic` implies.
DEFAULT_TIMEOUT = 300
#: Helm applies its timeout to each of this many phases: the hooks before, the wait, the hooks
#: after, and the same three of a rollback.
PHASES = 6

_PLUGIN = ".local/share/helm/plugins/ebbtide/plugin.yaml"


@dataclass(frozen=True, kw_only=True)
class CommandOptions:
    """These options say how Helm writes a release."""

    #: Helm waits this many seconds for readiness. With 0 it waits only for hooks.
    timeout_seconds: int = 0
    wait_for_jobs: bool = False
    atomic: bool = False
    #: Helm replaces objects instead of applying changes to them.
    force: bool = False
    take_ownership: bool = False
    #: Helm keeps this many revisions, or two if it is 0.
    max_history: int = 0
    skip_schema_validation: bool = False
    #: An uninstall deletes the CRDs among the chart's templates.
    deletes_crds: bool = False
    #: Every object is moved into the release's namespace, and cluster-scoped ones are refused.
    confined: bool = False


class HelmCommand(NamedTuple):
    """This describes one run of Helm against a cluster."""

    name: str
    arguments: list[str]
    #: Each phase of the run may take this many seconds.
    timeout: int
    files: Mapping[str, str] = {}

    @property
    def will_wait(self) -> bool:
        """Return whether Helm is told to wait for readiness. Any run may wait for a hook."""
        return "--wait" in self.arguments or "--rollback-on-failure" in self.arguments


def upgrade(
    release: ReleaseRef,
    options: CommandOptions,
    *,
    chart: Path,
    values: Sequence[str],
    labels: Mapping[str, str],
    cluster_scoped: Sequence[str] = (),
) -> HelmCommand:
    """Return the command that installs or upgrades a release.

    `values` are YAML texts, of which later ones win. A confined release needs `cluster_scoped`,
    which lists the cluster's kinds that have no namespace, each as GROUP/KIND.
    """
    files = {f"values-{index}.yaml": text for index, text in enumerate(values)}
    switches = {
        "--wait": options.timeout_seconds > 0,
        "--wait-for-jobs": options.wait_for_jobs,
        "--rollback-on-failure": options.atomic,
        "--take-ownership": options.take_ownership,
        "--skip-schema-validation": options.skip_schema_validation,
    }
    arguments = [
        *(release.name, str(chart), "--install", "--hide-notes", "--post-renderer=ebbtide"),
        "--reset-values",  # With no values at all, Helm would reuse the previous ones.
        *(f"--values={name}" for name in files),
        f"--labels={','.join(f'{key}={value}' for key, value in labels.items())}",
        *(switch for switch, is_on in switches.items() if is_on),
        *_write_flags(options),
    ]
    plugin = {_PLUGIN: _post_renderer(release, options, cluster_scoped)}
    return _command("upgrade", release, options, arguments, files | plugin)


def roll_back(release: ReleaseRef, options: CommandOptions, revision: int) -> HelmCommand:
    arguments = [release.name, str(revision), *_write_flags(options)]
    return _command("rollback", release, options, arguments, {})


def uninstall(release: ReleaseRef, options: CommandOptions, *, hooks: bool) -> HelmCommand:
    arguments = [release.name, "--ignore-not-found", *([] if hooks else ["--no-hooks"])]
    return _command("uninstall", release, options, arguments, {})


def _command(
    name: str,
    release: ReleaseRef,
    options: CommandOptions,
    arguments: list[str],
    files: Mapping[str, str],
) -> HelmCommand:
    timeout = options.timeout_seconds or DEFAULT_TIMEOUT
    common = [f"--namespace={release.namespace}", f"--timeout={timeout}s"]
    return HelmCommand(name, arguments + common, timeout, files)


def _write_flags(options: CommandOptions) -> list[str]:
    # Without --force-conflicts, one edit by hand would fail every later upgrade.
    how = "--force-replace" if options.force else "--force-conflicts"
    is_server_side = json.dumps(not options.force)
    return [how, f"--server-side={is_server_side}", f"--history-max={options.max_history or 2}"]


def _post_renderer(
    release: ReleaseRef, options: CommandOptions, cluster_scoped: Sequence[str]
) -> str:
    """Return the manifest of the Helm plugin that runs `postrender` as a script."""
    arguments = [
        *("-I", "-S", postrender.__file__, str(Path(yaml.__file__).parents[1]), REASON_FILE),
        "delete" if options.deletes_crds else "keep",
        *([release.namespace, *cluster_scoped] if options.confined else []),
    ]
    return json.dumps(
        {
            "apiVersion": "v1",
            "type": "postrenderer/v1",
            "name": "ebbtide",
            "version": "1.0.0",
            "runtime": "subprocess",
            "runtimeConfig": {"platformCommand": [{"command": sys.executable, "args": arguments}]},
        }
    )
