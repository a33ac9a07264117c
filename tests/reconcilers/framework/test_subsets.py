import pytest

from ebbtide.reconcilers.framework.formats.subsets import is_subset


@pytest.mark.parametrize(
    ("live", "expected"),
    [
        ({"a": [{"b": 1, "default": 2}], "c": False, "more": 1}, True),
        ({"a": [{"b": 1}]}, True),
        ({"a": [{"b": 2}]}, False),
        ({"a": [{"b": 1}, {"b": 1}]}, False),
        ({"a": [{"b": 1}], "c": True}, False),
        (None, False),
    ],
)
def test_defaults_are_no_drift(live, expected):
    assert is_subset({"a": [{"b": 1}], "c": False}, live) is expected


def test_an_ignored_field_is_skipped_only_with_its_value():
    live, ignoring = {"hooks": [{"ca": "injected"}]}, [("ca", "")]
    assert is_subset({"hooks": [{"ca": ""}]}, live, ignoring=ignoring)
    assert not is_subset({"hooks": [{"ca": "own"}]}, live, ignoring=ignoring)
    assert not is_subset({"hooks": [{"ca": ""}]}, live)
