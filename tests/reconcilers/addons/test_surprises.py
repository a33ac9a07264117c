"""These tests tell a scalar that a template printed from one that its author typed."""

import pytest

from ebbtide.reconcilers.addons.values.surprises import surprises
from ebbtide.reconcilers.framework.formats.documents import ManifestLoader, parse


@pytest.mark.parametrize(
    ("template", "text", "paths"),
    [
        ("a: ${ .x }\nb: '1.30'", "a: 1.30\nb: '1.30'", [".a"]),
        ("a: {v: 1.30}\nb:\n  v: ${ .x }", "a: {v: 1.30}\nb:\n  v: 1.30", [".b.v"]),
        ("[1.30, ${ .x }]", "[1.30, 1.30]", ["[1]"]),
        ("a: n=${ .x }\nb: n=1e+07", "a: n=1e+07\nb: n=1e+07", [".a"]),
        ("a: ${ .x }\nb: null\nc: ${ .y }", "a: null\nb: null\nc:", [".a"]),
        ("${ .x }", "~", [""]),
        ("a: ${ toJson .x }\nb:\n${ toYaml .y | indent 2 }", "a: null\nb:\n  c: null", []),
        ("${ if .x }\nm: 0644\n${- else }\nm: 0600\n${ end }", "m: 0644", []),
        ("${ range .x }\n- m: 0644\n${ end }", "- m: 0644\n- m: 0644", []),
        ("${ .x }.conf: {m: 0644}\n${ toYaml .y }", "a.conf: {m: 0644}", []),
    ],
)
def test_only_what_was_printed_at_a_path_gets_a_warning(template, text, paths):
    [value] = parse(text, ManifestLoader)
    assert [each.partition(":")[0] for each in surprises("", template, text, value)] == paths
