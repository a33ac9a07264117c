"""A team acts out a random story in a storm of faults, and another the same story in peace."""

import base64
import json
from itertools import islice
from random import Random

import pytest

from tests.support.aws import wire as aws
from tests.support.chaos import first_lists, story
from tests.support.chaos.bystanders import Bystanders
from tests.support.chaos.faults import DECISIVE, WATCHED, Storm
from tests.support.chaos.installation import Installation
from tests.support.chaos.listener import Listener
from tests.support.chaos.sentinels import Sentinels
from tests.support.chaos.survey import survey
from tests.support.chaos.team import PATIENCE
from tests.support.chaos.visitor import Visitor
from tests.support.openstack import wire as openstack
from tests.support.servers import proxy as kube
from tests.support.servers import sandboxes
from tests.support.servers.receiver import PASSWORD
from tests.support.waiting import eventually

pytestmark = pytest.mark.chaos

FAULTS_TO_A_STEP = 2
#: A story that needs more steps than this for each fault has faults that strike nothing.
MOST_STEPS_TO_A_FAULT = 3
REPORTS = "events", "sleepstatuses", "sleepledgers"
#: These controllers look again by themselves. Each area that has any is among them.
RESYNCING = (
    *("aws-postgreses", "openstack-instancesets", "aws-awssleeptargets"),
    *("clusterstacks-openstacknodeimagereleases", "clusterstacks-clusteraddons"),
    "addons-addonreleases",
)


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", metafunc.config.getoption("--seeds"))


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    """Chaos restarts its API server, so it does not use the one that other tests share."""
    with sandboxes.with_other_projects_crds(tmp_path_factory.mktemp("chaos")) as sandbox:
        yield sandbox


@pytest.fixture
async def installation(sandbox, account, cloud, openstack, workload_sandbox, tmp_path):
    servers = sandbox, account, openstack, workload_sandbox
    async with Installation.running(*servers, tmp_path) as installation:
        yield installation


async def test_a_storm_changes_nothing_in_the_end(installation, seed, request, capsys):
    stormy, calm = teams = await installation.team(), await installation.team()
    bystanders = [Bystanders(team, installation) for team in teams]
    for each in bystanders:
        await each.arrive()
    await eventually(lambda: volume_states(teams), {"available"}, timeout=PATIENCE)
    untouched = [await each.look() for each in bystanders]
    sentinels = Sentinels(installation)
    await sentinels.arrive()
    visitor = Visitor(installation)
    await visitor.arrive()
    listener = Listener(installation)
    await listener.arrive()

    await stormy.move_in(installation.workload_kubeconfig)
    faults = request.config.getoption("--faults")
    async with visitor.visiting(), listener.listening():
        steps, struck = await weather(installation, stormy, sentinels, Random(seed), faults)
    with capsys.disabled():
        print(f"\nSeed {seed}: {len(steps)} steps, {struck.total()} faults: {dict(struck)}")
        print(f"The sentinel was woken {sentinels.mornings} times")
        print(f"The visitor woke its namespace {visitor.wakes} times")
        warnings = listener.warnings
        print(f"The listener got {len(warnings)} warnings in {warnings.total()} messages")
    assert sentinels.mornings
    assert visitor.wakes

    await calm.move_in(installation.workload_kubeconfig)
    for step in steps:
        await calm.take(step)
    for team in teams:
        await eventually(team.unready, {}, timeout=PATIENCE)
    await eventually(lambda: differences(installation, *teams), {}, timeout=PATIENCE)
    await comes_to_rest(installation)
    assert await differences(installation, *teams) == {}
    built = await survey(stormy, installation)
    assert (built.keys() >= BUILT, built["dependency"]) == (True, [3, "Awake", "Awake"])

    # Nothing in this is random, so once is enough.
    if seed == request.config.getoption("--seeds")[0]:
        informers = await blind_starts_change_nothing(installation, sentinels)
        with capsys.disabled():
            print(f"The first list of each of {len(informers)} informers failed in turn")

    await sentinels.leave()
    await visitor.leave()
    await listener.leave()
    for team in teams:
        await team.move_out()
        await eventually(lambda team=team: survey(team, installation), LEFT, timeout=PATIENCE)
    assert [await each.look() for each in bystanders] == untouched
    assert sentinels.harm == visitor.harm == []
    assert leaked_secrets(installation, teams) == []
    assert installation.refused_by_rbac() == []
    assert installation.replicas.surprises() == []


