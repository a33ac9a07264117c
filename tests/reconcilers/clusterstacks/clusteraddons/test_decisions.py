"""These tables and properties cover the add-ons' files, values, waits and inventory."""

import codecs
import json
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.clients.projects import not_served
from ebbtide.reconcilers.clusterstacks.api.inventory import Entry, Inventory
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.classes.allowed import ALLOWED
from ebbtide.reconcilers.clusterstacks.clusteraddons import values
from ebbtide.reconcilers.clusterstacks.releases import assets
from ebbtide.reconcilers.clusterstacks.releases.addons import AddonReader, Chart
from ebbtide.reconcilers.clusterstacks.releases.stages import CannotEvaluate, Wait
from tests.support.clusterstacks import releases
from tests.support.clusterstacks.releases import archive, chart, single_chart, stage, stages

ARCHIVE = releases.addon_name()
ONE_STAGE = stages("v1", a=chart(overwrite="a: 1"))


def read(tmp_path, addons, version="v1", kubernetes="v1.33.4", files=()):
    every = releases.release(version, addons=addons, kubernetes=kubernetes) | dict(files)
    present = {name: data for name, data in every.items() if data is not None}
    folder = releases.store(tmp_path, releases.tag(version), present)
    name = ReleaseName.parse(folder.name)
    with closing(AddonReader()) as reader:
        return reader.read(folder, name, assets.read(folder, name, with_chart=False))


def installing(*listed):
    return stages("v1", install=list(listed), a=chart())


