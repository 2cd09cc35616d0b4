"""Floors and doors as people write them, in the register's words."""

import re
from collections.abc import Iterable, Sequence

from store.addresses.rows import Address
from store.addresses.spelling import tokens

_FLOOR_WORDS = frozenset(("sal", "etage", "etg", "ste", "den", "dje"))
_DOOR_WORDS = frozenset(("doer", "lejl", "lejlighed", "lej", "vaer", "vaerelse", "nr"))
FILLERS = _FLOOR_WORDS | _DOOR_WORDS
_SPELLINGS = {
    "st th": "stth",
    "st tv": "sttv",
    "st mf": "stmf",
    "sal": "(?<=[0-9] )s(?= )",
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


def is_unit_word(word: str) -> bool:
    return word in _VOCABULARY or len(word) == 1 or (word.isdecimal() and len(word) < 4)


def canonical(words: Sequence[str]) -> list[str]:
    short = list(_SPELLINGS)
    return _SPELLING.sub(lambda found: short[(found.lastindex or 1) - 1], " ".join(words)).split()


def fitting(addresses: Sequence[Address], words: Sequence[str]) -> list[Address]:
    """The addresses of one entrance that a written floor and door can mean."""
    # As it stands first, since H can also be a door's own letter.
    return _fitting(addresses, words) or _fitting(addresses, canonical(words))


def _fitting(addresses: Sequence[Address], words: Sequence[str]) -> list[Address]:
    typed = _plain(word for word in words if word not in FILLERS)
    names_floor = not _FLOOR_WORDS.isdisjoint(words)
    names_door = not _DOOR_WORDS.isdisjoint(words)
    whole, partly = [], []
    for address in addresses:
        floor, door = _plain(tokens(address.floor or "")), _plain(tokens(address.door or ""))
        if (names_floor and not floor) or (names_door and not door):
            continue
        if typed == floor + door:
            whole.append(address)
        elif (typed == floor and not names_door) or (typed == door and not names_floor):
            partly.append(address)
    # "2." is not proof of the second floor's one flat if that floor has others, with doors.
    return whole + partly


def _plain(words: Iterable[str]) -> list[str]:
    return [word.lstrip("0") or "0" for word in words]
