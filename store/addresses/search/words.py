"""The words of a search, and what each can stand for."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, groupby, islice, pairwise, product
from typing import NamedTuple

from store.addresses.text.spelling import ABBREVIATIONS, tokens
from store.addresses.text.units import FILLERS, canonical

MOST_WORDS = 20
LONGEST_DOOR = 4
_CHUNK = re.compile(r"([^\W_]+)(\*?)")
_HOUSE_NUMBER = re.compile(r"[0-9]{1,3}[a-z]?")
_UNIT = re.compile(r"[0-9]{1,3}[a-z]?|[a-z][0-9]{0,3}|st|kl|tv|th|mf")
_SYNONYMS = {**ABBREVIATIONS, "v": ("vestre", "vester"), "oe": ("oestre", "oester")}
_RELATED = {each: (short, *full) for short, full in _SYNONYMS.items() for each in (short, *full)}
# What someone without Danish keys means by a plain letter.
_PLAIN = {"o": ("oe",), "a": ("aa", "ae")}
_MOST_SPELLINGS = 40
_MOST_SPANS = 6


class Term(NamedTuple):
    """One typed word of a search, with the spellings that it matches."""

    typed: str
    """In lower case."""
    text: str
    """As the index spells it."""
    is_prefix: bool
    needles: tuple[str, ...]
    """It fits a bag of words that has one of these. A bag has a space around each word."""
    is_number: bool
    is_unit: bool
    """It is short enough for a house number, a floor or a door."""

    def fits(self, bag: str) -> bool:
        if len(needles := self.needles) == 1:
            return needles[0] in bag
        return any(map(bag.__contains__, needles))


Terms = Sequence[Term]


@lru_cache(maxsize=4096)
def term(typed: str, is_prefix: bool, plain_letters: bool = False) -> Term:
    text = "".join(tokens(typed))
    spellings = _with_danish_letters(text) if plain_letters else [text]
    needles = [f" {each}{'' if is_prefix else ' '}" for each in spellings]
    needles += (f" {full} " for full in _SYNONYMS.get(text, ()))
    is_number, is_unit = (bool(kind.fullmatch(text)) for kind in (_HOUSE_NUMBER, _UNIT))
    return Term(typed, text, is_prefix, tuple(needles), is_number, is_unit)


def as_typed(text: str, completing: bool = False, caret: int | None = None) -> list[Term]:
    """The terms of a text. A word is a prefix if it ends in `*` or at the caret.

    With `completing`, so is the one that ends the text.
    """
    chunks = list(_CHUNK.finditer(unicodedata.normalize("NFC", text)))
    if caret == len(text) and chunks:
        caret = chunks[-1].end()
    ends = caret, len(text) if completing else None
    found = (term(chunk[1].lower(), bool(chunk[2]) or chunk.end() in ends) for chunk in chunks)
    return [each for each in found if each.text]


@lru_cache(maxsize=8)  # one search asks more than once
def loosely(text: str, plain_letters: bool = False) -> Terms:
    """The terms of a text, with every word as a prefix and `2. sal t.h.` as `2 th`.

    A number is a prefix only at the end. With `plain_letters`, a and o also match æ, å and ø.
    """
    parts = re.findall(r"[0-9]+|[^\W\d_]+", unicodedata.normalize("NFC", text).lower())
    first = next((i for i, part in enumerate(parts) if _HOUSE_NUMBER.fullmatch(part)), len(parts))
    plain = tokens(" ".join(parts[first + 1 :]))
    if plain and (plain != (short := canonical(plain)) or FILLERS & {*plain}):
        parts[first + 1 :] = [part for part in short if part not in FILLERS]
    terms = (
        term(part, place == len(parts) or not _HOUSE_NUMBER.fullmatch(part), plain_letters)
        for place, part in enumerate(parts, 1)
    )
    return [each for each in terms if each.text]


def with_house_letter(words: Terms) -> list[Term] | None:
    """`41 N` as `41N`, if the words can be read so."""
    for place, (number, letter) in enumerate(pairwise(words)):
        is_letter = number.is_number and letter.text.isalpha()
        if is_letter and _HOUSE_NUMBER.fullmatch(both := number.text + letter.text):
            return [*words[:place], term(both, True), *words[place + 2 :]]
    return None


def name_spans(words: Terms) -> Iterator[tuple[int, int]]:
    """Where a street's name may stand: before a number, or at either end of a run of words."""
    return islice(_spans(words), _MOST_SPANS)


def _spans(words: Terms) -> Iterator[tuple[int, int]]:
    runs, place = [], 0
    for is_name, group in groupby(words, key=lambda word: word.text.isalpha()):
        size = len(list(group))
        runs += [(place, place + size)] if is_name else []
        place += size
    for start, end in runs:
        yield start, end
        for cut in range(1, end - start):
            yield start, end - cut
            yield start + cut, end


@lru_cache(maxsize=32768)
def bag(*names: str | None) -> str:
    """The names' words as one text, with a space around each and abbreviations also in full."""
    words = tokens(" ".join(filter(None, names)))
    words += [full for each in words for full in ABBREVIATIONS.get(each, ())]
    return f" {' '.join(words)} "


@lru_cache(maxsize=8192)
def synonyms(*names: str | None) -> frozenset[str]:
    """The words, with the long forms of the short ones and the short forms of the long."""
    words = tokens(" ".join(filter(None, names)))
    return frozenset(words).union(*(_RELATED.get(each, ()) for each in words))


@lru_cache(maxsize=4096)
def joined(part: str | None) -> str:
    """A number, floor or door as one word."""
    return "".join(tokens(part or ""))


def unit_bag(*parts: str | None) -> str:
    """The `bag` of a house number, a floor and a door."""
    whole = " ".join(map(joined, parts))
    return f" {whole} " if all(map(_is_one_word, parts[1:])) else f" {whole}{bag(*parts[1:])}"


@lru_cache(maxsize=4096)
def _is_one_word(part: str | None) -> bool:
    return len(tokens(part or "")) <= 1


def _with_danish_letters(text: str) -> list[str]:
    places = [place for place, letter in enumerate(text) if letter in _PLAIN]
    chosen = (some for count in (0, 1, 2) for some in combinations(places, count))
    spellings = (
        "".join(letters)
        for some in chosen
        for letters in product(*(_PLAIN[c] if i in some else c for i, c in enumerate(text)))
    )
    return list(islice(spellings, _MOST_SPELLINGS))
