"""Numbers and dates, read strictly: what could mean two things gives None, never a guess."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from time import strptime

_CURRENCY = re.compile(r"[$€£]|kr\.?|zł|USD|EUR|DKK|GBP|CHF|PLN|AUD", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"[0-9]{1,20}(?:\.[0-9]{1,20})?")
_SIGNED = re.compile(r"-(.+)|\((.+)\)|(.+?) ?(?:-|(?i:cr\.?))")
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))
_NO_CENTS = {point: re.compile(rf"(?<=\d)[{point}]--?(?!\d)") for point in ".,"}
_UNSIGNED = {
    point: re.compile(
        rf"(?P<whole>[1-9]\d{{0,2}}(?P<mark>[{marks}])\d{{3}}(?:(?P=mark)\d{{3}})*|\d*)"
        rf"(?:[{point}](?P<fraction>\d+))?",
        re.ASCII,
    )
    for point, marks in {".": ",' ", ",": ".' "}.items()
}
_LONGEST_VALUE = 60

# English, Danish, German, Dutch, French and Spanish: the languages of the bundled templates.
_MONTH_NAMES = (
    "january januar januari janvier enero",
    "february februar februari février fevrier febrero",
    "march marts märz maart mrt mars marzo",
    "april avril abril",
    "may maj mai mei mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august augustus août aout agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre decembre diciembre",
)
_MONTHS = {
    spelling: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for spelling in (name, name[:3], name[:4])
    if spelling != "jui"  # juin or juillet
}
_YEAR_FIRST = re.compile(r"(\d{4})[-/. ](\d\d?)[-/. ](\d\d?)(?:[T ]\d\d:\d\d[\d:. Z+-]*)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ](\d\d?)[-/. ](\d{4}|\d\d)")
_MONTH_THEN_DAY = re.compile(r"(?P<month>[^\W\d]+)\.? ?(?P<day>\d\d?)[, ']+(?P<year>\d{4}|\d\d)")
_DAY_THEN_MONTH = re.compile(
    r"(?P<day>\d\d?)[-/. ]*(?P<month>[^\W\d]+)[-/., ]*(?P<year>\d{4}|\d\d)"
)


def read_number(text: str, decimal_separator: str = ".") -> Decimal | None:
    """`-$ 1,234.50`, `(7.51)`, `7.51 cr`, `.55` or `2.940,-`. Thousands come in threes."""
    if _PLAIN_NUMBER.fullmatch(text) and decimal_separator == ".":
        return Decimal(text)
    if not 0 < len(text) <= _LONGEST_VALUE:
        return None
    text = _CURRENCY.sub("", text.translate(_DASHES)).strip().removeprefix("+")
    text = _NO_CENTS[decimal_separator].sub(f"{decimal_separator}00", text)
    negative = _SIGNED.fullmatch(text)
    if negative:
        text = negative[1] or negative[2] or negative[3]
    match = _UNSIGNED[decimal_separator].fullmatch(text.strip())
    if not match or not match[0]:
        return None
    whole = match["whole"].replace(match["mark"] or " ", "")
    number = Decimal(f"{whole}.{match['fraction'] or ''}")
    return number.copy_negate() if negative and number else number


def read_date(
    text: str, formats: Sequence[str] = (), *, day_first: bool | None = None
) -> date | None:
    """A date in one of the `strptime` formats, or in a spelling that has only one meaning.

    `01/08/2026` has two, unless a format or `day_first` settles it. The year is never assumed.
    """
    text = " ".join(text.split())
    if len(text) > _LONGEST_VALUE:
        return None
    readings = _formatted_readings(text, formats) or _plain_readings(text, day_first)
    return readings.pop() if len(readings) == 1 else None


def _formatted_readings(text: str, formats: Sequence[str]) -> set[date]:
    readings = set()
    for date_format in formats:
        if "%y" in date_format.lower():
            with suppress(ValueError, re.error):
                readings.add(date(*strptime(text, date_format)[:3]))
    return readings


def _plain_readings(text: str, day_first: bool | None) -> set[date]:
    orders: list[tuple[str, str | int, str]] = []
    if match := _YEAR_FIRST.fullmatch(text):
        orders.append((match[1], match[2], match[3]))
    elif match := _YEAR_LAST.fullmatch(text):
        if day_first is not False:
            orders.append((match[3], match[2], match[1]))
        if day_first is not True:
            orders.append((match[3], match[1], match[2]))
    elif match := _MONTH_THEN_DAY.fullmatch(text) or _DAY_THEN_MONTH.fullmatch(text):
        orders.append((match["year"], _MONTHS.get(match["month"].lower(), 0), match["day"]))

    readings = set()
    for year, month, day in orders:
        with suppress(ValueError):
            readings.add(date(int(year) + (2000 if len(year) == 2 else 0), int(month), int(day)))
    return readings
