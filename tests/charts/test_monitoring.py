"""The dashboards and alerts, on a real Prometheus that scrapes running operators.

Each dashboard has a scenario of its name. It makes something happen for every panel and for the
alerts of the same name, and says what the key panels must then show.
"""

import asyncio
import json
import math
import re
import socket
import subprocess
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pytest
import yaml

from ebbtide import __version__
from ebbtide.sandbox.processes import free_range
from tests.support import objects as o
from tests.support.addons.team import deployment
from tests.support.aws import objects as a
from tests.support.cluster import Refused
from tests.support.clusterstacks.releases import single_chart
from tests.support.clusterstacks.team import PROVIDER, TEMPLATE
from tests.support.clusterstacks.workloads import Team
from tests.support.ondemand import objects as n
from tests.support.ondemand.wakers import WakerProgram
from tests.support.openstack.wire import error
from tests.support.operator import Program
from tests.support.portal.portals import PUBLIC_URL, RunningPortal
from tests.support.servers.prometheus import Prometheus
from tests.support.servers.proxy import answer, writes
from tests.support.servers.receiver import Receiver
from tests.support.targets.legacy import OPT_IN, Legacy
from tests.support.waiting import eventually

pytestmark = pytest.mark.prometheus

CHART = Path(__file__).parents[2] / "charts/ebbtide"
DASHBOARDS = {path.stem: path for path in sorted(CHART.glob("dashboards/*.json"))}
ALERTS = {path.stem: path for path in sorted(CHART.glob("alerts/*.yaml"))}
CASES = Path(__file__).with_name("alerts.yaml")

SELECTOR = re.compile(r"\w+\{[^}]*\}")
PATIENCE = 180
#: The shard of each replica. The first release has a standby.
RELEASES = {"ebbtide": ["default", "default"], "ebbtide-blue": ["blue"]}
SHARDS = {shard for shards in RELEASES.values() for shard in shards}
BLUE = {"ebbtide.io/shard": "blue"}
PAUSED = {"ebbtide.io/paused": "true"}


@dataclass
class Between:
    low: float
    high: float = math.inf

    def __eq__(self, value):
        return self.low <= value <= self.high


@dataclass
class Expected:
    #: By title. A series is named by its labels' values, in the order of the labels' names.
    panels: dict
    #: Those whose condition holds in the release `ebbtide`, each with its namespace.
    alerts: set


def sized(workload, **requests):
    workload["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": requests}
    return workload


def in_blue(schedule):
    schedule["metadata"]["labels"] = BLUE
    return schedule


async def operator_scenario(cluster, proxy, cloud):
    shop, lab = await cluster.namespace(), await cluster.namespace()
    backwards = {"upscale": "0 8 * * fri-mon"}
    await cluster.create(
        o.schedule("fine", namespaces=[shop], **o.ALWAYS_UP),
        o.schedule("paused", namespaces=[shop], annotations=PAUSED),
        o.schedule("typo", namespaces=[shop], **backwards),
        in_blue(o.schedule("typo", namespace=lab, **backwards)),
    )
    panels = {
        "Replicas": {"": 3},
        "Leases with no leader": {"": 0},
        "Stalled objects": {"": 2},
        "Longest watch silence": {"": Between(-10, 300)},
        "Releases": {f"ebbtide default {__version__}": 2, f"ebbtide-blue blue {__version__}": 1},
        "Objects not Ready": {"LightsOutSchedule": 2, "LightsOutNamespaceSchedule": 1},
        "Reconciling or stalled": {
            "LightsOutSchedule paused Paused Stalled": 1,
            "LightsOutSchedule typo InvalidSpec Stalled": 1,
            f"LightsOutNamespaceSchedule typo {lab} InvalidSpec Stalled": 1,
        },
    }
    return Expected(panels, alerts={("EbbtideObjectStalled", None)})


