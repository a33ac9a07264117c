"""These tests use token services that differ from the real registry's in the other tests."""

import pytest
from aiohttp import web as server
from yarl import URL

from ebbtide.reconcilers.clients.oci import Repository, basic
from ebbtide.reconcilers.clients.web import Access, Denied
from tests.support.servers.files import Files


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
