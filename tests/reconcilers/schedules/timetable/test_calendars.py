"""Where holidays come from, and a schedule that keeps them."""

import base64
import json
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import yaml

from ebbtide.reconcilers.schedules.api.calendars import CalendarSpec, holiday_windows
from ebbtide.reconcilers.schedules.calendars.sources import BadCalendar, Horizon, read_sources
from tests.support import objects as o
from tests.support.clock import stamp
from tests.support.commands import EBBTIDE, ebbtide
from tests.support.servers.proxy import writes
from tests.support.waiting import eventually

HORIZON = Horizon.around(datetime(2027, 2, 10, tzinfo=UTC))
HOLIDAYS = "ebbtide.io/holidays"


def listed(**spec):
    found = read_sources(CalendarSpec.model_validate(spec), HORIZON).holidays
    return [(each.name, each.start, each.end) for each in found]


def ics(*events, head=()):
    lines = ["BEGIN:VCALENDAR", "VERSION:2.0", *head]
    for event in events:
        lines += ["BEGIN:VEVENT", *event.split("|"), "END:VEVENT"]
    return "\r\n".join([*lines, "END:VCALENDAR", ""])


def events(*lines, head=()):
    return listed(iCalendar={"inline": ics(*lines, head=head)})


def test_a_subdivision_adds_its_own_holidays():
    starts = [{start for _, start, _ in listed(country="DE", subdivision=s)} for s in ("BE", "HH")]
    assert starts[0] - starts[1] == {"2027-03-08"}
    assert {"2027-03-26", "2027-12-25", "2028-01-01"} <= starts[0] & starts[1]


def test_a_range_includes_its_last_day_and_is_cut_to_the_horizon():
    dates = [
        {"from": "2027-12-24", "to": "2027-12-26", "name": "Closed"},
        {"from": "2027-05-03"},
        {"from": "2020-01-01"},
        {"from": "2028-02-01", "to": "9999-12-31"},
    ]
    assert listed(dates=dates) == [
        ("Holiday", "2027-05-03", "2027-05-04"),
        ("Closed", "2027-12-24", "2027-12-27"),
        ("Holiday", "2028-02-01", "2028-03-02"),
    ]


def test_a_day_is_the_schedules_own_even_when_the_clocks_change():
    spec = CalendarSpec.model_validate({"dates": [{"from": "2027-03-28"}]})
    [window] = holiday_windows(read_sources(spec, HORIZON).holidays, ZoneInfo("Europe/Berlin"))
    assert (window.start, window.end) == (
        datetime(2027, 3, 27, 23, tzinfo=UTC),
        datetime(2027, 3, 28, 22, tzinfo=UTC),
    )


def test_recurring_events_with_exceptions_as_google_writes_them():
    assert events(
        "UID:a|DTSTART;VALUE=DATE:20270305|DTEND;VALUE=DATE:20270306|SUMMARY:Friday off"
        "|RRULE:FREQ=WEEKLY;UNTIL=20270326;BYDAY=FR|EXDATE;VALUE=DATE:20270312",
        "UID:a|RECURRENCE-ID;VALUE=DATE:20270319|DTSTART;VALUE=DATE:20270318"
        "|DTEND;VALUE=DATE:20270319|SUMMARY:Moved",
        "UID:b|DTSTART;VALUE=DATE:20100704|RRULE:FREQ=YEARLY|SUMMARY:Founders\\, day",
        "UID:c|DTSTART;VALUE=DATE:20270801|STATUS:CANCELLED",
        "UID:d|DTSTART:20270901T100000Z|DTEND:20270901T120000Z|SUMMARY:Fire dr| ill",
        "UID:e|DTSTART:20270902T100000|DURATION:PT1H|SUMMARY:Floating",
        head=["X-WR-CALNAME:Office"],
    ) == [
        ("Friday off", "2027-03-05", "2027-03-06"),
        ("Moved", "2027-03-18", "2027-03-19"),
        ("Friday off", "2027-03-26", "2027-03-27"),
        ("Founders, day", "2027-07-04", "2027-07-05"),
        ("Fire drill", "2027-09-01T10:00:00+00:00", "2027-09-01T12:00:00+00:00"),
        ("Floating", "2027-09-02T10:00:00", "2027-09-02T11:00:00"),
    ]


