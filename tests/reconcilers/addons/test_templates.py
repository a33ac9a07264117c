"""${ } templates, on the real Go engine."""

import asyncio
import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide.reconcilers.addons.api.options import HelmOptions
from ebbtide.reconcilers.addons.values import rendering
from ebbtide.reconcilers.addons.values.context import context_of
from ebbtide.reconcilers.addons.values.renderer import RenderRequest, ValuesRenderer
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.reconcilers.helm.settings import HelmSettings
from ebbtide.reconcilers.helm.templating import engine
from ebbtide.reconcilers.helm.templating.delimiters import (
    WORDS,
    BadTemplate,
    define_check,
    translate,
)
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
    monkeypatch.setattr(engine, "LONGEST_RUN", 1)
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


SCRAPS = [
    *(
        "${",
        "}",
        "{",
        "{{",
        "}}",
        "$",
        "-",
        " ",
        "\n",
        '"',
        "`",
        "'",
        "\\",
        "(",
        ")",
        "|",
        "/*",
        "*/",
    ),
    *(".a", ".", "$x", ":=", "1", "1e3", "if", "end", "print", "lookup", "include", "é"),
]
_GO_ACTION = re.compile(
    r"""\{\{(?:(?:-\s)?/\*.*?\*/(?:\s-)?|((?:"(?:[^"\\]|\\.)*"|`[^`]*`|'(?:[^'\\]|\\.)*'|[^"`'])*?))\}\}""",
    re.DOTALL,
)


@given(st.lists(st.sampled_from(SCRAPS) | st.text(max_size=2), max_size=30).map("".join))
def test_any_text_is_refused_or_keeps_its_lines_and_calls_only_known_functions(text):
    with suppress(BadTemplate):
        result = translate(text, name="t", check="CHECK")
        assert result.count("\n") == text.count("\n")
        assert "{" not in _GO_ACTION.sub("", result)
        for action in _GO_ACTION.findall(result):
            code = action.replace('include "CHECK"', "")
            code = re.sub(r""""(?:[^"\\]|\\.)*"|`[^`]*`|'(?:[^'\\]|\\.)*'""", " ", code)
            assert set(re.findall(r"(?<![\w.$])[^\W\d]\w*", code)) <= WORDS


CONTEXT = {"s": "text", "n": 0, "l": [1, 2], "m": {"s": "in", "m": {"e": ""}, "nil": None}}
ATOMS = [
    "$.s",
    "$.n",
    "$.l",
    "$.m.s",
    "$.m.m.e",
    "($.m).s",
    "(($.m).m).e",
    '"}"',
    "`{{`",
    "-1.5e+3",
]
expressions = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.builds(
            "({} {} {})".format, st.sampled_from(["print", "or", "and", "list"]), inner, inner
        ),
        st.builds(
            "({} | {})".format, inner, st.sampled_from(["toString", "quote", "not", "print $.s"])
        ),
        st.builds('(dict "k" {}).k'.format, inner),
    ),
    max_leaves=6,
)


@st.composite
def actions(draw, body):
    """As (ours, Go's)."""
    left, right = draw(st.sampled_from(["", " ", "- "])), draw(st.sampled_from(["", " ", " -"]))
    inner = f"{left}{draw(body)}{right}"
    return "${" + inner + "}", "{{" + inner + "}}"


def joined(pieces):
    return tuple("".join(side) for side in zip(("", ""), *pieces, strict=True))


texts = st.text(" \n{}a-", max_size=4).map(lambda text: (text, text.replace("{", "{{`{`}}")))
blocks = st.builds("{} {}".format, st.sampled_from(["if", "with"]), expressions)
templates = st.recursive(
    texts | actions(expressions),
    lambda inner: st.one_of(
        st.lists(inner, max_size=4).map(joined),
        st.tuples(actions(blocks | st.just("range $.l")), inner, actions(st.just("end"))).map(
            joined
        ),
    ),
    max_leaves=8,
)
_BOTH = """{{ range $name := .input.names }}
{{ $_ := set $.output $name (include (print "run/templates/" $name) $.input.context) }}{{ end }}"""


@settings(max_examples=max(settings.default.max_examples // 10, 1))
@given(st.lists(templates, min_size=20, max_size=20))
def test_a_translation_prints_what_go_prints_for_its_own_delimiters(helm_program, pairs):
    partials = {}
    for index, (ours, theirs) in enumerate(pairs):
        partials[f"_ours{index}"] = translate(ours, name="t", check="c")
        partials[f"_theirs{index}"] = theirs
    go, input_ = (
        Helm(HelmSettings(helm=helm_program), None),
        {"names": list(partials), "context": CONTEXT},
    )
    printed = asyncio.run(engine.evaluate(go, _BOTH, input_, partials | {"_c": define_check("c")}))
    for index, (ours, _) in enumerate(pairs):
        assert printed[f"_ours{index}"] == printed[f"_theirs{index}"], ours
