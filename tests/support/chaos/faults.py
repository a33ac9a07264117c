"""The faults. One counts only once it has struck something."""

import asyncio
from collections import Counter
from contextlib import suppress
from itertools import cycle

from tests.support.aws import wire as aws
from tests.support.chaos.team import PATIENCE
from tests.support.openstack import wire as openstack
from tests.support.servers import proxy as kube
from tests.support.waiting import eventually

WATCHED = (
    *("deployments", "lightsoutnamespaceschedules", "postgreses", "sqsqueues", "principals"),
    *("sleeppolicies", "sleepstatuses", "awssleeptargets", "awssleeprecords"),
    *("openstacksleeptargets", "openstacksleeprecords", "endpointslices", "services"),
    *("sleepledgers", "notificationchannels", "pricelists"),
    *("instancesets", "loadbalancers", "clusterstackreleases", "helmops", "addonreleases"),
)
#: Without one of these, a sentinel would be put to sleep, or woken before its database.
DECISIVE = "sleepoverrides", "postgreses", "lightsoutnamespaceschedules", "sleeppolicies"
#: How long an outage or a delay lasts, in seconds.
SPELL = 2, 6


class Storm:
    """Its small faults lie in wait for a request, and its outages end by themselves."""

    def __init__(self, installation, team, sentinels, random):
        self._it, self._sentinels, self._random = installation, sentinels, random
        self._clouds = {
            "AWS": (installation.aws, aws.writes),
            "OpenStack": (team.project.wire, openstack.writes),
        }
        self._rules = []
        self._struck = Counter()
        self._unlisted = cycle(dict.fromkeys((*DECISIVE, *WATCHED)))
        self._tasks = asyncio.TaskGroup()

    async def __aenter__(self):
        await self._tasks.__aenter__()
        return self

    async def __aexit__(self, *error):
        await self._tasks.__aexit__(*error)
        for proxy in self._it.proxy, *(wire for wire, _ in self._clouds.values()):
            proxy.heal()

    @property
    def struck(self):
        return self._struck + Counter(name for name, rule in self._rules if rule.hits)

    async def lull(self, has_reacted):
        """Gives the operator time to begin on an edit, and seldom enough to finish."""
        with suppress(TimeoutError):
            async with asyncio.timeout(SPELL[1]):
                await eventually(has_reacted)

    async def strike(self):
        """A fault that costs a failover is rare, or there would be little else."""
        weights = {
            self.kill_the_leader: 3,
            self.restart_the_api_server: 1,
            self.fail_a_first_list: 2,
            self.cut_off_a_cloud: 8,
            self.cut_off_the_workload_cluster: 3,
            self.delay_watches: 10,
            self.cut_watches: 5,
            self.spoil_a_request: 70,
        }
        [fault] = self._random.choices(list(weights), list(weights.values()))
        await fault()

    async def kill_the_leader(self):
        """If it can, at the worst moment: a cloud has done a write, and has yet to say so."""
        written = asyncio.Event()

        async def withhold(call, forward):
            await forward()
            written.set()
            await killed.wait()

        killed = asyncio.Event()
        rules = [
            wire.inject(withhold, when=self._of_the_team(writes), times=1)
            for wire, writes in self._clouds.values()
        ]
        seconds, choice = self._random.uniform(*SPELL), self._random.random()

        async def kill():
            with suppress(TimeoutError):
                await asyncio.wait_for(written.wait(), seconds)
            for rule in rules:
                rule.end()
            if leaders := self._it.replicas.leaders():
                await self._it.replicas.kill(leaders[int(choice * len(leaders))])
                self._struck["leader killed"] += 1
            killed.set()

        self._tasks.create_task(kill())

    async def restart_the_api_server(self):
        await self._it.restart_api_server()
        self._struck["API server restarted"] += 1

    async def fail_a_first_list(self):
        """Both replicas start anew, and neither can list the next kind for a while."""
        async with self._it.replicas.stopped():
            rule = self._it.proxy.inject(kube.answer(500), when=kube.lists(next(self._unlisted)))
        self._rules.append(("first list failed", rule))
        await eventually(lambda: rule.hits, timeout=PATIENCE)
        self._later(rule.end)

    async def cut_off_a_cloud(self):
        name = self._random.choice(list(self._clouds))
        rule = self._clouds[name][0].inject(kube.hang_up)
        self._rules.append((f"{name} cut off", rule))
        self._later(rule.end)

    async def cut_off_the_workload_cluster(self):
        relay, before = self._it.relay, self._it.relay.connections
        relay.cut()

        def heal():
            relay.heal()
            self._struck["workload cluster cut off"] += relay.connections > before

        self._later(heal)

    async def delay_watches(self):
        plural, proxy = self._random.choice(WATCHED), self._it.proxy
        before = proxy.delayed[plural]
        proxy.delay_watches(plural, float("inf"))

        def heal():
            proxy.delay_watches(plural, 0)
            self._struck["watch delayed"] += proxy.delayed[plural] > before

        self._later(heal)

    async def cut_watches(self):
        self._struck["watch cut"] += bool(self._it.proxy.cut_watches(self._random.choice(WATCHED)))

    async def spoil_a_request(self):
        name, proxy, writes, throttle, fail = self._random.choice(self._servers())
        what, fault, when = self._random.choice(
            [
                ("reply dropped", kube.drop_reply, writes),
                ("reply dropped", kube.drop_reply, writes),
                ("throttled", throttle, writes),
                ("throttled", throttle, kube.everything),
                ("failed", fail, writes),
            ]
        )
        # Or the faults that have waited would all strike the repeats of one request.
        skip = self._random.randrange(3)
        rule = proxy.inject(fault, when=self._of_the_team(when), skip=skip, times=1)
        self._rules.append((f"{name} {what}", rule))

    def _of_the_team(self, when):
        """The sentinels are never at rest, and would use up the faults that strike only once."""
        return lambda call: when(call) and not self._sentinels.is_about_them(call)

    def _servers(self):
        kubernetes = kube.writes(), kube.answer(429, retry_after=1), kube.answer(500)
        of_aws = aws.error("Throttling", status=429), aws.error("InternalFailure", status=500)
        return [
            ("Kubernetes", self._it.proxy, *kubernetes),
            ("AWS", *self._clouds["AWS"], *of_aws),
            ("OpenStack", *self._clouds["OpenStack"], openstack.error(429), openstack.error(503)),
        ]

    def _later(self, heal):
        async def wait_and_heal(seconds):
            await asyncio.sleep(seconds)
            heal()

        self._tasks.create_task(wait_and_heal(self._random.uniform(*SPELL)))
