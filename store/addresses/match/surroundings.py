"""The doubts that the words right beside a street and its house number can raise."""

import re

from rapidfuzz import process
from rapidfuzz.distance import OSA

from store.addresses.match import reasons
from store.addresses.match.gazetteer import Gazetteer
from store.addresses.match.places import Place, Places
from store.addresses.match.spans import NUMBER_WORDS, Span
from store.addresses.match.typos import split_ending
from store.addresses.match.words import Word
from store.addresses.text.spelling import ABBREVIATIONS, key_of
from store.addresses.text.units import can_be_in_unit, is_keyword, is_level, is_numeral, is_side

ROAD = re.compile(r"(vej|vejen|gade|alle|vaenge|vaenget|straede|plads|torv|parken|boulevard)$")
# Words that begin a street's name or lead away from it, and so never end a person's.
_QUALIFIERS = frozenset(
    """ny nye vester vestre oester oestre oevre indre ydre over neder ved bag under mellem
    nord syd oest vest kirke kong prins prinsesse haveforening overfor bagved naer af ikke
    near opposite behind""".split()  # noqa: SIM905
) | {word for short, full in ABBREVIATIONS.items() for word in (short, *full)}
_LABELS = frozenset(
    ("adresse", "adr", "address", "leveringsadresse", "til", "dk", "danmark", "aps")
)
_NAMED_AFTER_PERSON = re.compile(r"s(vej|gade|alle|plads)$")
_THROUGH = re.compile(r" *(-+|[/\\~]|\.{2,}) *")
_JOINING = re.compile(r"[+&^]")


class Surroundings:
    """Checks whether the words and punctuation beside a span change its meaning."""

    def __init__(self, words: list[Word], span: Span, places: Places, streets: Gazetteer) -> None:
        self._words, self._span, self._places, self._streets = words, span, places, streets
        self._number = words[span.number]
        self._is_apart = (
            not span.is_number_first and words[span.number - 1].line != self._number.line
        )
        start = span.end if span.is_number_first else span.start - span.dropped
        self._beside = words[start : start + span.dropped]
        self.dropped = [word.text for word in self._beside]
        """The other words on the street's line."""

    def doubt_from_punctuation(self, letter: Word | None, unit: list[Word]) -> str | None:
        """As in `1-3`, `1+2` and the cellar `-1`, which the words alone do not show."""
        if (
            any(_JOINING.search(word.gap) for word in ([letter, *unit] if letter else unit))
            or (unit and len(unit[0].text) == 1 and unit[0].gap[-2:] in (" -", ",-"))
            or "^" in self._number.gap
            or self._is_range(self._after(letter))
        ):
            return reasons.SEVERAL_NUMBERS
        # In "Kirkevej, 2." the number is a floor.
        is_floor = self._is_apart and self._number.has_dot and self._number is not self._words[-1]
        return reasons.NUMBER_UNCLEAR if is_floor else None

    def doubt_from_words(self, letter: Word | None, unit: list[Word], place: Place) -> str | None:
        if self._span.is_number_first:
            is_unclear = self._follows_another(unit)
            can_drop = not self.dropped or self._can_drop_after()
        else:
            is_unclear = self._may_be_unit(letter, unit)
            can_drop = not self.dropped or self._can_drop_before(unit, place)
        if is_unclear:
            return reasons.NUMBER_UNCLEAR
        return None if can_drop else reasons.LONGER_NAME

    def _after(self, letter: Word | None) -> list[Word]:
        start = self._span.number + 1 + bool(letter)
        return self._words[start : start + 2]

    def _is_range(self, after: list[Word]) -> bool:
        """`1-3` is three houses, but `3-1` and `1-3. th` have a floor."""
        if not (after and after[0].is_number and _THROUGH.fullmatch(after[0].gap)):
            return False
        is_floor = len(after) > 1 and after[1].line == after[0].line and is_keyword(after[1].text)
        return int(after[0].text) >= int(self._number.text) and not is_floor

    def _follows_another(self, unit: list[Word]) -> bool:
        """Whether a number in front of the street may belong to the words before it."""
        front = self._words[: self._span.number]
        if any(word.is_number and word not in unit for word in front[-2:]):
            return True
        texts = [w.text for w in front if not w.text.isdecimal() and w.text not in NUMBER_WORDS]
        return bool(texts) and (
            (front[-1].line == self._number.line and is_keyword(texts[-1]))
            or any(map(ROAD.search, texts))
            or self._streets.exists(key_of(texts))
            or self._places.is_place(self._span.street)
        )

    def _may_be_unit(self, letter: Word | None, unit: list[Word]) -> bool:
        """Whether a number after the street may be a floor, or is no whole house number."""
        number, front = self._number, self._words[: self._span.start]
        for word in self._after(letter)[:1]:
            is_glued = len(word.text) == 2 and not word.gap and word.text != "dk"  # as in 24AB
            if not letter and word.line == number.line and is_side(word.text):
                if self._is_apart or number.has_dot:
                    return True
            elif word.text == "bis" or (is_glued and word not in unit):
                return True
        if self._is_apart:
            return any(word.is_number for word in front)
        return any(
            word.is_number and word not in unit and word.line == number.line for word in front[-1:]
        )

    def _can_drop_after(self) -> bool:
        first = self.dropped[0]
        return self._places.begins_with_place(self.dropped) or (
            len(first) > 1 and can_be_in_unit(first)
        )

    def _can_drop_before(self, unit: list[Word], place: Place) -> bool:
        """Whether the words in front of the street are surely no part of its name."""
        words, span, texts = self._words, self._span, self.dropped
        last, street = self._beside[-1], key_of(span.street)
        if last in unit:
            return is_explicit(unit)
        if last.text in _QUALIFIERS or texts == ["paa"] or words[span.start].gap in ("-", ""):
            return False
        is_place = self._places.is_place(texts)
        if is_place and any(word.is_postcode for word in words[: span.start]):
            return True
        if not split_ending(street)[0]:  # such as Mark and Alle
            return False
        if is_place or key_of([last.text]) in place.names:
            # "Karlslunde Parkvej 3, 2690" gives its place apart, so this is the street's name.
            after = [word.text for word in words[span.number :]]
            return not any(
                word.is_postcode or self._places.begins_with_place(after[start:])
                for start, word in enumerate(words[span.number :])
            )
        if last.is_letter:
            return "/" in last.gap  # A/S, and not the initial in H. C. Andersens Vej
        if len(texts) == 2 and texts[0] in _QUALIFIERS - {"dr", "chr"}:
            return False
        if len(texts) > 1 or last.text.endswith("sen") or last.text in _LABELS:
            return True
        # One word is often a village, as in Vålse Møllevej, or a first name, as in Peter Bangsvej.
        return place.is_postal and not (
            split_ending(key_of(texts))[1]
            or last.text.endswith(("s", "ing", "inge", "um", "loese"))
            or process.extractOne(last.text, _QUALIFIERS, scorer=OSA.distance, score_cutoff=1)
            or _NAMED_AFTER_PERSON.search(street)
            or self._streets.exists(key_of([last.text, "vej"]))
        )


def can_begin_unit(word: Word) -> bool:
    return is_numeral(word.text) or is_level(word.text) or is_keyword(word.text)


def is_explicit(words: list[Word]) -> bool:
    """As "2. th" and "lejl. 3" are, which nobody would take for anything else."""
    return any(is_keyword(word.text) for word in words) and any(
        is_numeral(word.text) or is_level(word.text) for word in words
    )
