"""The ledger's arithmetic, against a count that shares no code with it."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.schedules.api.ledgers import LedgerStatus, Sleeping
from ebbtide.reconcilers.schedules.reporting.sleeping import asleep_among
from ebbtide.reconcilers.schedules.savings.ledger import Reading, recorded, sleeping_of, totals
from tests.support import objects as o
from tests.support.schedules.world import World

START, HOUR = datetime(2027, 11, 30, tzinfo=UTC), timedelta(hours=1)
AMOUNTS = [
    None,
    Sleeping(),
    Sleeping(millicores=1500, mebibytes=512),
    Sleeping(millicores=250, machines={"server/a": 2, "database/b": 1}),
]


def restarted(ledger):
    return LedgerStatus.read({"metadata": {"name": "a"}, "status": ledger.to_json()})


@given(
    st.lists(st.tuples(st.sampled_from(AMOUNTS), st.integers(1, 1500), st.booleans()), max_size=16)
)
def test_months_with_restarts_agree_with_a_count_of_every_hour(spells):
    ledger, now, counted = LedgerStatus(), START, Counter()
    for amount, hours, restarts in spells:
        ledger = recorded(ledger, Reading(now, amount, {}))
        if restarts:  # The next leader sees the same, and so has nothing to write.
            ledger = restarted(ledger)
            assert recorded(ledger, Reading(now + HOUR, amount, {})) is ledger
        for _ in range(hours):
            if amount:
                own = {"time": 1, "cpu": amount.millicores, "memory": amount.mebibytes}
                for what, number in (own | amount.machines).items():
                    counted[now.year * 12 + now.month, what] += number * 3600
            now += HOUR

    found = Counter()
    for name, month in totals(restarted(ledger), now).items():
        own = {"time": month.asleep_seconds, "cpu": month.millicore_seconds}
        own |= {"memory": month.mebibyte_seconds} | month.machine_seconds
        found.update({(int(name[:4]) * 12 + int(name[5:]), what): n for what, n in own.items()})
    oldest = now.year * 12 + now.month - 13
    assert +found == {key: n for key, n in counted.items() if n and key[0] >= oldest}
    assert len(ledger.months) <= 14


def test_readings_that_are_written_twice_or_from_a_slow_clock_count_no_second_twice():
    readings = [Reading(START, AMOUNTS[2], {}), Reading(START + HOUR, None, {})]
    ledger = LedgerStatus()
    for reading in readings * 2:
        ledger = recorded(ledger, reading)
    assert ledger.months["2027-11"].asleep_seconds == 3600


def test_a_month_that_has_ended_stays_with_the_team_that_had_the_namespace():
    ledger = recorded(LedgerStatus(), Reading(START, Sleeping(), {"team": "a"}))
    ledger = recorded(ledger, Reading(START + 48 * HOUR, Sleeping(), {"team": "b"}))
    ledger = recorded(ledger, Reading(START + 50 * HOUR, None))
    teams = {name: month.labels["team"] for name, month in ledger.months.items()}
    assert teams == {"2027-11": "a", "2027-12": "b"}


def test_a_ledger_stays_small_whatever_a_team_does():
    labels = {f"example.com/{number}": "x" for number in range(200)} | {"team": "a"}
    ledger = LedgerStatus()
    for hour in range(4):
        machines = {f"server/{hour}-{number}": 1 for number in range(60)}
        ledger = recorded(
            ledger, Reading(START + hour * HOUR, sleeping_of(10**30, 0, machines), labels)
        )
    month = totals(ledger, START + 24 * HOUR - timedelta(seconds=1))["2027-11"]
    assert (len(month.labels), month.labels["team"], len(month.machine_seconds)) == (32, "a", 51)
    assert sum(month.machine_seconds.values()) == 60 * month.asleep_seconds
    assert 31 * month.millicore_seconds < 2**63


def test_only_what_a_schedule_has_really_stopped_counts():
    def cloud(obj, power, **status):
        obj["metadata"]["annotations"] = {o.POWER: power}
        return obj | {"status": {"power": power} | status}

    night = "asleep by office at 2099-06-15T20:00:00Z"
    names = "on", "off", "unbuilt"
    config = [{"name": "on"}, {"name": "off", "powerState": "shutoff"}, {"name": "unbuilt"}]
    instances = [{"name": n, "flavor": "d1.small", "id": n != "unbuilt" and n} for n in names]
    spec = {"sleep": "Stop", "instanceConfig": config}
    servers = o.manifest("openstack.ebbtide.io/v1alpha1", "InstanceSet", "a", "set", spec=spec)
    database = o.postgres("a")
    database["spec"] |= {"instanceClass": "db.r6g.large", "instanceCount": 3}
    machines = o.machine_deployment("a", **o.slept_by_lightsout("office", 5))
    machines["spec"]["replicas"] = 0
    objects = [
        cloud(servers, night, instances=instances),
        cloud(database, night),
        cloud(o.postgres("a", "still-stopping"), night) | {"status": {}},
        cloud(o.postgres("a", "by-hand"), "asleep"),
        machines,
        o.sized(o.deployment("a", replicas=0, **o.slept_by_lightsout("office", 2))),
        o.sized(o.deployment("a", "running")),
    ]
    assert asleep_among(map(World(*objects).trimmed, objects)) == Sleeping(
        millicores=1000,
        mebibytes=2048,
        machines={"server/d1.small": 1, "database/db.r6g.large": 3, "node/": 5},
    )
