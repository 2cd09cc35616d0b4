"""Floors and doors as people write them, in the register's words."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from store.addresses.rows import Address
from store.addresses.text.spelling import tokens

_FLOOR_WORDS = frozenset(("sal", "etage", "etg", "ste", "den", "dje"))
_DOOR_WORDS = frozenset(("doer", "lejl", "lejlighed", "lej", "vaer", "vaerelse", "nr"))
FILLERS = _FLOOR_WORDS | _DOOR_WORDS
_SPELLINGS = {
    "st th": "stth",
    "st tv": "sttv",
    "st mf": "stmf",
    "sal": "(?<=[0-9] )s\\b",
    "st": "^0(?= t[hv]$| mf$)|stuen|stue|stueetage|stueetagen|stueplan",
    "kl": "kaelder|kaelderen|kld",
    "th": "t h|(?<=[0-9t] )h$|(?:til |t )?hoejre",
    "tv": "t v|(?<=[0-9t] )v$|(?:til |t )?venstre",
    "mf": "m f|midt ?for|midt|midten",
    "1": "foerste",
    "2": "anden",
    "3": "tredje",
    "4": "fjerde",
    "5": "femte",
}
_SPELLING = re.compile(rf"\b(?:{'|'.join(f'({ways})' for ways in _SPELLINGS.values())})\b")
_VOCABULARY = {
    *FILLERS,
    *_SPELLINGS,
    "midtfor",
    *re.findall(r"[a-z]+", " ".join(_SPELLINGS.values())),
}
SIDES = frozenset(("th", "tv", "mf"))
# What only a whole address has. While one is being typed, these may as well begin a street.
_SYNONYMS = {
    word: meaning
    for meaning, words in {
        "sal": "floor fl flr level etagen salen stock",
        "doer": "door apt apartment app flat room unit suite bolig rum vaer lejlighedsnr lejlnr"
        " lgh vaerelsesnr bolignr doernr no nummer side",
        "st": "ground stueetg",
        "kl": "basement cellar kaeld kaelderetage kaelderplan",
        "hoejre": "right",
        "venstre": "left",
        "mf": "middle",
        "1": "first",
        "2": "second ii",
        "3": "third iii tredie",
        "4": "fourth iv",
        "5": "fifth",
        "6": "sixth sjette",
        "til": "to",
        "": "nd rd paa on the",
    }.items()
    for word in words.split()
}
_ENGLISH_ORDINAL = re.compile(r"(?<=[0-9]) th(?= sal)|(?<=\b1) st\b")
_ROMAN_ONE = re.compile(r"^i(?= sal| t[hv]| mf)")
_FILLING = re.compile(r"^i (?=st|kael)|\bi (?=midten)|(?<=t[hv]) doer$")


class Unit(NamedTuple):
    """A floor and door as typed. `3` alone may be either, and `6 b` both or just a door."""

    literal: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    """In the register's words, and with the floor first. None fit if it makes no sense."""
    names_floor: bool = False
    names_door: bool = False

    @property
    def floor_and_door(self) -> tuple[str | None, str | None]:
        first = self.parts[0] if self.parts else ""
        is_floor = first in ("st", "kl") or (first.isdecimal() and len(first) <= 2)
        if not (self.names_floor or (is_floor and (len(self.parts) > 1 or not self.names_door))):
            return None, "".join(self.parts) or None
        return first or None, "".join(self.parts[1:]) or None


def is_unit_word(word: str) -> bool:
    return word in _VOCABULARY or len(word) == 1 or (word.isdecimal() and len(word) < 4)


def canonical(words: Sequence[str]) -> list[str]:
    """The words with each floor and door in its short spelling."""
    short = list(_SPELLINGS)
    return _SPELLING.sub(lambda found: short[(found.lastindex or 1) - 1], " ".join(words)).split()


def can_be_in_unit(word: str) -> bool:
    return word in _SYNONYMS or word.isdecimal() or is_unit_word(word)


def is_keyword(word: str) -> bool:
    """Whether it says that a number beside it is a floor or a door."""
    return is_side(word) or (_meaning(word)[-1] in FILLERS and word not in ("den", "nr", "no"))


def is_side(word: str) -> bool:
    """Whether a word means a side of a landing, such as "tv" or "left"."""
    return _meaning(word)[-1] in SIDES


def is_numeral(word: str) -> bool:
    return _meaning(word)[0].isdecimal()


def is_level(word: str) -> bool:
    """Whether it is the ground floor or the cellar, which need no number."""
    return _meaning(word)[0] in ("st", "kl")


@lru_cache(maxsize=4096)
def _meaning(word: str) -> list[str]:
    return canonical([_SYNONYMS.get(word) or word])


@lru_cache(maxsize=4096)
def read_unit(words: tuple[str, ...]) -> Unit:
    """The floor and door that these words give."""
    text = " ".join(filter(None, (_SYNONYMS.get(word, word) for word in _plain(words))))
    text = _ROMAN_ONE.sub("1", _FILLING.sub("", _ENGLISH_ORDINAL.sub("", text)))
    said = canonical(text.split())
    places = [place for place, word in enumerate(said) if word not in FILLERS]
    parts = [said[place] for place in places]
    names_floor, names_door = not _FLOOR_WORDS.isdisjoint(said), not _DOOR_WORDS.isdisjoint(said)
    if len(parts) == 2:
        door_is_named_first = not _DOOR_WORDS.isdisjoint(said[: places[0]])
        floor_is_named_last = not _FLOOR_WORDS.isdisjoint(said[places[1] :])
        if parts[0] in SIDES or parts[1] in ("st", "kl") or (door_is_named_first and names_floor):
            parts.reverse()
        elif parts[1].isdecimal() and (door_is_named_first or floor_is_named_last):
            return Unit(("?",), ("?",))  # "2.-3. sal" is two floors, and "dør 3, 2" in no order
    if parts[:1] == ["0"]:
        parts[0] = "st"
    literal = tuple(parts) if names_floor or names_door else _plain(words)
    return Unit(literal, tuple(parts), names_floor, names_door)


def fitting(addresses: Iterable[Address], unit: Unit) -> tuple[list[Address], list[Address]]:
    """Those that have just this floor and door, and those of which it tells only a part."""
    literally, whole, partly = [], [], []
    for address in addresses:
        floor, door = _parts(address.floor), _parts(address.door)
        if (unit.names_floor and not floor) or (unit.names_door and not door):
            continue
        if unit.literal == floor + door:  # as it stands first, since H can be a door's own letter
            literally.append(address)
        elif unit.parts == floor + door:
            whole.append(address)
        elif (
            not unit.parts
            or (unit.parts == floor and not unit.names_door)
            or (unit.parts == door and not unit.names_floor)
        ):
            partly.append(address)
    return literally or whole, partly


@lru_cache(maxsize=4096)
def _parts(name: str | None) -> tuple[str, ...]:
    return _plain(tokens(name or ""))


def _plain(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(word.lstrip("0") or "0" for word in words)
