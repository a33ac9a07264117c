"""This module builds the types of panel that the dashboards share. Each shows one query."""

from collections.abc import Mapping

from grafana_foundation_sdk.builders import common, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.builders.dashboard import FieldColor, ThresholdsConfig
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import (
    DataTransformerConfig,
    FieldColorModeId,
    Threshold,
    ThresholdsMode,
    ValueMap,
    ValueMappingResult,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATASOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")

Panel = stat.Panel | statetimeline.Panel | tables.Panel | timeseries.Panel


def number(title: str, query: str, *, unit: str = "short", is_fault: bool = False) -> stat.Panel:
    """Return a panel that shows the present value. With `is_fault`, it is red above zero."""
    steps = (
        [Threshold(color="green"), Threshold(1, "red")] if is_fault else [Threshold(color="text")]
    )
    return (
        stat.Panel()
        .title(title)
        .datasource(DATASOURCE)
        .with_target(_target(query).instant())
        .unit(unit)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(options.BigValueGraphMode.NONE)
        .thresholds(ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .span(6)
        .height(4)
    )


def graph(title: str, query: str, legend: str, *, unit: str = "short") -> timeseries.Panel:
    """Return a panel that draws each series as a line."""
    return (
        timeseries.Panel()
        .title(title)
        .datasource(DATASOURCE)
        .with_target(_target(query).range().legend_format(legend))
        .unit(unit)
        .min(0)
        .legend(_legend(shown=True))
        .tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI))
        .span(8)
        .height(8)
    )


def stack(title: str, query: str, legend: str, *, unit: str = "short") -> timeseries.Panel:
    """Return a panel that stacks the series on top of each other."""
    return (
        graph(title, query, legend, unit=unit)
        .stacking(common.StackingConfig().mode(options.StackingMode.NORMAL))
        .line_interpolation(options.LineInterpolation.STEP_AFTER)
        .fill_opacity(40)
    )


def tally(title: str, counter: str, *, by: str) -> timeseries.Panel:
    """Return a panel whose bars show how much a counter grew in each interval."""
    # A series begins with its first count, which `increase` alone would miss.
    new = f"{counter} unless last_over_time({counter}[10m] offset $__interval)"
    query = f"sum by ({by}) (({new}) or increase({counter}[$__interval]))"
    return (
        stack(title, query, "{{" + by + "}}")
        .draw_style(options.GraphDrawStyle.BARS)
        .interval("5m")
        .decimals(0)
    )


def timeline(
    title: str, query: str, legend: str, states: Mapping[int, tuple[str, str]]
) -> statetimeline.Panel:
    """Return a panel of states over time. `states` gives each value's text and colour."""
    results = {str(value): ValueMappingResult(*looks) for value, looks in states.items()}
    return (
        statetimeline.Panel()
        .title(title)
        .datasource(DATASOURCE)
        .with_target(_target(query).range().legend_format(legend))
        .mappings([ValueMap(results)])
        # Under the default scheme, thresholds, Grafana would merge the states.
        .color_scheme(FieldColor().mode(FieldColorModeId.FIXED).fixed_color("text"))
        .merge_values(True)
        .legend(_legend(shown=False))
        .span(16)
        .height(8)
    )


def table(title: str, query: str, *, value: str = "", unit: str = "short") -> tables.Panel:
    """Return a table with a row for each series and a column for each label.

    `value` is the heading of the column of values. Without it, that column is left out.
    """
    columns = {
        "excludeByName": {"Time": True, "Value": not value},
        "renameByName": {"Value": value},
    }
    return (
        tables.Panel()
        .title(title)
        .datasource(DATASOURCE)
        .with_target(_target(query).instant().format(PromQueryFormat.TABLE))
        .with_transformation(DataTransformerConfig("organize", options=columns))
        .unit(unit)
        .no_value("-")
        .span(8)
        .height(8)
    )


def _target(query: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id("A").datasource(DATASOURCE).expr(query)


def _legend(*, shown: bool) -> common.VizLegendOptions:
    return (
        common.VizLegendOptions()
        .show_legend(shown)
        .display_mode(options.LegendDisplayMode.LIST)
        .placement(options.LegendPlacement.BOTTOM)
    )
