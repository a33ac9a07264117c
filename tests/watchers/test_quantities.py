import pytest

from ebbtide.watchers.formats.quantities import thousandths

MOST = (2**63 - 1) * 1000


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [
        ("0", 0),
        ("2", 2000),
        ("+2.", 2000),
        ("0.1", 100),
        (".5", 500),
        ("250m", 250),
        ("1500u", 2),
        ("1n", 1),
        ("-1500u", -2),
        ("1k", 10**6),
        ("129M", 129 * 10**9),
        ("1G", 10**12),
        ("1T", 10**15),
        ("1P", 10**18),
        ("1E", 10**21),
        ("1Ki", 1024 * 1000),
        ("128Mi", 128 * 2**20 * 1000),
        ("1.5Gi", 3 * 2**29 * 1000),
        ("1Ti", 2**40 * 1000),
        ("1Pi", 2**50 * 1000),
        ("1Ei", 2**60 * 1000),
        ("129e6", 129 * 10**9),
        ("1E3", 10**6),
        ("5e-3", 5),
        ("8Ei", MOST),
        ("1e2000000000", MOST),
        ("1e-2000000000", 1),
        ("0e2000000000", 0),
        pytest.param("9" * 5000, MOST, id="5000 digits"),
    ],
)
def test_a_quantity_is_read_in_thousandths(quantity, expected):
    assert thousandths(quantity) == expected


@pytest.mark.parametrize(
    "text", ["", "Mi", "1K", "1ki", "1MB", "1 Gi", "1e", "1e3Mi", "1e1.5", "1.2.3", "NaN", "\u0663"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        thousandths(text)