def test_windows_zones_and_all_day_events_as_outlook_writes_them():
    zone = ';TZID="W. Europe Standard Time"'
    assert events(
        f"UID:a|DTSTART{zone}:20270506T000000|DTEND{zone}:20270507T000000"
        "|SUMMARY;LANGUAGE=de:Betriebsausflug|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE",
        f"UID:b|DTSTART{zone}:20271224T120000|DTEND{zone}:20271224T180000"
        "|SUMMARY:Half day|X-MICROSOFT-CDO-ALLDAYEVENT:FALSE",
    ) == [
        ("Betriebsausflug", "2027-05-06", "2027-05-07"),
        ("Half day", "2027-12-24T11:00:00+00:00", "2027-12-24T17:00:00+00:00"),
    ]


def test_two_files_may_give_one_name_to_different_zones():
    def start(offset):
        zone = (
            "X-WR-TIMEZONE:Asia/Tokyo|BEGIN:VTIMEZONE|TZID:Customized Time Zone"
            "|BEGIN:STANDARD|TZNAME:Own|DTSTART:16010101T000000"
            f"|TZOFFSETFROM:{offset}|TZOFFSETTO:{offset}|END:STANDARD|END:VTIMEZONE"
        )
        event = "UID:a|DTSTART;TZID=Customized Time Zone:20270506T120000|DURATION:PT1H"
        return events(event, head=zone.split("|"))[0][1][11:16]

    assert [start("+0100"), start("-0500")] == ["11:00", "17:00"]


def test_copied_events_and_whole_days_in_utc_keep_their_days():
    found = events(
        "UID:a|DTSTART;VALUE=DATE:20270301",
        "UID:a|DTSTART;VALUE=DATE:20270302",
        "UID:b|DTSTART:20270304T230000Z|DTEND:20270305T230000Z|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE",
        "UID:c|DTSTART:20200309T000000|DURATION:P1D|RRULE:FREQ=YEARLY;BYHOUR=0;BYMINUTE=0",
    )
    assert [start[5:10] for _, start, _ in found] == ["03-01", "03-02", "03-05", "03-09"]


ONE_DAY = "UID:a|DTSTART;VALUE=DATE:20270305|SUMMARY:Off"


