import time

import pytest

from ebbtide.reconcilers.clients.github import GitHub
from ebbtide.reconcilers.clients.web import Access, Denied, DownloadError, Missing, Throttled
from tests.support.clusterstacks.github import TOKEN
from tests.support.servers.proxy import answer


@pytest.fixture
def connect(web, github):
    def connect(token=TOKEN):
        access = Access(authorization=token and f"Bearer {token}", origin=f"{github.url}/api/v3")
        return GitHub(web, access, owner="scs", repository="stacks")

    return connect


@pytest.mark.parametrize("count", [0, 100, 230])
async def test_every_page_is_read_and_a_change_is_noticed(github, connect, count):
    for number in range(count):
        github.publish(f"v{number}")
    client = connect()
    assert sorted(await client.tags()) == sorted(f"v{number}" for number in range(count))

    github.publish("new")
    github.publish("draft", draft=True)
    tags = await client.tags()
    assert (len(tags), tags[0]) == (count + 1, "new")

    before = github.remaining
    assert await client.tags() == tags
    assert github.remaining == before


async def test_of_more_releases_than_github_lists_the_newest_are_found(github, connect):
    for number in range(1001):
        github.publish(f"v{number}")
    assert await connect().tags() == [f"v{number}" for number in range(1000, 0, -1)]


async def test_a_page_that_comes_to_follow_a_full_one_is_found(github, connect):
    for number in range(100):
        github.publish(f"v{number}")
    client = connect()
    await client.tags()
    github.releases.append({"tag_name": "backdated", "draft": False, "assets": []})
    assert "backdated" in await client.tags()


@pytest.mark.parametrize(
    ("fault", "said", "least", "most"),
    [
        (None, "used up, and a token would raise it", 1000, 1800),
        (answer(403, retry_after=90), "used up", 60, 90),
        (answer(429), "used up", 30, 60),
        (answer(403), "secondary rate limit", 30, 60),
    ],
)
async def test_nothing_is_asked_while_a_limit_lasts(github, connect, fault, said, least, most):
    github.remaining, github.reset = 0, int(time.time()) + 1800
    if fault:
        github.inject(fault)
    client = connect("")
    for ask in client.tags(), client.assets("v1"):
        with pytest.raises(Throttled, match=said) as raised:
            await ask
        assert least < round(raised.value.retry_after) <= most
    assert len(github.calls) == 1


@pytest.mark.parametrize("status", [403, 429])
async def test_the_wait_doubles_while_a_limit_names_no_end(github, connect, status):
    client = connect()

    async def minutes_to_wait():
        github.inject(answer(status), times=1)
        with pytest.raises(Throttled) as raised:
            await client.tags()
        client._limited_until = 0
        return round(raised.value.retry_after / 60)

    assert [await minutes_to_wait() for _ in range(3)] == [1, 2, 4]
    await client.tags()
    assert await minutes_to_wait() == 1


async def test_the_token_does_not_follow_a_redirect(github, files, connect, tmp_path):
    github.is_private = True
    github.publish("v1", {"a": b"data"})
    [asset] = await connect().assets("v1")
    await connect().download(asset, tmp_path / "a")
    assert (tmp_path / "a").read_bytes() == b"data"
    assert ["Authorization" in call.headers for call in files.calls] == [False]


async def test_each_refusal_has_its_kind(github, connect):
    github.is_private = True
    with pytest.raises(Missing):
        await connect("").tags()
    with pytest.raises(Denied, match="401"):
        await connect("expired").tags()
    github.publish("v1", {"a": b""})["a"]["state"] = "open"
    with pytest.raises(DownloadError, match="a is still being uploaded"):
        await connect().assets("v1")
    for text, said in ("<html>", "did not answer with JSON"), ("[1]", "not that of GitHub"):
        github.inject(answer(200, text=text), times=1)
        with pytest.raises(DownloadError, match=said):
            await connect().tags()
