"""Converted hours, compared over a year with each tool's own rule, minute by minute."""

import random
from datetime import timedelta
from functools import cache
from zoneinfo import ZoneInfo

import pytest

from tests.support import objects as o
from tests.support.schedules.conversions import NOW, Converted
from tests.support.schedules.old_tools import GO, PY, installed, settings, sleep_info

DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
MINUTE, YEAR, WEEK = timedelta(minutes=1), 365 * 1440, 7 * 1440
WEB = o.deployment("a")


@cache
def wall_clock(zone):
    """The minute of the week that the clocks show, for every minute of the year."""
    minutes = []
    for hour in range(YEAR // 60):
        wall = (NOW + timedelta(hours=hour)).astimezone(ZoneInfo(zone))
        first = wall.weekday() * 1440 + wall.hour * 60 + wall.minute
        minutes += (minute % WEEK for minute in range(first, first + 60))
    return minutes


def differences(converted, workload, zone, verdicts):
    """Count the minutes in which the policy differs. A verdict of None changes nothing."""
    theirs, is_awake = bytearray(), True
    for minute in wall_clock(zone):
        if (verdict := verdicts[minute]) is not None:
            is_awake = verdict
        theirs.append(is_awake)
    ours = b"\1" * YEAR
    if scope := converted.scope_of(workload):
        spans = scope.timetable.spans(NOW, NOW + YEAR * MINUTE)
        ours = b"".join(bytes([s.state == "Up"]) * ((s.end - s.start) // MINUTE) for s in spans)
    # The first week is left out, as a tool that acts on events knows nothing before the first.
    return (int.from_bytes(ours[WEEK:]) ^ int.from_bytes(theirs[WEEK:])).bit_count()


# kube-green


def numbers(text, every):
    found = set()
    for term in text.split(","):
        span, _, step = term.partition("/")
        first, _, last = span.partition("-")
        values = every if span == "*" else range(int(first), int(last or first) + 1)
        found.update(values[:: int(step or 1)])
    return found


def kube_green_verdicts(weekdays, sleep_at, wake_at):
    verdicts = [None] * WEEK
    for text, is_awake in (sleep_at, False), (wake_at, True):
        hours, minutes = text.split(":")
        for day in numbers(weekdays, range(7)):
            for hour in numbers(hours, range(24)):
                for minute in numbers(minutes, range(60)):
                    verdicts[(day + 6) % 7 * 1440 + hour * 60 + minute] = is_awake
    return verdicts


def kube_green(weekdays, sleep_at, wake_at, zone):
    info = sleep_info(weekdays=weekdays, sleepAt=sleep_at, wakeUpAt=wake_at, timeZone=zone)
    return Converted("kube-green", info, WEB)


@pytest.mark.parametrize(
    ("fields", "windows", "said"),
    [
        (("1-5", "19:00", "08:00", "Europe/Rome"), ["Mon-Fri 08:00-19:00"], ""),
        (("*", "01:30", "7:00", None), ["Daily 07:00-01:30"], ""),
        (
            ("1-5", "02:00", "08:00", "Europe/Oslo"),
            ["Mon 00:00-02:00", "Mon-Thu 08:00-02:00", "Fri 08:00-24:00", "Sat-Sun 00:00-24:00"],
            "awake for all of Sat and Sun",
        ),
        (("1-5", "12,18:00", "8,13:00", None), ["Mon-Fri 08:00-12:00", "Mon-Fri 13:00-18:00"], ""),
        (("0,6", "18:*/20", "8:5", None), ["Sat-Sun 08:05-18:00"], ""),
    ],
)
def test_kube_green(fields, windows, said):
    converted, zone = kube_green(*fields), fields[3] or "UTC"
    assert converted.hours_of(WEB) == (windows, zone)
    assert (said in converted.said, bool(converted.said)) == (True, bool(said))
    assert differences(converted, WEB, zone, kube_green_verdicts(*fields[:3])) == 0


@pytest.mark.parametrize("seed", range(8))
def test_any_sleep_info(seed):
    chance = random.Random(seed)
    weekdays = ",".join(map(str, chance.sample(range(7), chance.randint(1, 7))))
    hours = chance.sample([0, 1, *range(3, 24)], 4)
    times = [f"{a},{b}:{chance.randrange(60)}" for a, b in (hours[:2], hours[2:])]
    converted = kube_green(weekdays, *times, "Europe/Rome")
    assert differences(converted, WEB, "Europe/Rome", kube_green_verdicts(weekdays, *times)) == 0


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        (("*", "21:00", None, None), "nothing says when to wake"),
        (("*", "*:*", "*:*", None), "follows from its history"),
        (("1-5", "08:00", "8:0", None), "follows from its history"),
        (("*", "*:0-58/2", "*:1-59/2", None), "more than 100 windows"),
        (("5-1", "20:00", "08:00", None), "runs backwards"),
        (("*", "24:00", "08:00", None), "not a valid hour"),
        (("*", "20", "08:00", None), "cannot be read"),
        (("*", "20:00", "08:00", "Rome"), "'Rome' is not a time zone"),
        (("*", None, "08:00", None), "sleepAt: is required"),
    ],
)
def test_a_sleep_info_that_cannot_be_converted_is_named_once(fields, said):
    converted = kube_green(*fields)
    assert (converted.result.manifests, converted.said.count(said)) == ([], 1)


def test_a_time_that_the_clocks_skip_is_not_exact():
    converted = kube_green("*", "02:30", "08:00", "Europe/Rome")
    assert "clocks skip one of its times" in converted.said
    verdicts = kube_green_verdicts("*", "02:30", "08:00")
    assert differences(converted, WEB, "Europe/Rome", verdicts) == 5 * 60


# The downscalers


@cache
def matches(tool, spans):
    """Whether a list of spans matches, for each minute of the week."""
    if spans in ("always", "true", "never", "false"):
        return [spans in ("always", "true")] * WEEK
    found = [False] * WEEK
    for span in spans.split(","):
        days, hours, _ = span.split()
        first, last = map(DAYS.index, days.split("-"))
        start, end = (int(each[:2]) * 60 + int(each[3:]) for each in hours.split("-"))
        for day in range(7):
            if first <= day <= last if first <= last else day >= first or day <= last:
                for minute in range(1440):
                    is_overnight = tool == GO and end < start and not end <= minute < start
                    found[day * 1440 + minute] |= start <= minute < end or is_overnight
    return found


def downscaler_verdicts(tool, workload, namespace, flags):
    levels = workload, namespace, flags
    if tool == PY:
        given, forces = flags | namespace | workload, namespace
    else:
        given = next((each for each in levels if any("force" not in key for key in each)), {})
        forces = next((each for each in levels if any("force" in key for key in each)), {})
    has_periods = any("period" in key for key in given)
    lists = [
        matches(tool, source.get(key, default))
        for source, key, default in (
            (forces, "force_uptime", "never"),
            (forces, "force_downtime", "never"),
            (given, "upscale_period", "never"),
            (given, "downscale_period", "never"),
            (given, "uptime", "always"),
            (given, "downtime", "never"),
        )
    ]

    def verdict(forced_up, forced_down, upscale, downscale, uptime, downtime):
        if forced_up or forced_down:
            return forced_up
        if has_periods:
            return None if upscale == downscale else upscale
        return uptime and not downtime

    return list(map(verdict, *lists))


def downscaler(tool, workload=None, namespace=None, flags=None):
    args = [
        f"--{'' if 'period' in key else 'default-'}{key.replace('_', '-')}={value}"
        for key, value in (flags or {}).items()
    ]
    web = o.deployment("a", **settings(**workload or {}))
    tools = installed(tool, *args, "--exclude-namespaces=tool")
    return Converted(tool, tools, o.namespace("a", **settings(**namespace or {})), web)


OFFICE = "Mon-Fri 08:00-19:00 UTC"
LUNCH = {"workload": {"downtime": "Mon-Fri 12:00-13:00 UTC"}, "namespace": {"uptime": OFFICE}}
NIGHTS = {"namespace": {"downtime": "Mon-Fri 21:00-07:00 Europe/Paris"}}
PERIODS = {
    "upscale_period": "Mon-Fri 07:00-07:30 UTC",
    "downscale_period": "Mon-Sun 19:00-19:30 UTC",
}
WEEKEND = "Sat-Sun 00:00-24:00"


@pytest.mark.parametrize(
    ("tools", "levels", "windows", "said"),
    [
        (
            [PY, GO],
            {"flags": {"uptime": "Sun-Thu 09:00-18:00 Asia/Jerusalem"}},
            ["Mon-Thu 09:00-18:00", "Sun 09:00-18:00"],
            "",
        ),
        ([PY, GO], {"workload": {"downtime": f"{WEEKEND} UTC"}}, ["Mon-Fri 00:00-24:00"], "label"),
        ([GO], NIGHTS, ["Mon-Fri 07:00-21:00", WEEKEND], ""),
        ([PY], NIGHTS, ["Daily 00:00-24:00"], "never matched"),
        (
            [GO],
            {"namespace": {"uptime": "Mon-Fri 22:00-06:00 UTC"}},
            ["Mon 00:00-06:00", "Mon-Thu 22:00-06:00", "Fri 22:00-24:00"],
            "",
        ),
        ([PY], LUNCH, ["Mon-Fri 08:00-12:00", "Mon-Fri 13:00-19:00"], "label"),
        (
            [GO],
            LUNCH,
            ["Mon 00:00-12:00", "Mon-Thu 13:00-12:00", "Fri 13:00-24:00", WEEKEND],
            "label",
        ),
        ([PY, GO], {"namespace": PERIODS}, ["Mon-Fri 07:00-19:00"], "from start to start"),
        (
            [PY, GO],
            {"flags": {"uptime": OFFICE}, "namespace": {"force_uptime": "Sat-Sat 10:00-12:00 UTC"}},
            ["Mon-Fri 08:00-19:00", "Sat 10:00-12:00"],
            "",
        ),
    ],
)
def test_the_downscalers(tools, levels, windows, said):
    spans = [value for level in levels.values() for value in level.values()]
    zone = spans[0].split()[-1]
    for tool in tools:
        converted = downscaler(tool, **levels)
        assert converted.hours_of(WEB) == (windows, zone)
        assert (said in converted.said, bool(converted.said)) == (True, bool(said))
        verdicts = downscaler_verdicts(
            tool, *(levels.get(n, {}) for n in ("workload", "namespace", "flags"))
        )
        assert differences(converted, WEB, zone, verdicts) == 0


@pytest.mark.parametrize("tool", [PY, GO])
@pytest.mark.parametrize("seed", range(12))
def test_any_three_levels_are_converted_exactly_or_named(tool, seed):
    chance = random.Random(seed)

    def spans():
        def clock():
            return f"{chance.choice([0, 1, *range(3, 24)]):02}:{chance.choice([0, 15, 59]):02}"

        def span():
            return f"{chance.choice(DAYS)}-{chance.choice(DAYS)} {clock()}-{clock()} Europe/Rome"

        return ",".join(span() for _ in range(chance.randint(1, 3)))

    choices = [[], ["uptime"], ["downtime"], list(PERIODS)]
    workload, namespace, flags = (
        {key: spans() for key in chance.choice(choices)} for _ in range(3)
    )
    namespace |= {key: spans() for key in chance.choice([[], ["force_uptime"], ["force_downtime"]])}
    converted = downscaler(tool, workload, namespace, flags)
    if converted.scope_of(WEB) or "not converted" not in converted.said:
        verdicts = downscaler_verdicts(tool, workload, namespace, flags)
        assert differences(converted, WEB, "Europe/Rome", verdicts) == 0
    else:
        assert "leaves no window" in converted.said or "nothing says when to wake" in converted.said


AUGUST = "2027-08-02T00:00:00+02:00-2027-08-16T00:00:00+02:00"


@pytest.mark.parametrize(
    ("tools", "values", "said"),
    [
        ([PY, GO], {"downscale_period": OFFICE}, "nothing says when to wake"),
        ([PY], {"uptime": "Mon-Fri 22:00-06:00 UTC"}, "leaves no window"),
        ([PY, GO], {"downtime": AUGUST}, "are not weekly"),
        ([GO], {"uptime": "from 2027-08-02T00:00:00Z"}, "are not weekly"),
        (
            [PY, GO],
            {"uptime": "Mon-Fri 08:00-17:00 Europe/London, Mon-Fri 08:00-17:00 America/Chicago"},
            "America/Chicago and Europe/London",
        ),
        ([PY, GO], {"uptime": "Mon-Fri 08:00-17:00"}, "cannot read"),
        ([PY, GO], {"uptime": "Sat 08:00-17:00 UTC"}, "cannot read"),
        ([PY], {"uptime": "Mon-Fri 08:00-17:00 Etc/GMT+1"}, "cannot read"),
        ([GO], {"uptime": "Mon-Fri 08:00-25:00 UTC"}, "cannot read"),
        ([GO], {"uptime": OFFICE, "downtime": OFFICE}, "both uptime and downtime"),
        ([GO], {"uptime": OFFICE, "exclude": OFFICE}, "excluded at some times only"),
        ([PY], {"uptime": OFFICE, "downtime_replicas": "50%"}, "not a count"),
        ([PY, GO], {"uptime": ",".join([OFFICE] * 200)}, "longer than 4,096 characters"),
    ],
)
def test_what_cannot_be_converted_stays_awake_and_is_named_once(tools, values, said):
    for tool in tools:
        converted = downscaler(
            tool, namespace=values, flags={"uptime": OFFICE} if "uptime" in values else {}
        )
        assert (converted.scope_of(WEB), converted.said.count(said)) == (None, 1), converted.said


@pytest.mark.parametrize("tool", [PY, GO])
def test_dates_that_have_passed_are_dropped(tool):
    converted = downscaler(
        tool, namespace={"uptime": f"{OFFICE}, {AUGUST.replace('2027', '2026')}"}
    )
    assert (converted.hours_of(WEB), converted.said) == ((["Mon-Fri 08:00-19:00"], "UTC"), "")


def test_a_time_that_the_clocks_repeat_is_not_exact():
    values = {"uptime": "Mon-Sun 02:30-20:00 Europe/Rome"}
    converted = downscaler(GO, namespace=values)
    assert "clocks repeat one of its times" in converted.said
    assert differences(converted, WEB, "Europe/Rome", downscaler_verdicts(GO, {}, values, {})) == 30
