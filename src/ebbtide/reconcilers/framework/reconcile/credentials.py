"""Reads a tenant's Secret of credentials, notices its rotation, and keeps it while it is needed."""

import base64
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from ebbtide.reconcilers.framework.api.permissions import WATCH_AND_PATCH, Permission
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile.children import SECRETS
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.controller import Controller, Requeue, Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity

TO_HOLD = Permission(SECRETS, WATCH_AND_PATCH)
#: Seconds until a Secret is checked again whose user is not cached, and so may go unnoticed.
RECHECK_PERIOD = 30.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Secret(Object):
    finalizers: tuple[str, ...]
    #: A digest, so that no secret stays in the cache.
    content: str

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        finalizers = tuple(raw["metadata"].get("finalizers", ()))
        return cls(
            **identity(resource, raw), finalizers=finalizers, content=digest(raw.get("data"))
        )


class CredentialSecrets:
    def __init__(
        self,
        manager: ManagerContext,
        area: str,
        *,
        key: str,
        users: Sequence[Informer[Any]],
        secret_of: Callable[[Any], Key],
        hold: bool = True,
    ) -> None:
        """The `users` are indexed by `secret_of`. Without `hold`, they need none to clean up."""
        self._client = manager.client
        self._area = area
        #: Both a finalizer and a label. Only Secrets with the label are watched.
        self._in_use = f"{area}.ebbtide.io/credentials"
        self._key = key
        self._users = users
        self._secret_of = secret_of
        self._hold = hold
        self._secrets = manager.informer(
            SECRETS, Secret.from_json, query={"labelSelector": self._in_use}
        )

    async def read(self, key: Key, *, to_clean_up: bool) -> dict[str, bytes] | None:
        """Live, so that a rotation counts at once."""
        try:
            raw = await self._client.get(SECRETS, key)
        except NotFound:
            return None
        metadata = raw["metadata"]
        finalizers = metadata.get("finalizers", [])
        is_going = "deletionTimestamp" in metadata and self._in_use not in finalizers
        if is_going and not to_clean_up:
            return None
        data = {name: base64.b64decode(value) for name, value in raw.get("data", {}).items()}
        is_marked = self._in_use in metadata.get("labels", {})
        is_marked &= (self._in_use in finalizers) == self._hold
        # A Secret that is not meant for us is not ours to hold.
        if self._key in data and not (is_marked or is_going):
            others = [name for name in finalizers if name != self._in_use]
            marks = {
                "labels": {self._in_use: "true"},
                "finalizers": [*others, self._in_use] if self._hold else others,
            }
            version = metadata["resourceVersion"]
            await self._client.patch(SECRETS, key, {"metadata": marks}, version=version)
        return data

    def rotations(self, users: Informer[Any]) -> Watch[Secret]:
        def concerned(old: Secret | None, new: Secret | None) -> list[Key]:
            is_rotated = old and not (new and new.content == old.content)
            return [obj.key for obj in users.store.indexed(old.key)] if old and is_rotated else []

        return Watch(self._secrets, concerned)

    def controller(self) -> Controller:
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
            backoff=Backoff(0.05, 30),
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
        marks = {"finalizers": others, "labels": {self._in_use: None}}
        with suppress(NotFound):
            await self._secrets.patch(secret, {"metadata": marks})
        return None