@pytest.mark.parametrize(
    "change",
    [
        lambda t: "\ufeff" + t,
        lambda t: t.replace("\r\n", "\n"),
        lambda t: f"\n{t}\n\n",
        str.strip,
        lambda t: t + t,
        lambda t: t.replace("\r\n", "\r"),
        lambda t: t.replace("\r\n", " \r\n"),
    ],
    ids=[
        "byte-order mark",
        "LF",
        "blank lines",
        "no last line end",
        "two calendars",
        "CR",
        "spaces",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(change):
    assert listed(iCalendar={"inline": change(ics(ONE_DAY))}) == [
        ("Off", "2027-03-05", "2027-03-06")
    ]


@pytest.mark.parametrize(
    ("lines", "days"),
    [
        ("|DTEND:20270113T050001Z", 1),
        ("|DTEND:20270113T230000Z", 1),
        ("|DTEND:20270115T050000Z", 2),
        ("|DTEND:20270114T090000", 2),
        ("|DTEND;TZID=Asia/Tokyo:20270115T000000", 2),
        ("|DTEND;VALUE=DATE:20270113", 1),
        ("|DURATION:PT8H", 1),
        ("|DURATION:P1DT12H", 2),
        ("|RRULE:FREQ=DAILY;COUNT=2|EXDATE:20270113T230000Z", 1),
        ("|RRULE:FREQ=DAILY;COUNT=2|EXDATE;TZID=Asia/Tokyo:20270114T090000", 1),
        (";TZID=Asia/Tokyo;VALUE=DATE:20270113|DTEND;TZID=Asia/Tokyo;VALUE=DATE:20270114", 1),
        (";TZID=Asia/Tokyo:20270113|DTEND;TZID=Asia/Tokyo:20270115", 2),
        (";TZID=Nowhere;VALUE=DATE:20270113T000000", 1),
    ],
)
def test_an_event_that_starts_on_a_date_lasts_whole_days(lines, days):
    event = f"DTSTART{lines}" if lines[0] == ";" else f"DTSTART;VALUE=DATE:20270113{lines}"
    assert events(event) == [("Holiday", "2027-01-13", f"2027-01-{13 + days}")]


def starts(*lines):
    return [(name, start) for name, start, _ in events(*lines)]


def test_a_rule_may_count_from_easter():
    assert starts("DTSTART:20100402|RRULE:FREQ=YEARLY;BYEASTER=-2") == [("Holiday", "2027-03-26")]


def test_an_exrule_takes_out_what_it_matches():
    three = "RRULE:FREQ=DAILY;COUNT=3"
    berlin = f"DTSTART;TZID=Europe/Berlin:20270113T090000|DURATION:PT1H|{three}"
    ended = "DTSTART:20100113|RRULE:FREQ=DAILY;UNTIL=20100201"
    found = starts(
        f"SUMMARY:a|DTSTART:20270113|{three}|EXRULE:FREQ=WEEKLY;BYDAY=TH",
        f"SUMMARY:b|DTSTART:20270113|{three}|EXRULE:FREQ=DAILY;UNTIL=2027-01-14",
        f"SUMMARY:c|{berlin}|EXRULE:FREQ=DAILY;UNTIL=20270114T080000Z",
        "SUMMARY:d|DTSTART:20270113|EXRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30",
        *(f"{ended}|EXRULE:{rule}" for rule in ("FREQ=WEEKLY", "FREQ=HOURLY", "FREQ=NEVER")),
    )
    days = sorted(f"{name} {start[8:10]}" for name, start in found)
    assert days == ["a 13", "a 15", "b 15", "c 15", "d 13"]


def test_a_cancellation_needs_no_start():
    assert starts(
        "STATUS:CANCELLED|DTEND:20200101",
        "UID:a|SUMMARY:a|DTSTART:20270113",
        "UID:a|SEQUENCE:1|STATUS:CANCELLED",
        "UID:b|SUMMARY:b|DTSTART:20270113|RRULE:FREQ=DAILY;COUNT=2",
        "UID:b|RECURRENCE-ID:20270113|STATUS:CANCELLED",
    ) == [("b", "2027-01-14")]


def test_oddities_that_leave_the_dates_clear_refuse_nothing():
    oddities = [
        "RRULE:",
        "RRULE:FREQ=WEEKLY;COUNT=1;BYDAY=WE, TH",
        "rrule:freq=yearly;count=1;bymonth=;X-NAME=a;RSCALE=GREGORIAN;",
        "DTEND:|EXDATE:|RDATE:|SEQUENCE:one",
        "DTEND:2027-01-14",
        "RRULE:FREQ=YEARLY;WKST;UNTIL=2027-01-21",
        "RRULE:FREQ=WEEKLY;UNTIL=2027-01-19T09:00:00Z",
        "DTEND:20270114|DURATION:P1D",
        "DTSTART;VALUE=DATE:20270113|SUMMARY:Another name",
        "DESCRIPTION:Not|folded, at all|End of the text|X-APPLE-RADIUS=49.9|DTSTAMP:never",
        "BEGIN:VALARM|TRIGGER:soon|DURATION:short|END:VALARM",
    ]
    head = (
        "CALSCALE:Gregorian|X-WR-CALNAME|BEGIN:VTODO|DTSTART:later|END:VTODO"
        "|BEGIN:VTIMEZONE|TZID:Unused|BEGIN:STANDARD|TZOFFSETTO:1|END:STANDARD|END:VTIMEZONE"
    )
    lines = (f"SUMMARY:{n}|DTSTART;VALUE=DATE:20270113|{odd}" for n, odd in enumerate(oddities))
    text = ics(*lines, head=head.split("|")) + "X-COMMENT:Cached\r\n"
    assert listed(iCalendar={"inline": text}) == sorted(
        (str(number), "2027-01-13", "2027-01-14") for number in range(len(oddities))
    )


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"country": "XX"}, "spec.country: no holidays are known for XX"),
        ({"country": "DE", "subdivision": "DE-BE"}, "spec.subdivision: DE has BB, BE,"),
        ({"country": "DE", "categories": ["bank"]}, "spec.categories: DE has "),
        ({"iCalendar": {"inline": "<html>Sign in</html>"}}, "BEGIN:VCALENDAR"),
        ({"iCalendar": {"inline": ics(ONE_DAY)[:-20]}}, "END:VCALENDAR"),
        ({"iCalendar": {"inline": ics(ONE_DAY).replace("BEGIN:VEVENT", "")}}, "has no BEGIN"),
        ({"iCalendar": {"inline": ics(ONE_DAY, head=["CALSCALE:Julian"])}}, "must be GREGORIAN"),
        ({"iCalendar": {"inline": ics(ONE_DAY + "|DTSTART:20270306")}}, "more than one DTSTART"),
        ({"iCalendar": {"inline": ics(ONE_DAY + "|DTEND 20270309")}}, "not like NAME:VALUE"),
        ({"iCalendar": {"inline": ics(ONE_DAY + "|EXRULE:COUNT=1")}}, "EXRULE without FREQ"),
        ({"iCalendar": {"inline": ics("UID:a|SUMMARY:Off")}}, "'Off' has no DTSTART"),
        (
            {"iCalendar": {"inline": ics("UID:a|DTSTART:soon|SUMMARY:Off")}},
            "'Off' has an invalid DTSTART",
        ),
        ({"iCalendar": {"inline": ics(ONE_DAY + "|DTEND;VALUE=DATE:20260306")}}, "ends before it"),
        *(
            ({"iCalendar": {"inline": ics(f"{ONE_DAY}|RRULE:{rule}")}}, words)
            for rule, words in (
                ("FREQ=SECONDLY", "more often than daily"),
                ("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30", "'Off' has an RRULE that matches no day"),
                ("FREQ=DAILY;INTERVAL=0", "INTERVAL is less than 1"),
                ("BYDAY=MO", "without FREQ"),
                ("FREQ=DAILY;UNTL=20270306", "'Off' has an RRULE with UNTL"),
                ("FREQ=WEEKLY;BYDAY=MO;TU", "'TU', which is not like NAME=VALUE"),
                ("FREQ=YEARLY;BYSETPOS=0", "'Off' has an RRULE with BYSETPOS=0"),
            )
        ),
        (
            {"iCalendar": {"inline": ics("DTSTART;TZID=Europe:20270506T120000")}},
            "spec.iCalendar: cannot be read",
        ),
        (
            {"iCalendar": {"inline": ics("DTSTART;TZID=Berln:20270506T120000")}},
            "Berln is not known",
        ),
        ({"iCalendar": {"inline": "ü" * 600_000}}, "larger than 1 MiB"),
        (
            {
                "iCalendar": {
                    "inline": ics(
                        *(
                            f"UID:{n}|SUMMARY:{n}|DTSTART:20270101|RRULE:FREQ=DAILY"
                            for n in range(4)
                        )
                    )
                }
            },
            "more than 1,000 holidays",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_source_is_named(spec, words):
    with pytest.raises(BadCalendar, match=words):
        listed(**spec)


def test_rare_rules_and_endless_events_are_read():
    assert events(
        "UID:a|DTSTART:20000229|RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=29;BYDAY=TU|SUMMARY:Rare",
        "UID:b|DTSTART:20271201|DTEND:99991231|SUMMARY:For ever",
    ) == [("For ever", "2027-12-01", "2028-03-01"), ("Rare", "2028-02-29", "2028-03-01")]


def test_a_file_that_would_take_hours_is_given_up(monkeypatch):
    monkeypatch.setattr("ebbtide.reconcilers.schedules.calendars.sources.LONGEST_READING", 1)
    part = "DTSTART:16010101T000000|TZOFFSETFROM:+0100|TZOFFSETTO:+0100|RRULE:FREQ=SECONDLY"
    zone = f"BEGIN:VTIMEZONE|TZID:Own{f'|BEGIN:STANDARD|{part}|END:STANDARD' * 2}|END:VTIMEZONE"
    with pytest.raises(BadCalendar, match="needs more than 1 s"):
        events("UID:a|DTSTART;TZID=Own:20270506T120000|DURATION:PT1H", head=zone.split("|"))


async def test_the_libraries_are_loaded_only_when_needed():
    code = "import sys, ebbtide.reconcilers.schedules.controllers.setup; print(*sys.modules)"
    loaded = (await ebbtide(command=(sys.executable, "-c", code))).out.split()
    assert "ebbtide.reconcilers.schedules.calendars.sources" in loaded
    assert not {"holidays", "icalendar", "ebbtide.reconcilers.aws"} & set(loaded)


async def test_a_schedule_sleeps_through_a_holiday_and_says_so(
    cluster, ns, start, set_clock, proxy, admin_kubeconfig
):
    schedule = o.schedule(namespaces=[ns], annotations={HOLIDAYS: ns})
    await cluster.create(web := o.deployment(ns), schedule)
    await start()
    await eventually(lambda: cluster.condition(schedule, "Stalled"), "CalendarNotReady")
    await cluster.create(
        calendar := o.calendar(ns, country="DE", dates=[{"from": "2099-06-15", "name": "Outing"}])
    )
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    await eventually(lambda: cluster.condition(schedule, "Ready", "status"), "True")
    assert await cluster.replicas(web) == 0
    assert await cluster.status(schedule, "nextUpscaleTime") == stamp("Tue 08:00")
    await eventually(lambda: cluster.state(ns), "Asleep")
    shown = await ebbtide("status", "-n", ns, KUBECONFIG=str(admin_kubeconfig))
    assert f"{ns} Asleep holiday Outing wakes Tue 16 Jun 2099 08:00" in " ".join(shown.out.split())

    proxy.calls.clear()
    await cluster.patch(calendar, spec={"dates": None})
    await eventually(lambda: cluster.replicas(web), 3)
    assert len(proxy.seen(writes("holidaycalendars"))) == 1


async def test_a_file_that_breaks_leaves_the_last_holidays_in_force(cluster, ns, start):
    text = ics("UID:a|DTSTART;VALUE=DATE:20990615|SUMMARY:Ausflug für alle")
    data = {"office.ics": base64.b64encode(text.encode("utf-16")).decode()}
    calendar = o.calendar(ns, iCalendar={"configMapKeyRef": {"name": ns, "key": "office.ics"}})
    schedule = o.schedule(namespaces=[ns], annotations={HOLIDAYS: ns})
    await cluster.create(
        file := o.manifest("v1", "ConfigMap", "default", ns, binaryData=data), calendar, schedule
    )
    await start()
    await eventually(lambda: cluster.status(schedule, "outlook"), {"holiday": "Ausflug für alle"})

    assert await cluster.condition(calendar, "RanOut") is None

    await cluster.delete(file)
    await cluster.patch(calendar, metadata={"annotations": {"ebbtide.io/reconcile-at": "1"}})
    message = await eventually(lambda: cluster.condition(schedule, "Stalled", "message"))
    assert f"there is no ConfigMap default/{ns}" in message
    assert await cluster.status(schedule, "state") == "Down"


async def test_a_file_that_has_run_out_is_pointed_out(cluster, ns, start, admin_kubeconfig):
    old = {"inline": ics("DTSTART;VALUE=DATE:20190113")}
    await cluster.create(calendar := o.calendar(ns, country="DE", iCalendar=old))
    await cluster.create(o.schedule(namespaces=[ns], annotations={HOLIDAYS: ns}))
    await start()
    await eventually(lambda: cluster.condition(calendar, "RanOut"), "NoComingHolidays")
    assert await cluster.condition(calendar, "Ready", "status") == "True"
    shown = await ebbtide("status", KUBECONFIG=str(admin_kubeconfig))
    assert "NoComingHolidays: spec.iCalendar: has no holiday from today" in shown.out

    await cluster.patch(calendar, spec={"iCalendar": {"inline": ics("DTSTART:20990801")}})
    await eventually(lambda: cluster.condition(calendar, "RanOut"), None)


async def test_validate_names_each_bad_calendar_with_its_file(tmp_path):
    specs = {
        "a": {"iCalendar": {"inline": ics("SUMMARY:Off")}},
        "b": {"country": "XX"},
        "c": {"iCalendar": {"inline": ics("DTSTART:20190113")}},
        "d": {"dates": [{"from": "2019-01-13"}]},
        "e": {"country": "DE", "dates": [{"from": "2019-01-13"}]},
    }
    for name, spec in specs.items():
        (tmp_path / f"{name}.yaml").write_text(json.dumps(o.calendar(name, **spec)))
    said = (await ebbtide("validate", "-f", str(tmp_path))).err
    assert "a.yaml: HolidayCalendar a: spec.iCalendar: cannot be read" in said
    assert "b.yaml: HolidayCalendar b: spec.country" in said
    assert "c.yaml: HolidayCalendar c: spec.iCalendar: has no holiday from today" in said
    assert "d.yaml: HolidayCalendar d: spec.dates: has no holiday from today" in said
    assert "e.yaml" not in said


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({}, "give at least one of"),
        ({"subdivision": "BE", "dates": []}, "need a country"),
        ({"dates": [{"from": "2027-01-02", "to": "2027-01-01"}]}, "to must not be before from"),
        ({"dates": [{"from": "24.12.2027"}]}, "dates[0].from"),
        ({"iCalendar": {}}, "give exactly one of"),
    ],
)
async def test_mistakes_are_refused_at_apply_and_by_validate(cluster, spec, words):
    assert words in await cluster.try_create(o.calendar(**spec))
    result = await ebbtide("validate", "-f", "-", stdin=json.dumps(o.calendar(**spec)).encode())
    assert words in result.err


