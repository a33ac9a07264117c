"""A change concerns only the objects that it can affect, however full the namespace is."""

import random

import pytest

from ebbtide.reconcilers.addons.api.objects import HELM_LOCK
from ebbtide.reconcilers.addons.cache import watches
from ebbtide.reconcilers.addons.cache.caches import AddonCaches
from ebbtide.reconcilers.addons.targeting import targets
from ebbtide.reconcilers.addons.targeting.options import options_for
from ebbtide.reconcilers.framework.api.objects import is_edit
from ebbtide.reconcilers.framework.runtime import handlers
from tests.support import unwatched
from tests.support.addons.cached import stored
from tests.support.unwatched import enqueued

HELM = {"repo": "https://charts.example.com", "chart": "demo"}


@pytest.fixture
def caches():
    return AddonCaches(unwatched.context())


def put(informer, name, labels=None, **spec):
    return unwatched.put(informer, stored(informer.resource, name, labels, spec))


def release(caches, helm_op, cluster, name=None):
    place = {"namespace": "default", "name": name or helm_op}
    deployment = {"source": {}, "version": "1", "release": place, "values": "{}"}
    spec = {"helmOp": helm_op, "cluster": {"name": cluster, "uid": cluster}}
    return put(caches.releases, f"{helm_op}-{cluster}", deployment=deployment, **spec)


@pytest.mark.parametrize("by", ["clusterName", "clusterSelector", "clusterGroup"])
def test_a_change_among_a_hundred_of_each_concerns_one_of_each(caches, by):
    for name in (f"n{i}" for i in range(100)):
        selector = {"matchLabels": {"team": name}}
        cluster = put(caches.clusters, name, {"team": name})
        group = put(caches.groups, name, selector=selector)
        target = {by: selector if by == "clusterSelector" else name}
        helm_op = put(caches.helm_ops, name, helm=HELM, targets=[target])
        last = release(caches, name, name)
    helm_ops, groups = (
        watches.for_helm_ops(caches, delay=0),
        watches.for_cluster_groups(caches, delay=0),
    )
    assert enqueued(helm_ops, caches.clusters, None, cluster) == {"n99"}
    assert enqueued(helm_ops, caches.groups, None, group) == ({"n99"} if "Group" in by else set())
    assert enqueued(groups, caches.clusters, None, cluster) == {"n99"}
    assert enqueued(groups, caches.releases, None, last) == {"n99"}
    assert [each.cluster for each in caches.candidates(helm_op)] == [cluster]
    assert caches.members(group) == [cluster]


def test_a_release_concerns_only_its_dependants_and_its_rivals(caches):
    needs = {"named": [{"name": "cni"}], "selecting": [{"selector": {}}]}
    for name in "cni", "rival", *needs, *(f"n{i}" for i in range(100)):
        put(caches.helm_ops, name, helm=HELM, dependsOn=needs.get(name, []))
        release(caches, name, "c", "cni" if name == "rival" else None)
    cni = release(caches, "cni", "c")
    own = handlers.for_self(caches.releases)
    found = enqueued([own, *watches.for_addon_releases(caches)], caches.releases, None, cni)
    assert found == {"cni-c", "rival-c", "named-c", "selecting-c"}
    named = put(caches.helm_ops, "named", helm=HELM, dependsOn=needs["named"])
    assert caches.dependencies(named, cni.cluster) == [cni]


@pytest.mark.parametrize("seed", range(5))
def test_the_indexes_miss_no_match(caches, seed):
    rng, names = random.Random(seed), ["a", "b", "c", "default", "a.fleet"]

    def some(**choices):
        return {key: rng.choice(each) for key, each in choices.items() if rng.random() < 0.4}

    def selector():
        tests = [{"key": "x", "operator": rng.choice(["Exists", "DoesNotExist"])}]
        return some(matchLabels=[some(x="12", y="12")], matchExpressions=[tests])

    def target():
        selectors = {"clusterSelector": [selector()], "clusterGroupSelector": [selector()]}
        return some(clusterName=names, clusterGroup=names, **selectors)

    groups = [put(caches.groups, name, some(x="12"), selector=selector()) for name in names[1:]]
    classes = [{"classRef": {"name": "a"}}, {"classRef": {"name": "a", "namespace": "fleet"}}]
    clusters = [
        put(
            caches.clusters,
            name,
            some(x="12", y="12", **{targets.DISPLAY_NAME: names}),
            **some(topology=classes),
        )
        for name in [*names, *"defghijk"]
    ]
    matches = 0
    for i in range(40):
        entries = [target() for _ in range(rng.randrange(3))]
        helm_op = put(caches.helm_ops, f"h{i}", helm=HELM, targets=entries)
        for cluster in clusters if helm_op.spec else ():
            candidate = targets.candidate(cluster, sorted(groups, key=lambda g: g.key), {})
            if options_for(helm_op.spec, candidate):
                matches += 1
                assert candidate in caches.candidates(helm_op)
                assert f"h{i}" in enqueued(
                    watches.for_helm_ops(caches, delay=0), caches.clusters, cluster, None
                )
    assert matches > 20


def test_a_renewal_of_the_helm_lock_is_no_edit(caches):
    def annotated(key, value):
        spec = {"helmOp": "cni", "cluster": {"name": "c", "uid": "c"}}
        raw = stored(caches.releases.resource, "cni-c", None, spec)
        raw["metadata"]["annotations"] = {key: value}
        return unwatched.put(caches.releases, raw)

    old, new = annotated(HELM_LOCK, "a/1"), annotated(HELM_LOCK, "a/2")
    assert (new.helm_lock, is_edit(old, new)) == ("a/2", False)
    assert is_edit(old, annotated("ebbtide.io/approve", "c123"))


def test_an_invalid_addon_release_is_not_cached(caches):
    with pytest.raises(ValueError, match=r"spec\.cluster"):
        put(caches.releases, "cni-c", helmOp="cni")
