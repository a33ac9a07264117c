"""SleepOverrides, and the commands that make them."""

import re
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import objects as o
from tests.support.clock import stamp
from tests.support.commands import ebbtide
from tests.support.operator import write_kubeconfig
from tests.support.waiting import eventually


async def test_it_moves_one_namespace_and_expires_by_itself(cluster, ns, start, set_clock):
    other = await cluster.namespace()
    schedule = o.schedule(namespaces=[ns, other])
    override = o.override(ns, "Up", stamp("Mon 23:00"), since=stamp("Mon 22:00"))
    await cluster.create(web := o.deployment(ns), o.deployment(other), schedule, override)
    set_clock("Mon 21:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    await eventually(lambda: cluster.status(override, "phase"), "Pending")

    set_clock("Mon 22:00")
    await eventually(lambda: cluster.status(override, "phase"), "Active")
    await eventually(lambda: cluster.condition(override, "Ready"), "Ready")
    assert stamp("Mon 23:00") in await cluster.condition(override, "Ready", "message")
    assert [await cluster.replicas(o.deployment(name)) for name in (ns, other)] == [3, 0]
    await eventually(lambda: cluster.condition(schedule, "Overridden"), "SleepOverride")

    set_clock("Mon 23:00")
    await eventually(lambda: cluster.replicas(web), 0)
    await eventually(lambda: cluster.status(override, "phase"), "Expired")
    await eventually(lambda: cluster.condition(schedule, "Overridden"), None)


async def test_deleting_it_at_night_earns_no_grace(cluster, ns, start, set_clock):
    schedule, override = o.schedule(namespaces=[ns]), o.override(ns, "Up", stamp("Fri 00:00"))
    await cluster.create(web := o.deployment(ns), schedule, override)
    await cluster.patch(web, spec={"replicas": 4})
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    await cluster.delete(override)
    await eventually(lambda: cluster.replicas(web), 0)


async def test_the_administrator_caps_it(cluster, ns, start, set_clock):
    override = o.override(ns, "Down", stamp("Sun 00:00"), since=stamp("Mon 11:00"))
    await cluster.create(web := o.deployment(ns), o.schedule(namespaces=[ns]), override)
    await start(longest_override="2h")
    await eventually(lambda: cluster.condition(override, "Ready", "status"), "True")
    assert "the longest that the administrator" in await cluster.condition(
        override, "Ready", "message"
    )
    assert (await cluster.replicas(web), await cluster.status(override, "until")) == (
        0,
        stamp("Mon 13:00"),
    )
    set_clock("Mon 13:00")
    await eventually(lambda: cluster.replicas(web), 3)


@pytest.fixture
async def teammate(cluster, ns, proxy, tmp_path):
    """Runs a command with rights to one namespace's overrides, and to nothing else."""
    account, token = await cluster.service_account(ns)
    version = "rbac.authorization.k8s.io/v1"
    rule = {"apiGroups": ["ebbtide.io"], "resources": ["sleepoverrides"], "verbs": ["*"]}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "team"}
    subjects = [{"kind": "ServiceAccount", **account["metadata"]}]
    await cluster.create(
        o.manifest(version, "Role", ns, "team", rules=[rule]),
        o.manifest(version, "RoleBinding", ns, "team", subjects=subjects, roleRef=role),
    )
    kubeconfig = write_kubeconfig(tmp_path / "team", proxy.url, {"token": token})
    return lambda *arguments: ebbtide(*arguments, KUBECONFIG=str(kubeconfig))


