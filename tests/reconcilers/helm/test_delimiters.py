"""These tests compare the translation of ${ } templates with the real Go engine."""

import asyncio
import re
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide.reconcilers.helm.program import Helm
from ebbtide.reconcilers.helm.settings import HelmSettings
from ebbtide.reconcilers.helm.templating import engine
from ebbtide.reconcilers.helm.templating.delimiters import (
    WORDS,
    BadTemplate,
    define_check,
    translate,
)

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
