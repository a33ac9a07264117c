"""The tests' own way to the API server. It shares no code with the client under test."""

import asyncio
import json
import re
import secrets
from contextlib import asynccontextmanager, suppress

import aiohttp

from tests.support import objects
from tests.support.waiting import eventually


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


def collection(obj):
    version, plural = obj["apiVersion"], obj["kind"].lower()
    plural = re.sub("y$", "ie", re.sub("s$", "se", plural)) + "s"
    namespace = obj["metadata"].get("namespace")
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural}"


def path(obj):
    return f"{collection(obj)}/{obj['metadata']['name']}"


class Cluster:
    """An object is named by its manifest."""

    def __init__(self, session):
        self._session = session
        self._created = []

    @classmethod
    @asynccontextmanager
    async def of(cls, sandbox):
        async with aiohttp.ClientSession(
            sandbox.server,
            headers={"Authorization": f"Bearer {sandbox.pki.admin_token}"},
            connector=aiohttp.TCPConnector(ssl=sandbox.pki.tls()),
        ) as session:
            yield cls(session)

    async def request(self, method, url, body=None, **params):
        headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        if "force" in params:
            headers = {"Content-Type": "application/apply-patch+yaml"}
        async with self._session.request(
            method, url, json=body, params=params, headers=headers
        ) as response:
            if not response.ok:
                raise Refused(response.status, await response.text())
            return await response.json()

    async def create(self, *manifests):
        """Returns the last object as it was stored."""
        for manifest in manifests:
            stored = await self.request("POST", collection(manifest), manifest)
            self._created.append(manifest)
        return stored

    def adopt(self, *stored):
        """Have `clean_up` delete objects that a command has made."""
        self._created += stored

    async def apply(self, *manifests):
        """On the server's side, as `deployer`. A conflict raises `Refused`."""
        for each in manifests:
            await self.request("PATCH", path(each), each, fieldManager="deployer", force="false")
            self._created.append(each)

    async def try_create(self, manifest):
        """Returns why the server would refuse it, or an empty string."""
        try:
            await self.request(
                "POST", collection(manifest), manifest, dryRun="All", fieldValidation="Strict"
            )
        except Refused as refusal:
            return str(refusal)
        return ""

    async def get(self, obj):
        try:
            return await self.request("GET", path(obj))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    async def list(self, example, **params):
        return (await self.request("GET", collection(example), **params))["items"]

    async def names(self, example, **params):
        """With their namespaces. The server sends only the metadata."""
        accept = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
        async with self._session.get(collection(example), params=params, headers=accept) as reply:
            found = [item["metadata"] for item in (await reply.json())["items"] or []]
        return [(each.get("namespace"), each["name"]) for each in found]

    async def next_change(self, url):
        """Returns once an object of that collection has changed."""
        version = (await self.request("GET", url, limit=1))["metadata"]["resourceVersion"]
        params = {"watch": "true", "resourceVersion": version}
        async with self._session.get(url, params=params, raise_for_status=True) as reply:
            await reply.content.readany()

    async def changes(self, stored):
        """Yield each later version of an object, as the server stores it."""
        metadata = stored["metadata"]
        params = {
            "watch": "true",
            "resourceVersion": metadata["resourceVersion"],
            "fieldSelector": f"metadata.name={metadata['name']}",
        }
        options = {"timeout": aiohttp.ClientTimeout(), "read_bufsize": 2**22}
        async with self._session.get(collection(stored), params=params, **options) as reply:
            reply.raise_for_status()
            async for line in reply.content:
                yield json.loads(line)["object"]

    async def patch(self, obj, **patch):
        return await self.request("PATCH", path(obj), patch)

    async def patch_as(self, manager, obj, **patch):
        return await self.request("PATCH", path(obj), patch, fieldManager=manager)

    async def patch_status(self, obj, **status):
        return await self.request("PATCH", f"{path(obj)}/status", {"status": status})

    async def delete(self, obj):
        await self.request("DELETE", path(obj))

    async def namespace(self, prefix="team", **labels):
        name = f"{prefix}-{secrets.token_hex(4)}"
        await self.create(objects.namespace(name, labels=labels))
        return name

    async def install(self, crd):
        await self.create(crd)
        await eventually(lambda: self.condition(crd, "Established", "status"), "True")

    async def spec(self, obj, field):
        return (await self.get(obj))["spec"].get(field)

    async def replicas(self, obj):
        return await self.spec(obj, "replicas")

    async def marks(self, obj):
        return objects.marks_of(await self.get(obj))

    async def mark(self, obj, key):
        return (await self.marks(obj)).get(key)

    async def status(self, obj, field=None):
        status = (await self.get(obj)).get("status", {})
        return status.get(field) if field else status

    async def sleep_status(self, namespace):
        return (await self.get(objects.sleep_status(namespace)) or {}).get("status", {})

    async def state(self, namespace):
        return (await self.sleep_status(namespace)).get("state")

    async def condition(self, obj, type_, field="reason"):
        conditions = await self.status(obj, "conditions") or []
        return next((c[field] for c in conditions if c["type"] == type_), None)

    async def events(self, obj):
        metadata = (await self.get(obj))["metadata"]
        url = f"/apis/events.k8s.io/v1/namespaces/{metadata.get('namespace', 'default')}/events"
        selector = f"regarding.uid={metadata['uid']}"
        found = (await self.request("GET", url, fieldSelector=selector))["items"]
        return sorted(found, key=lambda event: event.get("eventTime") or "")

    async def reasons(self, obj):
        """Of the Events that the operator reported."""
        events = await self.events(obj)
        return [e["reason"] for e in events if "lightsout" in e.get("reportingController", "")]

    async def release_pods(self, namespace):
        for pod in await self.list(objects.manifest("v1", "Pod", namespace, "")):
            patch = {"metadata": {"annotations": {"sandbox.ebbtide.io/hold": None}}}
            with suppress(Refused):
                url = f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}"
                await self.request("PATCH", url, patch)

    @asynccontextmanager
    async def denying_updates(self, obj, message="frozen for the audit"):
        """Has the real admission chain refuse every update of one object."""
        name, version = f"deny-{secrets.token_hex(4)}", "admissionregistration.k8s.io/v1"
        rule = {
            "apiGroups": ["*"],
            "apiVersions": ["*"],
            "operations": ["UPDATE"],
            "resources": [collection(obj).rpartition("/")[2]],
            "resourceNames": [obj["metadata"]["name"]],
        }
        allowed = f"object.metadata.namespace != '{obj['metadata']['namespace']}'"
        spec = {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": allowed, "message": message}],
        }
        policy = objects.manifest(version, "ValidatingAdmissionPolicy", "", name, spec=spec)
        spec = {"policyName": name, "validationActions": ["Deny"]}
        binding = objects.manifest(version, "ValidatingAdmissionPolicyBinding", "", name, spec=spec)

        async def is_denied():
            try:
                await self.request("PATCH", path(obj), {}, dryRun="All")
            except Refused as refusal:
                return message in str(refusal)
            return False

        await self.create(policy, binding)
        await eventually(is_denied)
        yield
        await self.delete(binding)
        await eventually(is_denied, False)

    async def service_account(self, namespace, name="operator"):
        """Returns the account's manifest, and a token for it."""
        account = objects.manifest("v1", "ServiceAccount", namespace, name)
        await self.create(account)
        reply = await self.request("POST", f"{path(account)}/token", {"spec": {}})
        return account, reply["status"]["token"]

    async def may(self, user, verb, group, plural):
        spec = {
            "user": user,
            "resourceAttributes": {"verb": verb, "group": group, "resource": plural},
        }
        url = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return (await self.request("POST", url, {"spec": spec}))["status"]["allowed"]

    async def grant(self, account, *rules):
        name, version = f"grant-{secrets.token_hex(4)}", "rbac.authorization.k8s.io/v1"
        subject = {"kind": "ServiceAccount", **account["metadata"]}
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
        await self.create(
            objects.manifest(version, "ClusterRole", "", name, rules=list(rules)),
            objects.manifest(
                version, "ClusterRoleBinding", "", name, subjects=[subject], roleRef=role
            ),
        )

    async def clean_up(self):
        """Delete what was created. The garbage collector sees to what that owns."""

        async def remove(obj):
            with suppress(Refused):
                if obj["kind"].endswith("SleepPolicy") or obj["apiVersion"].startswith(
                    ("lightsout.", "aws.", "openstack.", "clusterstack.")
                ):
                    await self.patch(obj, metadata={"finalizers": None})
                await self.delete(obj)

        # A sleep record outlasts its target, and the next test's operator would wake it.
        records = [
            objects.sleep_record(o) for o in self._created if o["kind"].endswith("SleepTarget")
        ]
        created = [obj for obj in self._created if obj["kind"] != "Namespace"]
        await asyncio.gather(*map(remove, [*created, *records]))
        await asyncio.gather(
            *(self._end(obj) for obj in self._created if obj["kind"] == "Namespace")
        )
        self._created.clear()

    async def _end(self, namespace):
        """The namespace controller's sweep of every kind would cost more than most tests do."""
        with suppress(Refused):  # The commands make these.
            overrides = objects.override(namespace["metadata"]["name"], "", "")
            await self.request("DELETE", collection(overrides))
        with suppress(Refused):
            await self.delete(objects.sleep_status(namespace["metadata"]["name"]))
        with suppress(Refused):
            await self.delete(objects.ledger(namespace["metadata"]["name"]))
        with suppress(Refused):
            ending = await self.request("DELETE", path(namespace))
            await self.request("PUT", f"{path(namespace)}/finalize", ending | {"spec": {}})
