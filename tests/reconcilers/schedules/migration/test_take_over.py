"""`ebbtide migrate` against the real API server, with what each tool leaves there at night."""

import json
import shlex

import pytest
import yaml

from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.schedules.old_tools import (
    GO,
    PY,
    RECORD,
    installed,
    record,
    settings,
    sleep_info,
)
from tests.support.servers.proxy import answer, before, writes
from tests.support.waiting import eventually

OFFICE = "Mon-Fri 08:00-20:00 UTC"


@pytest.fixture(scope="session")
def sleep_infos(sandbox):
    text = json.dumps(o.open_crd(sleep_info()))
    sandbox.kubectl("apply", "-f", "-", stdin=text)
    sandbox.kubectl("wait", "--for=condition=Established", "-f", "-", stdin=text)


@pytest.fixture
async def migrate(cluster, admin_kubeconfig):
    """Whatever policy the command creates is deleted with the test's own objects."""
    yield lambda tool, *more: ebbtide(
        "migrate", "--from", tool, *more, KUBECONFIG=str(admin_kubeconfig)
    )
    for kind in "SleepPolicy", "ClusterSleepPolicy":
        cluster.adopt(*await cluster.list(o.manifest("ebbtide.io/v1alpha1", kind, "", "")))


@pytest.fixture
async def left_by_kube_green(cluster, ns, sleep_infos):
    things = o.deployment(ns, replicas=0), o.cron_job(ns, suspend=True), o.deployment(ns, "vpn")
    vpn = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "vpn"}
    info = sleep_info(ns, suspendCronJobs=True, excludeRef=[vpn])
    saved = record(ns, Deployment={"web": {"replicas": 4}}, CronJob={"report": {"suspend": None}})
    await cluster.create(*things, info, saved)
    return *things, info


async def test_leaving_kube_green_at_night(
    cluster, ns, migrate, left_by_kube_green, start, set_clock, proxy
):
    web, report, vpn, info = left_by_kube_green
    home = await cluster.namespace()
    await cluster.create(tool := installed("kube-green", namespace=home, replicas=1))
    await eventually(lambda: cluster.list(o.pod(home)))
    printed, refused = await migrate("kube-green"), await migrate("kube-green", "--take-over")
    [policy] = yaml.safe_load_all(printed.out)
    assert (policy["spec"]["awake"], await cluster.try_create(policy)) == (
        ["Mon-Fri 08:00-20:00"],
        "",
    )
    assert "has left 2 objects asleep" in printed.err
    assert (refused.code, f"Pod {home}/kube-green" in refused.err) == (1, True)

    await cluster.patch(tool, spec={"replicas": 0})
    await eventually(lambda: cluster.list(o.pod(home)), [])
    held = {
        "holderIdentity": "x",
        "leaseDurationSeconds": 600,
        "renewTime": "2200-01-01T00:00:00.000000Z",
    }
    lease = o.manifest(
        "coordination.k8s.io/v1", "Lease", home, "2bd226ed.kube-green.com", spec=held
    )
    await cluster.create(lease)
    assert "was renewed" in (await migrate("kube-green", "--take-over")).err
    assert proxy.seen(writes()) == []

    await cluster.patch(lease, spec={"renewTime": "2020-01-01T00:00:00.000000Z"})
    set_clock("Mon 22:00")
    await start()
    done = await migrate("kube-green", "--take-over")
    assert (done.code, await cluster.get(info)) == (0, None), done.err
    await eventually(lambda: cluster.state(ns), "Asleep")
    assert [await cluster.replicas(each) for each in (web, vpn)] == [0, 3]
    set_clock("Tue 08:00")
    await eventually(lambda: cluster.replicas(web), 4)
    await eventually(lambda: cluster.spec(report, "suspend"), False)
    assert [
        c for c in proxy.seen(writes("deployments")) if c.name == "vpn" and "spec" in c.body
    ] == []


@pytest.mark.parametrize("point", range(5))
async def test_a_take_over_that_fails_at_any_write_loses_nothing_and_can_be_run_again(
    cluster, migrate, left_by_kube_green, proxy, point
):
    web, report, vpn, info = left_by_kube_green
    proxy.inject(answer(500), when=writes(), skip=point, times=1)
    assert (await migrate("kube-green", "--take-over")).code == 1
    assert await cluster.get(info), "the SleepInfo owns the counts"
    assert (await migrate("kube-green", "--take-over")).code == 0
    assert await cluster.mark(web, o.ORIGINAL_REPLICAS) == "4"
    assert await cluster.mark(report, o.ORIGINAL_SUSPEND) == "lightsout"
    assert (await cluster.marks(vpn), await cluster.get(info)) == (
        {"ebbtide.io/sleep": "false"},
        None,
    )


