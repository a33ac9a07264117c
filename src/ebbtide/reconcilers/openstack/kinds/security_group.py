"""This module gives a security group exactly the rules of its spec."""

from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady
from ebbtide.reconcilers.openstack.api.security_group import (
    SecurityGroup,
    SecurityGroupSpec,
    SecurityGroupStatus,
)
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager, ResourcePlan
from ebbtide.reconcilers.openstack.kinds.port import wait_for_ports
from ebbtide.reconcilers.openstack.resources import rules
from ebbtide.reconcilers.openstack.resources.base import omit_none
from ebbtide.reconcilers.openstack.resources.neutron import PORT, SECURITY_GROUP


class SecurityGroupKind(OpenStackKind[SecurityGroupSpec, SecurityGroupStatus]):
    model = SecurityGroup
    types = (SECURITY_GROUP,)
    main_type = SECURITY_GROUP
    referenced_kinds = ("SecurityGroup",)

    def plan(self, name: str, spec: SecurityGroupSpec) -> ResourcePlan:
        return {SECURITY_GROUP: {"": spec.name or name}}

    def parts(self, spec: SecurityGroupSpec) -> dict[str, list[str]]:
        bodies = list(spec.rules_from_flags("itself"))
        for direction, rule in spec.rules.with_directions():
            bodies += rule.bodies(direction, str(rule.remote_group or "") or rule.remote_group_id)
        distinct = dict.fromkeys(map(rules.RuleKey.of, bodies))
        return {"rule": list(map(str, distinct))}

    async def apply(
        self,
        ctx: OpenStackContext[SecurityGroupSpec, SecurityGroupStatus],
        resources: ResourceManager,
        look_up: Lookups,
    ) -> str:
        spec = ctx.spec
        fields = omit_none(description=spec.description, stateful=spec.stateful, tags=spec.tags)
        name = resources.owned.name_for(SECURITY_GROUP, "", spec.name, ctx.obj.key.name)
        group = await resources.ensure(SECURITY_GROUP, "", {"name": name} | fields)
        wanted, is_complete = list(spec.rules_from_flags(group["id"])), True
        for direction, rule in spec.rules.with_directions():
            # Two groups may name each other, so neither can wait for the other to be Ready.
            try:
                remote = rule.remote_group and await look_up.reference(
                    SECURITY_GROUP, rule.remote_group
                )
            except NotReady as outcome:
                ctx.defer_error(outcome)
                is_complete = False
            else:
                wanted += rule.bodies(direction, remote or rule.remote_group_id)
        if await resources.send_all(
            SECURITY_GROUP, group, rules.changes(group, wanted, is_complete=is_complete)
        ):
            group = await resources.reader.read(SECURITY_GROUP, group["id"])
        # The ID is published only now, so that no port gets the cloud's default rules.
        ctx.status.id = group["id"]
        ctx.status.rule_count = count = len(group["security_group_rules"])
        return f"It has {counted(count, 'rule')}."

    async def delete(self, resources: ResourceManager) -> None:
        for group in resources.owned.of_type(SECURITY_GROUP):
            ports = await resources.reader.search(PORT, security_groups=group["id"])
            users = [port for port in ports if group["id"] in port["security_groups"]]
            wait_for_ports("The security group", users, resources)
        await super().delete(resources)
