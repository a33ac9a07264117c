"""What an area needs from the API server. The chart's roles are generated from this."""

from typing import NamedTuple

from ebbtide.watchers.resources import Resource

WATCH = ("list", "watch")
READ = ("get", *WATCH)
#: With `get`, as an informer reads an object anew after a conflict.
WATCH_AND_PATCH = (*READ, "patch")
CHANGE = ("create", "update", "patch", "delete", "deletecollection")


class Permission(NamedTuple):
    resource: Resource
    verbs: tuple[str, ...]
    subresource: str = ""
    #: Only the objects with these names. Empty means all.
    names: tuple[str, ...] = ()


def to_reconcile(resource: Resource) -> list[Permission]:
    return [Permission(resource, WATCH_AND_PATCH), Permission(resource, ("patch",), "status")]
