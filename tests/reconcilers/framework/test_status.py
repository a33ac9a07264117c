import pytest
import structlog
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate, conditions_from
from ebbtide.reconcilers.framework.api.status import merge_patch
from ebbtide.reconcilers.schedules.api.status import ClusterScheduleStatus
from tests.support import objects as o
from tests.support.clock import at
from tests.support.schedules.world import merged
from tests.support.waiting import eventually

names = st.sampled_from("abc")
values = st.recursive(st.integers(0, 2) | st.lists(names), lambda v: st.dictionaries(names, v))
documents = st.dictionaries(names, values)


@given(documents, documents)
def test_a_merge_patch_leads_from_one_status_to_the_other(old, new):
    assert merged(old, merge_patch(old, new)) == new
    assert bool(merge_patch(old, new)) == (old != new)


def test_a_transition_time_moves_only_with_the_status():
    conditions, times = [], []
    for is_true, message, when in (True, "a", "01"), (True, "b", "02"), (False, "b", "03"):
        updates = [ConditionUpdate("Ready", is_true, "Reason", message)]
        conditions = conditions_from(
            updates, previous=conditions, generation=1, now=at(f"Mon {when}:00")
        )
        times.append(conditions[0].last_transition_time.hour)
    assert times == [1, 1, 3]


YEAR_ZERO = "0000-01-01T00:00:00Z"
READY = {
    "type": "Ready",
    "status": "True",
    "reason": "Fine",
    "message": "",
    "lastTransitionTime": "0001-01-01T00:00:00Z",
}
SOUND = {"state": "Up", "conditions": [READY], "workloadStats": {"cronjobsManaged": 1}}


@pytest.mark.parametrize(
    "damage",
    [
        {"lastUpscaleTime": YEAR_ZERO},
        {"lastUpscaleTime": "0001-01-01T00:00:00+01:00"},
        {"conditions": [READY | {"type": "A", "lastTransitionTime": YEAR_ZERO}, READY, 7]},
        {"workloadStats": {"cronjobsManaged": 1, "deploymentsManaged": "many"}},
        {"waveProgress": {"wave": 1}},
    ],
)
def test_only_the_unreadable_part_of_a_status_is_dropped(damage):
    with structlog.testing.capture_logs() as logged:
        status = ClusterScheduleStatus.read({"metadata": {"name": "a"}, "status": SOUND | damage})
    assert (status.to_json(), status.unreadable) == (SOUND, damage)
    assert [line["event"] for line in logged] == ["status fields dropped"]


async def test_an_unreadable_status_field_is_repaired(cluster, ns, start):
    override = o.override(ns, "Up", "2999-01-01T00:00:00Z")
    await cluster.create(schedule := o.schedule(namespaces=[ns]), override)
    await start()
    await eventually(lambda: cluster.condition(override, "Ready", "status"), "True")
    began = await eventually(lambda: cluster.status(schedule, "lastUpscaleTime"))
    await cluster.patch_status(schedule, lastDownscaleTime=YEAR_ZERO)
    await cluster.patch_status(override, until=YEAR_ZERO)
    await eventually(lambda: cluster.status(schedule, "lastDownscaleTime"), None)
    await eventually(lambda: cluster.status(override, "until"), "2999-01-01T00:00:00Z")
    assert await cluster.status(schedule, "lastUpscaleTime") == began
