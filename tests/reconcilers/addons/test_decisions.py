"""These tests cover targets and rollouts, with no server."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.addons.api.addonrelease import as_json
from ebbtide.reconcilers.addons.api.clusters import CLASS_NAME
from ebbtide.reconcilers.addons.api.helmop import RolloutStrategy
from ebbtide.reconcilers.addons.helmop import rollout
from ebbtide.reconcilers.addons.helmop.writer import addon_release_name
from ebbtide.reconcilers.addons.targeting import targets
from ebbtide.reconcilers.addons.targeting.options import options_for, release_ref
from ebbtide.watchers.formats.selectors import is_label_value
from tests.support.addons.cached import cluster, group, spec


def labelled(**labels):
    return {"matchLabels": labels}


CLUSTER_GROUPS = [
    group("prod", {"tier": "gold"}, selector=labelled(env="prod")),
    group("eu", {"tier": "silver"}, selector=labelled(region="eu")),
    group("nobody"),
]
CLUSTERS = [
    cluster("a", {"env": "prod", "region": "eu"}),
    cluster("b", {targets.DISPLAY_NAME: "Bee"}),
    cluster("c", topology={"classRef": {"name": "quick-start"}}),
    cluster("d", topology={"classRef": {"name": "quick-start", "namespace": "clusterclass"}}),
    cluster("e", topology={"class": "quick-start", "classNamespace": "fleet"}),
]


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([], ""),
        ([{"name": "no criteria"}], ""),
        ([{"clusterSelector": {}}], "abcde"),
        ([{"clusterGroupSelector": {}}], "abcde"),
        ([{"clusterName": "a"}, {"clusterName": "Bee"}], "ab"),
        ([{"clusterName": "a", "clusterSelector": labelled(env="dev")}], ""),
        ([{"clusterGroup": "nobody"}], ""),
        ([{"clusterGroup": "prod", "clusterGroupSelector": labelled(tier="gold")}], "a"),
        ([{"clusterGroup": "prod", "clusterGroupSelector": labelled(tier="silver")}], ""),
        ([{"clusterGroup": "eu", "doNotDeploy": True}, {"clusterSelector": {}}], "bcde"),
        ([{"clusterSelector": {}}, {"clusterName": "a", "doNotDeploy": True}], "abcde"),
        ([{"clusterGroup": "quick-start"}], "ce"),
        ([{"clusterGroup": "quick-start.clusterclass"}], "d"),
        ([{"clusterGroup": "quick-start.fleet"}], "e"),
        ([{"clusterGroupSelector": labelled(of="class")}], "ce"),
        ([{"clusterSelector": {"matchLabels": {CLASS_NAME: "quick-start"}}}], "cde"),
    ],
)
def test_which_clusters_the_targets_match(entries, expected):
    candidates = [targets.candidate(each, CLUSTER_GROUPS, {"of": "class"}) for each in CLUSTERS]
    matched = [each for each in candidates if options_for(spec(targets=entries), each)]
    assert "".join(each.cluster.key.name for each in matched) == expected


def test_without_targets_it_is_for_the_group_default():
    candidate = targets.candidate(cluster(), [group("default", selector={})], {})
    assert options_for(spec(), candidate)


def test_a_target_overrides_as_in_fleet():
    first, second = ({"secretKeyRef": {"name": name}} for name in "ab")
    base = {
        "helm": {
            "version": "1",
            "atomic": True,
            "valuesFrom": [first, second],
            "values": {"a": {"b": 1, "c": [1]}},
            "templateValues": {"x": "1", "y": "1"},
        },
        "correctDrift": {"enabled": True, "force": True},
        "diff": {"comparePatches": [{"kind": "A", "jsonPointers": ["/a"]}, {"kind": "B"}]},
    }
    entry = {
        "helm": {
            "version": "",
            "atomic": False,
            "force": True,
            "valuesFrom": [first],
            "values": {"a": {"c": [2], "d": None}},
            "templateValues": {"y": "2"},
        },
        "correctDrift": {},
        "diff": {"comparePatches": [{"kind": "A", "jsonPointers": ["/b"]}]},
        "namespace": "own",
    }
    whole = spec(**base, targets=[entry | {"clusterName": "c1"}])
    result = as_json(options_for(whole, targets.candidate(cluster(), [], {})))
    del result["targets"]
    assert result == {
        "helm": {
            "version": "1",
            "atomic": True,
            "force": True,
            "valuesFrom": [second, first],
            "values": {"a": {"b": 1, "c": [2], "d": None}},
            "templateValues": {"x": "1", "y": "2"},
        },
        "correctDrift": {},
        "diff": {"comparePatches": [{"kind": "B"}, {"kind": "A", "jsonPointers": ["/b"]}]},
        "namespace": "own",
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [("calico", "calico"), ("a.b", "a-b-e32b629f"), ("x" * 60, "x" * 47 + "-11980")],
)
def test_the_default_release_name(name, expected):
    assert str(release_ref(name, spec())) == f"default/{expected}"


def test_addon_releases_have_names_that_are_distinct_and_fit_a_label():
    names = [
        addon_release_name("a-b", "c"),
        addon_release_name("a", "b-c"),
        addon_release_name("x." * 99 + "y", "c"),
    ]
    assert len(set(names)) == 3
    assert all(map(is_label_value, names))


#: As (new, stale, unavailable, can change).
STATES = {
    "n": (True, True, False, True),
    "s": (False, True, False, True),
    "S": (False, True, True, True),
    "u": (False, False, True, True),
    "r": (False, False, False, True),
    "p": (False, True, False, False),
}


def members(states):
    clusters = (cluster("abcdefghijklmnop"[index]) for index in range(len(states)))
    candidates = (targets.candidate(each, [], {}) for each in clusters)
    return [
        rollout.RolloutMember(c, *STATES[state])
        for c, state in zip(candidates, states, strict=True)
    ]


CANARY = {"partitions": [{"clusterName": "c", "maxUnavailable": 0}]}


@pytest.mark.parametrize(
    ("strategy", "states", "expected"),
    [
        ({}, "nsSurp", "abc"),
        ({"maxUnavailable": 1}, "sss", "a"),
        ({"maxUnavailable": 1}, "uss", ""),
        ({"maxUnavailable": 1}, "pss", "b"),
        ({"maxUnavailable": 1}, "nnSs", "abc"),
        ({"maxUnavailable": "50%"}, "sssss", "ab"),
        ({"maxUnavailable": "1%"}, "sss", "a"),
        ({"maxNew": 2}, "nnn", "ab"),
        (CANARY, "nnn", "c"),
        (CANARY, "ssu", ""),
        (CANARY, "ssr", "ab"),
        (CANARY | {"maxUnavailablePartitions": 1}, "ssu", "ab"),
        (
            {"autoPartitionThreshold": 4, "autoPartitionSize": "50%", "maxUnavailable": 1},
            "nnnn",
            "ab",
        ),
        (
            {"autoPartitionThreshold": 4, "autoPartitionSize": 0, "maxUnavailable": 1},
            "nnnn",
            "abcd",
        ),
    ],
)
def test_whose_turn_it_is(strategy, states, expected):
    chosen = rollout.admitted(RolloutStrategy.model_validate(strategy), members(states))
    assert "".join(sorted(chosen)) == expected


@given(st.text("sSr", max_size=12), st.integers(1, 5), st.integers(0, 4), st.integers(0, 12))
def test_a_rollout_keeps_to_its_limit_and_ends(states, limit, size, threshold):
    fields = {
        "maxUnavailable": limit,
        "autoPartitionSize": size,
        "autoPartitionThreshold": threshold,
    }
    for _ in range(len(states) + 1):
        chosen = rollout.admitted(RolloutStrategy.model_validate(fields), found := members(states))
        made_unavailable = [m for m in found if m.name in chosen and not m.is_unavailable]
        assert len(made_unavailable) <= max(limit - states.count("S"), 0)
        states = "".join("r" if m.name in chosen else s for m, s in zip(found, states, strict=True))
    assert set(states) <= {"r"}
