"""This module holds the cached objects of one kind."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Generic, TypeVar

from ebbtide.watchers.resources import Key, Object

T = TypeVar("T", bound=Object)

Index = Callable[[T], Iterable[Hashable]]


class Store(Generic[T]):
    """This finds objects by key, by namespace, and by an index of the caller's choosing.

    Look-ups return lists, which stay as they are when the store changes.
    """

    def __init__(self, index: Index[T] | None = None) -> None:
        self._index: Index[T] = index or (lambda _: ())
        self._by_namespace: dict[str, dict[str, T]] = {}
        self._by_index: dict[Hashable, set[Key]] = {}

    def __iter__(self) -> Iterator[T]:
        return iter([obj for names in self._by_namespace.values() for obj in names.values()])

    def __len__(self) -> int:
        return sum(map(len, self._by_namespace.values()))

    def get(self, key: Key) -> T | None:
        names = self._by_namespace.get(key.namespace)
        return names.get(key.name) if names else None

    def in_namespace(self, namespace: str) -> list[T]:
        return list(self._by_namespace.get(namespace, {}).values())

    def namespaces(self) -> list[str]:
        return list(self._by_namespace)

    def indexed(self, value: Hashable) -> list[T]:
        keys = self._by_index.get(value, ())
        return [self._by_namespace[namespace][name] for namespace, name in keys]

    def put(self, obj: T) -> T | None:
        """Store an object, and return the one that it replaces."""
        names = self._by_namespace.setdefault(obj.key.namespace, {})
        if (old := names.get(obj.key.name)) is not None:
            self._unindex(old)
            obj.share_identity_with(old)
        names[obj.key.name] = obj
        for value in self._index(obj):
            self._by_index.setdefault(value, set()).add(obj.key)
        return old

    def remove(self, key: Key) -> T | None:
        if (old := self.get(key)) is not None:
            self._unindex(old)
            del self._by_namespace[key.namespace][key.name]
            if not self._by_namespace[key.namespace]:
                del self._by_namespace[key.namespace]
        return old

    def _unindex(self, obj: T) -> None:
        for value in set(self._index(obj)):
            self._by_index[value].discard(obj.key)
            if not self._by_index[value]:
                del self._by_index[value]
