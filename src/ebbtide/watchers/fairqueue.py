"""This module orders the keys that wait, so that no namespace can starve another."""

from collections import OrderedDict

from ebbtide.watchers.resources import Key

#: After this many urgent keys in a row one other key is served, as a tenant can make keys urgent.
MOST_URGENT_IN_A_ROW = 8

_Namespaces = OrderedDict[str, OrderedDict[Key, None]]


class FairQueue:
    """This queue serves urgent keys first. Namespaces take turns, each first in, first out."""

    def __init__(self) -> None:
        self._by_urgency: dict[bool, _Namespaces] = {True: OrderedDict(), False: OrderedDict()}
        self._is_urgent: dict[Key, bool] = {}
        self._urgent_in_a_row = 0

    def __len__(self) -> int:
        return len(self._is_urgent)

    def add(self, key: Key, *, urgent: bool = False) -> None:
        """Add a key. One that already waits keeps its place, unless it has become urgent."""
        if key in self._is_urgent and self._is_urgent[key] >= urgent:
            return
        self.discard(key)
        self._is_urgent[key] = urgent
        self._by_urgency[urgent].setdefault(key.namespace, OrderedDict())[key] = None

    def move_to_front(self, key: Key) -> None:
        """Make a waiting key the next of its namespace, and the next of all if it is alone there.

        A namespace with more keys keeps its turn, or it could pass the others again and again.
        """
        if key in self._is_urgent:
            namespaces = self._by_urgency[self._is_urgent[key]]
            namespaces[key.namespace].move_to_end(key, last=False)
            if len(namespaces[key.namespace]) == 1:
                namespaces.move_to_end(key.namespace, last=False)

    def discard(self, key: Key) -> None:
        if key in self._is_urgent:
            namespaces = self._by_urgency[self._is_urgent.pop(key)]
            del namespaces[key.namespace][key]
            if not namespaces[key.namespace]:
                del namespaces[key.namespace]

    def pop(self) -> Key:
        """Remove and return the key whose turn it is. The queue must not be empty."""
        urgent, others = self._by_urgency[True], self._by_urgency[False]
        if urgent and not (others and self._urgent_in_a_row >= MOST_URGENT_IN_A_ROW):
            namespaces = urgent
            self._urgent_in_a_row = self._urgent_in_a_row + 1 if others else 0
        else:
            namespaces, self._urgent_in_a_row = others, 0
        namespace, keys = next(iter(namespaces.items()))
        namespaces.move_to_end(namespace)
        key = next(iter(keys))
        self.discard(key)
        return key
