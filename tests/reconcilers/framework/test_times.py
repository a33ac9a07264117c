import pytest

from ebbtide.reconcilers.framework.formats.times import parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("500ms", 0.5),
        ("1.5h", 5400),
        ("1h30m", 5400),
        (".5s", 0.5),
        ("+2m1µs", 120.000001),
    ],
)
def test_go_durations(text, seconds):
    assert parse_duration(text).total_seconds() == seconds


@pytest.mark.parametrize("text", ["", "5", "1d", "-5s", "5 m", "PT5M", "5m\n", "9" * 40 + "h"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)
