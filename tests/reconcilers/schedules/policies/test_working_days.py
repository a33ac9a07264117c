import pytest

from ebbtide.reconcilers.schedules.api.calendars import Holiday
from ebbtide.reconcilers.schedules.calendars.workingdays import without_working_days

CLOSURE = "Closure", "2027-12-24", "2027-12-29"


@pytest.mark.parametrize(
    ("holiday", "working_days", "left"),
    [
        (CLOSURE, [" closure "], []),
        (CLOSURE, ["2027-12-23", "2027-12-29"], [CLOSURE]),
        (CLOSURE, ["2027-12-24"], [("Closure", "2027-12-25", "2027-12-29")]),
        (
            CLOSURE,
            ["2027-12-28", "2027-12-26"],
            [("Closure", "2027-12-24", "2027-12-26"), ("Closure", "2027-12-27", "2027-12-28")],
        ),
        (("Party", "2027-12-24T14:00:00", "2027-12-24T18:00:00"), ["2027-12-24"], []),
        (("Veterans Day (observed)", "2028-11-10", "2028-11-11"), ["Veterans Day"], []),
        (("Lincoln's Birthday", "2027-02-12", "2027-02-13"), ["Lincoln\u2019s Birthday"], []),
        (("A; B", "2027-02-12", "2027-02-13"), ["A"], [("B", "2027-02-12", "2027-02-13")]),
        (("A; B", "2027-02-12", "2027-02-13"), ["A; B"], []),
    ],
)
def test_working_days_are_taken_out_by_name_or_date(holiday, working_days, left):
    name, start, end = holiday
    kept, remarks = without_working_days([Holiday(name=name, start=start, end=end)], working_days)
    assert ([(each.name, each.start, each.end) for each in kept], remarks) == (left, [])
