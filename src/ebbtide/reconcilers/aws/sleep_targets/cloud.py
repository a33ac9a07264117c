"""This module finds the account, the region and the role of an AWSSleepTarget."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

from ebbtide.reconcilers.aws.api.limits import SleepRole, unless_matching
from ebbtide.reconcilers.aws.api.sleep_targets import AwsTargetSpec
from ebbtide.reconcilers.aws.cloudformation.inputs import require_settings
from ebbtide.reconcilers.aws.grants.admission import first_allowing
from ebbtide.reconcilers.aws.grants.models import GrantObject, GrantSpec
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.clients.aws import AwsClient, Role
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.power.drivers.aws import DRIVERS
from ebbtide.reconcilers.power.drivers.aws.eks import AutoscaledNodeGroupDriver
from ebbtide.reconcilers.power.drivers.base import Driver
from ebbtide.reconcilers.power.targets.cloud import VARIANT, CloudAccess, TargetCloud
from ebbtide.reconcilers.power.targets.models import TargetObject
from ebbtide.reconcilers.power.targets.records import RecordSpec


class NamespaceRights(NamedTuple):
    """These are the grants that cover a namespace, and the targets that share their `maxCount`."""

    grants: Sequence[GrantObject]
    targets: Sequence[TargetObject]


class _Route(NamedTuple):
    account: str
    region: str
    role_arn: str = ""
    external_id: str = ""


class AwsTargetCloud(TargetCloud):
    """This keeps one client for each region and role, which all targets there share."""

    def __init__(
        self,
        aws: AwsClient,
        settings: AwsSettings,
        rights_of: Callable[[str], Awaitable[NamespaceRights]],
        *,
        prefers_own_credentials: bool = False,
    ) -> None:
        """A command prefers its user's credentials, as a role usually trusts only the operator."""
        self._aws = aws
        self._settings = settings
        self._rights_of = rights_of
        self._prefers_own_credentials = prefers_own_credentials
        self._own_account = ""
        self._drivers: dict[_Route, tuple[dict[str, Driver], Driver]] = {}

    @property
    def cluster_name(self) -> str:
        return str(require_settings(self._settings, ["cluster_name"])["cluster_name"])

    async def open(self, target: TargetObject) -> CloudAccess:
        spec = target.spec
        assert isinstance(spec, AwsTargetSpec)
        grants, siblings = await self._rights_of(target.key.namespace)
        ahead = sum((each.created, each.key) < (target.created, target.key) for each in siblings)
        # Without any grant for the kind, this raises an error before AWS is called.
        first_allowing(grants, target, ahead, lambda _: None)
        if not (region := spec.region or self._aws.region):
            raise Stalled("NotConfigured", "Set spec.region, as the operator has no --aws-region.")
        own = await self._identify()
        route = _Route(spec.account or own, region)
        grant = first_allowing(grants, target, ahead, partial(self._exceeded, spec, route))
        if role := _role_in(grant, route.account):
            route = route._replace(role_arn=role.role_arn, external_id=role.external_id or "")
        return await self._access(route, spec)

    async def reopen(self, record: RecordSpec) -> CloudAccess:
        route = _Route(
            record.required_access("account"),
            record.required_access("region"),
            record.access.get("roleArn", ""),
            record.access.get("externalId", ""),
        )
        # In another account nothing would be found, and the record would be dropped.
        if not route.role_arn and (own := await self._identify()) != route.account:
            raise Stalled(
                "WrongAccount",
                f"The resources are in the account {route.account}, but the credentials are for "
                f"{own}. Use credentials for {route.account}.",
            )
        return await self._access(route, None)

    def _exceeded(self, spec: AwsTargetSpec, route: _Route, grant: GrantSpec) -> str | None:
        """Return a phrase for the limit of the grant that a target exceeds, if there is one."""
        limits = grant.sleep_targets
        regions = [self._aws.region or ""] if limits.regions is None else limits.regions
        if route.account != self._own_account and not _role_in(grant, route.account):
            return f"no role in the account {route.account}"
        objections = (unless_matching("type", each, limits.types) for each in spec.types)
        return unless_matching("region", route.region, regions) or next(
            filter(None, objections), None
        )

    async def _identify(self) -> str:
        """Return the account of the process's own credentials."""
        if not self._own_account:
            self._own_account = (await self._aws.call("sts", "GetCallerIdentity"))["Account"]
        return self._own_account

    async def _access(self, route: _Route, spec: AwsTargetSpec | None) -> CloudAccess:
        if route not in self._drivers:
            is_direct = self._prefers_own_credentials and await self._identify() == route.account
            session = f"ebbtide-{self._settings.cluster_name or 'command'}"[:64]
            role = Role(route.role_arn, session, route.external_id or None)
            client = self._aws.derive(
                region=route.region,
                role=role if route.role_arn and not is_direct else None,
                rate=self._settings.aws_rate_limit,
            )
            usual: dict[str, Driver] = {driver.type: driver(client) for driver in DRIVERS}
            self._drivers[route] = usual, AutoscaledNodeGroupDriver(client)
        drivers, autoscaled = self._drivers[route]
        names = "account", "region", "roleArn", "externalId"
        settings = {name: value for name, value in zip(names, route, strict=True) if value}
        if spec and spec.cluster_autoscaler:
            drivers, settings[VARIANT] = drivers | {autoscaled.type: autoscaled}, autoscaled.variant
        return CloudAccess(
            location=f"{route.account} {route.region}",
            settings=settings,
            identity=route,
            drivers=drivers,
            types=frozenset(spec.types if spec else ()),
            types_with_variants=frozenset([autoscaled.type]),
        )


def _role_in(grant: GrantSpec, account: str) -> SleepRole | None:
    return next((role for role in grant.sleep_targets.roles if role.account == account), None)
