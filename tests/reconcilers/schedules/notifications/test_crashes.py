"""The operator dies after one write of an evening or a morning, and a new one takes over."""

import pytest

from tests.support import objects as o
from tests.support.schedules.crashes import crash_at, parametrize_points
from tests.support.waiting import eventually

MOST_WRITES = 12


def pytest_generate_tests(metafunc):
    parametrize_points(metafunc, most_writes=MOST_WRITES, sample=(0, 2, 4), default=2)


async def test_no_warning_and_no_hour_is_lost_wherever_it_dies(
    cluster, ns, receiver, start, proxy, set_clock, point
):
    await cluster.create(
        o.sized(o.deployment(ns, replicas=2), cpu="1"),
        o.policy(namespace=ns, gracePeriod="0s", notify={"channel": "dev"}),
        receiver.secret("default", dev=receiver.address()),
        channel := o.channel("dev"),
    )

    async def found():
        ledger = (await cluster.get(o.ledger(ns)) or {}).get("status", {})
        is_recorded = bool(await cluster.status(channel, "reported"))
        return is_recorded, await cluster.state(ns), "sleeping" in ledger

    async def live_through(when, expected):
        async def has_ended():
            return crashed.is_set() or await found() == expected

        set_clock(when)
        crashed = crash_at(proxy, point)
        operator = await start(wait=False, for_teams=True)
        await eventually(has_ended)
        await operator.kill()
        proxy.heal()
        assert not (crashed.is_set() and point == MOST_WRITES - 1), "raise MOST_WRITES"
        operator = await start(for_teams=True)
        await eventually(found, expected)
        await operator.kill()

    await live_through("Mon 19:50", (True, "Awake", False))
    await live_through("Mon 20:00", (True, "Asleep", True))
    await live_through("Tue 08:00", (True, "Awake", False))

    # A second one is sent only if the operator dies between a message and its record.
    assert receiver.titles in ([f"{ns} sleeps soon"], [f"{ns} sleeps soon"] * 2)
    month = (await cluster.status(o.ledger(ns), "months"))["2099-06"]
    assert month["millicoreSeconds"] / 3.6e6 == pytest.approx(24, abs=0.1)
