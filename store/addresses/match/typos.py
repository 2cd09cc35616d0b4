"""Whether a name is another one misspelt, or a name of its own that only looks like it."""

import re
import sys
from array import array
from collections.abc import Callable
from functools import cached_property
from itertools import count, pairwise

from rapidfuzz.distance import OSA, DamerauLevenshtein, Postfix, Prefix

from store.addresses.text.spelling import key_of

WITHOUT_RINGS = str.maketrans("æøå", "aoa")

ENDINGS = """
    vej vejen gade gaden gyde gyden alle alleen vænge vænget vang vangen park parken stræde strædet
    sti stien plads pladsen torv torvet boulevard have haven haverne toft tofte toften toftet bakke
    bakken bakker lund lunden eng enge engen høj høje højen mark marken skov skoven dal dalen
    ager ageren agre gård gården hus huse husene holm holmen bjerg bjerget kær kæret mose mosen
    krog krogen led leddet løkke løkken lykke lykken ring ringen bro broen bæk bækken by byen sø
    søen ås åsen hegn hegnet hede heden strand stranden dam dammen borg rup sted lev næs vig bo
""".split()  # noqa: SIM905
_ENDING = re.compile(f"(.*?)({'|'.join(ENDINGS)})?")
_PLAIN_ENDINGS = ("vej", "vejen", "gade", "gyden", "alle", "vænget", "parken", "stræde", "pladsen")
_CONSONANT = "[bcdfghjklmnpqrstvwxz]"
_UNSPEAKABLE = re.compile(
    rf"""
      ^(?!s[cjklmnptvh]|[bfgkp][jlr]|[dt][rvj]|[gk]n|kv|h[jv]|[tcp]h|vr|cl|cr){_CONSONANT}{{2}}
    | (.)\1\1 | ([iyæøjhv])\2 | [æå][aiouyæøå] | [aiou][æø] | eye
    | [bcdfgkpt](?:ll|mm|nn|rr) | [bfgkpv]j(?![aeiouyæøå]) | hj(?![aeiouyæøå])
    """,
    re.VERBOSE,
)
# Words that tell one street from its neighbour.
_CONTRAST = re.compile("vest|øst|nord|nør|sønd|syd|lille|store|gam|øvre|nedre|indre|ydre")

_ROWS = "qwertyuiopå", "asdfghjklæø", "zxcvbnm"
_NEIGHBOURS = {
    pair
    for line in (
        *_ROWS,
        *(
            "".join(map("".join, zip(upper, lower, strict=False)))
            for upper, lower in pairwise(_ROWS)
        ),
    )
    for one, other in pairwise(line)
    for pair in (one + other, other + one)
}
_ALIKE = {
    one + other
    for letters in ("æøå", "æe", "ij", "iy", "ck", "cs", "sz", "vw", "qk", "åo")
    for one in letters
    for other in letters
} | {"aæ", "aå", "oø"}

_ENOUGH_NAMES = 20_000  # Denmark has some 50,000
# What each slip weighs. The light ones seldom turn a name into another.
_LIGHT, _LIKELY, _ADDED, _REPLACED, _FIRST_LETTER = 0.4, 0.7, 1.0, 1.1, 0.4


def split_ending(key: str) -> tuple[str, str]:
    """Kirkevej is `kirke` and `vej`. The ending is empty if it is no usual one."""
    found = _ENDING.fullmatch(key)
    return (found[1], found[2] or "") if found else (key, "")


def lacks_only_rings(typed: str, key: str) -> bool:
    return len(typed) == len(key) and all(
        one in (other, other.translate(WITHOUT_RINGS))
        for one, other in zip(typed, key, strict=True)
    )


class Lexicon:
    """What the names of streets look like, going by all those in the register."""

    def __init__(self, keys: Callable[[], list[str]], exists: Callable[[str], bool]) -> None:
        self._keys, self._exists, self._asked = keys, exists, count()

    def is_slip(self, typed: str, key: str, is_local: bool) -> bool:
        """Whether `typed` is close enough to `key`, and does not look like a name of its own.

        `is_local` is false if the key was found among all the country's names. So many of those
        look alike that only the plainest slips count.
        """
        edits = DamerauLevenshtein.distance(typed, key)
        if edits > (2 if len(key) >= 8 and is_local else 1) or len(key) < 4:
            return False
        if _has_other_word(key_of([typed]), key):
            return False
        stem, ending = split_ending(key)
        is_broken = not split_ending(typed)[1] and _has_broken(typed, ending)
        if is_broken and edits == 1:
            return True
        if not self._text:
            return is_broken or self._is_slip_by_rule(typed, key)
        if (strange := self._strange_runs(key_of([typed]), key)) >= 3:
            return True
        # The heavier the slip, and the more look-alikes the name has, the stranger it must look.
        weight = _weight(typed, key)
        if edits == 2 or not is_local:
            return weight <= _LIGHT and strange > 0
        if weight <= _LIKELY:
            return strange > 0 or len(stem) >= (8 if weight <= _LIGHT else 10)
        return strange >= (1 if len(stem) >= 7 else 2)

    def _is_slip_by_rule(self, typed: str, key: str) -> bool:
        """For a register with too few names to show what is strange."""
        weight = _weight(typed, key)
        if weight <= _LIGHT or _is_garbled(typed, key):
            return True
        (typed_stem, typed_ending), (stem, ending) = split_ending(typed), split_ending(key)
        if typed_ending != ending and stem.startswith(typed_stem[: len(stem)]):
            return False
        # Ølstedvej differs from Ørstedvej in a word of two letters, which any other may replace.
        length = _length_of_word(stem, Prefix.similarity(typed, key))
        if length >= 9:
            allowed = 2 * _LIKELY
        elif length >= 6 or (length == 5 and OSA.distance(typed, key) == 2):
            allowed = _REPLACED
        else:
            allowed = _LIKELY if length >= 4 else 0
        is_word = typed_stem in ENDINGS or any(self._exists(typed_stem + e) for e in _PLAIN_ENDINGS)
        return weight <= allowed and not is_word

    def _strange_runs(self, typed: str, key: str) -> int:
        """How many runs of four letters in it no name has."""
        runs = _runs_in(_encoded(f" {typed} ")) - _runs_in(_encoded(f" {key} "))
        if next(self._asked):
            return len(runs - self._runs)
        # One match alone is done sooner without the set.
        return sum(run.to_bytes(4, sys.byteorder) not in self._text for run in runs)

    @cached_property
    def _text(self) -> bytes:
        keys = self._keys()
        return _encoded(f" {' '.join(keys)} ") if len(keys) >= _ENOUGH_NAMES else b""

    @cached_property
    def _runs(self) -> set[int]:
        return _runs_in(self._text)


