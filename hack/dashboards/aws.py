"""This dashboard shows the objects of the AWS area, and the calls to AWS."""

from functools import partial

from grafana_foundation_sdk.models.dashboard import Dashboard

from hack.dashboards import sleep_targets
from hack.dashboards.layout import JOB, condition, lay_out
from hack.dashboards.panels import Panel, graph, number, stack, table

_condition = partial(condition, "aws")


def build() -> Dashboard:
    targets = sleep_targets.panels("AWSSleepTarget")
    rows = {"Objects": _objects(), "Sleep targets": targets, "Calls to AWS": _calls()}
    return lay_out("aws", since="6h", rows=rows)


def _objects() -> list[Panel]:
    ready, held, drifted = map(_condition, ("Ready", "UpdateHeld", "Drifted"))
    reboot = _condition("RebootPending")
    asleep = _condition("Asleep", kind="Postgres")
    return [
        number("Ready", f"sum({ready})"),
        number("Not Ready", f"sum(1 - {ready})", is_fault=True),
        number("Databases asleep", f"sum({asleep})"),
        number("Drifted", f"sum({drifted})", is_fault=True),
        stack("Objects by kind", f"count by (kind) ({ready})", "{{kind}}"),
        table("Why not Ready", f"{ready} == 0"),
        table(
            "Update held back, reboot pending, or drifted",
            f"{held} == 1 or {reboot} == 1 or {drifted} == 1",
        ),
    ]


def _calls() -> list[Panel]:
    def rate(matchers: str = "") -> str:
        return f"rate(ebbtide_aws_requests_total{{{JOB}{matchers}}}[$__rate_interval])"

    failures = rate(', code!="OK"')
    buckets = f"rate(ebbtide_aws_request_duration_seconds_bucket{{{JOB}}}[$__rate_interval])"
    slowest = f"histogram_quantile(0.95, sum by (service, le) ({buckets}))"
    return [
        stack("Calls", f"sum by (operation) ({rate()})", "{{operation}}", unit="reqps"),
        stack("Errors", f"sum by (code) ({failures})", "{{code}}", unit="reqps").description(
            "AWS also answers with ValidationError when a stack does not exist yet."
        ),
        graph("Latency, 95th percentile", slowest, "{{service}}", unit="s"),
    ]
