"""Numbers as a locale writes them, read strictly, with a currency or unit around them."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

import regex
from babel import Locale
from babel.numbers import get_decimal_symbol, get_group_symbol

from parsers.values import NumberFormat

_LONGEST = 200
_UNITS_KEPT = 1000
_CODES = "dkk|eur|usd|sek|nok|gbp|chf|isk|pln|czk|jpy|cad|aud|inr|kr"
_CURRENCY = regex.compile(
    rf"(?i)(?:\b[a-z]{{1,2}})?\p{{Sc}}|\b(?:{_CODES}|euros?|kroner|dollars?|rs|rp|zł|tl)\b"
)
# Words for thousands and millions in many languages, unless they follow `per`.
_SCALE = regex.compile(
    rf"""(?<!\p{{L}}|(?:/|\b(?:per|pr\.?|pro))[ ]?)
    (?: mi[oa]s? | mill?s? | milj | miljd | mille | mila | mlr?d | mln | mrd | mds | bn | [bt]r?ln
      | bil | bio(?=\.|[ ]?(?:{_CODES})) | tsd | tus | tys | tis | ezer | ribu | juta | lacs?
      | thou | ths | tn
      | (?:[kmtb]|mi[oa]|md|mn)\.?(?:{_CODES}) | (?:{_CODES})(?:[kmt]|[bm]n)
      | (?:[mb]i|tri)ll?(?:[ijy][oóaáö]|ón|on|h[aãoõ])\w*
      | (?: thous | tusi?nd | tusen | tausend | duizend | tuhat | tūkst | tysi | tisíc | hundre
          | lakh | crore | dozen | dusin | млн | млрд | трлн | тыс | тис | хил | міль
          | милион | миллион | милл?иард
          | χιλ | εκ | δισ | ألف | آلاف | مليون | مليار | אלף | מיליון | हज़ार | लाख | करोड़
          | triệu | tỷ | nghìn )\w*
    ) (?![\p{{L}}²³]) | [百千万萬億亿兆천만억조] | พัน | หมื่น | แสน | ล้าน""",
    regex.VERBOSE | regex.IGNORECASE,
)
_SCALE_LETTER = regex.compile(r"[ ]?[kKMB](?![\p{L}²³])")
# These are metres, tonnes and the like, except in an amount of money.
_SCALE_OF_MONEY = regex.compile(
    r"(?i) ?\p{Sc}?(?:[kmbtl]|mm|[mb]i|mn|md|mr|tn|tr|rb|jt|bin)(?![\p{L}²³])"
)
_SIGN = r"\b(?:cr|dr|minus|moins|neg|negativ\w*|down|ned|fald\w*|fell|loss|underskud)\b"
# It counts only right beside the number, for which 0 stands: `Down jacket $50` has no sign.
_SIGN_WORD = regex.compile(rf"(?i)[÷△]|{_SIGN}(?: by| of| med| på)?\W*0|0\W*{_SIGN}")
_DOWNWARD = regex.compile(r"\bDOWN|SOUTH (?:EAST|WEST)|MINUS")  # In the name of a symbol.
_RAISED = regex.compile(r"[ ]?([⁰¹²³⁴-⁹]+)")
_FACTOR = re.compile(r"(?=.*[1-9])\d{1,15}(?:\.\d{1,15})?(?:[eE]-?\d\d?)?")
_SCALED = re.compile(r"(\D*\d[\d.,'\s]*+)(\D+)")
# Abbreviations that are common in print, and that the locales' own data lack.
_ABBREVIATIONS = {3: "tsd tus tkr", 6: "mio mill mln mn", 9: "mia mld mrd bn"}


class NotANumber(ValueError):
    """The text holds no number, or several, as the locale writes them."""


class HasScale(ValueError):
    """A word beside the number, such as `mio.`, may multiply it."""


class NumberReader:
    """Reads a number in one locale, and refuses it if the words around it may change its value."""

    def __init__(self, locale: Locale, scale: str | None = None) -> None:
        """`scale` is a factor for every number, or `words` to apply such as `mio.` beside one."""
        self._words = _scale_words(str(locale)) if scale == "words" else {}
        if scale and not (self._words or _FACTOR.fullmatch(scale)):
            raise ValueError(f"`scale` is `words` or a factor such as 1000, not `{scale}`")
        self._factor = Decimal(scale) if scale and not self._words else None
        self._name, self._point = str(locale), get_decimal_symbol(locale)
        marks = " " + get_group_symbol(locale).strip()
        self._format = NumberFormat(self._point, marks, has_lakhs=locale.territory == "IN")
        point = re.escape(self._point)
        self._plain = re.compile(rf"(\D*)([0-9]{{1,15}}(?:{point}[0-9]{{1,15}})?)(\D*)")
        # A column has the same few units on all its rows, and each is judged once.
        self._signs = {("", ""): "", ("-", ""): "-"}

    def read(self, text: str) -> str:
        """The number as Python writes it. A ValueError's message is to follow the quoted text."""
        if self._words and (found := _SCALED.fullmatch(text)):
            rest = " ".join(found[2].casefold().split())
            if word := next((w for w in self._words if _starts_with_word(rest, w)), None):
                number = self._unscaled(f"{found[1]} {rest.removeprefix(word)}")
                return f"{Decimal(number) * self._words[word]:f}"
        return self.scaled(self._unscaled(text)) if self._factor else self._unscaled(text)

    def scaled(self, number: str) -> str:
        """A number as Python writes it, times any factor that all the numbers have."""
        return f"{Decimal(number) * self._factor:f}" if self._factor else number

    def _unscaled(self, text: str) -> str:
        plain = self._plain.fullmatch(text)
        if not plain:
            return self._read(text)
        before, digits, after = plain.groups()
        digits = digits.replace(self._point, ".")
        if (sign := self._signs.get((before, after))) is not None:
            return sign + digits
        number = self._read(text)
        if number.lstrip("-") == digits and len(self._signs) < _UNITS_KEPT:
            self._signs[before, after] = number.removesuffix(digits)
        return number

    def _read(self, text: str) -> str:
        text = " ".join(text.split())
        if len(text) > _LONGEST or not (found := self._format.find(text)):
            raise NotANumber(f"is not a number as {self._name} writes them")
        _refuse_scale_or_sign(found.before, found.after, found.digits == "10")
        return found.digits


