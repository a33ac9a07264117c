import json
from pathlib import Path

import pytest
import yaml

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands import manifests
from ebbtide.reconcilers.schedules.commands.plan import stages

CLEAN = (Path(__file__).parents[3] / "examples" / "schedules.yaml").read_text()
DOCUMENTS = list(yaml.safe_load_all(CLEAN))
AS_LIST = {"apiVersion": "v1", "kind": "List", "items": DOCUMENTS}


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "team.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return manifests.read([file], areas.kinds())

    return read


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(CLEAN.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(CLEAN.replace("---\n", "---\n\ufeff"), id="joined with cat"),
        pytest.param(CLEAN.encode("utf-16"), id="UTF-16"),
        pytest.param(f"---\n# nothing\n---\n{CLEAN}\n---\n...\n", id="empty documents"),
        pytest.param(yaml.safe_dump(AS_LIST), id="List"),
        pytest.param(json.dumps(AS_LIST, indent="\t"), id="JSON with tabs"),
        pytest.param(CLEAN.replace("spec:", "status: {state: Odd}\nspec:"), id="with a status"),
    ],
)
def test_files_as_people_save_them_read_like_clean_ones(read, content):
    clean = read(CLEAN)
    assert (len(clean.objects), len(clean.others), clean.errors) == (2, 1, [])
    assert read(content) == clean


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (
            CLEAN.replace("0 12", "0 25"),
            "LightsOutNamespaceSchedule support/late-shift: spec.upscale: ",
        ),
        (CLEAN.replace('"true"', "true"), "matchLabels.always-on: must be a string (quote it)"),
        (
            CLEAN.replace("kind: LightsOutSchedule", "kind: LightsoutSchedule"),
            "write LightsOutSchedule",
        ),
        (CLEAN.replace("v1alpha1", "v1"), "apiVersion: must be lightsout.techsupport.mk/v1alpha1"),
        (CLEAN.replace("downscale", "upscale"), "line 7: 'upscale' is given twice"),
        (CLEAN.replace('"0 7 * * 1-5"', "*/5 * * * *"), "quote a value that begins with *"),
        (CLEAN.replace("  name:", "\tname:"), "line 4 is not valid YAML"),
        (CLEAN.replace("apiVersion: ", "apiVersion:\xa0"), "no-break space"),
        (CLEAN.encode() + b"# caf\xe9", "is not UTF-8"),
        ("just words", "object 1 needs an apiVersion and a kind"),
        ("a: \0", "is not valid YAML"),
        ("#" * (manifests.LARGEST_FILE + 1), "larger than 4 MiB"),
        (BOMB, "more than 500,000 values"),
        ("&a {kind: List, items: [*a]}", "more than 500,000 values"),
        ("[" * 101 + "]" * 101, "nested more than 100 levels"),
        ("{apiVersion: fleet.cattle.io/v1alpha1, kind: HELMOP.}", "is not known: write HelmOp"),
        ("{apiVersion: v1, kind: Namespace, metadata: {name: [a]}}", "metadata.name: must be a"),
        ("{apiVersion: v1, kind: Namespace, metadata: {labels: {dev: y}}}", "labels.dev: must be"),
    ],
    ids=range(18),
)
def test_an_error_gives_the_file_and_the_cause(read, content, error):
    first = read(content).errors[0]
    assert "team.yaml: " in first
    assert error in first


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("argoCD: {}", "argoCD:", "spec.argoCD: has no value"),
        ('"0 19 * * 1-5"', '"0 7 * * *"', "spec.upscale: never wakes"),
        (
            "name: late-shift",
            "name: x\n  annotations: {ebbtide.io/grace-peroid: 1h}",
            "is not known",
        ),
        ("name: late-shift", "name: x\n  annotations: {ebbtide.io/paused: 'yes'}", "has no effect"),
    ],
)
def test_what_is_allowed_but_hardly_meant_gets_a_warning(read, old, new, warning):
    found = read(CLEAN.replace(old, new))
    assert (found.errors, len(found.warnings)) == ([], 1)
    assert warning in found.warnings[0]


def test_a_workload_that_plan_cannot_read_is_not_left_out_in_silence(read, capsys):
    found = read("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}")
    assert list(stages.workloads(found)) == []
    assert "Deployment web: a field is missing" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("api_version", "rest", "said"),
    [
        ("v1", "kind: namespace, metadata: {name: a}", "write Namespace"),
        ("apps/v1", "kind: Statefulset, metadata: {name: a}", "write StatefulSet"),
        ("cluster.x-k8s.io/v1beta2", "kind: Cluster., metadata: {name: a}", "write Cluster"),
        ("cluster.x-k8s.io/v1beta2", "kind: Cluster, metadata: {name: }", "name: is required"),
        ("v1", "kind: ConfigMap, metadata: {generateName: a-}", None),
        ("kustomize.config.k8s.io/v1beta1", "kind: Kustomization", None),
    ],
)
def test_a_slip_in_another_kind_that_plan_reads_is_named(read, api_version, rest, said):
    errors = read(f"{{apiVersion: {api_version}, {rest}}}").errors
    assert [error.endswith(said) for error in errors] == ([True] if said else [])