async def schedules_scenario(cluster, proxy, cloud):
    shop, lab, stuck, idle, late, dependant = [await cluster.namespace() for _ in range(6)]
    preview, busy = await cluster.namespace(), await cluster.namespace()
    impatient = {"ebbtide.io/depends-on": stuck, "ebbtide.io/wake-timeout": "1s"}
    servers = o.manifest(
        "openstack.ebbtide.io/v1alpha1",
        "InstanceSet",
        shop,
        "pg",
        spec={"sleep": "Stop", "instanceConfig": []},
    )
    proxy.inject(answer(500), when=writes("deployments", namespace=stuck))
    night = {"grace": "0s", **o.ALWAYS_DOWN}
    await cluster.create(
        sized(o.deployment(shop, replicas=3), cpu="250m", memory="128Mi"),
        sized(o.stateful_set(shop, replicas=2), cpu="1", memory="1Gi"),
        o.cron_job(shop),
        sized(o.deployment(lab, replicas=1), cpu="500m", memory="64Mi"),
        sized(o.deployment(stuck, replicas=0, **o.slept_by_lightsout("day", 1)), cpu="4"),
        asleep := o.schedule("night", namespaces=[shop, late], **night),
        database := o.postgres(shop),
        servers,
        target := o.sleep_target(shop),
        in_blue(o.schedule("own", namespace=lab, **night)),
        o.schedule("day", namespaces=[stuck], **o.ALWAYS_UP),
        o.deployment(dependant, replicas=0, **o.slept_by_lightsout("app", 1)),
        o.schedule("app", namespaces=[dependant], annotations=impatient, **o.ALWAYS_UP),
        o.schedule("paused", namespaces=[idle], annotations=PAUSED),
        n.endpoint_slice("default", "waker", n.endpoint("192.0.2.1")),
        *(n.service(preview, name, annotations={n.EXPOSED: "true"}) for name in "ab"),
        o.policy("on-demand", namespaces=[preview], awake=[], wakeOnRequest={}),
        o.policy("busy", namespaces=[busy], awake=["Daily 00:00-24:00"], sleepWhenIdle={}),
        Receiver().secret("default", dev="json://127.0.0.1/never-used"),
        o.channel("dev"),
    )
    # The cloud areas do not run here, so the echoes are ours.
    echoes = (
        (servers, {"instances": [{"name": "a"}, {"name": "b"}]}),
        (target, {"asleep": 2, "savings": {"node": 3, "task": 4}}),
        (database, {}),
    )
    for each, status in echoes:
        power = await eventually(lambda e=each: cluster.mark(e, o.POWER), timeout=PATIENCE)
        await cluster.patch_status(each, power=power, **status)
    await eventually(lambda: cluster.condition(asleep, "Asleep"), "Asleep", timeout=PATIENCE)
    await cluster.create(o.override(late, "Up", "2200-01-01T00:00:00Z"))
    # The four schedules' next transitions are all on the next 29 February.
    due = await eventually(lambda: cluster.status(asleep, "nextUpscaleTime"), timeout=PATIENCE)
    left = datetime.fromisoformat(due).timestamp() - time.time()
    countdown, own = Between(left - 600, left + 600), f"{lab}/own"
    policies = "ClusterSleepPolicy/on-demand", "ClusterSleepPolicy/busy"
    empty = dict.fromkeys(["app", *policies], 0)
    panels = {
        "Workloads asleep": {"": 5},
        "CPU cores released": {"": 7.25},
        "Memory released": {"": 2496 * 2**20},
        "Due awake but not Ready": {"": 1},
        "State": {"night": 0, own: 0, "day": 1, "app": 1, policies[0]: 0, policies[1]: 1},
        "Next transition": dict.fromkeys(
            ["night upscale", f"{own} upscale", "day downscale", "app downscale"], countdown
        ),
        "Workloads asleep by schedule": {"night": 3, own: 1, "day": 1} | empty,
        "CPU requests released": {"night": 2.75, own: 0.5, "day": 4} | empty,
        "Memory requests released": {"night": 2432 * 2**20, own: 64 * 2**20, "day": 0} | empty,
        "CPU released by namespace": {shop: 2.75, lab: 0.5, stuck: 4},
        "Not Ready by namespace": {stuck: 1},
        "Cloud resources asleep": {"database": 1, "server": 2, "node": 3, "task": 4},
        **{
            f"{unit}-hours saved": {"": Between(1e-6, 10)}
            for unit in ("CPU", "GiB", "Server", "Database", "Node", "ECS task")
        },
        "Saved at your prices": {"": Between(1e-6, 100)},
        "How long the last waking took": {late: Between(0, 60)},
        "Pods stuck terminating": {"": 0},
        # A write that times out on a busy machine is a failure, even if it arrived.
        "Workloads scaled": {"downscale": Between(1, 4), "upscale": Between(0, 1)},
        "Ledgers that lack a change": {"": 0},
        "Notifications": {"Delivered": 0, "Failed": 0},
        "Awake on request": {"": 0},
        "Ready wakers": {"": 1},
        "EndpointSlices to the waker": {"": 1},
        "Free ports of the waker": {"": 0},
        "Namespaces watched for idleness": {"Measured": 0, "NoSeries": 0, "QueryFailed": 1},
        "Services that the waker does not cover": {f"{preview} NoFreePort": 1},
    }
    general = "EbbtideDependencyNotReady", "EbbtideWakerCannotCover", "EbbtideIdlenessBlind"
    general += ("EbbtideIdlenessInterrupted",)
    alerts = {("EbbtideNamespaceNotReady", stuck), *((name, None) for name in general)}
    return Expected(panels, alerts)


