"""The commands as a team and a platform engineer use them from day to day."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tests.support import objects as o
from tests.support.clock import stamp
from tests.support.commands import ebbtide
from tests.support.operator import write_kubeconfig
from tests.support.waiting import eventually

CHART = Path(__file__).parents[4] / "charts" / "ebbtide"
RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def admin(admin_kubeconfig):
    return lambda *words, **more: ebbtide(*words, KUBECONFIG=str(admin_kubeconfig), **more)


@pytest.fixture
async def editor(cluster, ns, proxy, tmp_path):
    """Makes a user with just what the chart adds to the role `edit`, in one namespace."""
    roles = yaml.safe_load((CHART / "areas/schedules/roles.yaml").read_text())
    await cluster.create(
        o.manifest(f"{RBAC}/v1", "Role", ns, "edit", rules=roles["view"] + roles["edit"])
    )

    async def editor(name):
        account, token = await cluster.service_account(ns, name)
        subjects = [{"kind": "ServiceAccount", **account["metadata"]}]
        role = {"apiGroup": RBAC, "kind": "Role", "name": "edit"}
        await cluster.create(
            o.manifest(f"{RBAC}/v1", "RoleBinding", ns, name, subjects=subjects, roleRef=role)
        )
        kubeconfig = write_kubeconfig(tmp_path / name, proxy.url, {"token": token})
        return lambda *words, **more: ebbtide(*words, KUBECONFIG=str(kubeconfig), **more)

    return editor


async def test_a_team_sees_its_own_state(cluster, ns, start, set_clock, editor, admin):
    team, name = await editor("team"), "a-policy-with-a-name-that-is-long-enough-to-be-cut-in-two"
    left = o.deployment(ns, "left", 0, annotations={"downscaler/original-replicas": "2"})
    await cluster.create(o.deployment(ns), left, o.policy(name, namespaces=[ns]))
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.state(ns), "Asleep")

    shown = await team("status", "-n", ns, COLUMNS="80", TZ="Europe/Berlin")
    heading, row, _, remark = shown.out.splitlines()
    assert (shown.code, shown.err, heading.split()) == (
        0,
        "",
        ["NAMESPACE", "STATE", "WHY", "NEXT"],
    )
    assert " ".join(row.split()) == f"{ns} Asleep policy {name} wakes Tue 16 Jun 2099 10:00 CEST"
    assert f"Deployment {ns}/left was put to sleep by a downscaler" in remark
    [entry] = json.loads((await team("status", "-n", ns, "-o", "json")).out)["namespaces"]
    assert (entry["namespace"], entry["state"], entry["policy"], entry["nextChange"]) == (
        ns,
        "Asleep",
        {"kind": "ClusterSleepPolicy", "name": name},
        {"state": "Awake", "time": stamp("Tue 08:00")},
    )
    assert ns in (await team("history", ns)).out
    assert "use -n NAMESPACE" in (await team("status")).err
    [schedule] = json.loads((await admin("status", "-o", "json")).out)["schedules"]
    assert (schedule["name"], schedule["workloadsAsleep"], schedule["ready"]) == (name, 1, True)

    for words in ("status", "-n", "nope"), ("history", "nope"):
        missing = await admin(*words)
        assert (missing.code, missing.err) == (
            1,
            "There is no namespace nope. Check its spelling.\n",
        )
        assert (await team(*words)).code == 1


async def test_a_command_replaces_only_its_users_own_override(
    cluster, ns, start, set_clock, editor
):
    set_clock(None)
    first, second = await editor("first"), await editor("second")
    await cluster.create(o.deployment(ns), o.policy(namespace=ns, awake=[]))
    await start()

    async def hours():
        found = {}
        for each in await cluster.list(o.override(ns, "", "")):
            length = datetime.fromisoformat(each["spec"]["until"]) - datetime.now(UTC)
            user = each["metadata"]["annotations"]["ebbtide.io/created-by"].rpartition(":")[2]
            found.setdefault(user, []).append(round(length / timedelta(hours=1)))
        return found

    assert (await first("wake", ns, "--for", "6h", "--reason", "a release")).code == 0
    said = await second("wake", "-n", ns, "--for", "5m", "--wait")
    assert (
        said.code,
        f":{ns}:first also has an override" in said.out,
        "(a release)" in said.out,
    ) == (
        0,
        True,
        True,
    )
    assert "Replaced your SleepOverride" in (await second("wake", ns, "--for", "1d2h")).out
    assert await hours() == {"first": [6], "second": [26]}
    assert "Cancelled your SleepOverride" in (await second("wake", ns, "--cancel")).out
    assert "You have no override" in (await second("sleep", ns, "--cancel")).out
    assert await hours() == {"first": [6]}
    assert "(a release)" in (await first("wake", ns, "--extend", "1h")).out
    [extended] = await cluster.list(o.override(ns, "", ""))
    assert extended["spec"]["reason"] == "a release"
    woke, *_ = (await cluster.sleep_status(ns))["history"]
    assert (woke["cause"]["user"].endswith(":first"), woke["cause"]["note"]) == (True, "a release")


async def test_working_late(cluster, start, set_clock, admin):
    set_clock(None)
    names = [await cluster.namespace(shift="late") for _ in range(2)]
    evening = (datetime.now(UTC) + timedelta(hours=3)).replace(second=0, microsecond=0)
    window = f"Daily {evening - timedelta(hours=9):%H:%M}-{evening:%H:%M}"
    await cluster.create(o.policy(namespaces=names, awake=[window]))
    await start()

    async def bedtimes():
        found = [(await cluster.sleep_status(name)).get("nextChange") for name in names]
        return [each and datetime.fromisoformat(each["time"]) - evening for each in found]

    hour = timedelta(hours=1)
    await eventually(bedtimes, [0 * hour] * 2)
    assert "changes nothing" in (early := await admin("wake", names[0], "--for", "1h")).out
    assert f"{evening:%H:%M} UTC, although this override ends" in early.out
    assert (await admin("wake", "-l", "shift=late", "--extend", "1h", "--wait")).code == 0
    await eventually(bedtimes, [hour] * 2)
    in_kolkata = f"{evening + 2 * hour + timedelta(hours=5.5):%H:%M}"
    said = await admin("wake", names[1], "--until", in_kolkata, TZ="Asia/Kolkata")
    assert ("The namespace is awake until" in said.out, said.out.count(f"{in_kolkata} IST")) == (
        True,
        2,
    )
    await eventually(bedtimes, [hour, 2 * hour])

    partly = await admin("sleep", "nope", names[0], "--for", "1h")
    assert (partly.code, partly.err) == (1, "There is no namespace nope. Check its spelling.\n")
    await eventually(lambda: cluster.state(names[0]), "Asleep")


async def test_a_commands_override_is_deleted_a_week_after_it_ended(cluster, ns, start, set_clock):
    ended = "2099-06-09T00:00:00Z"
    written, made = (o.override(ns, "Up", ended, name=name) for name in ("written", "made"))
    made["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "ebbtide-cli"}
    await cluster.create(written, made)
    await start()
    await eventually(lambda: cluster.status(made, "phase"), "Expired")
    set_clock("Tue 00:00")
    await eventually(lambda: cluster.get(made), None)
    assert await cluster.status(written, "phase") == "Expired"


def offline(command, *manifests, flags=()):
    text = "\n---\n".join(map(json.dumps, manifests)).encode()
    return ebbtide(command, "-f", "-", *flags, stdin=text)


async def planned(*manifests):
    result = await offline("plan", *manifests, flags=["-o", "json", "--at", stamp("Mon 12:00")])
    return json.loads(result.out)


async def test_a_policy_has_the_plan_of_the_schedule_that_it_replaces():
    workloads = [o.deployment("a", f"web-{n}") for n in range(12)]
    others = o.deployment("a", "idle", 0), o.cron_job("a", suspend=True), o.postgres("a")
    ours, _ = await planned(o.policy(namespaces=["a"]), *workloads, *others)
    theirs, _ = await planned(o.schedule(namespaces=["a"]), *workloads, *others)
    assert ours == theirs | {"kind": "ClusterSleepPolicy"}
    assert ours["stages"]["wake"][1].endswith("and 4 more")
    assert [(each["stage"], each["objects"]) for each in ours["stageDetails"]["wake"]] == [
        ("Databases", [{"kind": "Postgres", "namespace": "a", "name": "db"}]),
        ("Workloads", [{"kind": "Deployment", **each["metadata"]} for each in workloads]),
    ]


async def test_the_plan_of_a_shared_service_follows_its_dependants():
    team = o.policy(
        "team", namespaceSelector={"matchLabels": {"a": "b"}}, dependsOn=["p"], leadTime="1h"
    )
    shared, unused = (o.policy(name, namespaces=[name], awake=[]) for name in "pq")
    _, needed, idle = await planned(team, shared, unused)
    fields = "state", "reason", "nextUpscaleTime", "nextDownscaleTime"
    assert [needed[f] for f in fields] == [
        "Up",
        "Dependant",
        stamp("Tue 07:00"),
        stamp("Mon 20:00"),
    ]
    assert [idle[f] for f in fields] == ["Down", "Schedule", None, None]


SELECTING = {"namespaceSelector": {"matchLabels": {"env": "dev"}}}


@pytest.mark.parametrize("command", ["validate", "plan"])
@pytest.mark.parametrize(
    ("manifests", "said"),
    [
        (
            [o.policy("x", **SELECTING), o.policy("y", priority=1, **SELECTING)],
            "ClusterSleepPolicy y governs a, and not ClusterSleepPolicy x, because it has a higher",
        ),
        (
            [o.policy("x", **SELECTING), o.schedule("y", namespace="a")],
            "because it is in the namespace",
        ),
        ([o.policy("x", **SELECTING), o.policy("y", **SELECTING)], "overlap in a, where the older"),
        ([o.schedule("x", **SELECTING), o.schedule("y", **SELECTING)], "overlap in a. A workload"),
        ([o.policy(namespace="b", dependsOn=["a"])], "ebbtide.io/shared=true"),
        ([o.policy(namespaces=["a", "b"], dependsOn=["a", "b"])], "depend on each other: a, b"),
        ([o.schedule(namespace="a", upscale="8 0 * * 1-5")], "fires at 00:08 and not at 08:00"),
        (
            [o.schedule(namespace="a", upscale="0 20 * * 1-5", downscale="0 8 * * 1-5")],
            "upscale and downscale may be swapped",
        ),
        ([o.policy(namespace="a", awake=["Mon-Fri 19:00-08:00"])], "two times may be swapped"),
        ([o.schedule(namespace="a", timezone="EST")], "you may mean America/New_York"),
        ([o.policy(namespace="a", timezone="Etc/GMT+5")], "means UTC-5"),
        (
            [o.policy(namespace="a"), o.calendar(country="DE", workingDays=["Chrismas"])],
            "no holiday is called 'Chrismas'",
        ),
    ],
)
async def test_what_is_valid_but_may_not_be_meant_gets_a_remark(command, manifests, said):
    result = await offline(command, o.namespace("a", labels={"env": "dev"}), *manifests)
    assert (result.code, said in result.err) == (0, True), result.err


@pytest.mark.parametrize(
    ("manifest", "said"),
    [
        (o.calendar(country="India"), "must be an ISO 3166-1 code, like IN for India"),
        (o.calendar(country="IN", workingDays=["2027-02-30"]), "must be a date like 2027-02-12"),
        (o.calendar(country="IN", workingDays=["12.02.2027"]), "must be a date like 2027-02-12"),
        (o.policy(namespace="default", awake=["Mon-Fri 8-19"]), "like Mon-Fri 08:00-19:00"),
        (o.policy(namespace="default", awake=["Sat"]), "must be days and hours"),
        (o.policy(namespace="default", awake=["Mon 24:00-08:00"]), "must be days and hours"),
        (
            o.policy(namespace="default", awake=["Mon 08:00-08:00"]),
            "write 00:00-24:00 for a whole day",
        ),
        (o.policy(namespace="default", awake=None), "spec.awake"),
        (o.policy(namespace="default", leadTime="1d"), "like 30s, 15m or 1h30m"),
        (o.policy(namespace="default", dependsOn=["Platform"]), "namespace name"),
        (o.policy(namespace="default", missedJobs="skip"), "spec.missedJobs"),
        (o.policy(namespace="default", timezone="Berlin"), "Europe/Berlin"),
        (o.policy("x" * 64, namespace="default"), "at most 63 characters"),
        (o.policy(), "give a namespaceSelector"),
    ],
)
async def test_a_mistake_is_refused_in_words_by_the_server_and_offline(cluster, manifest, said):
    result = await offline("validate", manifest)
    assert (result.code, said in result.err) == (1, True), result.err
    assert said in await cluster.try_create(manifest)
