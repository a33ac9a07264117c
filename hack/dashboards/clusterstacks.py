"""This dashboard shows the objects of the cluster stacks area, its downloads and runs of Helm."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from hack.dashboards.layout import JOB, condition, lay_out
from hack.dashboards.panels import Panel, number, stack, table, tally


def build() -> Dashboard:
    rows = {"Objects": _objects(), "Releases": _releases(), "Add-ons": _addons()}
    return lay_out("clusterstacks", since="6h", rows=rows)


def _objects() -> list[Panel]:
    ready, stalled, usable = (
        condition("clusterstacks", each)
        for each in ("Ready", "Stalled", "ClusterStackReleaseAvailable")
    )
    return [
        number("Ready", f"sum({ready})"),
        number("Not Ready", f"sum(1 - {ready})", is_fault=True),
        number("Stalled", f"sum({stalled}) or sum(0 * {ready})", is_fault=True),
        number("Stacks with a usable release", f"sum({usable})"),
        stack("Objects by kind", f"count by (kind) ({ready})", "{{kind}}").span(12),
        table("Why not Ready", f"{ready} == 0").span(12),
    ]


def _releases() -> list[Panel]:
    return [
        tally("Download requests", f"ebbtide_downloads_total{{{JOB}}}", by="result").span(12),
        tally("Runs of Helm", f"ebbtide_helm_runs_total{{{JOB}}}", by="result").span(12),
    ]


def _addons() -> list[Panel]:
    answering, drifted, matches = (
        condition("clusterstacks", each)
        for each in ("ClusterReady", "Drifted", "KubernetesVersionMatches")
    )
    return [
        number("Workload clusters that answer", f"sum({answering})"),
        number("Workload clusters that do not", f"sum(1 - {answering})", is_fault=True),
        number("Drifted", f"sum({drifted}) or sum(0 * {answering})", is_fault=True),
        number("Version does not fit the class", f"sum(1 - {matches})", is_fault=True),
    ]
