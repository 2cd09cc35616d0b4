"""Java date patterns, such as `dd MMM yyyy`. Babel writes them; reading is done here."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from babel import Locale, UnknownLocaleError
from babel.dates import parse_pattern, tokenize_pattern

_NUMBERS = set("yYuMLdDHkhKmsS")
_ZONES = set("ZXxzVO")
_LETTERS = _NUMBERS | _ZONES | set("aE")
_WRITE_ONLY = set("GQqwWFec")
_OFFSET = re.compile(r"(?:GMT|UTC)?([+-])(\d\d?):?(\d\d)?", re.IGNORECASE)
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2}
_ZONE_HOURS |= {"EET": 2, "EEST": 3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5}
_ZONE_HOURS |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "UT": 0}


class DatePattern:
    """One pattern in one language. Raises ValueError if either is unknown."""

    def __init__(self, pattern: str, locale: str = "en_US") -> None:
        self.pattern = pattern
        self._locale = read_locale(locale)
        if pattern.count("'") % 2:
            raise ValueError(f"`{pattern}` has an unclosed quote; write '' for an apostrophe")
        self._letters = set(re.findall("[A-Za-z]", re.sub("'[^']*'", "", pattern)))
        if unknown := self._letters - _LETTERS - _WRITE_ONLY:
            raise ValueError(f"`{pattern}` has the unknown letter {min(unknown)}; put text in ''")
        self._writer = parse_pattern(pattern)

    def format(self, moment: datetime) -> str:
        # Java cuts fractions of a second where Babel rounds them.
        moment = moment.replace(microsecond=moment.microsecond // 1000 * 1000)
        return self._writer.apply(moment, self._locale)

    def check_readable(self) -> None:
        if unread := self._letters & _WRITE_ONLY:
            raise ValueError(f"the letter {min(unread)} in `{self.pattern}` is only for output")

    def parse(self, text: str, now: datetime, *, lenient: bool = False) -> datetime:
        """Reads the whole of `text`. `now` supplies the zone, and the century of a short year.

        When lenient, fields overflow as in Java's Calendar: 31 February is in March.
        """
        expression, letters = _reader(self.pattern, self._locale)
        match = expression.fullmatch(text.strip())
        if not match:
            raise ValueError(f"`{text}` does not fit the date pattern `{self.pattern}`")
        try:
            return self._assemble(dict(zip(letters, match.groups(), strict=True)), now, lenient)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"`{text}` is not a date: {error}") from None

    def _assemble(self, fields: dict[str, str], now: datetime, lenient: bool) -> datetime:
        def number(letters: str, default: int = 0) -> int:
            letter = next((letter for letter in letters if letter in fields), None)
            if letter is None:
                return default
            text = fields[letter]
            return int(text) if text.isdigit() else field_names(self._locale, letter)[text.lower()]

        year, month, day = number("yYu", 1970), number("ML", 1), number("d", 1)
        hour = number("H", number("k") % 24 or number("hK") % 12 + number("a"))
        minute, second = number("m"), number("s")
        if any(len(fields.get(letter, "")) == 2 for letter in "yYu"):
            year += 2000
            if lenient and (year, month, day) > (now.year + 20, now.month, now.day):
                year -= 100
        zone = next((read_zone(fields[letter]) for letter in _ZONES & fields.keys()), now.tzinfo)
        if lenient:
            start = first_of_month(year, month, zone)
            moment = start + timedelta(day - 1, second, 0, number("S"), minute, hour)
        else:
            microsecond = int(fields.get("S", "").ljust(6, "0")[:6])
            moment = datetime(year, month, day, hour, minute, second, microsecond, zone)
        if "D" in fields and "d" not in fields:
            moment = moment.replace(month=1, day=1) + timedelta(number("D") - 1)
        return moment


@lru_cache(maxsize=64)
def read_locale(name: str) -> Locale:
    """The locale with a name such as `da_DK`. Raises ValueError if there is none."""
    try:
        return Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise ValueError(f"`{name}` is not a locale such as en_US or da_DK") from None


def first_of_month(year: int, month: int, zone: tzinfo | None) -> datetime:
    """Month 13 is January of the next year."""
    years, month_index = divmod(month - 1, 12)
    return datetime(year + years, month_index + 1, 1, tzinfo=zone)


@lru_cache(maxsize=256)
def _reader(pattern: str, locale: Locale) -> tuple[re.Pattern[str], list[str]]:
    """A regular expression with one group per field, and the fields' letters."""
    tokens = [value for _, value in tokenize_pattern(pattern)]
    letters = [token[0] for token in tokens if isinstance(token, tuple)]
    return re.compile("".join(_pieces(tokens, locale)), re.IGNORECASE), letters


def _pieces(tokens: list[str | tuple[str, int]], locale: Locale) -> Iterator[str]:
    for token, following in zip(tokens, [*tokens[1:], ""], strict=True):
        if isinstance(token, str):
            yield r"\s+".join(map(re.escape, re.split(r"\s+", token)))
        elif _is_number(token):
            # Only their widths can tell abutting numbers apart, as in yyyyMMdd.
            yield f"([0-9]{{{token[1]}}})" if _is_number(following) else " ?([0-9]{1,9})"
        elif token[0] in _ZONES:
            yield r"((?:GMT|UTC)?[+-]\d\d?:?(?:\d\d)?|[A-Za-z]+(?:/[\w+-]+)*)"
        else:
            names = sorted(field_names(locale, token[0]), key=len, reverse=True)
            yield f"({'|'.join(map(re.escape, names))})"


def _is_number(token: str | tuple[str, int]) -> bool:
    if isinstance(token, str):
        return False
    letter, width = token
    return letter in _NUMBERS and not (letter in "ML" and width > 2)


@lru_cache(maxsize=64)
def field_names(locale: Locale, letter: str) -> dict[str, int]:
    """The words that a text field may hold, with or without their full stop."""
    if letter == "a":
        return {"am": 0, "pm": 12}
    calendar = locale.days if letter == "E" else locale.months
    return {
        spelling: number
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in calendar[context][width].items()
        for spelling in (name.lower(), name.lower().rstrip("."))
    }


def read_zone(text: str) -> tzinfo:
    """The time zone that an offset, an abbreviation or a name means. Raises ValueError."""
    if offset := _OFFSET.fullmatch(text):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size)
    if text.upper() in _ZONE_HOURS:
        return timezone(timedelta(hours=_ZONE_HOURS[text.upper()]))
    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, OSError):
        raise ValueError(f"the time zone {text} is unknown") from None
