"""The commands other than `run` and `sandbox`, as real processes."""

import json
from importlib.metadata import version
from pathlib import Path

import pytest

from ebbtide.reconcilers import areas
from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.servers.proxy import answer, before, writes
from tests.support.waiting import eventually

EXAMPLE = Path(__file__).parents[2] / "examples" / "schedules.yaml"


async def test_version():
    assert (await ebbtide("--version")).out == f"ebbtide {version('ebbtide')}\n"


async def test_no_summary_is_cut_short():
    assert "...\n" not in (await ebbtide("--help")).out.partition("Commands:")[2]


async def test_the_help_of_run_names_the_areas_and_the_settings_without_a_flag():
    text = (await ebbtide("run", "--help")).out
    assert ", ".join(areas.NAMES) in " ".join(text.split())
    assert "GIT_ACCESS_TOKEN" in text


async def test_validate_reports_every_file():
    good = await ebbtide("validate", "-f", EXAMPLE.parent)
    assert (good.code, good.out) == (0, "41 objects valid; 12 of other kinds not checked.\n")

    manifest = json.dumps(o.schedule(namespaces=["a"], timezone="Berlin")).encode()
    bad = await ebbtide("validate", "-f", "missing.yaml", "-f", "-", stdin=manifest)
    assert bad.code == 1
    assert bad.err.startswith("missing.yaml: cannot be read")
    assert "LightsOutSchedule office: spec.timezone: 'Berlin' is not a time zone" in bad.err


async def test_plan_as_json():
    result = await ebbtide("plan", "-f", EXAMPLE, "--at", "2026-10-23T20:00+02:00", "-o", "json")
    fields = "name", "state", "nextUpscaleTime", "nextDownscaleTime"
    assert [[plan[field] for field in fields] for plan in json.loads(result.out)] == [
        ["office-hours", "Down", "2026-10-26T06:00:00Z", "2026-10-26T18:00:00Z"],
        ["late-shift", "Up", "2026-10-26T11:00:00Z", "2026-10-23T21:30:00Z"],
    ]


async def test_plan_draws_the_week_by_the_local_clock():
    schedule = o.schedule(namespaces=["a"], upscale="15 6 * * 1-5", timezone="Europe/Berlin")
    arguments = "plan", "-f", "-", "--at", "2026-03-27T12:00:00Z"
    result = await ebbtide(*arguments, stdin=json.dumps(schedule).encode(), PYTHONUTF8="1")
    lines = result.out.splitlines()
    assert lines[2:6] == [
        "Fri 27 Mar  ············▒███████████████████████████········",
        "Sat 28 Mar  ················································",
        "Sun 29 Mar  ····  ··········································",
        "Mon 30 Mar  ············▒███████████████████████████········",
    ]
    assert "Asleep for 98.25 of the next 168 hours (58%)." in lines


async def test_plan_does_not_guess_a_time_zone():
    result = await ebbtide("plan", "-f", EXAMPLE, "--at", "2026-10-23T20:00")
    assert result.code == 1
    assert "is not an instant with its offset" in result.err


@pytest.fixture
def command(admin_kubeconfig):
    return lambda *arguments: ebbtide(*arguments, KUBECONFIG=str(admin_kubeconfig))


async def test_status_shows_what_needs_attention(cluster, ns, start, set_clock, command):
    set_clock(None)
    other = await cluster.namespace()
    night = o.schedule("night", namespaces=[ns], **o.ALWAYS_DOWN)
    day = o.schedule("day", namespace=other, **o.ALWAYS_UP)
    await cluster.create(o.deployment(ns), o.deployment(other, held=True), night, day)
    assert "Is the operator running?" in (await command("status")).out

    # Operators that earlier tests have killed still seem to hold their Leases.
    leases = o.manifest("coordination.k8s.io/v1", "Lease", "", "")
    for left_over in await cluster.list(
        leases, fieldSelector="metadata.name=ebbtide-schedules-default"
    ):
        await cluster.delete(leases | left_over)
    operator = await start(leader_elect=True, operator_namespace=await cluster.namespace())
    await eventually(lambda: cluster.condition(night, "Asleep", "status"), "True")
    await eventually(lambda: cluster.condition(day, "WorkloadsReady"), "NotReady")
    for name in ns, other:
        await eventually(lambda name=name: cluster.get(o.sleep_status(name)))
    schedules, namespaces, notes = (await command("status")).out.split("\n\n")
    (_, first, second), (note, warning) = schedules.splitlines(), notes.splitlines()
    rows = {line.split()[0]: line.split()[1:] for line in namespaces.splitlines()}
    assert rows[ns][:4] == ["Asleep", "schedule", "night", "wakes"]
    assert rows[other][:4] == ["Awake", "schedule", "day", "sleeps"]
    assert first.split()[:5] == ["night", "Down", "True", "1/1", "wakes"]
    assert second.split()[:5] == [f"{other}/day", "Up", "True", "0/1", "sleeps"]
    assert warning.startswith("night: spec.upscale: never wakes anything")
    assert f"Deployment {other}/web: 0 of 3 replicas are ready" in note
    assert "day" not in (await command("status", "-n", ns)).out

    await cluster.patch(night, spec={"namespaces": [ns, "shpo"]})
    await eventually(lambda: cluster.status(night, "observedGeneration"), 2)
    await operator.stop()
    output = (await command("status")).out
    assert "night: No such namespace: shpo." in output
    assert "No operator holds the Lease" in output


