"""Numbers as a locale writes them, read strictly, with a currency or unit around them."""

import re
import unicodedata
from functools import lru_cache

import regex
from babel import Locale
from babel.numbers import get_decimal_symbol, get_group_symbol

_LONGEST = 200
_UNITS_KEPT = 1000
_DASHES = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\u02d7\u207b\u2796\ufe63\uff0d", "-")
    | dict.fromkeys("\u200b\u200e\u200f\u061c\u2060")
    | {"\u2019": "'"}
)
_CODES = "dkk|eur|usd|sek|nok|gbp|chf|isk|pln|czk|jpy|cad|aud|inr|kr"
_CURRENCY = regex.compile(
    rf"(?i)(?:\b[a-z]{{1,2}})?\p{{Sc}}|\b(?:{_CODES}|euros?|kroner|dollars?|rs|rp|zł|tl)\b"
)
# Words for thousands and millions in many languages, unless they follow `per`.
_SCALE = regex.compile(
    rf"""(?<!\p{{L}}|(?:/|\b(?:per|pr\.?|pro))[ ]?)
    (?: mi[oa]s? | mill?s? | milj | miljd | mille | mila | mlr?d | mln | mrd | mds | bn | [bt]r?ln
      | bil | bio(?=\.|[ ]?(?:{_CODES})) | tsd | tus | tys | tis | ezer | ribu | juta | lacs?
      | (?:[kmtb]|mi[oa]|md|mn)\.?(?:{_CODES}) | (?:{_CODES})(?:[kmt]|[bm]n)
      | (?:[mb]i|tri)ll?(?:[ijy][oóaáö]|ón|on|h[aãoõ])\w*
      | (?: thous | tusi?nd | tusen | tausend | duizend | tuhat | tūkst | tysi | tisíc | hundre
          | lakh | crore | dozen | dusin | млн | млрд | трлн | тыс | тис | хил | міль
          | милион | миллион | милл?иард
          | χιλ | εκ | δισ | ألف | آلاف | مليون | مليار | אלף | מיליון | हज़ार | लाख | करोड़
          | triệu | tỷ | nghìn )\w*
    ) (?![\p{{L}}²³/]) | [百千万萬億亿兆천만억조] | พัน | หมื่น | แสน | ล้าน""",
    regex.VERBOSE | regex.IGNORECASE,
)
_SCALE_LETTER = regex.compile(r"[ ]?[kKMB](?![\p{L}²³/])")
# These are metres, tonnes and the like, except in an amount of money.
_SCALE_OF_MONEY = regex.compile(
    r"(?i) ?\p{Sc}?(?:[kmbtl]|mm|[mb]i|mn|md|mr|tn|tr|rb|jt|bin)(?![\p{L}²³/])"
)
_SIGN_WORD = regex.compile(
    r"(?i)[÷△]|\b(?:cr|dr|minus|moins|neg|negativ\w*|down|ned|fald\w*|fell|loss|underskud)\b"
)
_DOWNWARD = regex.compile(r"\bDOWN|SOUTH (?:EAST|WEST)|MINUS")  # In the name of a symbol.
# Words and signs, but no other number, and nothing that makes this one a bound or a range.
_BEFORE = r"(?P<before>[^\d<>≤≥~≈±+-]*?)(?<!/)"
_AFTER = r"(?P<after>(?:[^\d<>≤≥±+½¼¾⅐-⅞-]|(?<=[^\W\d])-(?=\w)|(?<=m)[23]\b|(?<=CO)2)*)"
_RAISED = regex.compile(r"[ ]?([⁰¹²³⁴-⁹]+)")


class NotANumber(ValueError):
    """The text holds no number, or several, as the locale writes them."""


class NumberReader:
    def __init__(self, locale: Locale) -> None:
        self._name = str(locale)
        self._point, group = get_decimal_symbol(locale), get_group_symbol(locale)
        point = re.escape(self._point)
        marks = re.escape(" " + group.translate(_DASHES).strip())
        lakhs = r"(?:,\d\d)*" if locale.territory == "IN" else ""
        self._plain = re.compile(rf"(\D*)([0-9]{{1,15}}(?:{point}[0-9]{{1,15}})?)(\D*)")
        # A column has the same few units on all its rows, and each is judged once.
        self._signs = {("", ""): "", ("-", ""): "-"}
        self._pattern = re.compile(
            rf"""(?P<lead>-[ ]?(?=\D))? {_BEFORE} (?P<sign>[+-]|(?<![^\W\d][ ])[+-][ ])?
            (?P<whole> [1-9]\d{{0,2}}{lakhs}(?P<mark>[{marks}])\d{{3}}(?:(?P=mark)\d{{3}})*
                     | (?<![.,])\d+ | (?<=[^\W\d]\.)\d+ | (?<![^\W\d])(?={point}\d) )
            (?: {point}(?P<fraction>\d+) | [.,]--? )? (?P<exponent>[eE][+-]?\d{{1,2}})?
            (?P<trail>-(?!\w))? {_AFTER}""",
            re.VERBOSE,
        )

    def read(self, text: str) -> str:
        """The number as Python writes it. A ValueError's message goes on from the text."""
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
        text = " ".join(text.translate(_DASHES).split())
        parts = self._pattern.fullmatch(text) if len(text) <= _LONGEST else None
        signs = "".join(parts[name] or "" for name in ("lead", "sign", "trail")) if parts else ""
        if not parts or len(signs.replace(" ", "")) > 1:
            raise NotANumber(f"is not a number as {self._name} writes them")
        _refuse_qualified(parts["before"], parts["after"], parts["whole"] == "10")
        whole = parts["whole"].replace(parts["mark"] or " ", "") or "0"
        fraction = f".{parts['fraction']}" if parts["fraction"] else ""
        return "-" * ("-" in signs) + whole + fraction + (parts["exponent"] or "")


@lru_cache(maxsize=1024)
def _refuse_qualified(before: str, after: str, is_ten: bool) -> None:
    """Raises ValueError if the words or signs around a number may change its size or sign."""
    words = f"{before} {after}"
    is_money = _CURRENCY.search(words)
    if (
        _SCALE.search(words)
        or _SCALE_LETTER.match(after)
        or (is_money and _SCALE_OF_MONEY.match(after))
    ):
        raise ValueError("may be in thousands or millions")
    if not any(map(str.isalpha, _CURRENCY.sub("", before))) and "(" in before and ")" in after:
        raise ValueError("may be negative, as in accounts")
    symbols = (unicodedata.name(symbol, "") for symbol in regex.findall(r"\p{S}", words))
    if _SIGN_WORD.search(words) or any(map(_DOWNWARD.search, symbols)):
        raise ValueError("may be negative, by a word or a symbol beside it")
    if (raised := _RAISED.match(after)) and (len(raised[1]) > 1 or is_ten):
        raise ValueError("has raised digits, which may be cents or a power")
