import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.watchers.formats.managedfields import (
    Manager,
    OwnedField,
    applied_values,
    changed,
    owned_fields,
    to_entries,
)

managers = st.sampled_from(
    [
        Manager("helm", "Apply", "apps/v1", ""),
        Manager("kubectl", "Update", "apps/v1", ""),
        Manager("kubectl", "Update", "apps/v1", "scale"),
    ]
)
keys = st.sampled_from(["f:spec", "f:replicas", 'k:{"name":"main"}'])
fields = st.sets(st.builds(OwnedField, managers, st.lists(keys, min_size=1, max_size=3).map(tuple)))


@given(fields, fields, st.data())
def test_entries_are_a_set_of_owned_fields(first, added, data):
    removed = {each for each in sorted(first) if data.draw(st.booleans())}
    entries = changed(to_entries(first), remove=removed, add=added)
    assert set(owned_fields(entries)) == first - removed | added


def test_an_applier_keeps_one_entry_when_its_version_changes():
    old, new = (Manager("helm", "Apply", version, "") for version in ("a/v1beta1", "a/v1"))
    entries = to_entries([OwnedField(new, ("f:a",))])
    [entry] = changed(entries, remove=(), add=[OwnedField(old, ("f:b",))])
    assert (entry["apiVersion"], entry["fieldsV1"]) == ("a/v1", {"f:a": {}, "f:b": {}})


OWN = {
    "f:metadata": {"f:annotations": {}, "f:finalizers": {'v:"ours"': {}}},
    "f:spec": {
        "f:caBundle": {},
        "f:selector": {},
        "f:ports": {'k:{"name":"a"}': {".": {}, "f:port": {}}},
    },
}
SPEC = {"caBundle": "", "selector": {"app": "a"}, "ports": [{"name": "a", "port": 1}]}


def applied(*, metadata=(), theirs=None, **spec):
    entries = [
        {"manager": "kubectl", "operation": "Apply", "fieldsV1": OWN},
        {"manager": "kubectl", "operation": "Update", "fieldsV1": theirs},
    ]
    metadata = {"finalizers": ["ours"], "managedFields": entries} | dict(metadata)
    return applied_values({"metadata": metadata, "spec": SPEC | spec}, "kubectl")


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        ({"added": 1}, False),
        ({"ports": [{"name": "b", "port": 2}, {"name": "a", "port": 1, "protocol": "TCP"}]}, False),
        ({"metadata": {"finalizers": ["theirs", "ours"]}}, False),
        (
            {
                "metadata": {"annotations": {"a": "b"}},
                "theirs": {"f:metadata": {"f:annotations": {"f:a": {}}}},
            },
            False,
        ),
        ({"caBundle": None}, False),
        ({"ports": [{"name": "a", "port": 2}]}, True),
        ({"ports": None}, True),
        ({"selector": {"app": "a", "more": "b"}}, True),
        ({"metadata": {"finalizers": []}}, True),
    ],
)
def test_only_the_applied_fields_count_as_a_managers_values(change, counts):
    assert (applied(**change) != applied()) == counts
