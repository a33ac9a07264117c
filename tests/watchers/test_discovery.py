import pytest

from ebbtide.watchers.discovery import is_served
from ebbtide.watchers.errors import ApiError
from ebbtide.watchers.resources import Resource
from tests.support.servers.proxy import answer, readiness

INSTALLED = Resource("argoproj.io", "v1alpha1", "applications", "Application")
ABSENT = Resource("absent.example.com", "v1", "widgets", "Widget")


async def test_a_server_that_is_not_ready_can_only_say_that_it_has_a_kind(client, proxy):
    proxy.inject(answer(500), when=readiness)
    assert await is_served(client, [INSTALLED])
    with pytest.raises(ApiError, match="the API server is not ready"):
        await is_served(client, [ABSENT])


async def test_an_answer_from_just_before_the_server_was_ready_does_not_count(client, proxy):
    proxy.inject(answer(200, text='{"groups": []}'), when=lambda c: c.path == "/apis", times=1)
    assert await is_served(client, [INSTALLED])


@pytest.mark.parametrize("status", [403, 404])
async def test_a_kind_can_be_absent_behind_a_gateway_that_hides_readiness(client, proxy, status):
    proxy.inject(answer(status), when=readiness)
    assert not await is_served(client, [ABSENT])
