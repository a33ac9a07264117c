"""These tests cover how a workload cluster is read, and what is kept of it."""

import pytest

from ebbtide.reconcilers.helm.releases.cluster import (
    LARGEST_CONTENTS,
    WorkloadCache,
    WorkloadCluster,
)
from ebbtide.reconcilers.helm.releases.history import ReleaseContents
from ebbtide.watchers.errors import ApiError, NotServed
from tests.support.servers.proxy import answer


async def test_a_404_from_discovery_does_not_make_a_releases_objects_missing(client, proxy):
    workload = WorkloadCluster(client, "uid", WorkloadCache())
    assert await workload.resource("absent.example.com/v1", "Widget") is None
    proxy.inject(answer(404, text="default backend"), when=lambda c: c.path == "/apis/apps/v1")
    with pytest.raises(NotServed):
        await workload.resource("apps/v1", "Deployment")


async def test_a_cluster_that_is_starting_is_not_taken_to_lack_a_kind(client, proxy):
    workload = WorkloadCluster(client, "uid", WorkloadCache())
    proxy.start_up(status=404)
    with pytest.raises(ApiError, match="not ready"):
        await workload.resource("argoproj.io/v1alpha1", "Application")
    with pytest.raises(ApiError, match="not ready"):
        await workload.cluster_scoped()


def test_manifests_are_kept_up_to_a_size():
    kept = WorkloadCache().contents
    for key in range(100):
        kept.put(key, ReleaseContents(("demo", "1"), {}, [], LARGEST_CONTENTS // 4))
    assert [key for key in range(100) if kept.get(key)] == [97, 98, 99]
