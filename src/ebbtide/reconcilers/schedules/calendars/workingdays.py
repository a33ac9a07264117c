"""This module takes a calendar's `workingDays` out of the holidays that its sources give."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from ebbtide.reconcilers.schedules.api.calendars import Holiday, as_day

#: The holidays library joins the names of one day's holidays with this.
_SEPARATOR = "; "


def without_working_days(
    holidays: Sequence[Holiday], working_days: Sequence[str]
) -> tuple[list[Holiday], list[str]]:
    """Return the holidays that count, and a remark on each name that matches no holiday."""
    days = sorted(filter(None, map(as_day, working_days)))
    names = {_plain(each): each for each in working_days if as_day(each) is None}
    kept, matched = list[Holiday](), set[str]()
    for holiday in holidays:
        parts = {part: _spellings(part) for part in holiday.name.split(_SEPARATOR)}
        whole = _spellings(holiday.name)
        matched.update(whole, *parts.values())
        left = [part for part, spellings in parts.items() if names.keys().isdisjoint(spellings)]
        if left and names.keys().isdisjoint(whole):
            kept += _around(holiday.model_copy(update={"name": _SEPARATOR.join(left)}), days)
    unmatched = (text for name, text in names.items() if name not in matched)
    return kept, [f"spec.workingDays: no holiday is called {text!r}." for text in unmatched]


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())


def _spellings(name: str) -> set[str]:
    """Return the names that take a holiday out. The day on which it is observed goes with it."""
    return {_plain(name), _plain(name).removesuffix(" (observed)")}


def _around(holiday: Holiday, days: Sequence[date]) -> Iterator[Holiday]:
    """Yield what is left of a holiday without these days."""
    # Dates and times in ISO form sort as text.
    start = holiday.start
    for day in days:
        if start[:10] <= str(day) < holiday.end:
            if start < str(day):
                yield Holiday(name=holiday.name, start=start, end=str(day))
            start = str(day + timedelta(days=1))
    if start < holiday.end:
        yield Holiday(name=holiday.name, start=start, end=holiday.end)