@pytest.mark.parametrize(
    ("addons", "files", "words"),
    [
        (ONE_STAGE, {ARCHIVE: None}, f"{ARCHIVE} is missing"),
        (ONE_STAGE, {ARCHIVE: None, releases.addon_name("v10"): b""}, f"{ARCHIVE} is missing"),
        (ONE_STAGE, {ARCHIVE: ONE_STAGE[1][ARCHIVE][:-9]}, "is truncated"),
        (ONE_STAGE, {ARCHIVE: archive({"a/../../x": ""})}, "escapes its folder"),
        (ONE_STAGE, {ARCHIVE: archive({"a": "", "a/Chart.yaml": ""})}, f"{ARCHIVE} cannot be"),
        (ONE_STAGE, {ARCHIVE: archive({"top/a/Chart.yaml": ""})}, "no a/Chart.yaml at the root"),
        (ONE_STAGE, {"clusteraddon.yaml": b""}, "addonStages: is required"),
        (ONE_STAGE, {"clusteraddon.yaml": b"addonStages: {AfterInit: []}"}, "at least one stage"),
        (ONE_STAGE, {"clusteraddon.yaml": b"#" * (2**20 + 1)}, "larger than 1 MiB"),
        (stages("v1", a=chart(overwrite=b"a: \xe9")), {}, "a/overwrite.yaml: line 1 is not UTF-8"),
        (installing(stage("a", "aply")), {}, "[0].action: Input should be 'apply' or 'delete'"),
        (installing({"name": "a"}), {}, "[0].action: is required"),
        (installing(stage("../a")), {}, "[0].name: must be the name of a folder"),
        (installing(stage("a"), stage("a")), {}, "the stage a twice"),
        (installing(stage("a", after={"conditions": "1 +"})), {}, "not valid CEL: at 1:4"),
        (installing(stage("a", before={"conditions": "x.y"})), {}, "undeclared reference to 'x.y'"),
        (installing(stage("a", before={"conditions": "1 + 1"})), {}, "has the type int"),
        (single_chart("v1"), {"cluster-addon-values.yaml": None}, "values.yaml is missing"),
        (stages("v1", a=chart(), b=chart()), {"clusteraddon.yaml": None}, "holds 2 charts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_addon_files_are_refused_with_the_reason(tmp_path, addons, files, words):
    with pytest.raises(assets.BadRelease) as refusal:
        read(tmp_path, addons, files=files)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    "encode", [lambda t: codecs.BOM_UTF8 + t.encode(), lambda t: t.encode("utf-16")]
)
def test_files_read_the_same_however_they_were_saved(tmp_path, encode):
    listed = "---\r\naddonStages:\r\n  AfterControlPlaneInitialized: [{name: a, action: apply}]\r\n"
    packed = archive(
        {f"./a/{name}": encode(text) for name, text in chart(overwrite="a: 1").items()}
    )
    found = read(tmp_path, ONE_STAGE, files={"clusteraddon.yaml": encode(listed), ARCHIVE: packed})
    assert (list(map(str, found.hooks.install)), found.charts["a"].template) == (
        ["apply a"],
        "a: 1",
    )


@pytest.mark.parametrize(
    ("form", "addon_version", "kubernetes", "is_upgrade"),
    [
        ("single", "v1", "v1.33.4", False),
        ("single", "v1", "v1.33.5", False),
        ("single", "v2", "v1.33.4", True),
        ("stages", "v1", "v1.33.4", False),
        ("stages", "v1", "v1.33.5", True),
        ("stages", "v2", "v1.33.4", True),
    ],
)
def test_which_new_releases_run_the_stages_of_an_upgrade(
    tmp_path, form, addon_version, kubernetes, is_upgrade
):
    def addons(version):
        return single_chart(version) if form == "single" else stages(version, a=chart())

    old, new = read(tmp_path, addons("v1")), read(tmp_path, addons(addon_version), "v2", kubernetes)
    assert (old.source != new.source) == is_upgrade


@pytest.mark.parametrize(("given", "expected"), [("", None), (1, "1"), ("../x", "../x")])
def test_no_version_of_the_addons_makes_the_class_unusable(tmp_path, given, expected):
    folder = releases.store(tmp_path, releases.tag(), releases.release(addons=(given, {})))
    name = ReleaseName.parse(folder.name)
    found = assets.read(folder, name, with_chart=True)
    assert found.addon_version == expected
    if expected:
        with pytest.raises(assets.BadRelease, match=r"is missing|must be like v1"):
            AddonReader().read(folder, name, found)


CLUSTER = {
    "metadata": {
        "name": "c",
        "namespace": "n",
        "labels": {"odd": '"}} {{ fail `x` }} \\ \n \U0001f30a'},
    },
    "spec": {"topology": {"classRef": {"name": "k"}}, "port": 16443, "big": 2**53 + 1},
    "status": {"ratio": 0.5, "none": None, "items": [], "up": True},
    "padding": "x" * 2000,
}


async def render(go, template):
    context = values.context_of(CLUSTER, {}, {"InfraCluster": "it is absent"})
    return await values.render_values(go, Chart(None, template, "overwrite.yaml"), context)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("", {}),
        ("just text", {}),
        ("a: 1", {"a": 1}),
        ("# It has no InfraCluster.\na: {{ 1 }}", {"a": 1}),
        ("values: {a: 1}", {"values": {"a": 1}}),
        ("values: |\r\n  a: {{ .Cluster.metadata.name }}\r\n", {"a": "c"}),
        (
            "a: {{ printf `%d %v` .Cluster.spec.port .Cluster.spec.big }}",
            {"a": f"16443 {2**53 + 1}"},
        ),
        ("a: {{ eq .Cluster.spec.port 16443 }}", {"a": True}),
        ("a: {{ .Cluster.spec.absent }}", {"a": "<no value>"}),
        ("a: {{ .Cluster.spec.topology.class }}", {"a": "k"}),
        ('{{ define "n" }}{{ .name }}{{ end }}a: {{ template "n" .Cluster.metadata }}', {"a": "c"}),
        ("{{ toJson .Cluster.status }}", CLUSTER["status"]),
        ("{{ toRawJson .Cluster.metadata.labels }}", CLUSTER["metadata"]["labels"]),
    ],
)
async def test_values_are_a_go_template_over_the_cluster(go, template, expected):
    assert await render(go, template) == expected


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("\n{{ .Cluster.a.b }}", "overwrite.yaml, line 2: at <.Cluster.a.b>: nil pointer"),
        ("{{ nosuch }}", 'overwrite.yaml, line 1: function "nosuch" not defined'),
        ('{{ env "HOME" }}', 'function "env" not defined'),
        ('{{ fail "no" }}', "overwrite.yaml: no"),
        ("{{ .InfraCluster.status }}", "overwrite.yaml uses .InfraCluster, but it is absent"),
        ("values: |\n  a: [{{ 1 }}", "the output of overwrite.yaml: line 2 is not valid YAML"),
    ],
)
async def test_a_mistake_in_the_values_is_named_with_its_file(go, template, words):
    with pytest.raises(values.BadValues) as error:
        await render(go, template)
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("template", "changed", "counts"),
    [
        ("{{ .Cluster.spec }}", {"Cluster": {"spec": 1}}, True),
        ("{{ .Cluster.spec }}", {"Cluster": {"status": 1}}, False),
        ("{{ .Cluster.spec }}", {"InfraCluster": {"spec": 1}}, False),
        ("{{ .InfraCluster.status }}", {"InfraCluster": {"status": 1}}, True),
        ('{{ index . "InfraCluster" "status" }}', {"InfraCluster": {"status": 1}}, True),
    ],
)
def test_values_are_rendered_again_only_if_they_may_read_what_changed(template, changed, counts):
    objects, chart = {"Cluster": {}, "InfraCluster": {}}, Chart(None, template, "")
    before, after = (values.TemplateContext(each) for each in (objects, objects | changed))
    assert (values.inputs_digest(chart, before) != values.inputs_digest(chart, after)) == counts


