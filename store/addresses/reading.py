"""The ways to read a written address as street, number, floor and door, and place."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from store.addresses.spelling import key_of, tokens
from store.addresses.units import FILLERS, is_unit_word

_LINES = re.compile(r"[,;\n\r\t|]")
_ADDRESSEE = re.compile(r"\s*(c\s*/\s*o|c\.o\.|co\b|v/|att\b)", re.IGNORECASE)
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


def readings(text: str, is_city: Callable[[str], bool]) -> Iterator[Reading]:
    """Each number that follows a word may be the house number, the first one most likely."""
    written = _LINES.split(text)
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
        # A later line that names someone, such as "att. Anna", is no part of the place.
        after = [
            (w, line)
            for w, line in words[place + 1 :]
            if line == street_line or not _ADDRESSEE.match(written[line])
        ]
        earlier = [line for line in lines[:street_line] if line and _names_place(line, is_city)]
        for number, rest in _house_numbers(words[place], after):
            yield Reading(
                [word for word, _ in before],
                sum(line < street_line for _, line in before),
                bool(_ADDRESSEE.match(written[street_line])),
                number,
                *_unit_and_place(rest + [word for line in earlier for word in line], is_city),
            )


def _names_place(line: list[str], is_city: Callable[[str], bool]) -> bool:
    return (_is_postcode(line[0]) and len(line) <= 4) or is_city(key_of(line))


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