#: What a survey must find, or two empty ones would be equal.
BUILT = {
    *("stacks", "queues", "roles", "databases", "buckets"),
    *("servers", "members", "key pairs", "imported", "classes"),
}
#: These are the workloads and old resources as their team made them, and the bystanders' things.
LEFT = {
    "workloads": {"web": [3], "idle": [0], "db": [2], "report": [False]},
    "dependency": [0, None, "Asleep"],
    "old resources": ["running", [2, 3, 5], "available"],
    "servers": [["old", "ACTIVE", {"ebbtide:namespace": "sandbox/NAMESPACE"}]],
    "volumes": [[1, "available", {}]],
    "ports": [["a", ""], ["old", ""]],
    "subnets": [["dev-subnet", "10.0.0.0/24", "[]"]],
    "networks": [["dev-network"], ["main"]],
    "routers": [["", True, "[]", ["10.0.0.0/24"]], ["main", False, "[]", []]],
    "server groups": [["affinity"]],
    "groups": [["web", [["egress", "None"], ["egress", "None"]]]],
    "images": [["theirs", "active", False]],
    # Deleting a Cluster uninstalls nothing, and the story's last edit has chosen these.
    "add-ons of the stack": {f"NAMESPACE-{name}": "red" for name in ("kept", "moved", "second")},
}


async def volume_states(teams):
    return {volume["status"] for team in teams for volume in await team.project.all("volumes")}


async def weather(installation, team, sentinels, random, faults):
    """Returns the steps that were taken, and how often each fault struck."""
    taken, steps = [], story.steps(Random(random.random()), team.parts)

    def reports_so_far():
        return sum(call.namespace == team.ns for call in installation.proxy.seen(reports))

    async with sentinels.living(), Storm(installation, team, sentinels, random) as storm:
        # So that even a short run has them, at a time when there is work to interrupt.
        costly = storm.fail_a_first_list, storm.kill_the_leader, storm.restart_the_api_server
        rare = {n * faults // 4: fault for n, fault in enumerate(costly, start=1)}
        for step in islice(steps, faults * MOST_STEPS_TO_A_FAULT):
            for due in [due for due in rare if due <= storm.struck.total()][:1]:
                await rare.pop(due)()
            for _ in range(FAULTS_TO_A_STEP):
                await storm.strike()
            before = reports_so_far()
            await team.take(step)
            taken.append(step)
            await storm.lull(lambda before=before: reports_so_far() > before + 2)
            assert sentinels.harm == []
            if storm.struck.total() >= faults and not rare:
                break
        for step in team.ending():
            await team.take(step)
            taken.append(step)
    assert storm.struck.total() >= faults
    return taken, storm.struck


async def blind_starts_change_nothing(installation, sentinels):
    """Every area is settled, and one application waits for a database that cannot be started."""
    await sentinels.fall_asleep()
    starts = aws.calls("StartDBCluster")
    refusal = installation.aws.inject(aws.error("InternalFailure", status=500), when=starts)
    await sentinels.ask_to_wake()
    await eventually(lambda: refusal.hits, timeout=PATIENCE)

    def changes():
        return [
            *installation.proxy.seen(lambda call: kube.writes()(call) and not reports(call)),
            *installation.aws.seen(lambda call: aws.writes(call) and not starts(call)),
            *installation.openstack.seen(openstack.writes),
        ]

    async with installation.replicas.stopped():
        known = set(map(id, changes()))
        informers = await first_lists.fail_each_in_turn(installation)
        assert [change for change in changes() if id(change) not in known] == []
    assert {path.rpartition("/")[2] for path, *_ in informers} >= {*DECISIVE, *WATCHED}
    refusal.end()
    await sentinels.wait_until_awake()
    return informers


def reports(call):
    return call.method != "GET" and (call.subresource == "status" or call.plural in REPORTS)


async def differences(installation, *teams):
    one, other = [await survey(team, installation) for team in teams]
    return {k: (one.get(k), other.get(k)) for k in one | other if one.get(k) != other.get(k)}


async def comes_to_rest(installation):
    """There is a spell with no write, in which every area looks at its objects again, twice."""

    async def passes():
        metric = "controller_runtime_reconcile_total"
        return [await installation.replicas.total(metric, controller=c) for c in RESYNCING]

    async def writes_in_a_spell():
        writes, before = await installation.writes(), await passes()

        async def is_over():
            return all(now >= then + 4 for now, then in zip(await passes(), before, strict=True))

        await eventually(is_over, timeout=PATIENCE)
        known, later = set(map(id, writes)), await installation.writes()
        return [write for write in later if id(write) not in known] or later[len(writes) :]

    await eventually(writes_in_a_spell, [], timeout=120)


def leaked_secrets(installation, teams):
    """In any log line, and in any status or Event that was ever sent."""
    proxy = installation.proxy
    said = installation.replicas.logs() + json.dumps([call.body for call in proxy.seen(reports)])
    secrets = {installation.token, installation.workload_token, PASSWORD}.union(
        *(team.secrets(proxy) for team in teams)
    )
    assert len(secrets) >= 8, "the databases' passwords are missing"
    return [s for s in secrets if s in said or base64.b64encode(s.encode()).decode() in said]
