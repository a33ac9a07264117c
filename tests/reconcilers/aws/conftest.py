"""This module shortens the area's fixed delays for the tests that run it on the emulator."""

import pytest

from ebbtide.watchers.backoff import Backoff

SHORTER = {
    "ebbtide.reconcilers.aws.controllers.setup.NEIGHBOUR_DELAY": 0.05,
    "ebbtide.reconcilers.aws.controllers.setup.BACKOFF": Backoff(0.05, 30),
    # botocore waits for up to three seconds between the tries of one call.
    "botocore.retries.standard.ExponentialBackoff.delay_amount": lambda self, context: 0.01,
}


@pytest.fixture(autouse=True)
def short_aws_delays(request, is_real):
    is_shortened = "account" in request.fixturenames and not is_real
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SHORTER.items() if is_shortened else ():
            patch.setattr(name, value)
        yield
