"""This dashboard shows what the schedules do, and what that saves."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from hack.dashboards import on_demand, portal
from hack.dashboards.layout import JOB, label_variable, lay_out, number_variable
from hack.dashboards.panels import Panel, number, stack, table, tally, timeline

CHOSEN = f'{JOB}, schedule=~"$schedule"'
STATE = f"lightsout_schedule_state{{{CHOSEN}}}"


def _by_namespace(gauge: str) -> str:
    """Return a query with one series of the gauge for each schedule and namespace."""
    # Around a failover, the old leader's last sample can stand beside the new leader's.
    return f"max by (schedule, namespace) (ebbtide_namespace_{gauge}{{{CHOSEN}}})"


ASLEEP = _by_namespace("asleep_workloads")
CORES = _by_namespace("released_cpu_cores")
MEMORY = _by_namespace("released_memory_bytes")
UNREADY = _by_namespace("unready_workloads")
WAKE_SECONDS = _by_namespace("wake_duration_seconds")
CLOUD = f"max by (schedule, namespace, unit) (ebbtide_namespace_asleep_cloud_resources{{{CHOSEN}}})"
STUCK = f"max by (schedule, namespace) (lightsout_stuck_terminating_pods{{{CHOSEN}}})"

#: This maps each unit of the savings to its name and to the variable that holds its price.
UNITS = {
    "cpu": ("CPU-hours", "cpu_hour_price"),
    "memory_gib": ("GiB-hours", "gib_hour_price"),
    "server": ("Server-hours", "server_hour_price"),
    "database": ("Database-hours", "database_hour_price"),
    "node": ("Node-hours", "node_hour_price"),
    "task": ("ECS task-hours", "task_hour_price"),
}


def _saved(unit: str) -> str:
    counter = f'ebbtide_namespace_saved_hours_total{{{CHOSEN}, unit="{unit}"}}'
    return f"(sum(increase({counter}[$__range])) or vector(0))"


def build() -> Dashboard:
    schedule = label_variable("schedule", f"lightsout_schedule_state{{{JOB}}}").all_value(".+")
    prices = [number_variable(price, f"Price of {name}") for name, price in UNITS.values()]
    rows = {
        "Overview": _overview(),
        "Savings": _savings(),
        "Scaling and failures": _failures(),
        "Waking on request, and idleness": on_demand.panels(),
        "The portal, notifications and ledgers": portal.panels(),
    }
    return lay_out("schedules", since="2d", rows=rows, variables=[schedule, *prices])


def _countdown(transition: str, states: str) -> str:
    seconds = f'lightsout_next_transition_seconds{{{CHOSEN}, transition_type="{transition}"}}'
    return f"({seconds} and on (schedule) {STATE} {states})"


def _overview() -> list[Panel]:
    upcoming = f"{_countdown('upscale', '== 0')} or {_countdown('downscale', '> 0')}"
    return [
        number("Workloads asleep", f"sum({ASLEEP})"),
        number("CPU cores released", f"sum({CORES})"),
        number("Memory released", f"sum({MEMORY})", unit="bytes"),
        number("Due awake but not Ready", f"sum({UNREADY})", is_fault=True),
        timeline(
            "State",
            f"max by (schedule) ({STATE})",
            "{{schedule}}",
            {0: ("Down", "blue"), 1: ("Up", "green"), 2: ("Warming up", "yellow")},
        ),
        table(
            "Next transition",
            f"sort(min by (schedule, transition_type) ({upcoming}))",
            value="in",
            unit="dtdurations",
        ),
    ]


def _savings() -> list[Panel]:
    schedule = "{{schedule}}"
    money = " + ".join(f"{_saved(unit)} * ${price}" for unit, (_, price) in UNITS.items())
    return [
        *(number(f"{name} saved", _saved(unit)).span(4) for unit, (name, _) in UNITS.items()),
        number("Saved at your prices", money)
        .span(8)
        .height(8)
        .description("This sum covers the time range shown. Enter your hourly prices at the top."),
        stack("Cloud resources asleep", f"sum by (unit) ({CLOUD})", "{{unit}}"),
        _ranking("How long the last waking took", WAKE_SECONDS, "took", unit="s"),
        stack("Workloads asleep by schedule", f"sum by (schedule) ({ASLEEP})", schedule),
        stack("CPU requests released", f"sum by (schedule) ({CORES})", schedule).description(
            "These are the cores that the sleeping workloads would request at their saved counts."
        ),
        stack("Memory requests released", f"sum by (schedule) ({MEMORY})", schedule, unit="bytes"),
        _ranking("Workloads asleep by namespace", ASLEEP, "workloads"),
        _ranking("CPU released by namespace", CORES, "cores"),
        _ranking("Memory released by namespace", MEMORY, "memory", unit="bytes"),
    ]


def _ranking(title: str, gauge: str, value: str, *, unit: str = "short") -> Panel:
    return table(title, f"sort_desc(sum by (namespace) ({gauge}) > 0)", value=value, unit=unit)


def _failures() -> list[Panel]:
    return [
        tally(
            "Workloads scaled", f"lightsout_scaling_operations_total{{{CHOSEN}}}", by="operation"
        ),
        tally("Failed attempts", f"lightsout_scaling_errors_total{{{CHOSEN}}}", by="namespace"),
        _ranking("Not Ready by namespace", UNREADY, "workloads"),
        number("Pods stuck terminating", f"sum({STUCK})", is_fault=True),
    ]
