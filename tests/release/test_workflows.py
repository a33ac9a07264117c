"""These tests check the GitHub workflows and their scripts. Only GitHub can run the workflows."""

import os
import shutil
import subprocess

import pytest
import yaml

from ebbtide import __version__
from ebbtide.sandbox import tools
from tests.support.release.checkout import ROOT

pytestmark = pytest.mark.program

WORKFLOWS = sorted((ROOT / ".github/workflows").iterdir())
TAG = f"v{__version__}"
SETTINGS = {
    "REGISTRY": "registry.example.com/platform",
    "REGISTRY_USERNAME": "robot",
    "HAS_REGISTRY_PASSWORD": "true",
}


@pytest.fixture(scope="module")
def linters():
    return tools.install(print, ["actionlint==1.7.12", "shellcheck==0.11.0"])


def run(*command, programs=None, **variables):
    path = os.pathsep.join(map(str, filter(None, [programs, os.environ["PATH"]])))
    environment = {"PATH": path} | variables
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def jobs():
    for path in WORKFLOWS:
        workflow = yaml.safe_load(path.read_text())
        for name, job in workflow["jobs"].items():
            yield f"{path.stem}/{name}", {"permissions": workflow["permissions"]} | job


def steps():
    return [step for _, job in jobs() for step in job.get("steps", [])]


def test_the_workflows_pass_actionlint(linters):
    done = run("actionlint", *WORKFLOWS, programs=linters)

    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("right", "wrong", "rule"),
    [
        ("fetch-depth:", "fetch-dept:", "[action]"),
        ("run: .ci/run", "run: echo '${{ github.head_ref }}'", "[expression]"),
        ("run: .ci/run", "run: .ci/run $ARGUMENTS", "[shellcheck]"),
    ],
)
def test_actionlint_refuses_a_broken_workflow(linters, tmp_path, right, wrong, rule):
    broken = tmp_path / "checks.yaml"
    broken.write_text((ROOT / ".github/workflows/checks.yaml").read_text().replace(right, wrong))

    done = run("actionlint", broken, programs=linters)

    assert done.returncode == 1
    assert rule in done.stdout


def test_the_scripts_pass_shellcheck(linters):
    scripts = [*ROOT.glob("hack/**/*.sh"), ROOT / ".ci/run", ROOT / ".ci/install-debian-packages"]

    done = run("shellcheck", *scripts, programs=linters)

    assert done.returncode == 0, done.stdout + done.stderr


def test_only_the_job_that_creates_the_release_may_write():
    others = {name: job["permissions"] for name, job in jobs()}

    assert others.pop("release/release") == {"contents": "write"}
    assert all(permissions == {"contents": "read"} for permissions in others.values())


def test_values_reach_a_shell_only_through_variables():
    assert [step for step in steps() if "${{" in step.get("run", "")] == []


def test_no_checkout_leaves_its_token_behind():
    checkouts = [step for step in steps() if step.get("uses", "").startswith("actions/checkout@")]

    assert {step["with"]["persist-credentials"] for step in checkouts} == {False}


def test_the_tag_of_the_present_version_can_be_released():
    done = run("hack/release/check.sh", TAG, **SETTINGS)

    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == [f"version={__version__}", f"helm-version={tools.HELM_VERSION}"]


@pytest.mark.parametrize(
    ("tag", "changes", "named"),
    [
        ("v99.0.0", {}, "The tag is v99.0.0"),
        (f"{TAG}-rc.1", {}, "the form v1.2.3"),
        (TAG, {"REGISTRY": ""}, "REGISTRY is not set"),
        (TAG, {"REGISTRY": "platform/team"}, "REGISTRY must be"),
        (TAG, {"REGISTRY": "https://registry.example.com/platform"}, "REGISTRY must be"),
        (TAG, {"REGISTRY": "registry.example.com/Platform"}, "REGISTRY must be"),
        (TAG, {"REGISTRY_USERNAME": ""}, "REGISTRY_USERNAME is not set"),
        (TAG, {"HAS_REGISTRY_PASSWORD": "false"}, "REGISTRY_PASSWORD is not set"),
    ],
)
def test_a_wrong_tag_or_setting_stops_the_release(tag, changes, named):
    done = run("hack/release/check.sh", tag, **SETTINGS | changes)

    assert (done.returncode, done.stdout) == (1, "")
    assert named in done.stderr


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("src/ebbtide/__init__.py", "__version__"),
        ("charts/ebbtide/Chart.yaml", "version"),
        ("charts/ebbtide/Chart.yaml", "appVersion"),
    ],
)
def test_one_version_that_differs_stops_the_release(tmp_path, path, field):
    for each in "hack/release/check.sh", "src/ebbtide/__init__.py", "charts/ebbtide/Chart.yaml":
        (tmp_path / each).parent.mkdir(parents=True)
        shutil.copy(ROOT / each, tmp_path / each)
    lines = (ROOT / path).read_text().splitlines(keepends=True)
    edited = (x.replace(__version__, "0.0.1") if x.startswith(field) else x for x in lines)
    (tmp_path / path).write_text("".join(edited))

    done = run(tmp_path / "hack/release/check.sh", TAG, **SETTINGS)

    assert done.returncode == 1
    assert done.stderr.splitlines()[:-1] == [f"The tag is {TAG}, but {field} in {path} is 0.0.1."]


def test_the_published_chart_differs_only_in_naming_the_published_image(tmp_path):
    image, options = "registry.example.com:5000/platform/ebbtide", {"HOME": str(tmp_path)}
    options["programs"] = tools.install(print)

    done = run("hack/release/package-chart.sh", image, tmp_path, **options)

    assert done.returncode == 0, done.stderr
    shown = run("helm", "show", "values", tmp_path / f"ebbtide-{__version__}.tgz", **options)
    expected = yaml.safe_load((ROOT / "charts/ebbtide/values.yaml").read_text())
    expected["image"]["repository"] = image
    assert yaml.safe_load(shown.stdout) == expected
