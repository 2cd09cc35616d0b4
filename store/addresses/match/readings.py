"""What the other words of a text are, once a span is taken for its street and house number."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from store.addresses.match import reasons
from store.addresses.match.gazetteer import Gazetteer
from store.addresses.match.places import Place, Places, Run, Side
from store.addresses.match.result import Typed
from store.addresses.match.spans import NUMBER_WORDS, Span
from store.addresses.match.surroundings import ROAD, Surroundings, can_begin_unit, is_explicit
from store.addresses.match.words import Word, as_written
from store.addresses.text.spelling import key_of
from store.addresses.text.units import (
    Unit,
    can_be_in_unit,
    is_level,
    is_side,
    read_unit,
)

# What follows one of these is a reference, and says nothing of where the door is.
_REFERENCE = re.compile(
    r"(postboks|postbox|boks|box|pb|bygning|bygn|building|port|rampe|hal|afd|afdeling|kunde|ordre"
    r"|order|ref|sag|sags|konto|medlem|medlems|faktura|kode|doerkode|portkode|matr|id|lokal)"
    r"(nr|nummer)?"
)
_STAIRCASES = frozenset(("opg", "opgang", "indgang", "blok", "entrance"))

_AND = frozenset(("og", "and", "eller", "or"))
_SOMEONE_ELSES = frozenset(("ikke", "not", "nabo", "naboen", "noegle", "noeglen", "tidl", "foer"))
_LINKING = frozenset(("i", "paa", "den", "til", "to", "the", "on"))


class Reading(NamedTuple):
    """One way to read a whole text: a span as street and number, and the rest by what it is."""

    span: Span
    numbers: list[tuple[str, Unit]]
    """The house number with its floor and door. A letter gives two ways, the likelier first."""
    postcode: str | None
    place: Place
    doubt: str | None
    is_joined: bool
    """Its punctuation has a meaning, as in `1-3`, so it is no label with other punctuation."""
    mentions_unit: bool
    """A remark speaks of a floor or a door."""
    others: list[list[Word]]
    drops_place: bool
    """The other words on the street's line are a town or a locality."""

    def typed(self, words: list[Word], way: int) -> Typed:
        number, unit = self.numbers[way]
        left = [word for run in self.others for word in run]
        names = [_take(left, name) for name in (self.place.locality, self.place.town)]
        street = as_written(words[self.span.start : self.span.end])
        unknown = tuple(word.written for word in left)
        return Typed(
            street, number, *unit.floor_and_door, names[0], self.postcode, names[1], unknown
        )


