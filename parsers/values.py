"""The one grammar of printed numbers and dates, for bills and scraped pages alike.

It is strict: what could mean two things is never guessed. `read_number` and `read_date` give None
for it. `NumberFormat` and `date_readings` are the grammar beneath them.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from time import strptime
from typing import NamedTuple

_CURRENCY = re.compile(r"[$€£]|kr\.?|zł|USD|EUR|DKK|GBP|CHF|PLN|AUD", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"[0-9]{1,20}(?:\.[0-9]{1,20})?")
_LOOK_ALIKES = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\u02d7\u207b\u2796\ufe63\uff0d", "-")
    | dict.fromkeys("\u200b\u200e\u200f\u061c\u2060")
    | {"\u2019": "'"}
)
# Words and symbols, but no other number, and nothing that makes this one a bound or a range.
_BEFORE = r"(?P<before>[^\d<>≤≥~≈±+-]*?)(?<!/)"
_AFTER = r"(?P<after>(?:[^\d<>≤≥±+½¼¾⅐-⅞-]|(?<=[^\W\d])-(?=\w)|(?<=m)[23]\b|(?<=CO)2)*)"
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
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_YEAR_FIRST = re.compile(r"(\d{4})[-/. ](\d\d?)[-/. ](\d\d?)(?:[T ]\d\d:\d\d[\d:. Z+-]*)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)")
_MONTH_THEN_DAY = re.compile(rf"(?P<month>[^\W\d]+)\.? ?{_DAY}[, ']+{_YEAR}")
_DAY_THEN_MONTH = re.compile(
    rf"{_DAY}[-/. ]*(?:de |of )?(?P<month>[^\W\d]+)[-/., ]*(?:de )?{_YEAR}"
)


class PrintedNumber(NamedTuple):
    """A number as Python writes it, such as `-1234.50`, and the words before and after it."""

    before: str
    digits: str
    after: str


class NumberFormat:
    """Numbers with one decimal mark, and any one of `group_marks` between their thousands."""

    def __init__(self, point: str, group_marks: str, *, has_lakhs: bool = False) -> None:
        point, marks = re.escape(point), re.escape(group_marks.translate(_LOOK_ALIKES))
        lakhs = r"(?:,\d\d)*" if has_lakhs else ""
        self._pattern = re.compile(
            rf"""(?P<lead>-[ ]?(?=\D))? {_BEFORE} (?P<sign>[+-]|(?<![^\W\d][ ])[+-][ ])?
            (?P<whole> [1-9]\d{{0,2}}{lakhs}(?P<mark>[{marks}])\d{{3}}(?:(?P=mark)\d{{3}})*
                     | (?<![.,])\d+ | (?<=[^\W\d]\.)\d+ | (?<![^\W\d])(?={point}\d) )
            (?: {point}(?P<fraction>\d+) | [.,]--? )? (?P<exponent>[eE][+-]?\d{{1,2}})?
            (?P<trail>-(?!\w))? {_AFTER}""",
            re.VERBOSE,
        )

    def find(self, text: str) -> PrintedNumber | None:
        """The one number in a text, or None if there are none or several, or it has two signs."""
        parts = self._pattern.fullmatch(text.translate(_LOOK_ALIKES))
        signs = "".join(parts[name] or "" for name in ("lead", "sign", "trail")) if parts else ""
        if not parts or len(signs.replace(" ", "")) > 1:
            return None
        whole = parts["whole"].replace(parts["mark"] or " ", "") or "0"
        fraction = f".{parts['fraction']}" if parts["fraction"] else ""
        digits = "-" * ("-" in signs) + whole + fraction + (parts["exponent"] or "")
        return PrintedNumber(parts["before"], digits, parts["after"])


_AMOUNTS = {".": NumberFormat(".", ",' "), ",": NumberFormat(",", ".' ")}


def read_number(text: str, decimal_separator: str = ".") -> Decimal | None:
    """Reads an amount such as `-$ 1,234.50`, `(7.51)`, `7.51 cr`, `.55` or `2.940,-`.

    Thousands come in threes. Parentheses and `cr` make it negative, as they do on a bill.
    """
    if _PLAIN_NUMBER.fullmatch(text) and decimal_separator == ".":
        return Decimal(text)
    if len(text) > _LONGEST_VALUE:
        return None
    text = _CURRENCY.sub("", text.translate(_LOOK_ALIKES)).strip()
    text = re.sub(r"(?<=\d)([.,])--?(?!\d)", r"\g<1>00", text)
    found = _AMOUNTS[decimal_separator].find(re.sub(r"\A([+-])\s+|\s+(-)\Z", r"\1\2", text))
    if not found or "e" in found.digits.lower():
        return None
    number, around = Decimal(found.digits), f"{found.before.strip()}#{found.after.strip()}".lower()
    if around in ("(#)", "#cr", "#cr.") and not number.is_signed():
        number = number.copy_negate()
    elif around != "#":
        return None
    return number or number.copy_abs()


def read_date(
    text: str, formats: Sequence[str] = (), *, day_first: bool | None = None
) -> date | None:
    """A date in one of the `strptime` formats, or in a spelling that has only one meaning.

    `01/08/2026` has two, unless a format or `day_first` settles it. The year is never assumed.
    """
    text = " ".join(text.split())
    if len(text) > _LONGEST_VALUE:
        return None
    readings = _formatted_readings(text, formats) or date_readings(text, day_first)
    return readings.pop() if len(readings) == 1 else None


def _formatted_readings(text: str, formats: Sequence[str]) -> set[date]:
    readings = set()
    for date_format in formats:
        if "%y" in date_format.lower():
            with suppress(ValueError, re.error):
                readings.add(date(*strptime(text, date_format)[:3]))
    return readings


def date_readings(
    text: str, day_first: bool | None, months: Mapping[str, int] = _MONTHS
) -> set[date]:
    """Each date that a text could mean. `months` has the months' numbers by their names.

    A year of two digits is between 1969 and 2068, as for `strptime`.
    """
    orders: list[tuple[str, str | int, str]] = []
    if match := _YEAR_FIRST.fullmatch(text):
        orders.append((match[1], match[2], match[3]))
    elif match := _YEAR_LAST.fullmatch(text):
        if day_first is not False:
            orders.append((match[3], match[2], match[1]))
        if day_first is not True:
            orders.append((match[3], match[1], match[2]))
    elif match := _MONTH_THEN_DAY.fullmatch(text) or _DAY_THEN_MONTH.fullmatch(text):
        orders.append((match["year"], months.get(match["month"].lower(), 0), match["day"]))

    readings = set()
    for year, month, day in orders:
        with suppress(ValueError):
            full_year = (int(year) - 69) % 100 + 1969 if len(year) == 2 else int(year)
            readings.add(date(full_year, int(month), int(day)))
    return readings
