"""The command lines of Helm. None holds a value or a credential: those go into private files."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from ebbtide.reconcilers.addons.addonrelease.inputs import ReleaseInputs
from ebbtide.reconcilers.addons.api.addonrelease import HelmReleaseSpec, ReleaseRef
from ebbtide.reconcilers.addons.api.options import CorrectDrift
from ebbtide.reconcilers.helm.program import REASON_FILE
from ebbtide.reconcilers.helm.releases import postrender

#: Helm's own, for hooks and for the wait that `atomic` implies.
DEFAULT_TIMEOUT = 300
#: Helm gives its timeout to each phase: hooks before, the wait, hooks after, and a rollback's.
PHASES = 6

_PLUGIN = ".local/share/helm/plugins/ebbtide/plugin.yaml"


class HelmCommand(NamedTuple):
    command: str
    arguments: list[str]
    #: Seconds for one phase.
    timeout: int
    files: Mapping[str, str] = {}

    @property
    def will_wait(self) -> bool:
        """Whether Helm is told to wait for readiness. Any run may wait for a hook."""
        return "--wait" in self.arguments or "--rollback-on-failure" in self.arguments


def deploy(
    inputs: ReleaseInputs,
    chart: Path,
    labels: Mapping[str, str],
    *,
    is_new: bool,
    cluster_scoped: Sequence[str],
) -> HelmCommand:
    wanted = inputs.deployment
    texts = [wanted.values, *(text for text, _ in inputs.layers)]
    files = {f"values-{index}.yaml": text for index, text in enumerate(texts)}
    switches = {
        "--wait": wanted.timeout_seconds > 0,
        "--wait-for-jobs": wanted.wait_for_jobs,
        "--rollback-on-failure": wanted.atomic,
        "--take-ownership": wanted.take_ownership or not is_new,
        "--skip-schema-validation": wanted.skip_schema_validation,
    }
    arguments = [
        *(wanted.release.name, str(chart), "--install", "--hide-notes", "--post-renderer=ebbtide"),
        "--reset-values",  # With no values at all, Helm would reuse the previous ones.
        *(f"--values={name}" for name in files),
        f"--labels={','.join(f'{key}={value}' for key, value in labels.items())}",
        *(switch for switch, is_on in switches.items() if is_on),
        *_writing(wanted, replaces=wanted.force),
    ]
    plugin = {_PLUGIN: _plugin(wanted, cluster_scoped)}
    return _operation("upgrade", wanted.release, wanted, arguments, files | plugin)


def roll_back(wanted: HelmReleaseSpec, revision: int, how: CorrectDrift) -> HelmCommand:
    arguments = [wanted.release.name, str(revision), *_writing(wanted, replaces=how.force)]
    return _operation("rollback", wanted.release, wanted, arguments, {})


def uninstall(place: ReleaseRef, last: HelmReleaseSpec | None, *, hooks: bool) -> HelmCommand:
    arguments = [place.name, "--ignore-not-found", *([] if hooks else ["--no-hooks"])]
    return _operation("uninstall", place, last, arguments, {})


def _operation(
    command: str,
    place: ReleaseRef,
    wanted: HelmReleaseSpec | None,
    arguments: list[str],
    files: Mapping[str, str],
) -> HelmCommand:
    timeout = (wanted and wanted.timeout_seconds) or DEFAULT_TIMEOUT
    settings = [f"--namespace={place.namespace}", f"--timeout={timeout}s"]
    return HelmCommand(command, arguments + settings, timeout, files)


def _writing(wanted: HelmReleaseSpec, *, replaces: bool) -> list[str]:
    # Without --force-conflicts, one edit by hand would fail every later upgrade.
    how = "--force-replace" if replaces else "--force-conflicts"
    is_server_side = json.dumps(not replaces)
    return [how, f"--server-side={is_server_side}", f"--history-max={wanted.max_history or 2}"]


def _plugin(wanted: HelmReleaseSpec, cluster_scoped: Sequence[str]) -> str:
    arguments = [
        *("-I", "-S", postrender.__file__, str(Path(yaml.__file__).parents[1]), REASON_FILE),
        "delete" if wanted.delete_crd_resources else "keep",
        *([wanted.release.namespace, *cluster_scoped] if wanted.confined else []),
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
