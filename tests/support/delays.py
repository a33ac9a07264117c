"""This module shortens the operator's fixed delays for the tests that run it on real servers.

Those tests wait in real time. Tests of the delays themselves use virtual time and the real values.
"""

from datetime import timedelta

import pytest

from ebbtide.watchers.backoff import Backoff

_SCHEDULES = "ebbtide.reconcilers.schedules"

#: A test that uses the fixture of this name gets these values.
SHORTER = {
    "sandbox": {
        "ebbtide.controlplane.timers.JUMP_CHECK_PERIOD": 0.05,
        "ebbtide.controlplane.manager.SYNC_CHECK_PERIOD": 0.01,
        "ebbtide.reconcilers.framework.runtime.priority.QUIET_PERIOD": 0.1,
        "ebbtide.watchers.informer.BACKOFF": Backoff(0.1, 20),
        f"{_SCHEDULES}.controllers.watches.OBJECT_DELAY": 0.05,
        f"{_SCHEDULES}.controllers.watches.SCHEDULE_DELAY": 0.02,
        f"{_SCHEDULES}.controllers.schedules.SCHEDULE_DELAY": 0.02,
        f"{_SCHEDULES}.controllers.schedules.CLEANUP_RETRY_SECONDS": 0.3,
        f"{_SCHEDULES}.controllers.overrides.SCHEDULE_DELAY": 0.02,
        f"{_SCHEDULES}.controllers.overrides.POLL_SECONDS": 0.1,
        f"{_SCHEDULES}.controllers.ondemand.wakes.FULL_POLL": 0.2,
        f"{_SCHEDULES}.controllers.fieldowners.DELAY": 0.3,
        f"{_SCHEDULES}.controllers.ledgers.DELAY": 0.3,
        f"{_SCHEDULES}.controllers.channels.GATHER_SECONDS": 0.3,
        f"{_SCHEDULES}.execution.attempts.BACKOFF": Backoff(0.1, 15),
        f"{_SCHEDULES}.planning.unreadable.POLL": timedelta(seconds=0.3),
        f"{_SCHEDULES}.planning.dependencies.barriers.CLOSE_POLL": 0.2,
        f"{_SCHEDULES}.planning.dependencies.barriers.OPEN_POLL": 0.5,
        f"{_SCHEDULES}.targets.cloud_parts.planner.CLOSE_POLL": 0.2,
        f"{_SCHEDULES}.targets.cloud_parts.planner.OPEN_POLL": 0.5,
        f"{_SCHEDULES}.targets.custom.CLOSE_POLL": 0.2,
        f"{_SCHEDULES}.targets.workloads.CLOSE_POLL": 0.2,
    },
    "account": {
        "ebbtide.reconcilers.aws.controllers.setup.NEIGHBOUR_DELAY": 0.05,
        "ebbtide.reconcilers.aws.controllers.setup.BACKOFF": Backoff(0.05, 30),
        # botocore waits for up to three seconds between the tries of one call.
        "botocore.retries.standard.ExponentialBackoff.delay_amount": lambda self, context: 0.01,
    },
    "stacks": {"ebbtide.reconcilers.clusterstacks.controllers.setup.BACKOFF": Backoff(0.05, 1)},
    "workloads": {"ebbtide.reconcilers.clusterstacks.controllers.setup.BACKOFF": Backoff(0.05, 1)},
    "tenant_without_network": {"ebbtide.reconcilers.framework.reconcile.context.LONGEST_POLL": 3.0},
}


@pytest.fixture(autouse=True)
def short_delays(request):
    is_as_shipped = request.node.get_closest_marker("chaos") or request.config.option.aws_account
    with pytest.MonkeyPatch.context() as patch:
        for fixture in () if is_as_shipped else SHORTER.keys() & request.fixturenames:
            for name, value in SHORTER[fixture].items():
                patch.setattr(name, value)
        yield
