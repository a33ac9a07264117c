import json
from datetime import timedelta

import pytest

from ebbtide.watchers.backoff import Backoff
from tests.support import objects as o

SHORTER = {
    "controllers.watches.OBJECT_DELAY": 0.05,
    "controllers.watches.SCHEDULE_DELAY": 0.02,
    "controllers.schedules.SCHEDULE_DELAY": 0.02,
    "controllers.schedules.CLEANUP_RETRY_SECONDS": 0.3,
    "controllers.overrides.SCHEDULE_DELAY": 0.02,
    "controllers.overrides.POLL_SECONDS": 0.1,
    "controllers.fieldowners.DELAY": 0.3,
    "execution.attempts.BACKOFF": Backoff(0.1, 15),
    "planning.unreadable.POLL": timedelta(seconds=0.3),
    "targets.cloud.CLOSE_POLL": 0.2,
    "targets.custom.CLOSE_POLL": 0.2,
    "targets.workloads.CLOSE_POLL": 0.2,
}


@pytest.fixture(autouse=True)
def short_schedule_delays(request):
    """Shorten the area's own delays in the tests that wait for a real server in real time."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SHORTER.items() if "sandbox" in request.fixturenames else ():
            patch.setattr(f"ebbtide.reconcilers.schedules.{name}", value)
        yield


@pytest.fixture(scope="session")
def crds(sandbox):
    """Stand-ins for the other projects' kinds that can sleep."""
    examples = o.broker(""), o.rollout(""), o.scaled_object(""), o.scaled_job(""), o.route("")
    text = "".join(json.dumps(o.open_crd(each)) for each in examples)
    sandbox.kubectl("apply", "-f", "-", stdin=text)
    sandbox.kubectl("wait", "--for=condition=Established", "-f", "-", stdin=text)
