"""These tests use token services and indexes that the real registry of the others lacks."""

import json

import pytest
from aiohttp import web as server
from yarl import URL

from ebbtide.reconcilers.clients.oci import Repository, basic
from ebbtide.reconcilers.clients.web import Access, Denied, DownloadError
from tests.support.servers.files import Files
from tests.support.servers.registry import descriptor_of


@pytest.fixture
def repository(web, files):
    name = f"{files.url.removeprefix('http://')}/demo"
    return Repository(web, name, Access(authorization=basic("me", "hush")), plain_http=True)


class Tokens(Files):
    async def _handle(self, request):
        self.calls.append(request.query_string)
        return server.json_response({"token": "", "access_token": "granted"})


@pytest.fixture
async def tokens():
    async with Tokens().serving() as tokens:
        yield tokens


def challenge(tokens, more=""):
    async def fault(call, forward):
        if call.headers.get("Authorization") == "Bearer granted":
            return server.json_response({"tags": ["1.0.0"]})
        headers = {"WWW-Authenticate": f'Bearer realm="{tokens.url}/token"{more}'}
        return server.Response(status=401, headers=headers)

    return fault


@pytest.mark.parametrize(
    ("more", "asked"),
    [
        ("", "scope=repository:demo:pull"),
        (',service="s",scope="aws"', "service=s&scope=aws"),
        (
            ',scope="repository:a/demo:pull,push repository:b:pull"',
            "scope=repository:a/demo:pull,push&scope=repository:b:pull",
        ),
    ],
)
async def test_the_token_is_asked_for_as_the_challenge_says(files, tokens, repository, more, asked):
    files.inject(challenge(tokens, more))
    assert await repository.tags() == ["1.0.0"]
    assert [URL(f"?{query}").query for query in tokens.calls] == [URL(f"?{asked}").query]


async def test_only_the_registry_says_where_the_password_goes(files, tokens, repository):
    async with Files().serving() as store:

        async def redirect(call, forward):
            return server.Response(status=307, headers={"Location": store.url})

        files.inject(redirect)
        store.inject(challenge(tokens))
        with pytest.raises(Denied):
            await repository.tags()
    assert tokens.calls == []


def descriptor(data, media_type="application/vnd.docker.distribution.manifest.v2+json"):
    return descriptor_of(media_type, data)


def publish_index(files, *manifests):
    for data in manifests:
        files.put(f"v2/demo/manifests/{descriptor(data)['digest']}", data)
    listed = [*map(descriptor, manifests), descriptor(b"not published", "text/plain")]
    files.put("v2/demo/manifests/1", json.dumps({"manifests": listed}).encode())


def manifest(media_type, **more):
    return json.dumps({"layers": [descriptor(b"file", media_type)], **more}).encode()


def is_chart(layer):
    return layer.media_type == "chart"


async def test_an_index_may_list_one_artifact_for_several_platforms(files, repository):
    publish_index(files, manifest("image"), manifest("chart", os="a"), manifest("chart", os="b"))
    assert [each.media_type for each in await repository.layers("1", having=is_chart)] == ["chart"]
    publish_index(files, manifest("image"))
    assert await repository.layers("1", having=is_chart) == []


async def test_a_manifest_must_be_the_one_that_its_index_names(files, repository):
    publish_index(files, data := manifest("chart"))
    files.put(f"v2/demo/manifests/{descriptor(data)['digest']}", manifest("chart", os="other"))
    with pytest.raises(DownloadError, match="does not have the digest"):
        await repository.layers("1", having=is_chart)


async def test_a_long_index_is_refused_before_it_is_followed(files, repository):
    publish_index(files, *(manifest("chart", number=number) for number in range(33)))
    with pytest.raises(DownloadError, match="more than 32 manifests"):
        await repository.layers("1", having=is_chart)
    assert len(files.calls) == 1
