"""This module checks backup and maintenance windows against the rules of RDS and ElastiCache."""

from datetime import timedelta

from ebbtide.reconcilers.power.windows import RecurringWindow


def too_short(field: str, text: str | None, *, minutes: int) -> list[str]:
    """Return the mistake in a field whose window must last at least this many minutes, if any."""
    window = RecurringWindow.parse(text or "")
    if window is None or window.length >= timedelta(minutes=minutes):
        return []
    return [f"spec.{field}: {text} is shorter than the {minutes} minutes that AWS requires"]


def overlapping(backup: str | None, maintenance: str | None) -> list[str]:
    """Return the mistake if the weekly window meets the daily one. The two may touch."""
    daily, weekly = RecurringWindow.parse(backup or ""), RecurringWindow.parse(maintenance or "")
    if daily is None or weekly is None:
        return []
    since_backup_began = (weekly.offset - daily.offset) % daily.period
    if daily.length <= since_backup_began <= daily.period - weekly.length:
        return []
    return [f"spec.maintenanceWindow: {maintenance} overlaps the backupWindow {backup}"]