async def test_a_team_wakes_and_sleeps_its_namespace_with_its_own_rights(
    cluster, ns, start, set_clock, teammate, admin_kubeconfig
):
    set_clock(None)
    # Behind the API server's, so that each override is pending at first.
    await start(clock=lambda: datetime.now(UTC) - timedelta(seconds=1))
    refused = await teammate("wake", ns, "--for", "2h", "--wait")
    assert (refused.code, "No valid schedule covers" in refused.err) == (1, True)

    schedule = o.schedule(namespaces=[ns], grace="0s", **o.ALWAYS_DOWN)
    await cluster.create(web := o.deployment(ns, held=True), schedule)
    # The first override has stayed, and now has an effect.
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "NotReady")
    late = await teammate("wake", ns, "--for", "2h", "--wait", "--timeout", "2s")
    assert (late.code, "stays in force" in late.err) == (1, True), late.out
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "NotReady")
    await eventually(lambda: cluster.sleep_status(ns))
    shown = await ebbtide("status", "-n", ns, KUBECONFIG=str(admin_kubeconfig))
    row, waiting = [
        " ".join(line.split()) for line in shown.out.splitlines() if line.startswith(ns)
    ]
    assert re.match(f"{ns} (Awake|Waking) override wake-", row)
    assert waiting == f"{ns}: Deployment {ns}/web: 0 of 3 replicas are ready."

    await cluster.patch(web, spec={"template": {"metadata": {"annotations": None}}})
    assert (await teammate("wake", ns, "--for", "2h", "--wait", "--reason", "demo")).code == 0
    assert await cluster.status(web, "readyReplicas") >= 3
    [override] = await cluster.list(o.override(ns, "", ""))
    length = datetime.fromisoformat(override["spec"]["until"]) - datetime.fromisoformat(
        override["metadata"]["creationTimestamp"]
    )
    assert timedelta(minutes=119) < length <= timedelta(hours=2)
    assert "(demo): The namespace is awake" in (await teammate("status", "-n", ns)).out

    assert (await teammate("sleep", ns, "--for", "1h", "--wait")).code == 0
    assert await cluster.replicas(web) == 0


@pytest.mark.parametrize(("flags", "code"), [([], 0), (["--wait", "--timeout", "1s"], 1)])
async def test_a_command_says_when_no_operator_answers(admin_kubeconfig, ns, flags, code):
    script = (
        "from datetime import timedelta; from ebbtide.controlplane.cli import app; "
        "from ebbtide.reconcilers.schedules.commands import override; "
        "override.FIRST_ANSWER_TIMEOUT = timedelta(seconds=0.1); app.main()"
    )
    words, impatient = ["wake", ns, "--for", "1h", *flags], [sys.executable, "-c", script]
    result = await ebbtide(*words, command=impatient, KUBECONFIG=str(admin_kubeconfig))
    assert (result.code, result.err.count("No operator has answered yet")) == (code, 1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a", "--for", "2w"], "--for: '2w' is not a duration: write it like 90m, 2h or 1d12h"),
        (["a", "--until", "25:00"], "--until: '25:00' is not a time"),
        (["a", "--until", "2099-01-01"], "is not a time"),
        (["a", "--until", "2020-01-01 10:00"], "--until: Wed 01 Jan 2020 10:00 UTC has passed"),
        (["a"], "Give exactly one of"),
        (["a", "--for", "1h", "--cancel"], "Give exactly one of"),
        (["--for", "1h"], "Name the namespaces"),
        (["-l", "", "--for", "1h"], "Name the namespaces"),
        (["a", "-l", "a=b", "--for", "1h"], "Name the namespaces"),
        (["-l", "team=nobody", "--for", "1h"], "No namespace has the labels team=nobody"),
        (["default", "--extend", "1h"], "default is not awake with a planned end"),
        (["-n", "nowhere", "--cancel"], "There is no namespace nowhere"),
        (["a", "--for", "0s"], "--for: must be at least 1s"),
        (["A/b", "--for", "1h"], "is not a namespace name"),
        (["nowhere", "--for", "1h"], "There is no namespace nowhere"),
    ],
)
async def test_a_bad_command_says_why(admin_kubeconfig, arguments, words):
    result = await ebbtide("wake", *arguments, KUBECONFIG=str(admin_kubeconfig))
    assert (result.code, words in result.err) == (1, True), result.err


async def test_one_that_ends_before_it_begins_is_refused_at_apply(cluster, ns):
    backwards = o.override(ns, "Up", stamp("Mon 10:00"), since="2099-06-15T09:00:00-02:00")
    assert "until must be after from" in await cluster.try_create(backwards)
