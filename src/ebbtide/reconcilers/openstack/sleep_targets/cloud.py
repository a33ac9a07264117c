"""This module logs in to the project of an OpenStackSleepTarget."""

from collections.abc import Awaitable, Callable, Mapping

from ebbtide.reconcilers.clients.openstack import logins
from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.openstack.api.sleep_targets import OpenStackTargetSpec
from ebbtide.reconcilers.power.drivers.nova import ServerDriver, Sleep
from ebbtide.reconcilers.power.targets.cloud import CloudAccess, TargetCloud
from ebbtide.reconcilers.power.targets.models import TargetObject
from ebbtide.reconcilers.power.targets.records import RecordSpec
from ebbtide.watchers.resources import Key

#: No watch reports a Secret until it has been used, so a missing one is looked for this often.
SECRET_POLL = 10.0

#: This returns a Secret's data, or None. Its second argument says that the data is needed to wake.
SecretReader = Callable[[Key, bool], Awaitable[Mapping[str, bytes] | None]]


class OpenStackTargetCloud(TargetCloud):
    def __init__(self, clouds: Clouds, cluster_name: str | None, read_secret: SecretReader) -> None:
        self._clouds = clouds
        self._cluster_name = cluster_name
        self._read_secret = read_secret

    @property
    def cluster_name(self) -> str:
        if not self._cluster_name:
            raise Stalled("NotConfigured", "Give the installation's name as --cluster-name.")
        return self._cluster_name

    async def open(self, target: TargetObject) -> CloudAccess:
        spec = target.spec
        assert isinstance(spec, OpenStackTargetSpec)
        identity = spec.identity_ref
        given = {"secret": identity.name, "cloudName": identity.cloud_name, "region": spec.region}
        settings = {name: value for name, value in given.items() if value}
        return await self._access(target.key.namespace, settings, spec.sleep)

    async def reopen(self, record: RecordSpec) -> CloudAccess:
        secret = record.required_access("secret")
        access = await self._access(record.namespace, record.access, None)
        # In another project nothing would be found, and the record would be dropped.
        if access.location != record.location:
            raise Stalled(
                "WrongProject",
                f"The sleeping servers are in ({record.location}), but the credentials in the "
                f"Secret {secret} now lead to ({access.location}). Put them back.",
            )
        return access

    async def _access(
        self, namespace: str, settings: Mapping[str, str], sleep: Sleep | None
    ) -> CloudAccess:
        """Log in. Without `sleep`, the access is only for waking."""
        secret = Key(namespace, settings["secret"])
        if (data := await self._read_secret(secret, sleep is None)) is None:
            message = f"There is no Secret {secret} with a clouds.yaml."
            raise Stalled("CredentialsNotFound", message, after=SECRET_POLL)
        login = logins.read(data, cloud=settings.get("cloudName"), region=settings.get("region"))
        cloud = self._clouds.open(login)
        return CloudAccess(
            location=f"{await cloud.project()} {login.region or ''}".strip(),
            settings=settings,
            identity=login,
            drivers={ServerDriver.type: ServerDriver(cloud, sleep or "Stop")},
            types=frozenset([ServerDriver.type]),
        )
