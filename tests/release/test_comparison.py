import pytest

from tests.support.release.comparison import losses, narrowings

TEXT = {"type": "string"}
OPEN = "x-kubernetes-preserve-unknown-fields"
A, B = (f"(has(self.{name}) ? 1 : 0)" for name in "ab")
GUARDED = "!has(self.b) || has(self.a)"


def fields(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (fields(a=TEXT), fields(a=TEXT, b=TEXT | {"default": "x"})),
        (fields(a=TEXT), fields(a=TEXT, b=fields(c=TEXT) | {"required": ["c"], "rules": ["x"]})),
        (fields(a=TEXT), fields(a=TEXT, b=TEXT) | {"rules": [GUARDED]}),
        (fields(a=TEXT), fields(a=TEXT, b=TEXT) | {"rules": [f"{A} + {B} <= 1"]}),
        (
            fields(a=TEXT) | {"rules": [f"{A} == 1"]},
            fields(a=TEXT, b=TEXT) | {"rules": [f"{A} + {B} == 1"]},
        ),
        ({"required": ["a", "b"]}, {"required": ["b"]}),
        ({"required": ["a"], "rules": ["x"], "pattern": "x", "enum": ["a"], "maximum": 1}, {}),
        ({"enum": ["a"]}, {"enum": ["b", "a"]}),
        ({"maxLength": 5, "minLength": 2}, {"maxLength": 6, "minLength": 0}),
        (TEXT, {"type": ["string", "integer"]}),
        ({}, {OPEN: True}),
        ({"additionalProperties": False}, {}),
        ({"additionalProperties": False}, {"additionalProperties": TEXT}),
    ],
)
def test_a_schema_may_accept_more(old, new):
    assert list(narrowings(old, new, "spec")) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (fields(a=fields(b=TEXT)), fields(a=fields()), "spec.a.b: is gone"),
        (fields(a=TEXT), {"type": "object"}, "spec.a: is gone"),
        (fields(required=TEXT), fields(), "spec.required: is gone"),
        (TEXT, {"type": "integer"}, 'spec: type changed from "string" to "integer"'),
        (fields(), fields(a=TEXT) | {"required": ["a"]}, "spec: a is now required"),
        ({"enum": ["a", "b"]}, {"enum": ["a", "c"]}, 'spec: no longer accepts "b"'),
        ({}, {"enum": ["a"]}, 'spec: enum changed from nothing to ["a"]'),
        ({"maxItems": 5}, {"maxItems": 4}, "spec: maxItems changed from 5 to 4"),
        ({"minimum": 0}, {"minimum": 1}, "spec: minimum changed from 0 to 1"),
        ({}, {"maximum": 0}, "spec: maximum changed from nothing to 0"),
        ({"pattern": "a"}, {"pattern": "b"}, 'spec: pattern changed from "a" to "b"'),
        ({"default": 1}, {"default": 2}, "spec: default changed from 1 to 2"),
        ({"default": False}, {}, "spec: default changed from false to nothing"),
        ({}, {"default": ""}, 'spec: default changed from nothing to ""'),
        ({"rules": ["x"]}, {"rules": ["x", "y"]}, 'spec: has the new rule "y"'),
        (
            fields(b=TEXT),
            fields(b=TEXT) | {"rules": [GUARDED]},
            f'spec: has the new rule "{GUARDED}"',
        ),
        (
            fields(),
            fields(b={"default": 1}) | {"rules": [GUARDED]},
            f'spec: has the new rule "{GUARDED}"',
        ),
        (
            fields(a=TEXT, b=TEXT),
            fields(a=TEXT, b=TEXT) | {"rules": [f"{A} + {B} <= 1"]},
            f'spec: has the new rule "{A} + {B} <= 1"',
        ),
        ({OPEN: True}, {}, f"spec: {OPEN} changed from true to nothing"),
        (
            {},
            {"x-kubernetes-list-type": "set"},
            'spec: x-kubernetes-list-type changed from nothing to "set"',
        ),
        ({"items": fields(a=TEXT)}, {"items": fields()}, "spec[].a: is gone"),
        ({"additionalProperties": TEXT}, {}, "spec.*: is gone"),
        ({}, {"additionalProperties": False}, "spec.*: is no longer allowed"),
        ({}, {"not": TEXT}, 'spec: not changed from nothing to {"type": "string"}'),
    ],
)
def test_a_narrower_schema_is_named(old, new, message):
    assert list(narrowings(old, new, "spec")) == [message]


@pytest.mark.parametrize(
    ("old", "new", "messages"),
    [
        ({"a": {"labels": ["x"]}}, {"a": {"labels": ["y", "x"], "more": 1}, "b": {}}, []),
        ({"required": ["--for"], "enum": ["a"]}, {"required": []}, []),
        ({"--for": {}}, {"--during": {}}, ["it: --for is gone"]),
        (["Ready", "Paused"], ["Ready"], ["it: Paused is gone"]),
        ({"a": {"labels": ["x"]}}, {"a": {"labels": []}}, ["it a labels: x is gone"]),
        ({"type": "gauge"}, {"type": "counter"}, ['it type: changed from "gauge" to "counter"']),
        ({"required": []}, {"required": ["--for"]}, ["it: --for is now required"]),
        ({"enum": ["text", "json"]}, {"enum": ["text"]}, ['it: no longer accepts "json"']),
        ({"v1": {"schema": fields(a=TEXT)}}, {"v1": {"schema": fields()}}, ["it v1.a: is gone"]),
    ],
)
def test_other_interfaces_may_only_grow(old, new, messages):
    assert list(losses(old, new, "it")) == messages