@lru_cache
def _scale_words(locale: str) -> dict[str, Decimal]:
    """The words for thousands and more in a locale and in English, longest first."""
    factors = {word: 10**n for n, words in _ABBREVIATIONS.items() for word in words.split()}
    for name in "en", locale:
        for plurals in Locale.parse(name).compact_decimal_formats.values():
            for factor, form in (pair for forms in plurals.values() for pair in forms.items()):
                if word := re.fullmatch(r"0\s*([^\s0][^0]*?)(?:'\.')?", form.pattern):
                    factors[" ".join(word[1].casefold().split())] = int(factor)
    del factors["t"]  # It is a thousand in Danish, a trillion in English, and a tonne in both.
    return {word: Decimal(factors[word]) for word in sorted(factors, key=len, reverse=True)}


def _starts_with_word(text: str, word: str) -> bool:
    """Whether the text starts with the word. Chinese and Japanese put no space after one."""
    return text.startswith(word) and not regex.match(r"[\p{Ll}²³]", text[len(word) :])


@lru_cache(maxsize=1024)
def _refuse_scale_or_sign(before: str, after: str, is_ten: bool) -> None:
    """Raises ValueError if the words or signs around a number may change its size or sign."""
    words = f"{before} {after}"
    is_money = _CURRENCY.search(words)
    if (
        _SCALE.search(words)
        or _SCALE_LETTER.match(after)
        or (is_money and _SCALE_OF_MONEY.match(after))
    ):
        raise HasScale("may be in thousands or millions")
    if not any(map(str.isalpha, _CURRENCY.sub("", before))) and "(" in before and ")" in after:
        raise ValueError("may be negative, as in accounts")
    symbols = (unicodedata.name(symbol, "") for symbol in regex.findall(r"\p{S}", words))
    if _SIGN_WORD.search(_CURRENCY.sub("", f"{before} 0 {after}")) or any(
        map(_DOWNWARD.search, symbols)
    ):
        raise ValueError("may be negative, by a word or a symbol beside it")
    if (raised := _RAISED.match(after)) and (len(raised[1]) > 1 or is_ten):
        raise ValueError("has raised digits, which may be cents or a power")
