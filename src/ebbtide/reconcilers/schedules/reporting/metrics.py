"""This module exports lightsout's metrics under their exact names, and Ebbtide's own."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ebbtide.reconcilers.framework.formats.times import Clock
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.reporting.gauges import GaugeValues
from ebbtide.reconcilers.schedules.timetable.wallclock import unless_never
from ebbtide.reconcilers.schedules.timetable.windows import DueState
from ebbtide.watchers.resources import Key


@dataclass
class _Totals:
    """This adds up one schedule's gauges for as long as this process has been the leader."""

    counted_until: datetime
    #: These are the saved hours by namespace and unit.
    hours: dict[tuple[str, str], float] = field(default_factory=dict)
    waking_since: dict[str, datetime] = field(default_factory=dict)
    wake_seconds: dict[str, float] = field(default_factory=dict)

    def accrue(self, gauges: GaugeValues | None, now: datetime) -> None:
        """Add the hours that have been saved since the last call."""
        hours = max(0, (now - self.counted_until).total_seconds()) / 3600
        self.counted_until = now
        for namespace, savings in gauges.savings.items() if gauges else ():
            for unit, rate in savings.rates.items():
                self.hours[namespace, unit] = self.hours.get((namespace, unit), 0) + rate * hours

    def time_waking(
        self, old: GaugeValues, new: GaugeValues, began: datetime, now: datetime
    ) -> None:
        """Time each namespace from when it is due awake until it is Ready."""
        self.waking_since |= dict.fromkeys(old.down - new.down, began)
        for namespace, since in list(self.waking_since.items()):
            if namespace in new.down or namespace not in new.unready:
                del self.waking_since[namespace]
            elif not new.unready[namespace]:
                self.wake_seconds[namespace] = max(0, (now - since).total_seconds())
                del self.waking_since[namespace]


