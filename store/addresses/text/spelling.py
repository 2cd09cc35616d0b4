"""The many ways to spell one Danish name, brought to one."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, product

_DIGRAPHS = str.maketrans({"æ": "ae", "ä": "ae", "ø": "oe", "ö": "oe", "å": "aa"})
_TOKEN = re.compile(r"[0-9]+|[^\W\d_]+")
_ASCII_TOKEN = re.compile(r"[0-9]+|[a-z]+")
_ACCENT = re.compile("[\u0300-\u036f]")

# An abbreviation in the register is read as its first expansion; one that is typed, as any.
ABBREVIATIONS = {
    "gl": ("gammel", "gamle"),
    "skt": ("sankt",),
    "sct": ("sankt",),
    "sdr": ("soendre", "soender"),
    "ndr": ("nordre", "noerre", "nedre"),
    "nr": ("noerre",),
    "st": ("store", "sankt"),
    "ll": ("lille",),
    "kgs": ("kongens",),
    "blvd": ("boulevard",),
    "boul": ("boulevard",),
    "pl": ("plads",),
    "gd": ("gade",),
    "vj": ("vej",),
    "borgm": ("borgmester",),
    "bgm": ("borgmester",),
    "chr": ("christian",),
    "edv": ("edvard",),
    "johs": ("johannes",),
    "vilh": ("vilhelm",),
    "dr": ("dronning", "doktor"),
    "hf": ("haveforeningen",),
    "kbh": ("koebenhavn",),
}
# Less sure readings of a typed word: an initial, or a word whose abbreviation has other uses.
_LOOSE = {
    "v": ("vester", "vestre", "vej"),
    "oe": ("oester", "oestre"),
    "soender": ("soendre",),
    "gamle": ("gammel",),
    "sankt": ("store",),
    "doktor": ("dronning",),
}
_ENDINGS = {"gd": "gade", "g": "gade", "vj": "vej", "v": "vej", "pl": "plads", "blvd": "boulevard"}
LOOSE_COST = 0.5
_MOST_VARIANTS = 16


def tokens(text: str) -> list[str]:
    """Runs of letters or of digits, in lower case, with ae, oe and aa and without accents."""
    plain = text.lower().replace("æ", "ae").replace("ø", "oe").replace("å", "aa")
    if plain.isascii():  # as nearly all Danish is by now
        return _ASCII_TOKEN.findall(plain)
    text = unicodedata.normalize("NFKC", text).lower().translate(_DIGRAPHS)
    return _TOKEN.findall(_ACCENT.sub("", unicodedata.normalize("NFD", text)).lower())


def bare(text: str) -> str:
    """Without case, spacing and punctuation, but spelled as it is."""
    return "".join(_TOKEN.findall(unicodedata.normalize("NFC", text).lower()))


def key_of(words: Sequence[str]) -> str:
    """Tokens run together, with abbreviations written out: how names are compared."""
    return _one_letter_each("".join(ABBREVIATIONS.get(word, (word,))[0] for word in words))


@lru_cache(maxsize=8192)
def name_key(name: str) -> str:
    """What a name in the register is looked up by."""
    return key_of(tokens(name))


@lru_cache(maxsize=20_000)
def variants(words: tuple[str, ...]) -> dict[str, float]:
    """The keys that typed words may stand for, each with the cost of reading them so."""
    choices = [
        [(full, 0.0) for full in ABBREVIATIONS.get(word, (word,))]
        + [(loose, LOOSE_COST) for loose in _LOOSE.get(word, ())]
        for word in words
    ]
    for short, full in _ENDINGS.items():
        if words[-1].endswith(short) and words[-1] not in ABBREVIATIONS:
            choices[-1].append((words[-1].removesuffix(short) + full, LOOSE_COST))
    found: dict[str, float] = {}
    for choice in islice(product(*choices), _MOST_VARIANTS):
        key = _one_letter_each("".join(word for word, _ in choice))
        found.setdefault(key, max(cost for _, cost in choice))
    return found


def literal_key(name: str) -> str:
    """Like `name_key`, but with abbreviations left as they are, since a typo can fall in one."""
    return _one_letter_each("".join(tokens(name)))


def with_slips(key: str) -> list[str]:
    """The key, and its readings where an ae, oe or aa is a slip, as in `gae` for `gade`."""
    places = [place for place, letter in enumerate(key) if letter in "æøå"]
    return [key, *(key[:i] + key[i].translate(_DIGRAPHS) + key[i + 1 :] for i in places[-3:])]


def _one_letter_each(text: str) -> str:
    """With æ, ø and å as single letters, so that a missing one is one typo and not two."""
    return text.replace("aa", "å").replace("ae", "æ").replace("oe", "ø")
