"""Numbers as a locale writes them, read strictly, with a currency or unit around them."""

import re

from babel import Locale
from babel.numbers import get_decimal_symbol, get_group_symbol

_LONGEST = 200
_UNITS_KEPT = 1000
_DASHES = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-") | {"\u2019": "'"}
)
_MULTIPLIER = re.compile(
    r"""\s*(?:[kKMB]|(?i:mi[oa]|mill?|mln|mrd|mld|bn|tsd|tkr|mkr|t\.kr|[kmt](?:dkk|eur|usd)
    |(?:[mb]illi|thousand|tusind|hundred|lakh|crore)\w*))(?![^\W\d]|[²³/])""",
    re.VERBOSE,
)
# Words and signs, but no other number, and nothing that makes this one a bound or a range.
_BEFORE = r"(?P<before>[^\d<>≤≥~≈±+-]*?)(?<!/)"
_AFTER = r"(?P<after>(?:[^\d<>≤≥±+½¼¾-]|(?<=[^\W\d])-|(?<=m)[23]\b|(?<=CO)2)*)"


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
            has_digits = any(map(str.isdigit, text))
            advice = "give its `locale` or a `match`" if has_digits else "list it under `missing`"
            raise ValueError(f"is not a number as {self._name} writes them; {advice}")
        if _MULTIPLIER.match(parts["after"]):
            raise ValueError("may be in thousands or millions; take the number with `match`")
        if re.fullmatch(r"\W*\(\W*(?:[A-Z]{3}|kr)?\W*", parts["before"]) and text.endswith(")"):
            raise ValueError("may be negative, as in accounts; take the number with `match`")
        whole = parts["whole"].replace(parts["mark"] or " ", "") or "0"
        fraction = f".{parts['fraction']}" if parts["fraction"] else ""
        return "-" * ("-" in signs) + whole + fraction + (parts["exponent"] or "")
