"""A written address as words in lines, without the phone numbers and such that come with it."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from store.addresses.text.spelling import tokens

_ESCAPED = re.compile("%(20|2C|C3)", re.IGNORECASE)
_GARBLED = re.compile(r"[ÂÃ√]|â€|&#?\w+;")
_SIGNS = str.maketrans(
    {raised: f"^{digit}" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | dict.fromkeys("¼½¾", "^0")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\xad\u200b\u200c\u200d\ufeff", "")
    | dict.fromkeys("º°", ".")
)
# A letter that an export could not write is æ, ø or å, and those are near misses of each other.
_LOST_LETTER = re.compile(r"\ufffd+|\?+(?=[a-zæøå])|(?<=[A-ZÆØÅ])\?+(?=[A-ZÆØÅ])")
_NOISE = re.compile(
    r"""
    </?[a-z]{1,6}[ ]?/?> | \\[nrt] | _x000d_ | (?<!\w) (?:
        (?<![.+-]) [\w.+-]+ @ [\w.-]+ | (?:https?://|www\.) [^\s,;]+  # mail and web
      | (?:tlf|tel|telefon|mob|mobil|mobile|phone|fax|cvr|ean) (?:[\W_]*n[ro])? [\s.:#]*
            (?:\(?(?:\+|00)45\)?[ -]?)? \d(?:[ .-]?\d){7}\d*
      | \(?(?:\+|00)45\)? (?:[ -]?\d){8} \b | \d{8,} \b | (?<!\.) \d\d(?:[ ]\d\d){3} (?![ ]?\d)
      | (?:^|(?<=[,;(])) [ ]? [2-9]\d{3}[ ]\d{4} (?=[ ]*(?:[,;)]|$))
      | \+\d\d (?:[ -]?\d){8,11} \b  # phone numbers, down to here
      | \d{4}-\d\d-\d\d\b | \d\d?[./-]\d\d?[./-](?:19|20)\d\d\b (?![ ]*\w)  # dates
      | (?:mellem[ ])? kl\.?[ ]? \d\d?(?:[.:]\d\d)? (?:-|[ ](?:-|og|til)[ ]) [12]\d(?:[.:]\d\d)?\b
      | (?:efter|før|inden|fra|senest) [ ]kl\.?[ ]? \d\d?(?:[.:]\d\d)?  # times, and no cellar
      | \d\d?\.\d{4,} [,; ]+ \d\d?\.\d{4,}  # coordinates
      | p\.?[ ]?o\.?[ ]?box [ ]? \d+ | n/a\b
    )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DECIMALS = re.compile(r"(?<=[0-9])\.00?(?=\s*(?:[,;]|$))|(?<=\b[0-9]{4})\.00?\b")
_WORD = re.compile(r"([\W_]*)([0-9]+|[^\W\d_]+)")
_NEW_LINE = re.compile(r"[,;:=\n\r\t|()\[\]•·]| [-/] ")
_ADDRESSEE = re.compile(r"c ?[/\\.] ?o\b|v ?/|attn?\b|hos\b|care of\b", re.IGNORECASE)
_ADDRESSEE_STARTS = frozenset(("c", "v", "att", "attn", "hos", "care"))


class Word(NamedTuple):
    """One word or number of a text that is being matched, with its place in that text."""

    text: str
    """As `tokens` spells it."""
    written: str
    gap: str
    """The spaces and punctuation in front of it."""
    line: int
    """A comma or a bracket begins a new one."""
    has_dot: bool
    is_addressee: bool
    """Its line begins with c/o or the like."""

    @property
    def is_number(self) -> bool:
        """Whether it can be a house number, a floor or a door, as a postcode cannot."""
        return self.text.isdecimal() and len(self.text) <= 4 and int(self.text) < 1000

    @property
    def is_postcode(self) -> bool:
        return len(self.text) == 4 and self.text.isdecimal() and self.text >= "0800"

    @property
    def is_letter(self) -> bool:
        return len(self.text) == 1 and self.text.isalpha()


def split(text: str) -> list[Word]:
    """The words of a text, with its encoding repaired and phone numbers and such left out."""
    text = _NOISE.sub(",", _repaired(text))
    text = _DECIMALS.sub("", text) if ".0" in text else text
    words: list[Word] = []
    line, is_addressee = 0, False
    # A word at the end keeps the pattern from searching trailing punctuation over and over.
    for found in _WORD.finditer(f"{text} x"):
        gap, written = found.groups()
        word = _spelled(written)
        if gap != " " and _NEW_LINE.search(gap):
            line, is_addressee = line + 1, False
        if word in _ADDRESSEE_STARTS and _ADDRESSEE.match(text, found.start(2)):
            line, is_addressee = line + 1, True
        elif word == "co" and (not words or words[-1].line != line):
            is_addressee = True
        words.append(
            Word(word, written, gap, line, text.startswith(".", found.end()), is_addressee)
        )
    return [word for word in words[:-1] if word.text]


def as_written(words: list[Word]) -> str:
    return "".join(word.gap + word.written for word in words).removeprefix(words[0].gap)


def _repaired(text: str) -> str:
    if _ESCAPED.search(text):
        text = unquote(text)
    if _GARBLED.search(text):
        import ftfy  # slow to import, and few texts need it

        text = ftfy.fix_text(text, unescape_html=True, fix_character_width=False)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_SIGNS))
    return _LOST_LETTER.sub("ø", text) if "?" in text or "\ufffd" in text else text


@lru_cache(maxsize=20_000)
def _spelled(written: str) -> str:
    return "".join(tokens(written))