def orphan(target, **spec):
    """Return the record of a target that has gone, with one resource that is still asleep."""
    saved = {"type": "Server", "id": "a", "uid": "a", "stage": "Servers", "state": "Asleep"}
    spec |= {"namespace": target["metadata"]["namespace"], "target": target["metadata"]["name"]}
    return o.sleep_record(target) | {"spec": spec | {"resources": {"Server/a": saved}}}


def target_panels(namespace, type_):
    """Return what a target with one sleeping and one skipped resource shows beside an orphan."""
    return {
        "Resources matched": {"": 2},
        "Resources asleep": {"": 1},
        "Resources skipped": {"": 1},
        "Resources that fail to start": {"": 1},
        "Resources by state": {"Asleep": 1, "Skipped": 1},
        "Skipped, by target": {f"legacy {namespace} {type_}": 1},
        "Failing starts, by target": {f"gone {namespace} CannotReachCloud": 1},
    }


async def aws_scenario(cluster, proxy, cloud):
    shop = await cluster.namespace()
    for tags in {}, {"ebbtide:keep-awake": ""}:
        await Legacy(cloud, f"sandbox/{shop}").make("EC2Instance", tags=tags)
    await cluster.create(
        a.grant(shop, namespaces=[shop], kinds=[*a.KINDS, "AWSSleepTarget"]),
        o.sleep_target(shop, annotations={a.POWER: "asleep"}),
        orphan(o.sleep_target(shop, "gone"), location="another account"),
        queue := a.aws("SQSQueue", shop),
        database := a.aws("Postgres", shop, "db", sleep="Stop"),
        a.aws("S3Bucket", shop, "uploads", access=[{"principal": "absent", "level": "Read"}]),
    )
    outputs = await eventually(lambda: cluster.status(queue, "outputs"), timeout=PATIENCE)
    await cloud.sqs.set_queue_attributes(
        QueueUrl=outputs["QueueURL"], Attributes={"DelaySeconds": "9"}
    )
    outputs = await eventually(lambda: cluster.status(database, "outputs"), timeout=PATIENCE)
    members = [{"Name": "db-cluster-id", "Values": [outputs["ClusterIdentifier"]]}]
    (writer,) = (await cloud.rds.describe_db_instances(Filters=members))["DBInstances"]
    await cloud.rds.modify_db_instance(  # A parameter group takes effect at the next reboot.
        DBInstanceIdentifier=writer["DBInstanceIdentifier"],
        DBParameterGroupName=writer["DBParameterGroups"][0]["DBParameterGroupName"],
    )
    await cluster.patch(database, metadata={"annotations": {a.POWER: "asleep"}})
    await eventually(lambda: cluster.status(database, "power"), timeout=PATIENCE)
    await cluster.patch(database, spec={"backupRetentionDays": 9})
    panels = target_panels(shop, "EC2Instance") | {
        "Ready": {"": 3},
        "Not Ready": {"": 1},
        "Databases asleep": {"": 1},
        "Drifted": {"": 1},
        "Objects by kind": {"SQSQueue": 1, "Postgres": 1, "S3Bucket": 1, "AWSSleepTarget": 1},
        "Why not Ready": {f"S3Bucket uploads {shop} PRINCIPAL_NOT_FOUND": 0},
        "Update held back, reboot pending, or drifted": {
            f"Postgres db {shop} DatabaseNotAvailable": 1,
            f"Postgres db {shop} StaticParameterChanged": 1,
            f"SQSQueue main {shop} Drifted": 1,
        },
    }
    alerts = {(f"EbbtideAws{name}", shop) for name in ("ObjectNotReady", "Drifted", "StartFailing")}
    return Expected(panels, alerts)


