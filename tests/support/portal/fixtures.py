"""A company on the sandbox, with real RBAC and a portal that has only the chart's rights."""

import json
import secrets
from contextlib import AsyncExitStack

import pytest
import yaml

from tests.support import objects as o
from tests.support.chart import CHART
from tests.support.portal.portals import PUBLIC_URL, RBAC, SECRET, RunningPortal, binding
from tests.support.servers.receiver import Receiver
from tests.support.waiting import eventually


def user_roles():
    """Return what the chart adds to `view` and `edit`, and its roles for savings."""
    rules = yaml.safe_load((CHART / "areas/schedules/roles.yaml").read_text())
    roles = {
        "viewer": rules["view"],
        "editor": rules["view"] + rules["edit"],
        "savings": rules["savings"],
        "prices": rules["prices"],
    }
    return [o.manifest(f"{RBAC}/v1", "ClusterRole", "", n, rules=r) for n, r in roles.items()]


class Company:
    """The RBAC of the sandbox outlasts a test, so each company has a group of its own."""

    def __init__(self, cluster, kubeconfig, stack):
        self.cluster, self._kubeconfig, self._stack = cluster, kubeconfig, stack
        self.group = f"team-{secrets.token_hex(4)}"

    async def start_portal(self, **flags):
        flags = {"public_url": PUBLIC_URL, "proxy_secret": SECRET} | flags
        flags.setdefault("kubeconfig", self._kubeconfig)
        return await self._stack.enter_async_context(RunningPortal.running(**flags))

    async def namespace(self, prefix="shop", *, role="editor", team="payments", held=False, **spec):
        """Return a new namespace with a Deployment and a policy, in which the group has a role."""
        ns = await self.cluster.namespace(prefix, team=team)
        await self.cluster.create(
            o.sized(o.deployment(ns, replicas=2, held=held)),
            o.policy(namespace=ns, **{"gracePeriod": "0s"} | spec),
        )
        if role:
            await self.allow(ns, role)
        return ns

    async def allow(self, namespace, role, name=None, kind="Group"):
        """Bind a role, and wait until the authorizer has heard of that."""
        name = name or self.group
        await self.cluster.create(made := binding(namespace, role, name, kind))
        right = ("create", "sleepoverrides") if role == "editor" else ("get", "pricelists")
        await eventually(lambda: self.may(made, *right))
        return made

    async def may(self, bound, verb, plural):
        namespace, [subject] = bound["metadata"].get("namespace", ""), bound["subjects"]
        prefix = f"system:serviceaccount:{namespace}:" if "namespace" in subject else ""
        name = prefix + subject["name"]
        what = {"verb": verb, "group": "ebbtide.io", "resource": plural, "namespace": namespace}
        spec = {"user": name, "groups": [name], "resourceAttributes": what}
        url = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return (await self.cluster.request("POST", url, {"spec": spec}))["status"]["allowed"]

    async def token(self, namespace, role="editor", audiences=("ebbtide",)):
        """Return a token of a new ServiceAccount that has a role in its namespace."""
        name = f"ci-{secrets.token_hex(2)}"
        await self.cluster.create(o.manifest("v1", "ServiceAccount", namespace, name))
        await self.allow(namespace, role, name, "ServiceAccount")
        url = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        reply = await self.cluster.request("POST", url, {"spec": {"audiences": audiences}})
        return reply["status"]["token"]

    async def overrides(self, ns):
        return await self.cluster.list(o.override(ns, "", ""))

    async def reach(self, state, *namespaces):
        for ns in namespaces:
            await eventually(lambda ns=ns: self.cluster.state(ns), state)


@pytest.fixture(scope="session")
def roles_of_users(sandbox):
    sandbox.kubectl("apply", "-f", "-", stdin="".join(map(json.dumps, user_roles())))


@pytest.fixture
async def company(cluster, kubeconfig_of, roles_of_users, start):
    async with AsyncExitStack() as stack:
        yield Company(cluster, kubeconfig_of(for_teams=True, server="web"), stack)


@pytest.fixture
async def receiver():
    async with Receiver().serving() as receiver:
        yield receiver
