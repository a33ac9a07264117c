"""This module gives every dashboard its rows, its links and its shared variables."""

import itertools
from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models.dashboard import (
    Dashboard,
    DashboardCursorSync,
    DashboardLinkType,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

from hack.dashboards.panels import DATASOURCE, Panel

#: Every selector needs this matcher, because other operators export metrics of the same names.
JOB = 'job=~"$job"'
TAG = "ebbtide"


def label_variable(label: str, selector: str) -> dashboard.QueryVariable:
    """Return a variable that offers the values which a label has in the selected series."""
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATASOURCE)
        .query(f"label_values({selector}, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .current(VariableOption(selected=True, text="All", value="$__all"))
    )


def number_variable(name: str, label: str) -> dashboard.TextBoxVariable:
    """Return a text box for a number, which starts at zero."""
    zero = VariableOption(selected=True, text="0", value="0")
    return dashboard.TextBoxVariable(name).label(label).default_value("0").current(zero)


def lay_out(
    name: str,
    *,
    since: str,
    rows: Mapping[str, Sequence[Panel]],
    variables: Sequence[dashboard.QueryVariable | dashboard.TextBoxVariable] = (),
) -> Dashboard:
    """Return a dashboard in which the panels fill lines of 24 columns, in the order given."""
    others = dashboard.DashboardLink("Ebbtide").type(DashboardLinkType.DASHBOARDS).tags([TAG])
    board = (
        dashboard.Dashboard(f"Ebbtide / {name.capitalize()}")
        .uid(f"ebbtide-{name}")
        .tags([TAG])
        .time(f"now-{since}", "now")
        .refresh("1m")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .link(others.include_vars(True))
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        # With no `all_value`, All means the jobs that this query finds, and no others.
        .with_variable(label_variable("job", "ebbtide_build_info"))
    )
    for variable in variables:
        board.with_variable(variable)
    ids = itertools.count(1)
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)))
    return board.build()


def condition(area: str, type_: str, *, kind: str = "") -> str:
    """Return a query with one series for each of the area's objects that has this condition."""
    kinds = f'kind="{kind}"' if kind else 'kind!="NamespaceGrant"'
    selector = f'{JOB}, controller=~"{area}-.+", {kinds}, type="{type_}"'
    # Around a failover, the old leader's last sample can stand beside the new leader's.
    return f"max by (kind, namespace, name, reason) (ebbtide_object_condition{{{selector}}})"