async def openstack_scenario(cluster, proxy, project):
    shop = await cluster.namespace()
    project.wire.inject(error(503), when=lambda call: call.path == "/volumes/detail")

    def of(kind, name, annotations=None, **spec):
        return o.manifest(
            "openstack.ebbtide.io/v1alpha1", kind, shop, name, annotations=annotations, spec=spec
        )

    for metadata in {}, {"ebbtide:keep-awake": ""}:
        await project.boot("old", metadata=metadata | {OPT_IN: f"sandbox/{shop}"})
    await cluster.create(
        o.manifest(
            "v1",
            "Secret",
            shop,
            "openstack",
            stringData={"clouds.yaml": json.dumps(project.clouds)},
        ),
        of("InstanceSet", "none", {a.POWER: "asleep"}, instanceConfig=[], sleep="Stop"),
        of("Volume", "data", size=1),
        of("SecurityGroup", "web", tenantId="another"),
        of("OpenStackSleepTarget", "legacy", {a.POWER: "asleep"}, sleep="Stop"),
        orphan(of("OpenStackSleepTarget", "gone"), location="another project"),
    )
    panels = target_panels(shop, "Server") | {
        "Ready": {"": 2},
        "Not Ready": {"": 2},
        "Stalled": {"": 1},
        "InstanceSets asleep": {"": 1},
        "Why not Ready": {
            f"Volume data {shop} CloudUnavailable": 0,
            f"SecurityGroup web {shop} WrongProject": 0,
        },
    }
    alerts = {(f"EbbtideOpenStack{name}", shop) for name in ("ObjectNotReady", "StartFailing")}
    return Expected(panels, alerts | {("EbbtideOpenStackUnanswered", None)})


async def clusterstacks_scenario(cluster, proxy, team):
    team.publish("v1", addons=single_chart("v1", team.config("a", color="red")))
    absent = {"apiVersion": PROVIDER, "kind": TEMPLATE, "name": "absent"}
    await team.stack("v1", name="fine", wait=None)
    await team.stack("v2", name="late", wait=None)
    await team.stack("v3", name="typo", wait=None, noProvider=False, providerRef=absent)
    await team.add_cluster(kubernetes="v1.34.0")
    await team.becomes(team.addon)
    await team.remote.patch(team.there("a"), data={"color": "blue"})
    late = f"ClusterStackRelease openstack-demo-1-33-v2 {team.ns}"
    panels = {
        "Workload clusters that answer": {"": 1},
        "Workload clusters that do not": {"": 0},
        "Drifted": {"": 1},
        "Version does not fit the class": {"": 1},
        "Ready": {"": 3},
        "Not Ready": {"": 3},
        "Stalled": {"": 1},
        "Stacks with a usable release": {"": 2},  # `late` keeps the release of the Cluster too.
        "Objects by kind": {"ClusterStack": 3, "ClusterStackRelease": 2, "ClusterAddon": 1},
        "Why not Ready": {
            f"ClusterStack late {team.ns} ProcessOngoing": 0,
            f"ClusterStack typo {team.ns} ProviderTemplateNotFound": 0,
            f"{late} ReleaseAssetsNotDownloadedYet": 0,
        },
        "Download requests": {"DownloadError": Between(1)},
    }
    own = "ClusterStackObjectNotReady", "ClusterAddonsDrifted", "ClusterVersionMismatch"
    alerts = {("EbbtideDownloadsFailing", None), *((f"Ebbtide{each}", team.ns) for each in own)}
    return Expected(panels, alerts)


