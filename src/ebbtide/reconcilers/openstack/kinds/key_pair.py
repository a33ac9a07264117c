"""This module applies a key pair."""

from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.openstack.api.key_pair import KeyPair, KeyPairSpec, KeyPairStatus
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager, ResourcePlan
from ebbtide.reconcilers.openstack.resources.nova_immutable import KEY_PAIR
from ebbtide.watchers.resources import Json


class KeyPairKind(OpenStackKind[KeyPairSpec, KeyPairStatus]):
    model = KeyPair
    types = (KEY_PAIR,)
    main_type = KEY_PAIR

    def plan(self, name: str, spec: KeyPairSpec) -> ResourcePlan:
        return {KEY_PAIR: {"": spec.name or spec.import_id or name}}

    async def apply(
        self,
        ctx: OpenStackContext[KeyPairSpec, KeyPairStatus],
        resources: ResourceManager,
        look_up: Lookups,
    ) -> str:
        default = ctx.spec.import_id or ctx.obj.key.name
        name = resources.owned.name_for(KEY_PAIR, "", ctx.spec.name, default)

        async def check_name() -> Json:
            """Raise `Stalled` if the name is taken, which Nova allows only once for each user."""
            owned = resources.owned
            for raw in owned.listed(KEY_PAIR):
                if raw["name"] == name and raw is not owned.get(KEY_PAIR, ""):
                    raise Stalled(
                        "NameTaken",
                        f"The user of the credentials already has a key pair {name}, which is left "
                        "alone. Set importId to that name to import it, or choose another name.",
                        after=ctx.slow_poll,
                    )
            return {}

        wanted = {"name": name, "public_key": ctx.spec.public_key}
        key_pair = await resources.ensure(KEY_PAIR, "", wanted, check_name)
        ctx.status.id = key_pair["id"]
        ctx.status.fingerprint = key_pair["fingerprint"]
        return "The key pair is ready."
