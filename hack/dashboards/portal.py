"""This row shows the portal, notifications and ledgers, on the dashboard of the schedules."""

from hack.dashboards.layout import JOB
from hack.dashboards.panels import Panel, number, stack, tally


def _rate(counter: str, by: str) -> str:
    return f"sum by ({by}) (rate(ebbtide_portal_{counter}_total{{{JOB}}}[$__rate_interval]))"


def panels() -> list[Panel]:
    return [
        stack("Requests to the portal", _rate("requests", "code"), "{{code}}", unit="reqps"),
        stack("Access reviews", _rate("access_reviews", "result"), "{{result}}", unit="reqps"),
        tally("Overrides from the portal", f"ebbtide_portal_overrides_total{{{JOB}}}", by="change"),
        tally("Notifications", f"ebbtide_notifications_total{{{JOB}}}", by="result"),
        number("Ledgers that lack a change", f"sum(ebbtide_ledgers_unwritten{{{JOB}}})"),
    ]