async def test_plan_escapes_the_letters_that_its_output_cannot_have():
    manifests = [
        o.calendar(dates=[{"from": "2099-06-16", "name": "Büro"}]),
        o.schedule(namespace="a", annotations={HOLIDAYS: "closed"}),
    ]
    arguments = "plan", "-f", "-", "--at", stamp("Mon 12:00")
    stdin = yaml.safe_dump_all(manifests).encode()
    assert (
        r"Holiday B\xfcro"
        in (await ebbtide(*arguments, stdin=stdin, command=EBBTIDE, PYTHONIOENCODING="ascii")).out
    )


async def test_plan_shows_holidays_overrides_and_stages():
    annotations = {HOLIDAYS: "closed", "ebbtide.io/lead-time": "20m"}
    manifests = [
        o.calendar(dates=[{"from": "2099-06-16", "name": "Outing"}]),
        o.schedule(namespace="a", annotations=annotations, fluxCD={}),
        o.override("a", "Up", stamp("Mon 23:00")),
        o.override("b", "Down", stamp("Fri 23:00")),
        *(o.postgres("a"), o.postgres("a", "always", sleep=None), o.deployment("a")),
        o.deployment("a", "cache", annotations={o.WAKE_ORDER: "-1"}),
    ]
    arguments, stdin = (
        ("plan", "-f", "-", "--at", stamp("Mon 12:00")),
        yaml.safe_dump_all(manifests).encode(),
    )
    week = json.loads((await ebbtide(*arguments, "-o", "json", stdin=stdin)).out)[0]
    assert (week["reason"], week["nextDownscaleTime"], week["nextUpscaleTime"]) == (
        "Override",
        stamp("Mon 23:00"),
        stamp("Wed 08:00"),
    )
    assert [each["name"] for each in week["exceptions"]] == ["late", "Outing"]
    assert week["stages"]["wake"] == [
        "Cloud databases, 20 min early: Postgres a/db",
        "Workloads of order -1: Deployment a/cache",
        "Workloads of order 0: Deployment a/web",
        "Flux",
    ]
    text = (await ebbtide(*arguments, stdin=stdin)).out
    assert "Holiday Outing: Tue 16 Jun 00:00 to Wed 17 Jun 00:00." in text
    assert "  4. Cloud databases, once the Pods are gone: Postgres a/db" in text