def wait(expression):
    objects = [{"key": key, "apiVersion": "v1", "kind": "Pod", "name": key} for key in "ab"]
    return Wait.model_validate({"objects": objects, "conditions": expression})


OBJECTS = {"a": {"n": 2, "l": [{"ok": True}], "many": list(range(500))}, "b": {"n": 2}}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("a.n == b.n", True), ("a.n > b.n", False), ("a.l.all(x, x.ok)", True), ("has(b.l)", False)],
)
def test_a_wait_is_a_cel_expression(expression, expected):
    assert wait(expression).is_met(OBJECTS) is expected


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("a.n", "type int"),
        ("b.l == 1", "Key not found"),
        ("a.many.all(x, a.many.all(y, true))", "budget"),
    ],
)
def test_a_wait_that_is_neither_true_nor_false_says_why(expression, words):
    with pytest.raises(CannotEvaluate, match=words):
        wait(expression).is_met(OBJECTS)


ENTRIES = st.lists(
    st.tuples(*map(st.sampled_from, (["v1", "g/v1", "g/v2"], ["A", "B"], ["x", "y"]))), max_size=5
)


@given(st.dictionaries(st.sampled_from("abc"), ENTRIES), st.sets(st.sampled_from("abc")))
def test_an_object_is_left_over_once_no_stage_has_its_group_kind_and_name(rendered, dropped):
    inventory = Inventory(version=1)
    for name, entries in rendered.items():
        inventory.add(name, [Entry(*each) for each in entries])
    inventory = Inventory.parse(inventory.as_text())
    for name in dropped:
        inventory.drop_stage(name)

    def of(names):
        return {(v[:-2].rstrip("/"), k, n) for name in names for v, k, n in rendered.get(name, ())}

    left_over = sorted(each.identity for each in inventory.left_over)
    assert left_over == sorted(of(dropped) - of(rendered.keys() - dropped))


def test_the_first_format_of_the_inventory_is_read_whole():
    stored = {
        "version": 1,
        "source": "s1",
        "run": {"source": "s2", "hook": "BeforeClusterUpgrade", "phases": {"apply a": "done"}},
        "reconcileAt": "now",
        "stages": {"a": {"source": "s2", "values": "v", "inputs": "i"}},
        "objects": [
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "name": "x",
                "namespace": "kube-system",
                "stages": ["a"],
                "fields": "f",
            }
        ],
    }
    assert json.loads(Inventory.parse(json.dumps(stored)).as_text()) == stored


def test_each_kind_of_a_class_chart_names_the_project_that_supplies_it():
    said = {kind: not_served(f"{group}/v1", kind) for group, kind in ALLOWED}
    assert [kind for kind, clause in said.items() if "supplies" not in clause] == []
    assert "Cluster API Provider OpenStack" in said["OpenStackMachineTemplate"]
    assert "OpenStack Resource Controller" in said["Image"]
