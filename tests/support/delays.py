"""This module shortens the operator's fixed delays for the tests that run it on real servers.

Those tests wait in real time. Tests of the delays themselves use virtual time and the real values.
"""

import pytest

from ebbtide.watchers.backoff import Backoff

SHORTER = {
    "ebbtide.controlplane.timers.JUMP_CHECK_PERIOD": 0.05,
    "ebbtide.controlplane.manager.SYNC_CHECK_PERIOD": 0.01,
    "ebbtide.reconcilers.framework.runtime.events.QUIET_PERIOD": 0.1,
    "ebbtide.watchers.informer.BACKOFF": Backoff(0.1, 20),
}


@pytest.fixture(autouse=True)
def short_delays(request):
    is_as_shipped = request.node.get_closest_marker("chaos")
    is_shortened = "sandbox" in request.fixturenames and not is_as_shipped
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SHORTER.items() if is_shortened else ():
            patch.setattr(name, value)
        yield
