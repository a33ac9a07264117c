"""Setting fields by JSON Pointer, and putting them back."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.schedules.records import fields
from ebbtide.reconcilers.schedules.records.fields import FieldSetting
from tests.support.schedules.world import merged


def setting(pointer, value):
    return FieldSetting(fields.parse_pointer(pointer), value)


def test_the_record_is_lightsouts():
    document = {"metadata": {"annotations": {}}, "spec": {"sets": [{"count": 3}, {}]}}
    settings = [setting("/spec/sets/*/count", 0), setting("/metadata/annotations/a~1b", "on")]
    changed, record = fields.applied(document, settings, {})
    assert changed == {
        "metadata": {"annotations": {"a/b": "on"}},
        "spec": {"sets": [{"count": 0}, {"count": 0}]},
    }
    assert record == {
        "/spec/sets/0/count": {"present": True, "value": 3},
        "/spec/sets/1/count": {"present": False},
        "/metadata/annotations/a~1b": {"present": False},
    }
    assert fields.applied(changed, settings, record) == (changed, record)


NAMES = st.sampled_from(["a", "b", "0", "x/y~"])
VALUES = st.recursive(
    st.integers(0, 3) | st.booleans(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=6,
)
PATHS = st.lists(NAMES | st.just("*"), min_size=1, max_size=3).map(lambda p: ("spec", *p))


@given(spec=VALUES, settings=st.lists(st.builds(FieldSetting, PATHS, VALUES), max_size=3))
def test_whatever_is_set_is_put_back_exactly(spec, settings):
    changed, record = fields.applied(document := {"spec": spec}, settings, {})
    stored = fields.read_record(json.dumps(record))
    assert merged({}, fields.restored(changed, stored)) == document


def test_an_item_that_has_gone_is_not_brought_back():
    record = {"/spec/sets/1/count": {"present": True, "value": 3}}
    assert fields.restored({"spec": {"sets": [{}]}}, record) == {"spec": {"sets": [{}]}}


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        '{"/spec/a": 1}',
        '{"spec": {"present": false}}',
        '{"/metadata/ownerReferences": {"present": true, "value": []}}',
        "[" * 100_000,
    ],
    ids=lambda text: text[:30],
)
def test_a_record_that_is_spoilt_or_reaches_too_far_is_not_read(text):
    assert fields.read_record(text) is None
