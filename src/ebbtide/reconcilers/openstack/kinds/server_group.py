"""This module applies a server group."""

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing
from ebbtide.reconcilers.openstack.api.common import OpenStackStatus
from ebbtide.reconcilers.openstack.api.server_group import (
    LONGEST_NAME,
    ServerGroup,
    ServerGroupSpec,
)
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager, ResourcePlan
from ebbtide.reconcilers.openstack.resources.base import omit_none
from ebbtide.reconcilers.openstack.resources.nova_immutable import SERVER_GROUP


class ServerGroupKind(OpenStackKind[ServerGroupSpec, OpenStackStatus]):
    model = ServerGroup
    types = (SERVER_GROUP,)
    main_type = SERVER_GROUP

    def plan(self, name: str, spec: ServerGroupSpec) -> ResourcePlan:
        return {SERVER_GROUP: {"": spec.name or name[:LONGEST_NAME]}}

    async def apply(
        self,
        ctx: OpenStackContext[ServerGroupSpec, OpenStackStatus],
        resources: ResourceManager,
        look_up: Lookups,
    ) -> str:
        spec, default = ctx.spec, ctx.obj.key.name[:LONGEST_NAME]
        wanted = {
            "name": resources.owned.name_for(SERVER_GROUP, "", spec.name, default),
            "policy": spec.policy,
            "rules": omit_none(max_server_per_host=spec.max_servers_per_host),
        }
        ctx.status.id = (await resources.ensure(SERVER_GROUP, "", wanted))["id"]
        return "The server group is ready."

    async def delete(self, resources: ResourceManager) -> None:
        # Nova would delete a group that has members, and no server can join another group.
        ctx = resources.ctx
        for group in resources.owned.of_type(SERVER_GROUP):
            if members := sorted(ctx.with_owner(id_, id_) for id_ in group["members"]):
                message = f"The server group has the server {listing(members, separator=', ')}."
                raise Progressing("InUse", message, after=ctx.slow_poll)
        await super().delete(resources)