async def test_status_names_a_broken_calendar_and_an_empty_schedule(cluster, ns, start, command):
    calendar = o.calendar(ns, iCalendar={"configMapKeyRef": {"name": ns, "key": "a.ics"}})
    await cluster.create(calendar, schedule := o.schedule("empty", namespaces=[ns]))
    await start()
    await eventually(lambda: cluster.condition(calendar, "Ready", "status"), "False")
    await eventually(lambda: cluster.condition(schedule, "Ready", "status"), "True")
    output = (await command("status")).out
    assert "empty: It covers no workload." in output
    assert f"there is no ConfigMap default/{ns}" in output


async def test_status_without_the_crds_says_how_to_install_them(proxy, command):
    proxy.inject(answer(404, text="404 page not found"), when=lambda c: "lightsout" in c.path)
    result = await command("status")
    assert result.code == 1
    assert "ebbtide crds | kubectl apply" in result.err


async def test_restore_wakes_one_namespace_or_all(cluster, ns, start, set_clock, command, proxy):
    other, tools = await cluster.namespace(), await cluster.namespace("tools")
    from_flux = {
        "kustomize.toolkit.fluxcd.io/name": "apps",
        "kustomize.toolkit.fluxcd.io/namespace": tools,
    }
    here = [o.deployment(ns, labels=from_flux), o.hpa(ns), o.cron_job(ns)]
    here += [o.kustomization(tools, "apps", suspend=False), o.application(tools, "app", ns)]
    there = [o.stateful_set(other), o.helm_release(other, "app", suspend=False)]
    specs = [(await cluster.create(thing))["spec"] for thing in here + there]
    schedule = o.schedule(namespaces=[ns, other], fluxCD={}, argoCD={"namespace": tools})
    await cluster.create(schedule)
    set_clock("Mon 22:00")
    operator = await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    await operator.stop()

    touch = before(lambda _: cluster.patch(here[0], metadata={"labels": {"touched": "yes"}}))
    proxy.inject(touch, when=writes("deployments"), times=1)
    assert (await command("restore", "--namespace", ns)).code == 0
    assert [bool(await cluster.marks(thing)) for thing in here + there] == [False] * 5 + [True] * 2
    assert (await command("restore")).out == "Restored 1 StatefulSet, 1 HelmRelease.\n"
    assert [(await cluster.get(thing))["spec"] for thing in here + there] == specs


async def test_restore_lists_what_it_could_not_wake(cluster, ns, command):
    marks = o.slept_by_lightsout("long-gone", 2)
    await cluster.create(*(o.deployment(ns, name, 0, **marks) for name in ("api", "web")))
    async with cluster.denying_updates(o.deployment(ns, "api")):
        result = await command("restore", "-n", ns)
    assert result.code == 1
    assert f"Cannot wake Deployment {ns}/api" in result.err
    assert await cluster.replicas(o.deployment(ns, "web")) == 2
    assert await cluster.mark(o.deployment(ns, "api"), o.ORIGINAL_REPLICAS) == "2"


@pytest.mark.parametrize(
    ("name", "error"), [("", "not a namespace name"), ("typo", "no namespace typo")]
)
async def test_restore_refuses_a_namespace_that_cannot_be_meant(command, name, error):
    result = await command("restore", "--namespace", name)
    assert result.code == 1
    assert error in result.err
