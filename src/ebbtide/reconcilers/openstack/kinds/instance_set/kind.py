"""This module applies an InstanceSet, whose instances change side by side and sleep together."""

from functools import partial

from ebbtide.reconcilers.framework.api.conditions import UPDATE_HELD, ConditionUpdate
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Stalled
from ebbtide.reconcilers.openstack.api.instance_set import (
    InstanceConfig,
    InstanceSet,
    InstanceSetSpec,
    InstanceSetStatus,
)
from ebbtide.reconcilers.openstack.engine import imports
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager, ResourcePlan
from ebbtide.reconcilers.openstack.kinds.instance_set import removal, renames
from ebbtide.reconcilers.openstack.kinds.instance_set.imports import import_instances
from ebbtide.reconcilers.openstack.kinds.instance_set.instance import Instance
from ebbtide.reconcilers.openstack.kinds.instance_set.rollout import Rollout
from ebbtide.reconcilers.openstack.kinds.instance_set.shelving import ShelvingConsent
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.neutron import FLOATING_IP, PORT
from ebbtide.reconcilers.openstack.resources.nova import ASLEEP_KEY, SERVER
from ebbtide.reconcilers.power import annotation as power
from ebbtide.reconcilers.power.names import ASLEEP
from ebbtide.watchers.resources import Json

InstanceSetContext = OpenStackContext[InstanceSetSpec, InstanceSetStatus]


class InstanceSetKind(OpenStackKind[InstanceSetSpec, InstanceSetStatus]):
    model = InstanceSet
    types = (FLOATING_IP, SERVER, VOLUME, PORT)
    main_type = SERVER
    referenced_kinds = ("SecurityGroup", "Port", "Volume", "Network", "KeyPair", "ServerGroup")

    def plan(self, name: str, spec: InstanceSetSpec) -> ResourcePlan:
        instances = spec.instances()
        ports = [item for each in instances for item in each.ports().items()]
        planned: ResourcePlan = {
            SERVER: {each.name: each.name for each in instances},
            PORT: {key: e.name or default for key, (default, e) in ports if not e.port},
        }
        if volumes := [item for each in instances for item in each.volumes().items()]:
            planned[VOLUME] = {key: name for key, (name, e) in volumes if not e.volume}
        if exposed := {each.name: f"of {each.name}" for each in instances if each.floating_ip}:
            planned[FLOATING_IP] = exposed
        return planned

    def parts(self, spec: InstanceSetSpec) -> dict[str, list[str]]:
        return {
            "boot volume": [f"of {each.name}" for each in spec.instances() if each.boot_volume()]
        }

    async def reconcile(
        self, ctx: InstanceSetContext, resources: ResourceManager, look_up: Lookups
    ) -> str:
        """Call `apply`, which imports some instances while it goes on with the others."""
        names = [each.name for each in ctx.spec.instance_config if not each.import_id]
        await imports.refuse_namesakes(SERVER, names, resources)
        try:
            for each in ctx.spec.instance_config:
                await imports.refuse_other_id(SERVER, each.name, each.import_id, resources)
        except Stalled as refusal:
            await resources.gather([_raise(refusal), _only_follow_power(ctx, resources, look_up)])
        return await self.apply(ctx, resources, look_up)

    async def apply(
        self, ctx: InstanceSetContext, resources: ResourceManager, look_up: Lookups
    ) -> str:
        spec = ctx.spec
        should_sleep = _should_sleep(ctx, resources)
        rename = await renames.of_instances(ctx, resources, look_up)
        ctx.status.leaving = sorted(server["name"] for server in rename.removed)
        rollout = Rollout(
            ctx,
            resources.owned,
            rename.removed,
            should_sleep=should_sleep,
            limit=spec.max_unavailable,
        )
        if rename.added and rename.removed and not rename.blocker:
            await rollout.mark_updating(rename.added)
        # These old servers are leaving, but not in this reconcile.
        kept = [raw for raw in rename.removed if rename.blocker or not rollout.admit_removal(raw)]

        wanted = [(each, resources.owned.get(SERVER, each.name)) for each in spec.instances()]
        old = _without_configs(kept)
        shelving = ShelvingConsent(ctx, [*wanted, *old])
        instance = partial(
            Instance,
            resources=resources,
            look_up=look_up,
            sleep=spec.sleep if should_sleep else None,
            rollout=rollout,
            shelving=shelving,
        )
        instances = [instance(config, server) for config, server in wanted]
        leaving = [instance(config, server) for config, server in old]
        work = [self._prune(ctx, resources, kept), *(each.follow_power() for each in leaving)]
        due: list[Instance] = []
        for each in instances:
            if rename.blocker and each.name in rename.added:
                each.problem = rename.blocker.message
            elif await imports.is_due(SERVER, each.name, each.config.import_id, resources):
                each.problem = "It is not imported yet."
                due.append(each)
            else:
                work.append(each.apply())
        if due:
            importing, planned = imports.Import(resources, look_up), self.plan("", spec)
            configs = [each.config for each in due]
            work.append(import_instances(configs, planned, importing, should_sleep=should_sleep))
        if kept:
            work.insert(0, _raise(rename.blocker or rollout.queued(kept[0]["name"])))
        try:
            await resources.gather(work)
        finally:
            _report(ctx, instances)
            _report_power(ctx, [*instances, *leaving], shelving, should_sleep=should_sleep)
        return f"It has {counted(len(instances), 'server')}."

    async def _prune(
        self, ctx: InstanceSetContext, resources: ResourceManager, kept: list[Json]
    ) -> None:
        """Remove what the spec no longer has, except the `kept` servers and what they use."""
        spec = ctx.spec
        planned = self.plan("", spec)
        surplus: removal.Resources = {
            t: resources.owned.surplus(t, planned.get(t, ())) for t in self.types
        }
        surplus = removal.without(surplus, kept, resources)
        is_retained = spec.data_volume_deletion_policy == "Retain"
        ctx.status.retained_volumes = sorted(raw["id"] for raw in surplus[VOLUME] if is_retained)
        await removal.remove(surplus, spec, resources)

    async def release_imported(self, resources: ResourceManager) -> None:
        await removal.release({t: resources.owned.of_type(t) for t in self.types}, resources)

    async def cleanup(self, spec: InstanceSetSpec | None, resources: ResourceManager) -> None:
        await removal.remove({t: resources.owned.of_type(t) for t in self.types}, spec, resources)


