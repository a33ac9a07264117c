"""This dashboard shows the health of the process, whichever areas it runs."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from hack.dashboards.layout import JOB, lay_out
from hack.dashboards.panels import Panel, graph, number, stack, table, timeline

BUILD = f"ebbtide_build_info{{{JOB}}}"
LEADING = f"leader_election_master_status{{{JOB}}}"
# The timestamp stays at zero for a kind that the operator may not read, such as one of Flux's.
SILENCE = f"time() - (ebbtide_watch_last_contact_timestamp_seconds{{{JOB}}} > 0)"
OBJECT = "kind, namespace, name"
STALLED = f'ebbtide_object_condition{{{JOB}, type="Stalled", reason!="Paused"}}'
#: This query gives zero while a replica runs, and no data otherwise.
NONE = f"0 * count({BUILD})"


def build() -> Dashboard:
    rows = {
        "Overview": _overview(),
        "Objects": _objects(),
        "Reconciling": _reconciling(),
        "API server": _api_server(),
        "Process": _process(),
    }
    return lay_out("operator", since="6h", rows=rows)


def _rate(counter: str, by: str) -> str:
    return f"sum by ({by}) (rate({counter}{{{JOB}}}[$__rate_interval]))"


def _slowest(histogram: str, by: str) -> str:
    return f"histogram_quantile(0.99, {_rate(f'{histogram}_bucket', f'{by}, le')})"


def _overview() -> list[Panel]:
    return [
        number("Replicas", f"count({BUILD})"),
        number("Leases with no leader", f"sum(1 - max by (name) ({LEADING}))", is_fault=True),
        number(
            "Stalled objects", f"count(max by ({OBJECT}) ({STALLED})) or {NONE}", is_fault=True
        ).description("Paused objects are not counted."),
        number("Longest watch silence", f"max({SILENCE})", unit="s"),
        timeline(
            "Leadership",
            f"max by (name, instance) ({LEADING})",
            "{{name}} {{instance}}",
            {0: ("Standby", "blue"), 1: ("Leader", "green")},
        ),
        table("Releases", f"count by (job, shard, version) ({BUILD})", value="replicas"),
    ]


def _objects() -> list[Panel]:
    ready = f'max by ({OBJECT}) (ebbtide_object_condition{{{JOB}, type="Ready"}})'
    busy = f'ebbtide_object_condition{{{JOB}, type=~"Reconciling|Stalled"}}'
    return [
        stack("Objects not Ready", f"sum by (kind) (1 - {ready})", "{{kind}}"),
        table("Reconciling or stalled", f"max by ({OBJECT}, type, reason) ({busy})").span(16),
    ]


def _reconciling() -> list[Panel]:
    controller = "{{controller}}"
    busy = f"controller_runtime_active_workers{{{JOB}}}"
    workers = f"controller_runtime_max_concurrent_reconciles{{{JOB}}}"
    return [
        graph(
            "Reconciles",
            _rate("controller_runtime_reconcile_total", "controller, result"),
            "{{controller}} {{result}}",
            unit="ops",
        ),
        graph(
            "Failed reconciles",
            _rate("controller_runtime_reconcile_errors_total", "controller"),
            controller,
            unit="ops",
        ),
        graph(
            "Stalled reconciles",
            _rate("controller_runtime_terminal_reconcile_errors_total", "controller"),
            controller,
            unit="ops",
        ).description("These failed reconciles left their object Stalled, so somebody has to act."),
        graph(
            "Reconciles that timed out",
            _rate("controller_runtime_reconcile_timeouts_total", "controller"),
            controller,
            unit="ops",
        ).description("These were cancelled at their deadline. The object shows TimedOut."),
        graph(
            "Reconcile duration, 99th percentile",
            _slowest("controller_runtime_reconcile_time_seconds", "controller"),
            controller,
            unit="s",
        ),
        graph("Queue depth", f"sum by (controller) (workqueue_depth{{{JOB}}})", controller),
        graph(
            "Wait in the queue, 99th percentile",
            _slowest("workqueue_queue_duration_seconds", "controller"),
            controller,
            unit="s",
        ),
        graph(
            "Busy workers",
            f"max by (controller) ({busy} / {workers})",
            controller,
            unit="percentunit",
        ).description("This is the share of workers that are busy, in the busiest replica."),
    ]


def _api_server() -> list[Panel]:
    return [
        graph("Requests", _rate("rest_client_requests_total", "code"), "{{code}}", unit="reqps"),
        graph(
            "Latency, 99th percentile",
            _slowest("rest_client_request_duration_seconds", "verb"),
            "{{verb}}",
            unit="s",
        ),
        graph(
            "Watch silence", f"max by (resource) ({SILENCE})", "{{resource}}", unit="s"
        ).description("This is the time since the API server last answered. Up to 90 s is normal."),
    ]


def _process() -> list[Panel]:
    replica = "{{instance}}"
    memory = f"sum by (instance) (process_resident_memory_bytes{{{JOB}}})"
    return [
        graph("CPU cores", _rate("process_cpu_seconds_total", "instance"), replica),
        graph("Memory", memory, replica, unit="bytes"),
        graph(
            "Events dropped", _rate("ebbtide_events_dropped_total", "instance"), replica, unit="ops"
        ),
    ]
