"""Other people's things, as like a team's own as they can be."""

from itertools import product

from tests.support import objects as o
from tests.support.aws import objects as a
from tests.support.chaos.story import LEGACY_TYPES
from tests.support.targets.legacy import OPT_IN


class Bystanders:
    def __init__(self, team, installation):
        self._team, self._cloud = team, installation.cloud
        self._stack = f"sandbox-{team.ns.upper()[::-1]}-sqsqueue"
        self._paths = []

    async def arrive(self):
        cluster, project = self._team.cluster, self._team.project
        self._web = o.deployment(await cluster.namespace("neighbour"))
        await cluster.create(self._web)
        await self._cloud.cloudformation.create_stack(
            StackName=self._stack, TemplateBody=a.template({"Q": a.queue_resource()})
        )
        owners = None, f"elsewhere/{self._team.ns}"
        self._old_things = [
            await self._team.legacy.make(type_, tags={OPT_IN: owner})
            for type_, owner in product(LEGACY_TYPES, owners)
        ]
        for service, path, kind, fields in (
            ("network", "/security-groups", "security_group", {"name": "web"}),
            ("network", "/ports", "port", {"name": "a", "network_id": project.network_id}),
            ("network", "/networks", "network", {"name": "main"}),
            ("network", "/routers", "router", {"name": "main"}),
            (
                "compute",
                "/os-server-groups",
                "server_group",
                {"name": "main", "policy": "affinity"},
            ),
            ("block-storage", "/volumes", "volume", {"name": "main", "size": 1}),
        ):
            id_ = await project.create(service, path, kind, **fields)
            self._paths.append((service, f"{path}/{id_}"))
        self._paths.append(("image", f"/images/{await project.publish_image('theirs')}"))

    async def look(self):
        web = await self._team.cluster.get(self._web)
        stacks = await self._cloud.cloudformation.describe_stacks(StackName=self._stack)
        return {
            "web": (web["metadata"]["generation"], o.marks_of(web)),
            "stack": stacks["Stacks"],
            "old resources": await self._team.legacy.states(*self._old_things),
            **{path: await self._team.project.get(service, path) for service, path in self._paths},
        }
