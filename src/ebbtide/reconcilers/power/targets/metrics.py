"""This module exports what the sleep targets of all areas have last seen."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ebbtide.watchers.resources import Key

_TARGET = ["kind", "namespace", "name"]


class _Values(NamedTuple):
    #: This counts the resources by their type and their state.
    resources: Counter[tuple[str, str]]
    #: This counts the resources that fail to start, by the reason.
    failed_starts: Counter[str]


class TargetMetrics(Collector):
    def __init__(self, registry: CollectorRegistry) -> None:
        self._values: dict[tuple[str, Key], _Values] = {}
        registry.register(self)

    def set(
        self, kind: str, key: Key, states: Iterable[tuple[str, str]], failures: Iterable[str]
    ) -> None:
        """Store the type and state of each resource, and the reason of each start that fails."""
        self._values[kind, key] = _Values(Counter(states), Counter(failures))

    def forget(self, kind: str, key: Key) -> None:
        self._values.pop((kind, key), None)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        resources = GaugeMetricFamily(
            "ebbtide_sleep_target_resources",
            "A sleep target has this many resources of a type in a state.",
            labels=[*_TARGET, "type", "state"],
        )
        failures = GaugeMetricFamily(
            "ebbtide_sleep_target_failed_starts",
            "This many resources are due awake and fail to start, even if their target is gone.",
            labels=[*_TARGET, "reason"],
        )
        for (kind, key), values in self._values.items():
            for labels, number in values.resources.items():
                resources.add_metric([kind, *key, *labels], number)
            for reason, number in values.failed_starts.items():
                failures.add_metric([kind, *key, reason], number)
        yield from (resources, failures)
