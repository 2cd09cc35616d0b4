"""A value as a person sees it on a page, and how well each text on the page fits it."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, cached_property
from typing import Any

from pipelines.definitions.columns import TypeOptions, ValueType
from pipelines.plugins.types import Unreadable, ValueReader

LOCALES = ("en_US", "da_DK", "fr_FR", "de_CH", "en_GB", "de_DE")
WHOLE = 0.85  # A text that fits better than this is the value, and one that fits worse holds it.
_NUMBER = re.compile(r"-?\d(?:[\d.,]*\d)?")
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--", "\u200e\u200f")


def fold(text: str) -> str:
    """One spelling for texts that a person would type alike."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_QUOTES).casefold().split())


@cache
def reader(kind: ValueType, locale: str | None, scale: str | None = None) -> ValueReader:
    return ValueReader(TypeOptions(type=kind, scale=scale), locale)


def readings(text: Any, kind: ValueType, locales: Iterable[str] = LOCALES) -> set[Any]:
    """All that a text could mean as a value of that type."""
    scales = (None, "words") if kind == "number" else (None,)
    found = (reader(kind, locale, scale).read([text])[0] for locale in locales for scale in scales)
    return {value for value in found if value is not None and type(value) is not Unreadable}


class Example:
    """One value of a row, under the name that its column is to have."""

    def __init__(self, name: str, text: str, locale: str | None = None) -> None:
        self.name, self.text, self._folded = name, text, fold(text)
        self._locales = (*LOCALES, locale) if locale else LOCALES
        self._digits = _digits(text)
        self.fit = cache(self._fit)

    @cached_property
    def numbers(self) -> set[float]:
        """What it could mean as a number. `Room 12` is a name, and means none."""
        return (
            readings(self.text, "number") if looks_numeric(self.text) and not self.days else set()
        )

    @cached_property
    def days(self) -> set[str]:
        is_dated = re.search(r"\d\D+\d.*\d\d", self.text)
        return readings(self.text, "date", self._locales) if is_dated else set()

    def is_in_hundredths(self, text: str) -> bool:
        """Whether the text is this amount in cents or øre, as shops' data often has it."""
        return text.isdecimal() and 2 < len(text) < 16 and int(text) / 100 in self.numbers - {0}

    def _fit(self, text: str) -> float:
        """1 if the text is this value, less if it has more in it, and 0 if it lacks it."""
        folded = fold(text)
        if folded == self._folded:
            return 1
        parts = _NUMBER.findall(text) if self.numbers and len(text) < 200 else []
        is_code = len(text) > 12 and " " not in text and re.search("[/_a-z]{3}", text)
        if parts and not is_code and self._digits in (_digits(part) for part in (text, *parts)):
            if self.numbers & readings(text, "number"):
                return 0.97 - min(len(text), 40) / 400
            if any(self.numbers & readings(part, "number") for part in parts):
                return 0.5 - len(text) / 1000
            if self.is_in_hundredths(text):
                return 0.2
        may_be_day = len(text) < 50 and any(d[2:4] in text or text.isdecimal() for d in self.days)
        if may_be_day and self.days & readings(text, "date", self._locales):
            return 0.95
        if self._folded.startswith("http") and len(folded) > 4:
            return 0.95 * self._folded.endswith(folded.lstrip("./"))
        start = self._folded.rstrip(".… ")
        if self.numbers or not start or start not in folded:
            return 0
        is_word = re.search(
            rf"(?<!\w){re.escape(start)}" + r"(?!\w)" * (start == self._folded), folded
        )
        return (0.4 + 0.4 * len(start) / len(folded)) * bool(is_word)


def _digits(text: str) -> str:
    """The digits that all spellings of a number have."""
    return re.sub(r"m2|\[\w+\]|\D", "", text).strip("0")


def looks_numeric(text: str) -> bool:
    """Whether it is digits with at most a currency before them, and a short unit after."""
    before = r"[^\w#]*(?:(?:[A-Z]{1,3}[$ ]|DKK|EUR|USD|[Kk]r\.?|Rs\.?)\W*)?"
    after = r"(?:[^\d\s]{0,12}|m2|[eE][+-]\d+|(?:[^\d\s]{1,10} )?(?:kr|DKK|EUR|USD|[$€£])\D{0,12})"
    return bool(re.fullmatch(rf"{before}\d[\d\s.,'\u2019]*{after}(?:\[\w+\])?", text.strip()))
