"""This dashboard shows the objects of the OpenStack area, and the requests to its clouds."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from hack.dashboards import sleep_targets
from hack.dashboards.layout import JOB, condition, lay_out
from hack.dashboards.panels import Panel, graph, number, stack, table


def build() -> Dashboard:
    targets = sleep_targets.panels("OpenStackSleepTarget")
    rows = {"Objects": _objects(), "Sleep targets": targets, "Requests": _requests()}
    return lay_out("openstack", since="6h", rows=rows)


def _objects() -> list[Panel]:
    ready, stalled = (condition("openstack", each) for each in ("Ready", "Stalled"))
    asleep = condition("openstack", "Asleep", kind="InstanceSet")
    return [
        number("Ready", f"sum({ready})"),
        number("Not Ready", f"sum(1 - {ready})", is_fault=True),
        number("Stalled", f"sum({stalled}) or sum(0 * {ready})", is_fault=True),
        number("InstanceSets asleep", f"sum({asleep})"),
        stack("Objects by kind", f"count by (kind) ({ready})", "{{kind}}").span(12),
        table("Why not Ready", f"{ready} == 0").span(12),
    ]


def _requests() -> list[Panel]:
    def rate(matchers: str = "") -> str:
        return f"rate(ebbtide_openstack_requests_total{{{JOB}{matchers}}}[$__rate_interval])"

    failures = rate(', result!="OK"')
    buckets = f"rate(ebbtide_openstack_request_duration_seconds_bucket{{{JOB}}}[$__rate_interval])"
    slowest = f"histogram_quantile(0.95, sum by (service, le) ({buckets}))"
    return [
        stack(
            "Requests",
            f"sum by (service, method) ({rate()})",
            "{{method}} {{service}}",
            unit="reqps",
        ),
        stack("Errors", f"sum by (result) ({failures})", "{{result}}", unit="reqps"),
        graph("Latency, 95th percentile", slowest, "{{service}}", unit="s"),
    ]