async def addons_scenario(cluster, proxy, team):
    await team.add_cluster()
    await team.helm_op("fine", wait=None)
    await team.helm_op("slow", helm={"values": {"extra": [deployment(held=True)]}}, wait=None)
    await team.helm_op("typo", serviceAccount="x", wait=None)
    panels = {
        "Objects": {"": 5},
        "Ready": {"": 2},
        "Not Ready": {"": 3},
        "Stalled": {"": 1},
        "Objects by kind": {"HelmOp": 3, "AddonRelease": 2},
    }
    return Expected(panels, alerts={("EbbtideAddonNotReady", team.ns)})


SCENARIOS = {
    "operator": operator_scenario,
    "schedules": schedules_scenario,
    "aws": aws_scenario,
    "openstack": openstack_scenario,
    "clusterstacks": clusterstacks_scenario,
    "addons": addons_scenario,
}


@pytest.fixture
async def team(cluster, ns, tmp_path, workload_sandbox, remote):
    """Its releases are those on disk: its source's port refuses every connection."""
    team = Team(cluster, ns, None, tmp_path / "releases", workload_sandbox, remote)
    with socket.socket() as source:
        source.bind(("127.0.0.1", 0))
        team.flags |= {
            "local": False,
            "source": "oci",
            "oci_repository": f"127.0.0.1:{source.getsockname()[1]}/stacks",
            "oci_plain_http": True,
            "clusterstacks_resync_period": "5s",
        }
        yield team
    await team.clean_up()


@pytest.fixture
async def prometheus(name, cluster, kubeconfig_of, account, team, addons, tmp_path):
    area = "schedules" if name == "operator" else name
    variables = account | {"EBBTIDE_AWS_DRIFT_PERIOD": "2s", "EBBTIDE_AWS_RESYNC_PERIOD": "2s"}
    for each in (each for each in (team, addons) if each.area == area):
        variables |= {f"EBBTIDE_{flag.upper()}": str(value) for flag, value in each.flags.items()}
    # Made first: this blocks the proxy, through which a leader has to renew its Lease.
    values = {"controllers": area, "cluster_addons": area == "clusterstacks"}
    values["on_demand"] = values["for_teams"] = has_waker = name == "schedules"
    kubeconfigs = {shard: kubeconfig_of(shard=shard, **values) for shard in SHARDS}
    of_waker = has_waker and kubeconfig_of(**values, server="waker")
    of_portal = has_waker and kubeconfig_of(**values, server="web")
    async with AsyncExitStack() as stack:
        stack.push_async_callback(delete_leases, cluster, area)
        jobs = {job: [] for job in RELEASES}
        on_demand = await add_waker(stack, of_waker, tmp_path, jobs["ebbtide"]) if has_waker else ()
        if of_portal:
            portal = RunningPortal.running(of_portal, public_url=PUBLIC_URL)
            jobs["ebbtide"].append((await stack.enter_async_context(portal)).address)
        for job, shards in RELEASES.items():
            for number, shard in enumerate(shards):
                log = tmp_path / f"{job}-{number}.log"
                flags = "--shard", shard, "--controllers", area, *on_demand * (job == "ebbtide")
                running = Program.running(kubeconfigs[shard], log, *flags, variables=variables)
                program = await stack.enter_async_context(running)
                await program.ready()
                jobs[job].append(program.address)
        yield await stack.enter_async_context(Prometheus.running(tmp_path, jobs, ALERTS.values()))


async def add_waker(stack, kubeconfig, directory, addresses):
    """Start a waker with one port, and return its operator's flags. No Prometheus answers that."""
    ports, silent = free_range(1), stack.enter_context(socket.socket())
    running = WakerProgram.running(kubeconfig, directory / "waker.log", f"--ports={ports}")
    waker = await stack.enter_async_context(running)
    await waker.ready()
    addresses.append(waker.address)
    silent.bind(("127.0.0.1", 0))
    idleness = f"--prometheus-url=http://127.0.0.1:{silent.getsockname()[1]}", "--idle-preset=istio"
    return "--waker-service=default/waker", f"--waker-ports={ports}", *idleness