def _should_sleep(ctx: InstanceSetContext, resources: ResourceManager) -> bool:
    is_asleep = any(ASLEEP_KEY in raw["metadata"] for raw in resources.owned.of_type(SERVER))
    return power.should_sleep(ctx, may_sleep=ctx.spec.sleep is not None, is_asleep=is_asleep)


def _without_configs(servers: list[Json]) -> list[tuple[InstanceConfig, Json]]:
    """Give each server that the spec does not describe a config that asks for nothing."""
    return [(InstanceConfig.model_construct(name=raw["name"]), raw) for raw in servers]


async def _only_follow_power(
    ctx: InstanceSetContext, resources: ResourceManager, look_up: Lookups
) -> None:
    """Let the servers sleep and wake while the rest of the spec is refused."""
    should_sleep = _should_sleep(ctx, resources)
    sleep = ctx.spec.sleep if should_sleep else None
    servers = _without_configs(resources.owned.of_type(SERVER))
    rollout = Rollout(ctx, resources.owned, (), should_sleep=should_sleep, limit=0)
    shelving = ShelvingConsent(ctx, servers)
    instances = [
        Instance(config, raw, resources, look_up, sleep=sleep, rollout=rollout, shelving=shelving)
        for config, raw in servers
    ]
    try:
        await resources.gather(each.follow_power() for each in instances)
    finally:
        _report_power(ctx, instances, shelving, should_sleep=should_sleep)


async def _raise(outcome: NotReady) -> None:
    raise outcome


def _report(ctx: InstanceSetContext, instances: list[Instance]) -> None:
    """Write the state of each instance to the status, and say if an edit waits for one."""
    ready = sum(not each.problem for each in instances)
    ctx.status.instances = [each.status() for each in instances]
    ctx.status.ready_instances = f"{ready}/{len(instances)}"
    if all(each.is_up_to_date for each in instances):
        ctx.status.applied_generation = ctx.obj.generation
    ctx.remove_condition(UPDATE_HELD)
    if ready == len(instances) and ctx.status.applied_generation != ctx.obj.generation:
        message = "A server that is asleep or shelved gets the edit once it is back."
        ctx.set_condition(ConditionUpdate(UPDATE_HELD, True, "ServerAsleep", message))


def _report_power(
    ctx: InstanceSetContext,
    instances: list[Instance],
    shelving: ShelvingConsent,
    *,
    should_sleep: bool,
) -> None:
    """Set the condition Asleep, and echo the annotation once every server has followed it."""
    # The warning is shown by day too, so that it can be settled before the first night.
    warning = f" {shelving.warning}" if ctx.spec.sleep == "Shelve" and shelving.warning else ""
    if ctx.spec.sleep is None:
        power.ignore_power(ctx)
    elif left := sum(not each.has_reached_power_state for each in instances):
        reason = "FallingAsleep" if should_sleep else "Waking"
        message = f"Waiting for {counted(left, 'server')}.{warning}"
        ctx.set_condition(ConditionUpdate(ASLEEP, False, reason, message))
    else:
        power.echo_power(ctx)
        state = "Asleep" if should_sleep else "Awake"
        ctx.set_condition(
            ConditionUpdate(ASLEEP, should_sleep, state, f"It is {state.lower()}.{warning}")
        )