async def test_it_neither_overwrites_a_policy_nor_adopts_what_was_just_woken(
    cluster, ns, migrate, left_by_kube_green, proxy
):
    web = left_by_kube_green[0]
    await cluster.create(taken := o.policy("hours", namespace=ns))
    refused = await migrate("kube-green", "--take-over")
    assert (refused.code, "exists already" in refused.err, proxy.seen(writes())) == (1, True, [])
    await cluster.delete(taken)
    scale_up = before(lambda _: cluster.patch(web, spec={"replicas": 1}))
    proxy.inject(scale_up, when=lambda call: call.method == "PATCH" and call.name == "web", times=1)
    assert (await migrate("kube-green", "--take-over")).code == 0
    assert await cluster.marks(web) == {}


async def test_an_earlier_policy_is_named_and_the_sleep_info_stays(
    cluster, ns, migrate, left_by_kube_green, start, set_clock
):
    web, report, _, info = left_by_kube_green
    await cluster.create(o.policy("a-trial", namespace=ns))
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.state(ns), "Asleep")
    for flags in [], ["--take-over"], ["--take-over"]:
        done = await migrate("kube-green", *flags)
        assert (done.code, f"until you delete SleepPolicy {ns}/a-trial" in done.err) == (0, True)
    assert await cluster.get(info)
    set_clock("Tue 08:00")
    await eventually(lambda: cluster.replicas(web), 4)
    await eventually(lambda: cluster.spec(report, "suspend"), False)


@pytest.mark.parametrize(("tool", "is_operator_first"), [(PY, False), (GO, True)])
async def test_leaving_a_downscaler_at_night(
    cluster, ns, crds, migrate, start, set_clock, tool, is_operator_first
):
    is_go, home = tool == GO, await cluster.namespace()
    one = {"downscale_replicas" if is_go else "downtime_replicas": "1"}
    switched = {RECORD: "false" if is_go else "1"}
    agent, scaler = o.daemon_set(ns), o.scaled_object(ns, "worker", paused="0")
    key = "downscaler/match-none" if is_go else "kube-downscaler-non-existent"
    agent["spec"]["template"]["spec"]["nodeSelector"] = {key: "true", "disk": "ssd"}
    agent["metadata"]["annotations"] = switched
    scaler["metadata"]["annotations"][RECORD] = "-1"
    budget = o.budget(ns, 0)
    budget["metadata"]["annotations"] = {RECORD: "50%"}
    kinds = "deployments,cronjobs,daemonsets,scaledobjects"
    kinds += ",horizontalpodautoscalers,poddisruptionbudgets"
    await cluster.create(
        o.manifest("v1", "ConfigMap", home, "settings", data={"DEFAULT_UPTIME": OFFICE}),
        installed(
            tool,
            f"--include-resources={kinds}",
            "--namespace",
            ns,
            namespace=home,
            envFrom=[{"configMapRef": {"name": "settings"}}],
        ),
        web := o.deployment(ns, replicas=0, annotations={RECORD: "4"}),
        api := o.deployment(ns, "api", 1, **settings(original_replicas="5", **one)),
        hpa := o.hpa(ns, "api", **settings(original_replicas="2", **one)),
        vpn := o.deployment(ns, "vpn", **settings(exclude="true")),
        report := o.cron_job(ns, suspend=True, annotations=switched),
        o.deployment(ns, "worker", 0),
        agent,
        scaler,
        budget,
    )
    set_clock("Mon 22:00")
    if is_operator_first:
        # It takes what the downscaler has left for the state to wake with, and saves that.
        await cluster.patch(agent, metadata={"annotations": {o.SLEEP_REPLICAS: "0"}})
        await cluster.create(
            o.policy(
                "trial",
                namespaces=[ns],
                priority=-1,
                excludeLabels={"matchLabels": {"ebbtide.io/sleep": "false"}},
            )
        )
        await cluster.patch(vpn, metadata={"labels": {"ebbtide.io/sleep": "false"}})
        await start()
        await eventually(lambda: cluster.state(ns), "Asleep")
        assert await cluster.mark(api, o.ORIGINAL_REPLICAS) == "1"
        assert "trial" in await cluster.mark(agent, o.OWNER)
    done = await migrate(tool, "--take-over")
    assert (done.code, "adopted 5 sleeping objects and woke 2" in done.err) == (0, True), done.err
    assert (await cluster.spec(hpa, "minReplicas"), await cluster.spec(budget, "minAvailable")) == (
        2,
        "50%",
    )
    assert "created 0 objects" in (await migrate(tool, "--take-over")).err

    policy = o.policy("downscaler")
    if not is_operator_first:
        await start()
        await eventually(lambda: cluster.state(ns), "Asleep")
        assert [await cluster.replicas(each) for each in (web, api, vpn)] == [0, 2, 3]
    await eventually(lambda: cluster.condition(policy, "Ready"), "Ready")
    assert await cluster.condition(policy, "Unmigrated") is None
    set_clock("Tue 08:00")
    await eventually(lambda: cluster.replicas(web), 4)
    await eventually(lambda: cluster.spec(report, "suspend"), False)
    await eventually(lambda: cluster.marks(scaler), {})
    await eventually(lambda: cluster.marks(agent), {o.SLEEP_REPLICAS: "0"})
    await eventually(lambda: cluster.replicas(api), 5)
    assert (await cluster.spec(agent, "template"))["spec"]["nodeSelector"] == {"disk": "ssd"}
    for each in web, api, hpa, report, agent, scaler, budget:
        annotations = (await cluster.get(each))["metadata"].get("annotations", {})
        assert annotations.keys().isdisjoint([RECORD, o.PAUSED_REPLICAS])


