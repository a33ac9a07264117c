"""A security group with exactly the rules of its spec."""

from math import inf

from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady
from ebbtide.reconcilers.openstack.api.security_group import (
    SecurityGroup,
    SecurityGroupSpec,
)
from ebbtide.reconcilers.openstack.engine.kind import Kind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.manager import Estate, Plan
from ebbtide.reconcilers.openstack.resources import rules
from ebbtide.reconcilers.openstack.resources.base import given
from ebbtide.reconcilers.openstack.resources.neutron import SECURITY_GROUP
from ebbtide.watchers.resources import Json


class SecurityGroupKind(Kind[SecurityGroupSpec]):
    model = SecurityGroup
    types = (SECURITY_GROUP,)
    follows = ("SecurityGroup",)

    def plan(self, name: str, spec: SecurityGroupSpec) -> Plan:
        return {SECURITY_GROUP: {"": spec.name or name}}

    def parts(self, spec: SecurityGroupSpec) -> dict[str, list[str]]:
        bodies = list(spec.flagged("itself"))
        for direction, rule in spec.rules.both():
            bodies += rule.bodies(direction, str(rule.remote_group or "") or rule.remote_group_id)
        distinct = dict.fromkeys(map(rules.Rule.of, bodies))
        return {"rule": list(map(str, distinct))}

    async def converge(self, spec: SecurityGroupSpec, estate: Estate, look_up: Lookups) -> str:
        ctx = estate.ctx
        fields = given(description=spec.description, stateful=spec.stateful, tags=spec.tags)
        group = await estate.ensure(
            SECURITY_GROUP, "", {"name": spec.name or ctx.obj.key.name} | fields
        )
        wanted, is_whole = list(spec.flagged(group["id"])), True
        for direction, rule in spec.rules.both():
            # Two groups may name each other, so neither can wait for the other to be Ready.
            try:
                remote = rule.remote_group and await look_up.reference(
                    SECURITY_GROUP, rule.remote_group
                )
            except NotReady as verdict:
                ctx.defer_error(verdict)
                is_whole = False
            else:
                wanted += rule.bodies(direction, remote or rule.remote_group_id)
        if await estate.send_all(
            SECURITY_GROUP, group, rules.changes(group, wanted, is_whole=is_whole)
        ):
            group = await estate.reader.read(SECURITY_GROUP, group["id"])
        # Only now, so that no port gets the group while it has the cloud's default rules.
        ctx.note(id=group["id"], rule_count=len(group["security_group_rules"]))
        return f"It has {counted(len(group['security_group_rules']), 'rule')}."

    async def tear_down(self, spec: SecurityGroupSpec | None, estate: Estate) -> None:
        for group in estate.holdings.owned(SECURITY_GROUP):
            ports = await estate.cloud.list(
                "network", "/ports", "ports", security_groups=group["id"]
            )
            if names := sorted(
                _holder(port, estate) for port in ports if group["id"] in port["security_groups"]
            ):
                message = (
                    f"The security group is in use by the port {listing(names, separator=', ')}."
                )
                raise estate.ctx.waiting("InUse", message, age=inf)
        await super().tear_down(spec, estate)


def _holder(port: Json, estate: Estate) -> str:
    """A port that Nova or Octavia made is known by its device."""
    device = port["device_id"].removeprefix("lb-")
    return estate.ctx.with_holder(port["name"] or port["id"], port["id"], device)
