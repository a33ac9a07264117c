"""This row shows the sleep targets of one cloud, on that cloud's dashboard."""

from hack.dashboards.layout import JOB
from hack.dashboards.panels import Panel, number, stack, table


def panels(kind: str) -> list[Panel]:
    """Return the panels for the sleep targets of this kind."""

    def series(metric: str, labels: str, matchers: str = "") -> str:
        selector = f'ebbtide_sleep_target_{metric}{{{JOB}, kind="{kind}"{matchers}}}'
        return f"max by (namespace, name, {labels}) ({selector})"

    resources, failing = series("resources", "type, state"), series("failed_starts", "reason")
    asleep, skipped = (
        series("resources", "type", f', state="{state}"') for state in ("Asleep", "Skipped")
    )
    zero = f"sum(0 * {resources})"
    return [
        number("Resources matched", f"sum({resources})"),
        number("Resources asleep", f"sum({asleep}) or {zero}"),
        number("Resources skipped", f"sum({skipped}) or {zero}"),
        number("Resources that fail to start", f"sum({failing}) or {zero}", is_fault=True),
        stack("Resources by state", f"sum by (state) ({resources})", "{{state}}"),
        table("Skipped, by target", skipped, value="resources"),
        table("Failing starts, by target", failing, value="resources"),
    ]
