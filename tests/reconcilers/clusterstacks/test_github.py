"""Releases from GitHub."""

import time

import pytest

from tests.support.clusterstacks import releases
from tests.support.clusterstacks.github import TOKEN
from tests.support.clusterstacks.releases import archive, chart_name, release, tag
from tests.support.clusterstacks.team import CLASS, RELEASE
from tests.support.servers.proxy import answer

NUDGE = "ebbtide.io/reconcile-at"
CHART = release()[chart_name()]


def on_disk(stacks):
    return sorted(path.name for path in (stacks.directory / "cluster-stacks").iterdir())


async def test_a_subscription_follows_the_newest_and_outlasts_an_outage(stacks, github, files):
    github.is_private = True
    for version in "v1", "v2":
        github.publish(tag(version), release(version))
    github.publish(tag("v9"), release("v9"), draft=True)
    await stacks.start(**github.flags, git_access_token=f"{TOKEN}\n")
    stack = await stacks.stack()
    assert await stacks.names(CLASS) == ["v2"]
    assert len(files.calls) == 2  # The add-ons are not fetched.

    github.inject(answer(500))
    await stacks.annotate(stack, NUDGE, "1")
    assert await stacks.says(stack, "answered 500") == "FailedToSync"
    assert await stacks.names(CLASS) == ["v2"]

    github.publish(tag("v10"), release("v10"))
    github.heal()
    await stacks.has(CLASS, "v10")


async def test_a_used_up_limit_is_waited_out(stacks, github):
    github.publish(tag(), release())
    github.remaining, github.reset = 0, int(time.time()) + 1800
    await stacks.start(**github.flags, clusterstacks_resync_period="200ms")
    stack = await stacks.stack("v1", wait=None)
    await stacks.says(stack, "rate limit is used up, and a token would raise it")
    await stacks.passes_again(stacks.of(RELEASE))
    assert len(github.calls) == 1


async def test_a_download_that_fails_half_way_leaves_nothing_and_is_retried(stacks, github, files):
    assets = github.publish(tag(), release())
    files.put(assets[chart_name()]["id"], CHART[:-9])
    await stacks.start(**github.flags)
    stack = await stacks.stack("v1", wait=None)
    await stacks.says(stack, "does not have the digest")
    assert tag() not in on_disk(stacks)

    files.put(assets[chart_name()]["id"], CHART)
    await stacks.becomes(stack)
    assert on_disk(stacks) == [tag()]


@pytest.mark.parametrize(
    ("spoiled", "size", "said"),
    [
        ({chart_name(): CHART[:-9]}, None, "is truncated"),
        ({chart_name(): archive({"class/../../x": ""})}, None, "escapes its folder"),
        ({"../metadata.yaml": b""}, None, "escapes its folder"),
        ({}, 2**40, "is larger than 32 MiB"),
        ({"metadata.yaml": releases.release("v2")["metadata.yaml"]}, None, "v2"),
    ],
)
async def test_a_bad_release_is_refused_with_the_reason(stacks, github, spoiled, size, said):
    assets = github.publish(tag(), release() | spoiled)
    assets[chart_name()]["size"] = size or assets[chart_name()]["size"]
    await stacks.start(**github.flags)
    await stacks.says(await stacks.stack("v1", wait=None), said)
    await stacks.becomes(stacks.of(RELEASE), "IssueWithReleaseAssets")
    assert tag() not in on_disk(stacks)
    assert await stacks.names(CLASS) == []
