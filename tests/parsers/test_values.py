from datetime import date

import pytest

from parsers.values import read_date, read_number


@pytest.mark.parametrize(
    ("text", "separator", "number"),
    [
        ("-$ 1,234.50", ".", "-1234.50"),
        ("$-0.13000", ".", "-0.13000"),
        ("- 0.00", ".", "0.00"),
        ("(7.51)", ".", "-7.51"),
        ("108.43 cr", ".", "-108.43"),
        ("$108.43Cr.", ".", "-108.43"),
        ("2.940,- kr.", ",", "2940.00"),
        ("kr. -2.940,\u2013", ",", "-2940.00"),
        ("CHF 1'234.--", ".", "1234.00"),
        ("\u2013310,00", ",", "-310.00"),
        ("310,00- kr", ",", "-310.00"),
        (".55", ".", "0.55"),
        ("1'234.50", ".", "1234.50"),
        ("1.234,56 kr.", ",", "1234.56"),
        ("1 234,56", ",", "1234.56"),
        ("268,791", ",", "268.791"),
    ],
)
def test_numbers(text, separator, number):
    assert str(read_number(text, separator)) == number


@pytest.mark.parametrize(
    "text", ["1.234,56", "12,50", "0,123", "1e3", "NaN", "", "-", "--1", "1.", "2.940,-", "1.-5"]
)
def test_what_is_no_number(text):
    assert read_number(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "2026 05 13",
        "2026-05-13 00:00:00 +00:00",
        "2026-05-13T00:00:00.000Z",
        "May 13,2026",
        "May 13 '26",
        "13. maj 2026",
        "13.05.2026",
        "05/13/2026",
    ],
)
def test_dates(text):
    assert read_date(text) == date(2026, 5, 13)


@pytest.mark.parametrize("text", ["01.08.2026", "May 13", "2026 02 30", "Mxy 13, 2026"])
def test_what_is_no_date_or_has_two_meanings(text):
    assert read_date(text) is None


def test_a_format_settles_the_order_but_never_supplies_the_year():
    assert read_date("01.08.2026", ["%d.%m.%Y"]) == date(2026, 8, 1)
    assert read_date("01.08.2026", ["%d.%m.%Y", "%m.%d.%Y"]) is None
    assert read_date("01.08", ["%d.%m"]) is None
