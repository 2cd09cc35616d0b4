"""The ways to read a written address as street, number, floor and door, and place."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile

from store.addresses.lookup.units import FILLERS, is_unit_word
from store.addresses.spelling import key_of, tokens

_LINES = re.compile(r"[,;\n\r\t|]")
_ADDRESSEE = re.compile(r"\s*(c\s*/\s*o|c\.o\.|co\b|v/|att\b)", re.IGNORECASE)
_ADDRESSEE_IN_LINE = re.compile(r"\s(?=c\s*/\s*o\b)", re.IGNORECASE)
_AS_SPREADSHEET_NUMBER = re.compile(r"(?<=\b[0-9]{4})\.0\b")
_RANGE = re.compile(
    r"\D*([0-9]{1,3}) ?[-\u2013/] ?([0-9]{1,3})\b(?!\.| ?(?:sal|t[hv]|mf))", re.IGNORECASE
)
_BELOW_GROUND = re.compile(r"[\s,]-[0-9]\b")
_COUNTRY = frozenset(("dk", "danmark", "denmark"))
_LONGEST_STREET = 8  # words
_MOST_READINGS = 4


@dataclass(frozen=True)
class Reading:
    before: list[str]
    """The words that end with the street's name."""
    line_start: int
    """Where in `before` the street's own line begins."""
    after_addressee: bool
    """That line begins with c/o or the like, so a name is expected in front of the street."""
    number: str
    unit: list[str]
    postcode: str | None
    place: list[str]


def has_telling_dash(text: str) -> bool:
    """`1-3` is a range of houses and `-1` a cellar, which the words alone do not show."""
    span = _RANGE.match(text)
    return bool((span and int(span[2]) > int(span[1])) or _BELOW_GROUND.search(text))


def readings(
    text: str, is_city: Callable[[str], bool], is_locality: Callable[[str], bool]
) -> Iterator[Reading]:
    """Each number that follows a word may be the house number, the first one most likely."""
    written = _LINES.split(_ADDRESSEE_IN_LINE.sub(",", _AS_SPREADSHEET_NUMBER.sub("", text)))
    lines = [[word for word in tokens(line) if word not in _COUNTRY] for line in written]
    words = [(word, number) for number, line in enumerate(lines) for word in line]
    places = [
        place
        for place, (word, _) in enumerate(words)
        if place and word.isdecimal() and len(word.lstrip("0")) <= 3 and len(word) <= 4
    ]
    for place in places[:_MOST_READINGS]:
        end = place - (words[place - 1][0] in ("nr", "no") and place > 1)
        street_line = words[end - 1][1]
        if words[end - 1][0] in FILLERS:
            continue
        before = words[max(0, end - _LONGEST_STREET) : end]
        after = [(word, line) for word, line in words[place + 1 :] if line == words[place][1]]
        for line in range(words[place][1] + 1, len(lines)):
            after += [(word, line) for word in _without_name(written[line], lines[line])]
        earlier = [
            line
            for line in filter(None, lines[:street_line])
            if (_is_postcode(line[0]) and len(line) <= 4)
            or is_city(key_of(line))
            or is_locality(key_of(line))
        ]
        for number, rest in _house_numbers(words[place], after):
            yield Reading(
                [word for word, _ in before],
                sum(line < street_line for _, line in before),
                bool(_ADDRESSEE.match(written[street_line])),
                number,
                *_unit_and_place(rest + [word for line in earlier for word in line], is_city),
            )


def _without_name(written: str, words: list[str]) -> Iterable[str]:
    """A line such as "att. Anna" names someone, but a floor or a postcode may follow the name."""
    if not _ADDRESSEE.match(written):
        return words
    return dropwhile(
        lambda word: not word.isdecimal() and (len(word) == 1 or not is_unit_word(word)), words
    )


def _house_numbers(
    digits: tuple[str, int], after: list[tuple[str, int]]
) -> Iterator[tuple[str, list[str]]]:
    """A letter after the digits belongs to them, unless a comma shows that it is a door."""
    number, words = digits[0].lstrip("0") or "0", [word for word, _ in after]
    has_letter = words and len(words[0]) == 1 and words[0].isalpha()
    if has_letter and words[:2] not in (["t", "h"], ["t", "v"], ["m", "f"]):
        if after[0][1] != digits[1]:
            yield number, words
        yield number + words[0].upper(), words[1:]
        if after[0][1] == digits[1]:
            yield number, words
    else:
        yield number, words


def _unit_and_place(
    words: list[str], is_city: Callable[[str], bool]
) -> tuple[list[str], str | None, list[str]]:
    codes = [place for place, word in enumerate(words) if _is_postcode(word)]
    end = codes[-1] if codes else len(words)
    length = 0
    # "St. Merløse" is a town, although "st" is a floor.
    while length < end and (is_unit_word(words[length]) or words[length].isdecimal()):
        if words[length] == "st" and is_city(key_of(words[length:])):
            break
        length += 1
    return words[:length], words[end] if codes else None, words[length:end] + words[end + 1 :]


def _is_postcode(word: str) -> bool:
    return len(word) == 4 and word.isdecimal() and word >= "0800"
