"""This module declares the area's sleep targets, and how a command reaches their servers."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from pathlib import Path

from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.clients.openstack.errors import BadLogin
from ebbtide.reconcilers.clients.openstack.settings import OpenStackClientSettings
from ebbtide.reconcilers.framework.commands.settings import read_settings
from ebbtide.reconcilers.framework.reconcile.credentials import read_secret
from ebbtide.reconcilers.openstack.api.sleep_targets import (
    OpenStackSleepRecord,
    OpenStackSleepTarget,
)
from ebbtide.reconcilers.openstack.sleep_targets.cloud import OpenStackTargetCloud
from ebbtide.reconcilers.power.targets.cloud import TargetCloud, TargetKinds
from ebbtide.watchers.client import Client
from ebbtide.watchers.resources import Key


@asynccontextmanager
async def _connect(client: Client, flags: Mapping[str, str]) -> AsyncIterator[TargetCloud]:
    """Reach OpenStack with each namespace's own Secret, as the operator does."""

    async def credentials(key: Key, to_wake: bool) -> Mapping[str, bytes] | None:
        return await read_secret(client, key) or (_users_own_file() if to_wake else None)

    given = {name: value for name, value in flags.items() if name == "cluster_name"}
    settings = read_settings(OpenStackClientSettings, given)
    hosts, timeout = settings.openstack_hosts, settings.openstack_timeout
    with closing(Clouds(hosts=hosts, timeout=timeout, registry=None)) as clouds:
        yield OpenStackTargetCloud(clouds, settings.cluster_name, credentials)


def _users_own_file() -> dict[str, bytes] | None:
    """Return the user's clouds.yaml as a Secret's data, for a namespace that has gone."""
    if not (path := os.environ.get("OS_CLIENT_CONFIG_FILE")):
        return None
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise BadLogin(f"OS_CLIENT_CONFIG_FILE cannot be read: {error.strerror}") from None
    return {"clouds.yaml": data, "cloudName": os.environ.get("OS_CLOUD", "").encode()}


TARGET_KINDS = TargetKinds(OpenStackSleepTarget, OpenStackSleepRecord, _connect)
