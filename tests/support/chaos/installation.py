"""Two replicas with every area and the chart's rights, and a proxy before each of their servers."""

import asyncio
import hashlib
import os
from contextlib import AsyncExitStack, asynccontextmanager
from unittest.mock import patch

import aiohttp

from ebbtide.reconcilers import areas
from ebbtide.sandbox.processes import answers, free_range
from tests.support import chart
from tests.support.addons.charts import Repository
from tests.support.addons.relay import Relay
from tests.support.addons.team import kubeconfig
from tests.support.aws import wire as aws
from tests.support.aws.team import Cloud
from tests.support.chaos import story
from tests.support.chaos.replicas import Replicas
from tests.support.chaos.team import PATIENCE, Team
from tests.support.cluster import Cluster
from tests.support.clusterstacks import releases
from tests.support.ondemand import objects as n
from tests.support.ondemand.wakers import RunningWaker
from tests.support.openstack import wire as openstack
from tests.support.openstack.project import Project
from tests.support.operator import Operator, write_kubeconfig
from tests.support.servers import proxy as kube
from tests.support.servers.files import Files
from tests.support.servers.receiver import Receiver
from tests.support.waiting import eventually

AREAS = ",".join(areas.NAMES)
POLLED = "aws", "openstack", "clusterstacks", "addons"


class Installation:
    def __init__(self, sandbox, openstack, workload, stack):
        self._sandbox, self._openstack, self._workload = sandbox, openstack, workload
        self._enter = stack.enter_async_context
        self.workload_token = workload.pki.admin_token
        self._restarts = []
        #: The API server is not restarted while somebody holds this.
        self.api_server_lock = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def running(cls, sandbox, account, openstack, workload, directory):
        async with AsyncExitStack() as stack:
            installation = cls(sandbox, openstack, workload, stack)
            await installation._connect(account)
            await installation._start(account, directory)
            yield installation

    async def _connect(self, account):
        self.cluster = await self._enter(Cluster.of(self._sandbox))
        self.remote = await self._enter(Cluster.of(self._workload))
        self.cloud = await self._enter(Cloud.at(account["AWS_ENDPOINT_URL"], account["AWS_REGION"]))
        self.proxy = await self._enter(kube.FaultProxy.before(self._sandbox))
        self.aws = await self._enter(aws.Wire.before(account["AWS_ENDPOINT_URL"]))
        self.openstack = await self._enter(openstack.Wire.before(self._openstack))
        self.relay = await self._enter(Relay(self._workload.server).serving())
        self._session = await self._enter(aiohttp.ClientSession())
        self._files = await self._enter(Files().serving())
        self.receiver = await self._enter(Receiver().serving())

    async def _start(self, account, directory):
        self._publish(directory / "releases")
        release = {"controllers": AREAS, "cluster_addons": True, "on_demand": True}
        release["for_teams"] = True
        self.token, ports = chart.token(self._sandbox, **release), free_range(4)
        await self._start_waker(
            chart.token(self._sandbox, **release, server="waker"), directory, ports
        )
        user = {"token": self.token}
        self._config = write_kubeconfig(directory / "kubeconfig", self.proxy.url, user)
        self._settings = {
            "controllers": AREAS,
            "operator_namespace": "default",
            "log_level": "debug",
            "helm": os.fspath(self._sandbox.bin / "helm"),
            "local": True,
            "release_dir": os.fspath(directory / "releases"),
            "delete_unused_images": True,
            "cluster_addons": True,
            "hold_upgrades": True,
            "waker_service": "default/waker",
            "waker_ports": ports,
            **{f"{area}_poll_period": "1s" for area in POLLED},
            **{f"{area}_resync_period": "10s" for area in POLLED},
        }
        flags = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in self._settings.items()
        ]
        variables = account | {"AWS_ENDPOINT_URL": self.aws.url, "TMPDIR": os.fspath(directory)}
        replicas = Replicas(self._config, directory, flags, variables)
        self.replicas = await self._enter(replicas.running())
        await eventually(self.replicas.are_ready, timeout=PATIENCE)

    async def _start_waker(self, token, directory, ports):
        """It bypasses the proxy, whose watches are then all the operator's."""
        trust = {"certificate-authority": str(self._sandbox.pki.ca)}
        config = write_kubeconfig(
            directory / "waker", self._sandbox.server, {"token": token}, trust
        )
        await self.cluster.apply(n.endpoint_slice("default", "waker", n.endpoint("192.0.2.1")))
        await self._enter(RunningWaker.running(config, ports))

    @asynccontextmanager
    async def operator(self):
        """One like the replicas but in this process, where it need not import anything."""
        with patch.dict(os.environ, AWS_ENDPOINT_URL=self.aws.url):
            operator = Operator(self._config, **self._settings)
            try:
                yield operator
            finally:
                await operator.stop()

    def _publish(self, directory):
        self._repository = Repository(self._files)
        for number in "1", "2":
            self._repository.publish(f"{number}.0.0")
            data = f"node image {number}".encode()
            image = releases.image(
                self._files.put(f"node-{number}.raw", data),
                f"node-{number}",
                properties={
                    "os_hash_algo": "sha256",
                    "os_hash_value": hashlib.sha256(data).hexdigest(),
                },
            )
            version = f"v{number}"
            files = releases.release(version, images=[image], node_image=version)
            releases.store(directory, releases.tag(version), files)
        for version, addons in story.stack_addons().items():
            releases.store(
                directory, releases.tag(version), releases.release(version, addons=addons)
            )

    async def team(self):
        project = Project(self._session, self._openstack, self.openstack)
        await project.set_up()
        await project.add_network()
        await project.add_router()
        namespace = await self.cluster.namespace("t")  # Short enough to show in a bucket's name.
        return Team(self.cluster, namespace, project, self.cloud, self._repository)

    @property
    def workload_kubeconfig(self):
        return kubeconfig(self._workload, server=self.relay.url)

    async def restart_api_server(self):
        """It is killed, and its successor has the same port."""
        sandbox, name, clock = self._sandbox, "kube-apiserver", asyncio.get_running_loop().time
        process = sandbox.processes.find(name)
        command, tls, token = process.cmdline(), sandbox.pki.tls(), sandbox.pki.admin_token

        def restart():
            process.kill()
            process.wait()
            url = f"{sandbox.server}/readyz"
            sandbox.processes.start(name, command, ready=lambda: answers(url, tls=tls, token=token))

        async with self.api_server_lock:
            began = clock()
            await asyncio.to_thread(restart)
            self._restarts.append((began, clock()))

    def refused_by_rbac(self):
        """An API server that is starting refuses everybody, until it has read the roles."""
        return [
            call
            for call in self.proxy.seen(kube.refused_by_rbac)
            # A request from just before the kill is sent again, and the new server answers it.
            if not any(
                began <= call.answered_at and call.time <= ended for began, ended in self._restarts
            )
        ]

    async def writes(self):
        """All so far. Helm's go to the workload cluster, whose relay cannot read them."""
        return [
            *self.proxy.seen(kube.writes()),
            *self.aws.seen(aws.writes),
            *self.openstack.seen(openstack.writes),
            *["helm"]
            * int(await self.replicas.total("ebbtide_helm_runs_total", command="upgrade")),
        ]