def _encoded(text: str) -> bytes:
    return text.encode("latin-1", "replace")


def _runs_in(data: bytes) -> set[int]:
    """Every four letters in a row, as a 32-bit number, which is far quicker to make than text."""
    runs: set[int] = set()
    for start in range(4):
        runs.update(array("I", data[start : len(data) - (len(data) - start) % 4]))
    return runs


def _has_other_word(typed: str, key: str) -> bool:
    """Skovbygyde is not Skovbygade, nor Vestergade Østergade."""
    contrasts = [_CONTRAST.findall(name.replace("nør", "nord"))[:1] for name in (typed, key)]
    (typed_stem, typed_ending), (stem, ending) = split_ending(typed), split_ending(key)
    return (all(contrasts) and contrasts[0] != contrasts[1]) or (
        typed_stem == stem and typed_ending != ending
    )


def _has_broken(typed: str, ending: str) -> bool:
    """Whether it ends in a slip for one of the commonest endings, as in `vje` and `gde`."""
    tails = (typed[-length:] for length in range(len(ending) - 1, len(ending) + 2))
    return ending in _PLAIN_ENDINGS and any(OSA.distance(tail, ending) == 1 for tail in tails)


def _is_garbled(typed: str, key: str) -> bool:
    """Whether it has letters in a row that Danish names do not, and that the key has not."""
    return any(found[0] not in key for found in _UNSPEAKABLE.finditer(key_of([typed])))


def _length_of_word(stem: str, place: int) -> int:
    """The length of the stem, without the usual words that follow that place in it."""
    for shorter in stem, stem.removesuffix("s"):
        front, ending = split_ending(shorter)
        if ending and len(front) > place:
            return len(front)
    return len(stem)


def _weight(typed: str, key: str) -> float:
    """The edit distance, with each slip weighed by how easily it is made."""
    # One shared letter stays at each end, to show which letters are doubled.
    start = max(Prefix.similarity(typed, key) - 1, 0)
    first = _FIRST_LETTER if typed[0] != key[0] and typed[:2] != key[1::-1] else 0
    first = 0 if typed[0] + key[0] in _ALIKE else first
    typed, key = typed[start:], key[start:]
    end = max(Postfix.similarity(typed, key) - 1, 0)
    typed, key = typed[: len(typed) - end], key[: len(key) - end]
    extra = [_weigh_extra(typed, place) for place in range(len(typed))]
    lost = [_LIGHT if _is_silent(key, place) else _LIKELY for place in range(len(key))]
    rows = [[sum(lost[:length]) for length in range(len(key) + 1)]]
    for i, one in enumerate(typed):
        above, row = rows[-1], [rows[-1][0] + extra[i]]
        for j, other in enumerate(key):
            replaced = 0 if one == other else _weigh_replaced(one + other)
            least = min(above[j] + replaced, above[j + 1] + extra[i], row[j] + lost[j])
            if i and j and one == key[j - 1] and other == typed[i - 1]:
                least = min(least, rows[-2][j - 1] + _LIGHT)
            row.append(least)
        rows.append(row)
    return round(rows[-1][-1] + first, 1)


def _is_silent(name: str, place: int) -> bool:
    """A doubled letter, or the h of Margrethe."""
    return place > 0 and (
        name[place - 1] == name[place] or name[place - 1 : place + 1] in ("th", "ch")
    )


def _weigh_extra(typed: str, place: int) -> float:
    if _is_silent(typed, place):
        return _LIGHT
    pairs = typed[place - 1 : place + 1], typed[place : place + 2]
    return _ADDED if _NEIGHBOURS.isdisjoint(pairs) else _LIKELY


def _weigh_replaced(pair: str) -> float:
    return _LIGHT if pair in _ALIKE else _LIKELY if pair in _NEIGHBOURS else _REPLACED
