"""This dashboard shows HelmOps, their releases on each cluster, and the runs of Helm."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from hack.dashboards.layout import JOB, condition, lay_out
from hack.dashboards.panels import Panel, number, stack, table, tally


def build() -> Dashboard:
    return lay_out("addons", since="6h", rows={"Objects": _objects(), "Helm": _helm()})


def _objects() -> list[Panel]:
    ready, stalled = condition("addons", "Ready"), condition("addons", "Stalled")
    by_kind = f"count by (kind) ({ready})"
    return [
        number("Objects", f"count({ready})"),
        number("Ready", f"sum({ready})"),
        number("Not Ready", f"sum(1 - {ready})", is_fault=True),
        number("Stalled", f"sum({stalled}) or sum(0 * {ready})", is_fault=True),
        stack("Objects by kind", by_kind, "{{kind}}").span(12),
        table("Why not Ready", f"{ready} == 0").span(12),
    ]


def _helm() -> list[Panel]:
    runs = f"ebbtide_helm_runs_total{{{JOB}}}"
    return [
        tally("Runs by command", runs, by="command").span(8),
        tally("Runs by result", runs, by="result").span(8),
        tally("Download requests", f"ebbtide_downloads_total{{{JOB}}}", by="result").span(8),
    ]
