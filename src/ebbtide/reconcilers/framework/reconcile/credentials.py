"""This module reads a tenant's Secret of credentials, and protects it while objects need it.

A Secret that is in use gets a label, so that it can be watched for a rotation. It also gets a
finalizer, so that its users can still clean up when their namespace is deleted.
"""

import base64
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from ebbtide.reconcilers.framework.api.permissions import WATCH_AND_PATCH, Permission
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.controller import Controller, Requeue, Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity

#: `CredentialSecrets` needs this permission.
CREDENTIALS_PERMISSION = Permission(SECRETS, WATCH_AND_PATCH)
#: If the object that uses a Secret is not cached, the Secret is checked again after this many
#: seconds, because a watch might never report that object's deletion.
RECHECK_PERIOD = 30.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Secret(Object):
    """A Secret is a Secret of credentials as the informer keeps it."""

    finalizers: tuple[str, ...]
    #: The data is kept as a digest, so that no secret stays in the cache.
    content: str

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        finalizers = tuple(raw["metadata"].get("finalizers", ()))
        return cls(
            **identity(resource, raw), finalizers=finalizers, content=digest(raw.get("data"))
        )


async def read_secret(client: Client, key: Key) -> dict[str, bytes] | None:
    """Return a Secret's data without marking it as in use, or None if it does not exist."""
    raw = await live.find(client, SECRETS, key)
    return _data_of(raw) if raw else None


def _data_of(raw: Json) -> dict[str, bytes]:
    return {name: base64.b64decode(value) for name, value in raw.get("data", {}).items()}


class CredentialSecrets:
    """CredentialSecrets marks the Secrets that an area's objects use, and unmarks the others."""

    def __init__(
        self,
        manager: ManagerContext,
        area: str,
        *,
        key: str,
        users: Sequence[Informer[Any]],
        secret_of: Callable[[Any], Key],
        needs_finalizer: bool = True,
    ) -> None:
        """Watch the Secrets that `users` name, which must be indexed by `secret_of`.

        Only a Secret with the data key `key` is marked. It gets no finalizer if `needs_finalizer`
        is false, which suits users that clean up without credentials.
        """
        self._client = manager.client
        self._area = area
        #: This names both the finalizer and the label. Only Secrets with the label are watched.
        self._in_use = f"{area}.ebbtide.io/credentials"
        self._key = key
        self._users = users
        self._secret_of = secret_of
        self._needs_finalizer = needs_finalizer
        self._secrets = manager.informer(
            SECRETS, Secret.from_json, query={"labelSelector": self._in_use}
        )

    async def read(self, key: Key, *, to_clean_up: bool) -> dict[str, bytes] | None:
        """Return the Secret's data and mark it as in use, or return None if it does not exist.

        The API server is asked each time, so that a rotation takes effect at once. A Secret that
        is being deleted and lacks the area's finalizer is returned only with `to_clean_up`.
        """
        try:
            raw = await self._client.get(SECRETS, key)
        except NotFound:
            return None
        metadata = raw["metadata"]
        finalizers = metadata.get("finalizers", [])
        is_deleting = "deletionTimestamp" in metadata and self._in_use not in finalizers
        if is_deleting and not to_clean_up:
            return None
        data = _data_of(raw)
        is_marked = self._in_use in metadata.get("labels", {})
        is_marked &= (self._in_use in finalizers) == self._needs_finalizer
        # A Secret without the expected key has another purpose, and must not get a finalizer.
        if self._key in data and not (is_marked or is_deleting):
            others = [name for name in finalizers if name != self._in_use]
            patch = {
                "labels": {self._in_use: "true"},
                "finalizers": [*others, self._in_use] if self._needs_finalizer else others,
            }
            version = metadata["resourceVersion"]
            await self._client.patch(SECRETS, key, {"metadata": patch}, version=version)
        return data

    def rotations(self, users: Informer[Any]) -> Watch[Secret]:
        """Return a watch that enqueues a Secret's users when its data changes or it is gone."""

        def map_to_users(old: Secret | None, new: Secret | None) -> list[Key]:
            is_rotated = old and not (new and new.content == old.content)
            return [obj.key for obj in users.store.indexed(old.key)] if old and is_rotated else []

        return Watch(self._secrets, map_to_users)

    def controller(self) -> Controller:
        """Return the controller that unmarks a Secret once its last user has gone."""
        return Controller(
            name=f"{self._area}-credentials",
            reconciler=self,
            needs=[self._secrets, *self._users],
            watches=[
                Watch(self._secrets, lambda _, new: [new.key] if new else []),
                *(
                    Watch(each, lambda old, _: [self._secret_of(old)] if old else [])
                    for each in self._users
                ),
            ],
            workers=1,
        )

    async def reconcile(self, key: Key) -> Requeue | None:
        """Remove the finalizer and the label from a Secret that no object of any shard names."""
        secret = self._secrets.store.get(key)
        if secret is None or any(each.store.indexed(key) for each in self._users):
            return None
        for informer in self._users:
            users = await live.objects(self._client, informer, key.namespace)
            if key in map(self._secret_of, users):
                return Requeue(after=RECHECK_PERIOD)
        others = [name for name in secret.finalizers if name != self._in_use]
        patch = {"finalizers": others, "labels": {self._in_use: None}}
        with suppress(NotFound):
            await self._secrets.patch(secret, {"metadata": patch})
        return None
