"""This module declares the area's sleep targets, and how a command reaches their resources."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from ebbtide.reconcilers.aws.api.sleep_targets import AWSSleepRecord, AWSSleepTarget
from ebbtide.reconcilers.aws.grants.models import GrantObject, NamespaceGrant
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.aws.sleep_targets.cloud import AwsTargetCloud, NamespaceRights
from ebbtide.reconcilers.clients.aws import AwsClient
from ebbtide.reconcilers.framework.commands.settings import read_settings
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.power.targets.cloud import TargetCloud, TargetKinds
from ebbtide.watchers.client import Client
from ebbtide.watchers.namespaces import NAMESPACES
from ebbtide.watchers.resources import Key


@asynccontextmanager
async def _connect(client: Client, flags: Mapping[str, str]) -> AsyncIterator[TargetCloud]:
    """Reach AWS with the credentials in the user's `AWS_*` variables and files."""

    async def rights_of(namespace: str) -> NamespaceRights:
        found = await live.find(client, NAMESPACES, Key("", namespace))
        labels = found["metadata"].get("labels", {}) if found else None
        items = live.items(client, NamespaceGrant.resource)
        grants = [GrantObject.from_json(NamespaceGrant, raw) async for raw in items]
        return NamespaceRights(
            [g for g in grants if g.spec and g.spec.covers(namespace, labels)], ()
        )

    settings = read_settings(AwsSettings, flags)
    aws = AwsClient(region=settings.aws_region, rates={}, registry=None)
    try:
        yield AwsTargetCloud(aws, settings, rights_of, prefers_own_credentials=True)
    finally:
        await aws.close()


TARGET_KINDS = TargetKinds(AWSSleepTarget, AWSSleepRecord, _connect)