async def delete_leases(cluster, area):
    """Or the next operator would have to wait for them to run out."""
    for shard in SHARDS:
        name = f"ebbtide-{area}-{shard}"
        with suppress(Refused):
            await cluster.delete(o.manifest("coordination.k8s.io/v1", "Lease", "default", name))


def rules_of(name):
    [group] = yaml.safe_load(ALERTS[name].read_text())["groups"]
    assert group["name"] == f"ebbtide-{name}"
    return group["rules"]


def queries_of(dashboard):
    panels = [panel for panel in dashboard["panels"] if panel["type"] != "row"]
    return [(panel["title"], target["expr"]) for panel in panels for target in panel["targets"]]


def filled(query, variables):
    return re.sub(r"\$(\w+)", lambda match: variables[match[1]], query)


async def choose_all(prometheus, dashboard):
    """What Grafana puts in for each variable that is set to All."""
    variables = {"__interval": "1h", "__rate_interval": "1h", "__range": "1h"}
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "textbox":
            variables[variable["name"]] = "2"
        if variable["type"] == "query":
            query = filled(variable["query"], variables)
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
            values = await eventually(
                lambda s=selector, name=label: prometheus.label_values(s, name), timeout=PATIENCE
            )
            variables[variable["name"]] = variable.get("allValue") or f"({'|'.join(values)})"
    return variables


async def shown(prometheus, query):
    return {
        " ".join(value for _, value in sorted(labels.items())): number
        for labels, number in await prometheus.query(query)
        if not math.isnan(number)
    }


@pytest.mark.parametrize("name", sorted({*DASHBOARDS, *ALERTS, *SCENARIOS}))
async def test_every_query_finds_what_happened(
    name, project, team, addons, prometheus, cluster, proxy, cloud
):
    world = {"openstack": project, "clusterstacks": team, "addons": addons}.get(name, cloud)
    expected = await SCENARIOS[name](cluster, proxy, world)
    dashboard = json.loads(DASHBOARDS[name].read_text())
    variables = await choose_all(prometheus, dashboard)
    panels = [(title, filled(query, variables)) for title, query in queries_of(dashboard)]
    assert expected.panels.keys() <= dict(panels).keys()
    # Each on its own too, because an `or` or an `unless` would hide a misspelt one.
    queries = [query for _, query in panels] + [rule["expr"] for rule in rules_of(name)]
    selectors = {selector for query in queries for selector in SELECTOR.findall(query)}
    raised = "|".join(rule["alert"] for rule in rules_of(name))

    async def faults():
        await asyncio.sleep(0.5)  # A round is dozens of queries, and the operators need CPU too.
        found = [f"no data: {query}" for query in selectors if not await shown(prometheus, query)]
        for title, query in panels:
            series = await shown(prometheus, query)
            if not series or series != expected.panels.get(title, series):
                found.append(f"{title}: {series}")
        active = await prometheus.query(f'ALERTS{{alertname=~"{raised}"}}')
        alerts = {(labels["alertname"], labels.get("namespace")) for labels, _ in active}
        return found if alerts == expected.alerts else [*found, f"alerts: {alerts}"]

    await eventually(faults, [], timeout=PATIENCE)


@pytest.mark.parametrize("name", DASHBOARDS)
def test_every_selector_of_a_panel_keeps_to_the_chosen_jobs(name):
    for title, query in queries_of(json.loads(DASHBOARDS[name].read_text())):
        selectors = SELECTOR.findall(query)
        assert selectors, title
        assert all('job=~"$job"' in selector for selector in selectors), title


@pytest.mark.parametrize("name", ALERTS)
def test_every_alert_has_the_matcher_that_the_chart_replaces_and_cases_for_both_ways(name):
    cases = {
        (check["alertname"], bool(check["exp_alerts"]))
        for test in yaml.safe_load(CASES.read_text())["tests"]
        for check in test["alert_rule_test"]
    }
    for rule in rules_of(name):
        selectors = SELECTOR.findall(rule["expr"])
        assert selectors, rule["alert"]
        assert all('job="ebbtide"' in selector for selector in selectors), rule["alert"]
        assert {(rule["alert"], True), (rule["alert"], False)} <= cases


def test_the_alerts_fire_when_they_should():
    command = ["promtool", "test", "rules", CASES]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
