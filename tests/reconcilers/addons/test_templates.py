"""${ } templates, on the real Go engine."""

import json

import pytest

from ebbtide.reconcilers.addons.api.options import HelmOptions
from ebbtide.reconcilers.addons.values import rendering
from ebbtide.reconcilers.addons.values.context import context_of
from ebbtide.reconcilers.addons.values.renderer import RenderRequest, ValuesRenderer
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.reconcilers.helm.settings import HelmSettings
from ebbtide.reconcilers.helm.templating import engine
from tests.support.addons.cached import cluster

LABELS = {"env": "prod", "x.cattle.io/hidden": "1", "fleet.cattle.io/shown": "1"}
CLUSTER = cluster(labels=LABELS, port=6443, big=1000000, nothing=None, zones=["a", "b"])
SPEC = ".ClusterValues.Cluster.spec"


def job(of=CLUSTER, **helm):
    templates = rendering.ValueTemplates.of(HelmOptions.model_validate(helm), of)
    return RenderRequest(templates, context_of(of, {}))


async def rendered(go, **helm):
    templates, context = job(**helm)
    [result] = await rendering.render(go, templates, [context])
    return result.error or json.loads(result.values)


GOOD = {
    "${ .ClusterName }": "c1",
    "${ .ClusterLabels | keys | sortAlpha | toJson }": ["env", "fleet.cattle.io/shown"],
    f"${{ {SPEC}.port }}": 6443,
    f'"${{ {SPEC}.big }}"': "1e+06",
    f"${{ {SPEC}.nothing }}": "<no value>",
    f"${{ eq (int {SPEC}.port) 6443 }}": True,
    f"${{- range $z := {SPEC}.zones }}\n- ${{ $z }}${{ $.ClusterName }}${{- end}}": ["ac1", "bc1"],
    '${ index .ClusterLabels "absent" | default "d" }': "d",
    '${ eq (index .ClusterLabels "absent") "x" }': False,
    '${ and (hasKey .ClusterLabels "no") .ClusterLabels.no }': False,
    "'{{ .Values }} {${ .ClusterName }}'": "{{ .Values }} {c1}",
    '${"$"}{HOME}': "${HOME}",
    "x${ `}` }${ \"}}\" }${ '}' }": "x}}}125",
    "a ${- /* } */ -} b${-3}": "ab-3",
    '${ (dict "a" (dict "b" 1)).a.b }': 1,
    '${ (semver "1.2.3").Minor }${ (semver "1.2.3").Compare (semver "2.0.0") }': "2-1",
    '${ $v := semver "1.0.0" }${ $v | $v.Equal }': True,
    '${ fromJson "[1]" | toJson }': [1],
    "${ with .ClusterLabels }${ .env }${ else }none${ end }": "prod",
    "[y, 08, 0o10, 12:30, 2026-01-01]": [True, 8, 8, "12:30", "2026-01-01"],
    "---\na: 1\n---\nb: 2": {"a": 1},
    "|\n  two\n  lines\n": "two\nlines\n",
    "a: 1\r\nb: 2\r\n": {"a": 1, "b": 2},
    "": None,
}


async def test_templates_give_what_fleets_would(go):
    keyed = {f"k{index}": text for index, text in enumerate(GOOD)}
    result = await rendered(go, templateValues=keyed)
    assert {text: result[key] for key, text in keyed.items()} == GOOD


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            '\n${ .ClusterLabels.absent | default "x" }',
            ', line 2: map has no entry for key "absent"',
        ),
        ("${ if .Values }${ end }", 'no entry for key "Values"'),
        ('${ (split "." "a")._1 }', 'no entry for key "_1"'),
        (f"${{ {SPEC}.nothing.deeper }}", ", line 1: nil pointer"),
        (f"${{ eq {SPEC}.port 6443 }}", ", line 1: error calling eq: incompatible types"),
        ("${HOME}", 'write ${"$"}{, or set helm.disablePreProcess'),
        ('${ lookup "v1" "Secret" "" "" }', 'function "lookup" is Helm'),
        ("${ if true }", ", line 1: unexpected EOF"),
        ('${ "open }', "is not closed"),
        ('${ fail "not here" }', "templateValues.bad: not here"),
        ("${ .ClusterName }: [", "the result is not YAML: line 1"),
        ("${ until 2000000000 | len }", "more than 512 MiB of memory"),
        ('${ repeat 600000 "x" }', "larger than 512 KiB"),
    ],
)
async def test_an_error_names_its_key(go, text, said):
    error = await rendered(go, templateValues={"a": "1", "bad": text, "c": "${ 1 }"})
    assert said in error
    assert "templateValues.bad" in error or "KiB" in error


async def test_a_template_that_never_ends_is_stopped(go, monkeypatch):
    monkeypatch.setattr(engine, "LONGEST_RUN", 0.3)
    monkeypatch.setattr("ebbtide.reconcilers.helm.program.GRACE", 0.1)
    loops = "${ $n := until 9999 }" + "${ range $n }" * 3 + "${ end }" * 3
    assert "took longer" in await rendered(go, templateValues={"a": loops})


async def test_values_are_one_template_and_template_values_replace_whole_keys(go):
    long = '${ printf "%s" "' + "word " * 40 + 'end" }'
    plain = {"y": "y", "n": "1e3", "null": None, "text": "two\nlines 🌊\x85", "list": [1.5, {}]}
    own = {
        "a": "${ $port := 80 }${ $port }",
        "b": {"${ .ClusterName }": "${ $port }", "long": long, "lines": "x\n${ $port }\n"},
        "label": ["global.fleet.clusterLabels.env", {"k": "global.fleet.clusterLabels.env"}],
        "plain": plain,
        "replaced": {"old": 1},
    }
    assert await rendered(go, values=own, templateValues={"replaced": "new: 2", "c.d": "3"}) == {
        "a": 80,
        "b": {"c1": 80, "long": "word " * 40 + "end", "lines": "x\n80\n"},
        "label": ["global.fleet.clusterLabels.env", {"k": "prod"}],
        "plain": plain,
        "replaced": {"new": 2},
        "c.d": 3,
    }
    error = await rendered(go, values={"a": 1, "b": {"c": "${ .No }", "d": 2}})
    assert error == 'values.b.c: map has no entry for key "No"'


async def test_without_templates_helm_is_not_needed():
    absent = Helm(HelmSettings(helm="/nonexistent"), None)
    off = {"disablePreProcess": True, "templateValues": {"b": "1"}}
    assert await rendered(absent, values={"a": "${HOME}"}, **off) == {"a": "${HOME}"}
    assert await rendered(absent, values={"a": "{{ b }}"}) == {"a": "{{ b }}"}


async def test_one_clusters_error_is_its_own_and_results_are_kept(go):
    text = {"a": "${ .ClusterLabels.env }-${ randAlpha 9 }"}
    jobs = {
        each.digest: each for each in (job(c, templateValues=text) for c in (CLUSTER, cluster()))
    }
    renderer = ValuesRenderer(go)
    good, bad = map((first := dict(await renderer.render(jobs, {}))).get, jobs)
    assert (good.values[:11], good.error, '"env"' in bad.error) == ('{"a":"prod-', "", True)
    assert await renderer.render(jobs, {}) == first
