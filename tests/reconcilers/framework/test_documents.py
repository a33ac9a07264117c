import json

import pytest

from ebbtide.reconcilers.framework.formats.documents import (
    GoLoader,
    Loader,
    Unreadable,
    flatten,
    parse,
)

#: libyaml refuses a surrogate pair, so a text with this one is read as JSON.
EMOJI = json.dumps("🌊")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((text, text) for text in ("22:30", "=", "<<", "0x_", "1e999", "1.2.3", "2027-01-01")),
        pytest.param("0x" + "f" * 5000, "0x" + "f" * 5000, id="too long for a number"),
        ("[y, N, on, Off, yEs, ~]", [True, False, True, False, "yEs", None]),
        ("[1e3, 1.0, -.5, 017, 0o17, 089, 0X1f, 1_000]", [1000, 1, -0.5, 15, 15, 89, 31, 1000]),
        ("{1: a, on: b, 0x10: c}", {"1": "a", "true": "b", "16": "c"}),
        ("[!!binary aGk=, !!set {a}, !!omap [a: 1]]", ["hi", {"a": None}, [{"a": 1}]]),
    ],
)
def test_values_are_those_that_kubectl_would_send(text, value):
    assert repr(parse(f"v: {text}", GoLoader)) == repr([{"v": value}])


def test_other_files_keep_their_letters():
    assert parse("AttributeType: N") == [{"AttributeType": "N"}]


@pytest.mark.parametrize("loader", [Loader, GoLoader])
def test_overriding_a_merged_key_is_no_repeat(loader):
    text = "a: &a {k: 1}\nb: {deeper: &b {<<: *a, k: 2}}\nc: {<<: *b}"
    assert parse(text, loader) == [{"a": {"k": 1}, "b": {"deeper": {"k": 2}}, "c": {"k": 2}}]


def nested(depth, inside=""):
    return "[" * depth + inside + "]" * depth


def test_nesting_up_to_the_limit_is_read():
    assert parse(f"[&a {nested(50)}, {nested(49, '*a')}]")
    assert parse(nested(100, EMOJI))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"[&a {'x' * 20_000}, &b [{'*a,' * 30}], [{'*b,' * 30}]]", "add more than 16 MiB"),
        (f"[&a {nested(50)}, {nested(50, '*a')}]", "nested more than 100"),
        (f"[{EMOJI},{' ' * 2000}{nested(100)}]", "nested more than 100"),
        (f"[{EMOJI}{',0' * 500_000}]", "more than 500,000 values"),
        (f'{{"a": {EMOJI}, "a": 2}}', "'a' is given twice"),
        ("a: !!bool maybe", "does not fit its type"),
        ("a: !!map x", "line 1 is not valid YAML"),
        ("a: .nan", "line 1: JSON has no .nan"),
        ("a: 1".encode("utf-16-le").decode(), "save the file as UTF-8"),
    ],
    ids=range(9),
)
def test_a_refusal_names_its_cause(text, said):
    with pytest.raises(Unreadable, match=said):
        parse(text, GoLoader)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a:\n\tb: hunter2", "line 2 is not valid YAML (indent with spaces, not tabs)"),
        ("hunter2: 1\nhunter2: 2", "line 2: a key is given twice"),
        ("a: !!int hunter2", "is not valid YAML: a value does not fit its type"),
    ],
)
def test_a_discreet_message_has_the_cause_and_none_of_the_text(text, said):
    with pytest.raises(Unreadable) as caught:
        parse(text)
    assert caught.value.discreet == said


def test_a_kind_may_end_in_list_without_being_one():
    documents = [{"kind": "IPAllowList"}, {"kind": "PodList", "items": None}, {"kind": "List"}]
    assert list(flatten(documents)) == [{"kind": "IPAllowList"}]
