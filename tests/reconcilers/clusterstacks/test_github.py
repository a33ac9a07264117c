"""These tests download releases from a model of GitHub."""

import time

from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT
from tests.support.clusterstacks.github import TOKEN
from tests.support.clusterstacks.releases import archive, chart_name, release, tag
from tests.support.clusterstacks.team import CLASS, QUICK_POLL, RELEASE
from tests.support.servers.proxy import answer

NOT_DOWNLOADED = "ReleaseAssetsNotDownloadedYet"
CHART = release()[chart_name()]


def on_disk(stacks):
    return sorted(path.name for path in (stacks.directory / "cluster-stacks").iterdir())


async def test_a_subscription_follows_the_newest_and_outlasts_an_outage(stacks, github, files):
    github.is_private = True
    for version in "v1", "v2":
        github.publish(tag(version), release(version))
    github.publish(tag("v9"), release("v9"), draft=True)
    await stacks.start(**github.flags, **QUICK_POLL, git_access_token=f"{TOKEN}\n")
    stack = await stacks.stack()
    assert await stacks.names(CLASS) == ["v2"]
    assert len(files.calls) == 2  # The add-ons are not fetched.

    github.inject(answer(500))
    await stacks.annotate(stack, RECONCILE_AT, "1")
    await stacks.reports(stack, "FailedToSync", "500")
    assert await stacks.names(CLASS) == ["v2"]

    github.publish(tag("v10"), release("v10"))
    github.heal()
    await stacks.has(CLASS, "v10")


async def test_a_used_up_limit_is_waited_out(stacks, github):
    github.publish(tag(), release())
    github.remaining, github.reset = 0, int(time.time()) + 1800
    await stacks.start(**github.flags, clusterstacks_resync_period="100ms")
    stack = await stacks.stack("v1", wait=None)
    await stacks.passes_up(stack, NOT_DOWNLOADED, "rate limit", "token")
    await stacks.passes_again(stacks.of(RELEASE))
    assert len(github.calls) == 1


async def test_a_download_that_fails_half_way_leaves_nothing_and_is_retried(stacks, github, files):
    assets = github.publish(tag(), release())
    files.put(assets[chart_name()]["id"], CHART[:-9])
    await stacks.start(**github.flags, **QUICK_POLL)
    stack = await stacks.stack("v1", wait=None)
    await stacks.passes_up(stack, NOT_DOWNLOADED, assets[chart_name()]["digest"])
    assert tag() not in on_disk(stacks)

    files.put(assets[chart_name()]["id"], CHART)
    await stacks.becomes(stack)
    assert on_disk(stacks) == [tag()]


async def test_a_source_that_is_down_is_named_before_the_lack_of_releases(stacks, github):
    github.inject(answer(500))
    await stacks.start(**github.flags)
    await stacks.reports(await stacks.stack(wait=None), "FailedToSync", "500")


async def test_each_bad_release_is_refused_with_its_reason(stacks, github):
    cases = {
        "v1": ({chart_name("v1"): CHART[:-9]}, "is truncated"),
        "v2": ({chart_name("v2"): archive({"class/../../x": ""})}, "escapes its folder"),
        "v3": ({"../metadata.yaml": b""}, "escapes its folder"),
        "v4": ({}, "is larger than 32 MiB"),
        "v5": ({"metadata.yaml": release("v9")["metadata.yaml"]}, chart_name("v9")),
    }
    assets = {v: github.publish(tag(v), release(v) | files) for v, (files, _) in cases.items()}
    assets["v4"][chart_name("v4")]["size"] = 2**40
    await stacks.start(**github.flags)
    created = {version: await stacks.stack(version, name=version, wait=None) for version in cases}
    for version, (_, said) in cases.items():
        await stacks.passes_up(created[version], "IssueWithReleaseAssets", said, version=version)
        assert tag(version) not in on_disk(stacks)
    assert await stacks.names(CLASS) == []