async def test_the_commands_and_the_policies_that_it_prints_from_files_can_be_applied(
    cluster, ns, sandbox, migrate, tmp_path
):
    namespace = o.namespace(ns, **settings(uptime=OFFICE))
    await cluster.create(vpn := o.deployment(ns, "vpn", **settings(exclude="true")))
    file = tmp_path / "saved on Windows.yaml"
    file.write_text(yaml.safe_dump_all([namespace, vpn]), encoding="utf-16", newline="\r\n")
    printed = await migrate(PY, "-f", file)
    for line in printed.out.splitlines():
        if line.startswith("# kubectl"):
            sandbox.kubectl(*shlex.split(line)[2:])
    sandbox.kubectl("apply", "-f", "-", stdin=printed.out)
    assert await cluster.marks(vpn) == {"ebbtide.io/sleep": "false"}
    assert await cluster.spec(o.policy("downscaler", namespace=ns), "awake") == [
        "Mon-Fri 08:00-20:00"
    ]
    data = json.loads((await migrate(PY, "-f", file, "-o", "json")).out)
    assert data["workloads"] == [
        {
            "kind": "Deployment",
            "namespace": ns,
            "name": "vpn",
            "labels": {"ebbtide.io/sleep": "false"},
        }
    ]


@pytest.mark.parametrize(
    ("manifest", "flags", "said"),
    [
        (o.deployment("a"), ["--take-over"], "cannot be used with -f"),
        (o.deployment("a") | {"metadata": {}}, [], "metadata.name: is required"),
        (o.deployment("a") | {"metadata": {"generateName": "a-"}}, [], "has no name"),
        (installed(GO), [], "Use --from go-kube-downscaler"),
        (installed(PY, envFrom=[3]), [], "has a field of the wrong type"),
        (installed(PY, "--exclude-namespaces=("), [], "The regular expression '('"),
    ],
)
async def test_bad_input_says_why(manifest, flags, said):
    result = await ebbtide(
        "migrate", "--from", PY, "-f", "-", *flags, stdin=json.dumps(manifest).encode()
    )
    assert (result.code, said in result.err) == (1, True), result.err


@pytest.mark.parametrize(("field", "label"), [("excludeRef", "false"), ("includeRef", "true")])
async def test_a_workload_that_is_named_but_not_among_the_files_gets_a_warning(field, label):
    vpn = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "vpn"}
    text = json.dumps(sleep_info("a", **{field: [vpn]}))
    result = await ebbtide("migrate", "--from", "kube-green", "-f", "-", stdin=text.encode())
    assert "Deployment vpn, which was not found" in result.err
    assert f"ebbtide.io/sleep={label}." in result.err
