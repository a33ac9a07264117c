"""The whole operator in this process: probes, metrics, and what happens when a part dies."""

import asyncio
import gc
import json
import subprocess
import sys

import pytest

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.schedules.controllers.watches import ScheduleWatches
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Object
from tests.support import objects as o
from tests.support.operator import Operator, write_kubeconfig
from tests.support.servers.proxy import answer, watches, writes
from tests.support.waiting import eventually


async def says(operator, path, text):
    status, body = await operator.probe(path)
    return status == 503 and text in body


async def test_a_missing_permission_shows_and_heals(cluster, ns, start, proxy, tmp_path):
    account, token = await cluster.service_account(ns)
    everything = {"apiGroups": ["*"], "resources": ["*"]}
    await cluster.grant(account, everything | {"verbs": ["get", "list", "patch", "create"]})
    kubeconfig = write_kubeconfig(tmp_path / "limited", proxy.url, {"token": token})
    operator = await start(kubeconfig=kubeconfig, wait=False)
    await eventually(lambda: says(operator, "/readyz", "deployments.apps is forbidden"))
    assert await operator.probe("/healthz") == (200, "ok\n")

    await cluster.grant(account, everything | {"verbs": ["watch"]})
    await operator.ready()


async def test_no_reconcile_runs_before_the_caches_have_synced(cluster, ns, start, proxy):
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    proxy.inject(answer(429, retry_after=1), when=lambda call: call.plural == "statefulsets")
    operator = await start(wait=False)
    await eventually(
        lambda: operator.probe("/readyz"), (503, "statefulsets.apps has not synced yet\n")
    )
    assert await operator.passes() == 0
    proxy.heal()
    await eventually(lambda: cluster.status(schedule, "state"), "Up")


async def test_a_missing_crd_is_explained_and_waited_for(start, proxy):
    proxy.hide("lightsoutschedules")
    operator = await start(wait=False)
    await eventually(lambda: says(operator, "/readyz", "ebbtide crds | kubectl apply"))
    proxy.heal()
    await operator.ready()


async def test_a_watch_that_is_stuck_fails_the_health_check(start, monkeypatch):
    async def wait_for_ever(self, since):
        await asyncio.Event().wait()

    monkeypatch.setattr("ebbtide.watchers.informer.STUCK_AFTER", 0)
    monkeypatch.setattr(Informer, "_watch", wait_for_ever)
    operator = await start(wait=False, watch_timeout="1s")
    await eventually(lambda: says(operator, "/healthz", "the watch of cronjobs.batch is dead"))


async def test_an_informer_that_dies_ends_the_process(kubeconfig, monkeypatch):
    async def explode(self, since):
        if self.resource.kind == "CronJob":
            raise RuntimeError("a bug")
        await asyncio.Event().wait()

    monkeypatch.setattr(Informer, "_watch", explode)
    with pytest.RaisesGroup(pytest.RaisesExc(RuntimeError), flatten_subgroups=True):
        await asyncio.wait_for(Operator(kubeconfig).task, 30)


async def test_an_object_that_breaks_a_watch_handler_stops_no_other(
    cluster, ns, start, monkeypatch
):
    def explode(self, old, new):
        raise RuntimeError("a bug")

    monkeypatch.setattr(ScheduleWatches, "_map_target", explode)
    operator = await start()
    await cluster.create(o.cron_job(ns))
    await eventually(lambda: operator.metric("controller_runtime_reconcile_errors_total"))
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    await eventually(lambda: cluster.status(schedule, "workloadStats"), {"cronjobsManaged": 1})


async def test_metrics_have_the_names_that_dashboards_expect(cluster, ns, start):
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    operator = await start(leader_elect=True, operator_namespace=await cluster.namespace())
    await eventually(lambda: cluster.status(schedule, "state"))

    ours, queue = {"controller": "schedules"}, {"controller": "schedules", "name": "schedules"}
    for name in "reconcile_total", "reconcile_time_seconds_count", "max_concurrent_reconciles":
        assert await operator.metric(f"controller_runtime_{name}", **ours) > 0
    for name in "reconcile_errors_total", "terminal_reconcile_errors_total", "active_workers":
        assert await operator.metric(f"controller_runtime_{name}", **ours) is not None
    for name in "adds_total", "queue_duration_seconds_count", "work_duration_seconds_count":
        assert await operator.metric(f"workqueue_{name}", **queue) > 0
    for name in "depth", "retries_total", "unfinished_work_seconds":
        assert await operator.metric(f"workqueue_{name}", **queue) is not None
    assert await operator.metric("rest_client_requests_total", code="200", method="PATCH") > 0
    assert await operator.metric("rest_client_request_duration_seconds_count", verb="GET") > 0
    assert await operator.metric("leader_election_master_status") == 1
    assert await operator.metric("ebbtide_python_allocated_blocks") > 0
    contact = "ebbtide_watch_last_contact_timestamp_seconds"
    assert await operator.metric(contact, resource="deployments.apps") > 0


@pytest.mark.slow
async def test_a_burst_of_events_costs_neither_the_lease_nor_the_probes(cluster, ns, start, proxy):
    template = await cluster.create(o.cron_job(ns))
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    operator = await start(leader_elect=True, operator_namespace=await cluster.namespace())
    await eventually(lambda: cluster.status(schedule, "state"))

    # Replayed by the proxy, as creating this many would take the real server a minute.
    def added(number):
        metadata = template["metadata"] | {"name": f"job-{number}", "uid": str(number)}
        return json.dumps({"type": "ADDED", "object": template | {"metadata": metadata}}) + "\n"

    burst = answer(200, text="".join(map(added, range(10_000))))
    proxy.inject(burst, when=watches("cronjobs"), times=1)
    proxy.cut_watches("cronjobs")
    renewals = len(proxy.seen(writes("leases")))

    async def managed():
        assert await operator.probe("/healthz") == (200, "ok\n")
        return await cluster.status(schedule, "workloadStats")

    await eventually(managed, {"cronjobsManaged": 10_001})
    await eventually(lambda: len(proxy.seen(writes("leases"))) > renewals)
    assert await operator.metric("leader_election_master_status") == 1


async def test_nothing_is_kept_of_what_was_deleted_or_of_other_kinds(cluster, ns, start, proxy):
    def kept():
        gc.collect()
        return [
            str(obj)
            for obj in gc.get_objects()
            if isinstance(obj, Object) and obj.key.namespace == ns
        ]

    async def series():
        return [s for s in await operator.samples() if ns in s.labels.get("schedule", "")]

    operator = await start()
    things = [o.cron_job(ns, f"job-{n}") for n in range(20)]
    await cluster.create(*things, schedule := o.schedule(namespace=ns, **o.ALWAYS_DOWN))
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    assert len(kept()) >= 21
    assert await series()

    for thing in *things, schedule:
        await cluster.delete(thing)
    await eventually(kept, [])
    await eventually(series, [])
    assert {"pods", "secrets", "configmaps"}.isdisjoint(call.plural for call in proxy.calls)


def test_of_an_area_that_is_off_only_its_declaration_is_imported():
    others = [f"ebbtide.reconcilers.{name}" for name in areas.NAMES if name != areas.DEFAULT]
    script = (
        "import sys; from ebbtide.controlplane.cli import app, run; run.read_all({}); "
        "import ebbtide.reconcilers.schedules.controllers.setup; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    declarations = {package + module for package in others for module in ("", ".area", ".settings")}
    declarations |= {f"ebbtide.reconcilers.openstack.commands{module}" for module in ("", ".app")}
    assert {n for n in loaded if n.startswith(("botocore", "openstack", *others))} == declarations