class ScheduleMetrics(Collector):
    """This collects the metrics of all schedules."""

    def __init__(self, registry: CollectorRegistry, clock: Clock) -> None:
        self._clock = clock
        self._gauges: dict[Key, GaugeValues] = {}
        self._totals: dict[Key, _Totals] = {}
        self._succeeded_at: dict[Key, datetime] = {}

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"lightsout_{name}", text, ["schedule", *labels], registry=registry)

        self._operations = counter(
            "scaling_operations_total",
            "This counts the workloads that were scaled.",
            "namespace",
            "workload_type",
            "operation",
        )
        self._errors = counter(
            "scaling_errors_total",
            "This counts the failed attempts to scale a workload.",
            "namespace",
            "workload_type",
        )
        self._batches = counter(
            "scaling_batches_total",
            "This counts the reconciles that scaled workloads.",
            "direction",
        )
        self._processed = counter(
            "scaling_workloads_processed_total",
            "This counts the attempts to scale a workload.",
            "direction",
            "result",
        )
        self._duration = Histogram(
            "lightsout_scaling_duration_seconds",
            "This measures how long each reconcile took that scaled workloads.",
            ["schedule", "direction"],
            buckets=(1, 5, 10, 30, 60, 120, 300, 600),
            registry=registry,
        )
        registry.register(self)

    def count(self, key: Key, step: Step, *, succeeded: bool) -> None:
        if not step.is_scaling:
            return
        direction = "down" if step.action is Action.SLEEP else "up"
        workload = str(key), step.target.key.namespace, step.target.resource.kind
        if succeeded:
            self._operations.labels(*workload, f"{direction}scale").inc()
        else:
            self._errors.labels(*workload).inc()
        self._processed.labels(str(key), direction, "success" if succeeded else "failure").inc()

    def count_batch(self, key: Key, direction: str, seconds: float) -> None:
        self._batches.labels(str(key), direction).inc()
        self._duration.labels(str(key), direction).observe(seconds)

    def record(
        self, key: Key, gauges: GaugeValues, *, began: datetime, has_succeeded: bool
    ) -> None:
        """Store a schedule's gauges from the reconcile that started at `began`."""
        now, old = self._clock(), self._gauges.get(key)
        totals = self._totals.setdefault(key, _Totals(now))
        totals.accrue(old, now)
        if old:
            totals.time_waking(old, gauges, began, now)
        self._gauges[key] = gauges
        if has_succeeded:
            self._succeeded_at[key] = began

    def note_suspended(self, key: Key) -> None:
        """Show nothing as due awake for a suspended schedule. What sleeps goes on saving."""
        if gauges := self._gauges.get(key):
            self._gauges[key] = replace(gauges, unready={}, overdue=frozenset())

    def forget_gauges(self, key: Key) -> None:
        self._gauges.pop(key, None)

    def forget_schedule(self, key: Key) -> None:
        self._gauges.pop(key, None)
        self._totals.pop(key, None)
        self._succeeded_at.pop(key, None)
        for metric in self._operations, self._errors, self._batches, self._processed:
            metric.remove_by_labels({"schedule": str(key)})
        self._duration.remove_by_labels({"schedule": str(key)})

    def forget_namespace(self, namespace: str) -> None:
        for metric in self._operations, self._errors:
            metric.remove_by_labels({"namespace": namespace})
        for totals in self._totals.values():
            totals.hours = {k: hours for k, hours in totals.hours.items() if k[0] != namespace}
            totals.wake_seconds.pop(namespace, None)

    def collect(self) -> Iterator[Metric]:
        now = self._clock()
        yield from self._of_schedules(now)
        yield from self._of_namespaces()
        yield from self._of_totals(now)

    def _of_schedules(self, now: datetime) -> Iterator[Metric]:
        state = _gauge(
            "lightsout_schedule_state", "The schedule is Down at 0, Up at 1, and warming up at 2."
        )
        countdown = _gauge(
            "lightsout_next_transition_seconds",
            "The next upscale or downscale is due in this many seconds.",
            "transition_type",
        )
        managed = _gauge(
            "lightsout_managed_workloads",
            "The schedule covers this many workloads.",
            "workload_type",
        )
        succeeded = _gauge(
            "lightsout_last_reconcile_timestamp_seconds",
            "The schedule was last reconciled without a failed write at this time.",
        )
        for key, gauges in self._gauges.items():
            name, period = str(key), gauges.period
            state.add_metric([name], 2 if gauges.is_warming_up else period.state is DueState.UP)
            for label, at in ("upscale", period.next_upscale), ("downscale", period.next_downscale):
                if unless_never(at):
                    countdown.add_metric([name, label], max(0, (at - now).total_seconds()))
            for kind, number in gauges.managed.items():
                managed.add_metric([name, kind.lower()], number)
        for key, at in self._succeeded_at.items():
            succeeded.add_metric([str(key)], at.timestamp())
        yield from (state, countdown, managed, succeeded)

    def _of_namespaces(self) -> Iterator[Metric]:
        stuck = _gauge(
            "lightsout_stuck_terminating_pods",
            "This many Pods should have ended minutes ago.",
            "namespace",
        )
        cloud = _gauge(
            "ebbtide_namespace_asleep_cloud_resources",
            "This many databases, servers or other cloud resources are asleep.",
            "namespace",
            "unit",
        )
        unready = _gauge(
            "ebbtide_namespace_unready_workloads",
            "This many workloads and other resources are due awake but not Ready.",
            "namespace",
        )
        asleep = _gauge(
            "ebbtide_namespace_asleep_workloads", "This many workloads are asleep.", "namespace"
        )
        cores = _gauge(
            "ebbtide_namespace_released_cpu_cores",
            "The sleeping workloads would request this many CPU cores.",
            "namespace",
        )
        memory = _gauge(
            "ebbtide_namespace_released_memory_bytes",
            "The sleeping workloads would request this many bytes of memory.",
            "namespace",
        )
        overdue = _gauge(
            "ebbtide_namespace_dependency_overdue",
            "This is 1 while a namespace no longer waits for a dependency that is not Ready.",
            "namespace",
            "dependency",
        )
        for key, gauges in self._gauges.items():
            name = str(key)
            for namespace, dependency in gauges.overdue:
                overdue.add_metric([name, namespace, dependency], 1)
            for namespace, number in gauges.unready.items():
                unready.add_metric([name, namespace], number)
            for namespace, number in gauges.stuck.items():
                stuck.add_metric([name, namespace], number)
            for namespace, savings in gauges.savings.items():
                asleep.add_metric([name, namespace], savings.workloads)
                cores.add_metric([name, namespace], savings.millicores / 1000)
                memory.add_metric([name, namespace], savings.millibytes / 1000)
                for unit, number in savings.cloud.items():
                    cloud.add_metric([name, namespace, unit], number)
        yield from (unready, stuck, asleep, cores, memory, cloud, overdue)

    def _of_totals(self, now: datetime) -> Iterator[Metric]:
        saved = CounterMetricFamily(
            "ebbtide_namespace_saved_hours",
            "This counts the hours asleep, times the cores, GiB, servers or databases that slept.",
            labels=["schedule", "namespace", "unit"],
        )
        took = _gauge(
            "ebbtide_namespace_wake_duration_seconds",
            "The namespace took this long to become Ready when it was last due awake.",
            "namespace",
        )
        for key, totals in self._totals.items():
            totals.accrue(self._gauges.get(key), now)
            for labels, hours in totals.hours.items():
                saved.add_metric([str(key), *labels], hours)
            for namespace, seconds in totals.wake_seconds.items():
                took.add_metric([str(key), namespace], seconds)
        yield from (saved, took)


def _gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(name, text, labels=["schedule", *labels])
