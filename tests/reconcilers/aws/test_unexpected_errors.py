"""An error that no reconciler expects is shown on the object, without its text."""

import pytest

from ebbtide.reconcilers.aws.cloudformation import live_stacks

pytestmark = pytest.mark.slow


def broken(*_):
    raise KeyError("hush")


async def test_an_unexpected_error_shows_on_a_cloud_object_until_it_ends(team, monkeypatch):
    await team.start()
    with monkeypatch.context() as patch:
        patch.setattr(live_stacks, "describe", broken)
        queue = await team.create("SQSQueue", wait="InternalError")
    await team.becomes(queue)
