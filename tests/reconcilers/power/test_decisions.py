"""The decisions about a sleep target's resources, on a cloud that is only in memory."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from types import MappingProxyType

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.framework.runtime.errors import PermanentError, TransientError
from ebbtide.reconcilers.power.drivers.base import CloudResource, Driver, Power, Remark
from ebbtide.reconcilers.power.requests import PowerRequest
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.reconcilers.power.targets.cloud import CloudAccess
from ebbtide.reconcilers.power.targets.decisions import Call, Decider, after_call, in_order
from ebbtide.reconcilers.power.targets.execution import Executor, TargetPlan
from ebbtide.reconcilers.power.targets.lists import SharedLists
from ebbtide.reconcilers.power.targets.observation import Observation, Observed, Observer
from ebbtide.reconcilers.power.targets.records import RecordSpec, SavedResource, record_key
from ebbtide.reconcilers.power.targets.selection import Goal, Intent
from ebbtide.reconcilers.power.windows import RecurringWindow
from ebbtide.watchers.resources import Key
from tests.support.clock import at

NOW = at("Tue 22:00")
DAY = {"min": 2, "desired": 3, "suspended": 0, "max": 5}
NIGHT = {"min": 0, "desired": 0, "suspended": 1, "max": 5}
SLEEP, WAKE = Goal.SLEEP, Goal.WAKE


class Died(BaseException):
    pass


class Group(Driver):
    """This is one group, whose stop and start take two writes each. It is its own record too."""

    type, stage, unit = "Group", CloudStage.SERVERS, "server"
    asleep_size = MappingProxyType({"min": 0, "desired": 0, "suspended": 1})

    def __init__(self):
        self.size, self.entries, self.ever_saved = dict(DAY), {}, []
        #: After this many more writes, `fault` is raised.
        self.writes_left, self.fault = -1, Died

    async def find(self, *, untagged):
        power = Power.of_group(desired=self.size["desired"], members=0)
        return [resource(power, size=dict(self.size))]

    async def stop(self, resource):
        self._set(self.asleep_size, "min", "suspended")
        self._set(self.asleep_size, "desired")

    async def start(self, resource, size):
        self._set(size, "desired")
        self._set(size, "min", "suspended")

    async def write(self, spec, shard):
        self.entries = spec.resources
        self.ever_saved += [each.size for each in spec.resources.values()]
        if self.fault is Died:
            self._count()

    def _set(self, size, *parts):
        # A write that the cloud refuses changes nothing. Any other fault may follow the change.
        if (self.writes_left, self.fault) != (1, PermanentError):
            self.size |= {part: size[part] for part in parts}
        self._count()

    def _count(self):
        self.writes_left -= 1
        if self.writes_left == 0:
            raise self.fault

    async def reconcile(self, goal, now):
        (found,) = await self.find(untagged=False)
        seen = Observed(
            resource=found,
            driver=self,
            saved=self.entries.get(found.key),
            stage=self.stage,
            goal=goal,
        )
        plan = TargetPlan(Observation(), [Decider(now, 3).decide(seen)], {}, set())
        header = RecordSpec(namespace="a", target="b", location="c")
        await Executor(record=self, header=header, shard="default", clock=lambda: now).execute(plan)


def resource(power, **fields):
    return CloudResource(type="Group", id="g", uid="g", power=power, state="x", **fields)


def entry(state, **fields):
    return SavedResource(type="Group", id="g", uid="g", stage="Servers", state=state, **fields)


def decide(
    power, goal, saved=None, *, stage=CloudStage.SERVERS, refusal=None, not_ready=None, **fields
):
    seen = Observed(
        resource=resource(power, **fields),
        driver=Group(),
        saved=saved,
        stage=stage,
        goal=goal,
        refusal=refusal,
        not_ready=not_ready,
    )
    return Decider(NOW, 3).decide(seen)


LONG_AGO, JUST_NOW = {"tried_at": NOW - timedelta(hours=1)}, {"tried_at": NOW}


@pytest.mark.parametrize(
    ("power", "goal", "saved", "call", "recorded", "shown"),
    [
        (Power.ON, SLEEP, None, Call.STOP, "Stopping", "Stopping"),
        (Power.ON, WAKE, None, None, None, "Awake"),
        (Power.ON, Goal.HOLD, None, None, None, "Awake"),
        (Power.BUSY, SLEEP, None, None, None, "Awake"),
        (Power.BROKEN, SLEEP, None, None, None, "Skipped"),
        (Power.OFF, WAKE, None, None, None, "Skipped"),
        (Power.STOPPING, SLEEP, None, None, None, "Skipped"),
        (Power.OFF, SLEEP, entry("Stopping"), None, "Asleep", "Asleep"),
        (Power.ON, SLEEP, entry("Stopping", tries=1, **JUST_NOW), None, "Stopping", "Stopping"),
        (
            Power.ON,
            SLEEP,
            entry("Stopping", tries=1, **LONG_AGO),
            Call.STOP,
            "Stopping",
            "Stopping",
        ),
        (Power.ON, SLEEP, entry("Stopping", tries=5, **LONG_AGO), None, "GaveUp", "Skipped"),
        (
            Power.ON,
            SLEEP,
            entry("Stopping", tries=9, reason="CloudUnavailable", **LONG_AGO),
            Call.STOP,
            "Stopping",
            "Stopping",
        ),
        (Power.ON, SLEEP, entry("Asleep", undone=2), None, "GaveUp", "Skipped"),
        (
            Power.ON,
            SLEEP,
            entry("Asleep", undone=2, restarts_at=NOW),
            Call.STOP,
            "Stopping",
            "Stopping",
        ),
        (Power.ON, SLEEP, entry("Starting", undone=2), Call.STOP, "Stopping", "Stopping"),
        (Power.OFF, Goal.HOLD, entry("Asleep"), None, "Asleep", "Asleep"),
        (Power.OFF, WAKE, entry("Asleep"), Call.START, "Starting", "Starting"),
        (Power.OFF, Goal.RELEASE, entry("Asleep"), Call.START, "Starting", "Starting"),
        (Power.OFF, WAKE, entry("GaveUp"), Call.START, "Starting", "Starting"),
        (Power.OFF, WAKE, entry("Refused"), None, None, "Skipped"),
        (Power.OFF, WAKE, entry("Starting", tries=1, **JUST_NOW), None, "Starting", "Starting"),
        # The clock has been put back.
        (
            Power.OFF,
            WAKE,
            entry("Starting", tries=1, tried_at=at("Wed 22:00")),
            Call.START,
            "Starting",
            "Starting",
        ),
        (Power.STOPPING, WAKE, entry("Stopping"), None, "Stopping", "Starting"),
        # The list may be older than the stop.
        (Power.ON, WAKE, entry("Stopping", **JUST_NOW), None, "Stopping", "Starting"),
        (Power.ON, WAKE, entry("Stopping", **LONG_AGO), None, None, "Awake"),
        (Power.ON, WAKE, entry("Starting"), None, None, "Awake"),
        # Somebody has stopped what had been started, and never became ready.
        (Power.OFF, WAKE, entry("Started"), None, None, "Skipped"),
        (Power.STOPPING, WAKE, entry("Started"), None, "Started", "Starting"),
        # The list may be older than the start.
        (Power.OFF, WAKE, entry("Started", **JUST_NOW), Call.START, "Starting", "Starting"),
        (Power.STOPPING, WAKE, entry("Started", **JUST_NOW), None, "Starting", "Starting"),
        (Power.ON, SLEEP, entry("Started"), Call.STOP, "Stopping", "Stopping"),
    ],
)
def test_the_next_step(power, goal, saved, call, recorded, shown):
    decision = decide(power, goal, saved)
    assert (decision.call, decision.saved and decision.saved.state, decision.state) == (
        call,
        recorded,
        shown,
    )


def test_after_the_clouds_own_restart_its_maintenance_is_waited_for():
    saved = entry("Asleep", restarts_at=NOW)
    assert decide(Power.ON, SLEEP, saved, maintenance_window="tue:21:30-tue:22:30").call is None
    assert (
        decide(Power.ON, SLEEP, saved, maintenance_window="tue:21:00-tue:22:00").call is Call.STOP
    )


def test_a_start_fails_if_the_resource_does_not_become_ready_in_time():
    booting = {"not_ready": Remark("Booting", "")}
    first = decide(Power.ON, WAKE, entry("Starting", **LONG_AGO), **booting)
    assert (first.saved.state, first.is_failing) == ("Started", False)
    assert not decide(Power.ON, WAKE, first.saved, **booting).is_failing
    assert decide(Power.ON, WAKE, entry("Started", **LONG_AGO), **booting).is_failing


def test_a_resource_that_crashes_while_it_boots_is_started_again():
    fault = {"has_crashed": True, "why_off": Remark("CloudRefused", "Server.InternalError")}
    decision = decide(Power.OFF, WAKE, entry("Started", **LONG_AGO), **fault)
    assert (decision.call, decision.remark) == (Call.START, fault["why_off"])
    assert decision.is_failing


def test_a_stop_that_lands_after_the_wake_has_begun_is_undone():
    waking = decide(Power.ON, WAKE, entry("Stopping", **LONG_AGO), not_ready=Remark("Booting", ""))
    later = waking.saved.model_copy(update=LONG_AGO)
    assert decide(Power.OFF, WAKE, later).call is Call.START


@pytest.mark.parametrize(
    ("power", "saved", "is_failing"),
    [
        (Power.STARTING, entry("Starting", **JUST_NOW), False),
        (Power.STARTING, entry("Starting", **LONG_AGO), True),
        (Power.BUSY, entry("Starting", **LONG_AGO), True),
        (Power.STOPPING, entry("Stopping", **LONG_AGO), True),
        # These were last called in the evening, which says nothing about the present change.
        (Power.BUSY, entry("Asleep", **LONG_AGO), False),
        (Power.BUSY, entry("GaveUp", **LONG_AGO), False),
    ],
)
def test_a_start_fails_if_the_resource_stays_between_two_states(power, saved, is_failing):
    decision = decide(power, WAKE, saved)
    assert (decision.is_pending, decision.is_failing) == (True, is_failing)
    assert decide(power, WAKE, decision.saved).is_failing == is_failing


@pytest.mark.parametrize(("started", "minimum"), [(LONG_AGO, 0), (JUST_NOW, 2)])
def test_a_group_that_never_became_ready_keeps_the_size_that_it_got_by_day(started, minimum):
    saved = entry("Started", size=DAY, **started)
    assert decide(Power.ON, SLEEP, saved, size=DAY | {"min": 0}).saved.size["min"] == minimum


def test_a_check_that_may_succeed_later_delays_a_stop_and_its_next_stage_but_no_start():
    unchecked = {"refusal": Remark("CloudUnavailable", "")}
    server = decide(Power.ON, SLEEP, **unchecked)
    database = decide(Power.ON, SLEEP, stage=CloudStage.DATABASES)
    assert [each.call for each in in_order([server, database], ())] == [None, None]
    assert decide(Power.OFF, WAKE, entry("Asleep"), **unchecked).call is Call.START


def test_a_pod_that_arrives_before_the_stop_has_the_entry_dropped():
    decision = decide(
        Power.ON, SLEEP, entry("Stopping", **LONG_AGO), refusal=Remark("PodRunning", "")
    )
    assert (decision.call, decision.saved, decision.state) == (None, None, "Skipped")


@pytest.mark.parametrize(
    ("now", "woken"),
    [
        (NIGHT, DAY),
        (NIGHT | {"desired": 4}, DAY | {"desired": 4}),
        (NIGHT | {"desired": 1}, DAY | {"desired": 2}),
        (NIGHT | {"max": 1}, DAY | {"min": 1, "desired": 1, "max": 1}),
        ({"desired": 0}, {"desired": 3}),
    ],
)
def test_a_part_that_somebody_has_set_stays_and_the_rest_is_put_back(now, woken):
    assert Group().daytime_size(resource(Power.OFF, size=now), DAY) == woken


@pytest.mark.parametrize(
    ("failures", "is_waited_for"),
    [
        ([], True),
        (["CloudUnavailable"], True),
        (["CloudUnavailable"] * 3, False),
        (["NoCapacity"], False),
    ],
)
def test_servers_wait_for_a_database_unless_it_is_failing(failures, is_waited_for):
    database = decide(Power.OFF, WAKE, entry("Asleep"), stage=CloudStage.DATABASES)
    for reason in failures:
        database = after_call(database, Remark(reason, ""), NOW)
    server = decide(Power.OFF, WAKE, entry("Asleep"))
    assert (in_order([database, server], ())[1].call is None) == is_waited_for


def test_a_stage_that_could_not_be_listed_is_waited_for():
    database = decide(Power.ON, SLEEP, stage=CloudStage.DATABASES)
    (held,) = in_order([database], [CloudStage.SERVICES])
    assert (held.call, held.saved) == (None, None)
    assert in_order([database], [CloudStage.DATABASES]) == [database]


FAULTS = st.tuples(st.integers(0, 4), st.sampled_from([Died, TransientError, PermanentError]))


@given(
    st.lists(
        st.tuples(st.sampled_from([SLEEP, SLEEP, WAKE]), FAULTS, st.integers(0, 90)), max_size=12
    )
)
def test_whatever_fails_the_group_wakes_at_its_size_and_zero_is_never_saved(steps):
    group = Group()

    async def live():
        now = NOW
        for goal, (group.writes_left, group.fault), seconds in steps:
            now += timedelta(seconds=seconds)
            with suppress(Died, BaseExceptionGroup):
                await group.reconcile(goal, now)
        group.writes_left = -1
        for hours in 1, 2, 3:
            await group.reconcile(WAKE, now + timedelta(hours=hours))

    asyncio.run(live())
    assert (group.size, group.entries) == (DAY, {})
    assert all(size == DAY for size in group.ever_saved)


@pytest.mark.looptime
async def test_all_who_wait_for_a_list_share_the_next(looptime):
    lists, starts = SharedLists(), []

    async def read():
        starts.append(float(looptime))
        await asyncio.sleep(10)
        return len(starts)

    async def ask(second):
        await asyncio.sleep(second)
        return await lists.get("key", read, since=asyncio.get_running_loop().time())

    assert await asyncio.gather(*map(ask, range(5))) == [1, 2, 2, 2, 2]
    assert starts == [0, 10]


@pytest.mark.looptime
async def test_resources_that_cannot_be_read_cost_one_timeout_together(looptime):
    class Silent(Group):
        async def confirm_gone(self, id_):
            await asyncio.sleep(30)
            raise TransientError

    record = {
        f"Group/{id_}": entry("Asleep").model_copy(update={"id": id_, "uid": id_}) for id_ in "abc"
    }
    access = CloudAccess(location="", settings={}, identity="", drivers={"Group": Silent()})
    observer = Observer(client=None, access=access, lists=SharedLists(), since=0)
    observation = await observer.observe(Intent(), record, NOW)
    assert (observation.unreadable.keys(), float(looptime)) == (record.keys(), 30)


@pytest.mark.parametrize(
    ("text", "now", "span"),
    [
        ("03:00-04:00", "Tue 03:59", ("Tue 03:00", "Tue 04:00")),
        ("03:00-04:00", "Tue 04:00", ("Wed 03:00", "Wed 04:00")),
        ("23:30-00:30", "Tue 00:10", ("Mon 23:30", "Tue 00:30")),
        ("Wed:23:45-Thu:00:15", "Mon 12:00", ("Wed 23:45", "Thu 00:15")),
    ],
)
def test_a_window_may_cross_midnight(text, now, span):
    assert RecurringWindow.parse(text).current_or_next(at(now)) == tuple(map(at, span))


def test_a_window_may_cross_the_end_of_the_week():
    window = RecurringWindow.parse("sun:23:30-mon:00:30")
    assert [window.is_open(at(now)) for now in ("Mon 00:29", "Mon 00:30")] == [True, False]
    assert RecurringWindow.parse("") is None


@given(st.sampled_from(["asleep", "awake"]), st.frozensets(st.sampled_from(CloudStage)))
def test_a_request_reads_as_it_was_written(word, only):
    request = PowerRequest(word, NOW, only)
    assert PowerRequest.parse(request.format("SleepPolicy/a/office")) == request


def test_every_target_has_a_record_name_of_its_own_that_fits():
    keys = [Key("a", "b.c"), Key("a-b", "c"), *(Key("a" * 63, "b" * 252 + end) for end in "xy")]
    names = {record_key(key).name for key in keys}
    assert (len(names), max(map(len, names)) <= 253) == (4, True)
