"""This module applies and deletes the objects of a class chart, and spares everybody else's."""

from contextlib import suppress

from ebbtide.reconcilers.clients.projects import not_served
from ebbtide.reconcilers.clusterstacks.api.stack_models import AppliedObject
from ebbtide.reconcilers.clusterstacks.classes.allowed import ALLOWED, OWNED
from ebbtide.reconcilers.clusterstacks.classes.rendering import status_entry
from ebbtide.reconcilers.framework.api.metadata import ADOPT
from ebbtide.reconcilers.framework.formats.subsets import is_subset
from ebbtide.reconcilers.framework.runtime.live import find
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, NotFound, NotServed
from ebbtide.watchers.resources import Json, Key, Resource, key_of


class NotApplied(Exception):
    """An object could not be applied. The text says why, and goes into the release's status."""


class ClassApplier:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def apply(self, obj: Json, *, may_adopt: bool) -> None:
        """Apply a rendered object if it differs from the live one, or raise `NotApplied`.

        A live object that lacks the label `OWNED` is changed only with `may_adopt`.
        """
        resource = _resource(status_entry(obj))
        try:
            live = await self._get(resource, key_of(obj))
            if live and not (may_adopt or _is_owned(live)):
                cure = f"to take it over, set the annotation {ADOPT}=true on the release"
                raise NotApplied(f"it is somebody else's: {cure}")
            if live and "deletionTimestamp" in live["metadata"]:
                raise NotApplied("it is being deleted")
            if not is_subset(obj, live):
                await self._client.apply(resource, obj)
        except NotServed:
            raise NotApplied(not_served(resource.api_version, resource.kind)) from None
        except ApiError as error:
            raise NotApplied(str(error)) from None

    async def remove(self, applied: AppliedObject, namespace: str) -> None:
        """Delete an applied object from the release's namespace, if it still has the label."""
        # The entry comes from a status, so neither its kind nor its namespace is trusted.
        if (applied.group, applied.kind) not in ALLOWED:
            return
        key, resource = Key(namespace, applied.name), _resource(applied)
        if (live := await find(self._client, resource, key)) and _is_owned(live):
            with suppress(NotFound):
                await self._client.delete(resource, key, uid=live["metadata"]["uid"])

    async def _get(self, resource: Resource, key: Key) -> Json | None:
        with suppress(NotFound):
            return await self._client.get(resource, key)
        return None


def _resource(applied: AppliedObject) -> Resource:
    return ALLOWED[applied.group, applied.kind]._replace(version=applied.version)


def _is_owned(live: Json) -> bool:
    return OWNED in live["metadata"].get("labels", {}).items()