class Reader:
    """Makes the `Reading` of one span. Each step takes the words that it explains."""

    def __init__(self, words: list[Word], span: Span, places: Places, streets: Gazetteer) -> None:
        self._words, self._span, self._places, self._streets = words, span, places, streets
        self._doubt: str | None = None
        self._postcode: str | None = None
        self._mentions_unit = False
        self._units: list[list[Word]] = []
        self._others: list[list[Word]] = []
        self._runs: list[Run] = []

    def read(self) -> Reading:
        words, span = self._words, self._span
        letter = self._letter()
        free = self._without_references(self._free(letter), letter)
        self._postcode = self._find_postcode(free)
        for places in self._segments(free):
            self._read_segment(places)
        place = self._places.locate(self._postcode, tuple(self._runs))
        around = Surroundings(words, span, self._places, self._streets)
        in_units = [word for unit in self._units for word in unit]
        marked = around.doubt_from_punctuation(letter, in_units)
        doubt = marked or self._doubt or around.doubt_from_words(letter, in_units, place)
        return Reading(
            span,
            self._numbers(letter),
            self._postcode,
            place,
            doubt,
            bool(marked),
            self._mentions_unit,
            self._others,
            bool(span.dropped) and not doubt and self._places.is_place(around.dropped),
        )

    def _free(self, letter: Word | None) -> list[int]:
        """The places of the words that are not the street and its number, or those once more."""
        words, span = self._words, self._span
        start, end = min(span.start, span.number), max(span.end, span.number + 1 + bool(letter))
        taken = {*range(span.start, span.end), *range(span.number, span.number + 1 + bool(letter))}
        front = span.number - 1
        while front >= 0 and words[front].text in NUMBER_WORDS and front not in taken:
            taken.add(front)
            front -= 1
        texts = [word.text for word in words]
        for other in range(end, len(words)):
            if texts[other : other + end - start] == texts[start:end]:
                taken.update(range(other, other + end - start))
        return [place for place in range(len(words)) if place not in taken]

    def _letter(self) -> Word | None:
        """The letter after the house number, unless it begins something else."""
        span = self._span
        after = self._words[span.number + 1 : span.number + 5]
        if not (after and after[0].is_letter) or span.start == span.number + 1:
            return None
        letter, texts = after[0], [word.text for word in after]
        if letter.is_addressee and letter.line != self._words[span.number].line:
            return None
        if texts[:2] in (["t", "h"], ["t", "v"], ["m", "f"]):
            return None
        if letter.line != self._words[span.number].line:
            is_alone = len(after) == 1 or after[1].line != letter.line or after[1].text.isdecimal()
            return letter if is_alone else None
        is_preposition = letter.written == "i" and letter.gap == " " and len(after) > 1
        if is_preposition and after[1].gap == " " and not after[1].text.isdecimal():
            return None
        return letter

    def _numbers(self, letter: Word | None) -> list[tuple[str, Unit]]:
        number = self._words[self._span.number]
        digits = str(int(number.text))
        once = dict.fromkeys(tuple(word.text for word in unit) for unit in self._units)
        # The same floor and door may be given twice, but "2, 2" is door 2 on floor 2.
        runs = (
            once
            if all(len(run) > 1 for run in once)
            else ([word.text for word in unit] for unit in self._units)
        )
        said = tuple(text for run in runs for text in run)
        if not letter:
            return [(digits, read_unit(said))]
        ways = [
            (digits + letter.text.upper(), read_unit(said)),
            (digits, read_unit((letter.text, *said))),
        ]
        return ways if letter.line == number.line else ways[::-1]

    def _without_references(self, free: list[int], letter: Word | None) -> list[int]:
        words, skipped = self._words, set()
        for place in free:
            text, value = words[place].text, place + 1
            if text in _STAIRCASES and letter and value in free:
                skipped |= {place, value} if words[value].text == letter.text else set()
            elif not text.isdecimal() and _REFERENCE.fullmatch(text):
                value += value in free and words[value].text in NUMBER_WORDS
                if value in free and words[value].text.isdecimal():
                    skipped |= set(range(place, value + 1))
        return [place for place in free if place not in skipped]

    def _find_postcode(self, free: list[int]) -> str | None:
        """Four digits may also be a door, or part of a firm's name."""
        words, span = self._words, self._span
        codes = [place for place in free if words[place].is_postcode]
        if not codes:
            return None
        after = [place for place in codes if place > span.start]
        if len(codes) == 1 and after:
            return words[codes[0]].text
        beside_town = [place for place in codes if self._is_beside_town(place)]
        if len({words[place].text for place in beside_town}) > 1:
            self._doubt = reasons.PLACES_DISAGREE
        first_in_line = [p for p in codes if not p or words[p - 1].line != words[p].line]
        in_front = [place for place in codes if place + 1 == min(span.start, span.number)]
        after_dk = [place for place in codes if words[place - 1].text == "dk"]
        likely = beside_town or after or first_in_line or in_front or after_dk
        return words[likely[-1]].text if likely else None

    def _is_beside_town(self, place: int) -> bool:
        texts = [word.text for word in self._words]
        before = (texts[start:place] for start in range(max(0, place - 2), place))
        return self._places.begins_with_place(texts[place + 1 :]) or (
            self._words[place - 1].line == self._words[place].line
            and any(map(self._places.is_place, before))
        )

    def _segments(self, free: list[int]) -> Iterator[list[int]]:
        """The free words, parted at each comma, at the postcode, and where others are taken."""
        segment: list[int] = []
        for place in free:
            word = self._words[place]
            if segment and (segment[-1] != place - 1 or self._words[place - 1].line != word.line):
                yield segment
                segment = []
            if word.text != self._postcode:
                segment.append(place)
        if segment:
            yield segment

    def _read_segment(self, places: list[int]) -> None:
        words, start = [self._words[place] for place in places], places[0]
        between = self._words[self._span.number : start]
        previous = self._words[start - 1] if start else None
        is_town = bool(
            previous and previous.text == self._postcode and previous.line == words[0].line
        )
        side: Side = "before"
        if words[0].is_addressee and not is_town:
            side = "addressee"
        elif is_town or start > min(self._span.start, self._span.number):
            side = "after"
        # Next to the house number a bare number is a floor or a door. Elsewhere it may be anything.
        is_near = bool(between) and all(word.text != self._postcode for word in between)
        if side != "addressee" and not (is_town and not can_begin_unit(words[0])):
            length = self._leading_unit(words, is_near and "(" not in words[0].gap)
            self._units += [words[:length]] if length else []
            words = words[length:]
        rest: list[Word] = []
        groups = [(k, list(g)) for k, g in groupby(words, lambda word: can_be_in_unit(word.text))]
        for place, (is_unit, run) in enumerate(groups, 1):
            # A town's district, or an initial, may stand between a name and the floor.
            name = list(takewhile(lambda word: not can_begin_unit(word), run)) if is_unit else run
            rest += name
            if run := run[len(name) :]:
                following = [word.text for _, group in groups[place:] for word in group]
                is_count = not is_near and bool(following) and not run[-1].has_dot
                if self._is_late_unit(run, rest, side, bool(between) or is_town, is_count):
                    self._units.append(run)
                else:
                    rest += run
        if rest:
            self._check_letters(rest if side == "after" else [], is_town)
            if side == "after" and "(" in rest[0].gap and rest[0].written.islower():
                side = "remark"
            self._runs.append(Run(tuple(word.text for word in rest), side))
            self._others.append(rest)

    def _leading_unit(self, words: list[Word], is_near: bool) -> int:
        """How many words at the start of a segment are a floor and a door."""
        texts = [word.text for word in words]
        length = len(list(takewhile(can_be_in_unit, texts)))
        if 0 < length < len(words):
            # "St. Merløse" is a town, although "st" is a floor.
            length -= self._places.begins_with_place(texts[length - 1 :], shortest=2)
            while length and texts[length - 1] in _LINKING:
                length -= 1
            if texts[:length] == ["st"] and not self._places.begins_with_place(texts[1:]):
                return length if words[0].line == self._words[self._span.number].line else 0
        unit = words[:length]
        if length == len(words):
            is_meant = is_near or any((w.has_dot and w.is_number) or _names_unit(w) for w in unit)
        else:
            is_meant = is_near and any(map(can_begin_unit, unit))
        return length if is_meant or is_explicit(unit) else 0

    def _is_late_unit(
        self, run: list[Word], name: list[Word], side: Side, is_after: bool, is_count: bool
    ) -> bool:
        """Whether numbers and such are the floor and door, although other words stand first."""
        texts = [word.text for word in name]
        has_number = any(word.text.isdecimal() and len(word.text) <= 4 for word in run)
        if (
            texts
            and has_number
            and (
                ROAD.search(texts[-1])
                or (texts[-1] in _AND if is_after else self._streets.exists(key_of(texts)))
            )
        ):
            self._doubt = reasons.SEVERAL_NUMBERS
            return False
        if is_after and not _SOMEONE_ELSES.isdisjoint(texts):
            self._mentions_unit = True
        elif is_explicit(run):
            return True
        if (
            is_after
            and not self._mentions_unit
            and (_names_unit(run[0]) or (run[0].is_number and run[0].has_dot))
            and (side == "addressee" or (texts and self._places.is_place(texts)))
            and not self._places.is_place([*texts[-1:], run[0].text])
        ):
            return True
        if is_after and has_number and not is_count:
            self._doubt = self._doubt or reasons.STRAY_NUMBER
        elif is_after or not texts:
            self._mentions_unit = True
        return False

    def _check_letters(self, remark: list[Word], is_town: bool) -> None:
        """In "opg. B" and "24 A og B" the letter may be the house's."""
        if len(remark) == 1 and remark[0].is_letter and not is_town:
            self._doubt = self._doubt or reasons.STRAY_NUMBER
        for word, following in pairwise(remark):
            if following.is_letter and (
                word.text in _STAIRCASES | _AND | NUMBER_WORDS or _REFERENCE.fullmatch(word.text)
            ):
                self._doubt = self._doubt or reasons.STRAY_NUMBER


def _names_unit(word: Word) -> bool:
    """Whether it is a floor or a door in itself, as "stuen" and "th" are."""
    return is_level(word.text) or is_side(word.text)


def _take(words: list[Word], name: tuple[str, ...]) -> str | None:
    """Remove a name from the words, and give it as it was written."""
    for start in range(len(words) - len(name), -1, -1) if name else ():
        found = words[start : start + len(name)]
        if tuple(word.text for word in found) == name:
            del words[start : start + len(name)]
            return as_written(found)
    return None
