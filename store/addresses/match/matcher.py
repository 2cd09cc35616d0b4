"""The one address that a text means, and how sure that is.

Every short number may be the house number, and the words beside it the street (`spans`). The
other words are then read by what they can be (`readings`), the street is looked up where they
point (`places`, `gazetteer`), and one of its addresses is chosen (`choice`). Each step may raise a
doubt, and a match is sure only if none does.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from store.addresses.match import reasons
from store.addresses.match.choice import Choice, choose, distinct
from store.addresses.match.gazetteer import Gazetteer, Scope, Spelling, StreetName
from store.addresses.match.houses import Houses, at_house
from store.addresses.match.places import Places
from store.addresses.match.readings import Reader, Reading
from store.addresses.match.result import Grade, Hit, Match, Typed
from store.addresses.match.spans import Span, spans
from store.addresses.match.typos import lacks_only_rings
from store.addresses.match.words import Word, split
from store.addresses.rows import label_parts
from store.addresses.table.indexes import STREETS
from store.addresses.text.spelling import bare, key_of, tokens, variants
from store.addresses.text.units import can_be_in_unit
from store.sqlite.connection import Database

LONGEST_TEXT = 500
_LABEL = re.compile(r"([^,]+) ([0-9]+[A-Z]?), (?:.*, )?([0-9]{4}) [^,]+")
_DROPPED_COST = 2.5  # so that a whole line with two typos beats its own last words
_COMMA_COST = 0.6  # for a comma too many in the name, or too few before it
_MOST_MISSPELT = 8  # spans


class Matcher:
    """Finds the address that a free text means, and grades how sure that is.

    It caches street names, so make a new one when the register may have changed.
    """

    def __init__(self, store: Database) -> None:
        self._store = store
        self._streets, self._places = Gazetteer(store), Places(store)

    def match(self, text: str, entrance: bool = False, alternatives: int = 5) -> Match:
        """The address that a text means, or with `entrance` the house number."""
        if len(text) > LONGEST_TEXT:
            return Match("none", reason=reasons.TOO_LONG)
        if not entrance and (found := self._verbatim(text)):
            return found
        houses = Houses(self._store, entrance)
        return _Attempt(text, self._streets, self._places, houses).match(alternatives)

    def sure_id(self, text: str) -> str | None:
        """The id of an exact or certain match, if there is a register and it has one."""
        if not self._has_register:
            return None
        found = self.match(text, alternatives=0)
        return found.address.id if found.is_sure and found.address else None

    def _verbatim(self, text: str) -> Match | None:
        """The match if the text is exactly one address's label, which is common and quick."""
        if not (parts := _LABEL.fullmatch(text)):
            return None
        street, number, postcode = parts.groups()
        found = [a for a in at_house(self._store, street, postcode, number) if a.label == text]
        if len(found) != 1:
            return None
        [address] = found
        hit, typed = Hit(address, address, "current"), Typed(*label_parts(address))
        return Match("exact", hit, None, address.access_id, (), True, typed)

    @cached_property
    def _has_register(self) -> bool:
        return self._store.exists(STREETS)


class _Option(NamedTuple):
    """A street's name that a span may stand for."""

    cost: float
    reading: Reading
    spelling: Spelling
    streets: Sequence[StreetName]
    doubt: str | None = None


class _Outcome(NamedTuple):
    """An option with the addresses that it leads to."""

    option: _Option
    choice: Choice
    doubt: str | None
    """About the street, the number or the place. The choice has the one about the flat."""

    @property
    def rank(self) -> tuple[object, ...]:
        is_elsewhere = self.option.doubt == reasons.STREET_ELSEWHERE
        return (
            not self.choice.hits,
            is_elsewhere,
            bool(self.doubt),
            not self.choice.fits,
            self.option.cost,
        )


class _Attempt:
    """The work on one text: it gathers options for the street, and picks the best outcome."""

    def __init__(self, text: str, streets: Gazetteer, places: Places, houses: Houses) -> None:
        self._text, self._streets, self._places, self._houses = text, streets, places, houses
        self._words: list[Word] = split(text)
        self._readings: dict[Span, Reading] = {}
        self._choices: dict[tuple[Span, str, bool], Choice] = {}

    def match(self, alternatives: int) -> Match:
        options: list[_Option] = []
        every, real, is_found = list(spans(self._words)), [], False
        for span in every:
            # Once a street is found, only a name with digits, such as Pier 2, can rival it.
            if is_found and span.is_plain:
                continue
            keys = variants(span.street) if span.is_plain else [key_of(span.street)]
            if not any(map(self._streets.exists, keys)):
                continue
            real.append(span)
            for option in self._spelled(span, self._read(span).place.scope):
                if labelled := self._labelled(option):
                    return labelled
                options.append(option)
                is_found |= not (option.cost or option.reading.doubt) and self._choose(option).fits
        if not any(option.cost < 1 and not option.reading.doubt for option in options):
            options += self._misspelt(every, options)
        outcomes = self._outcomes(options, real)
        if not any(outcome.choice.fits for outcome in outcomes):
            outcomes += self._outcomes(self._elsewhere(every, real, options), real)
        if outcomes:
            return self._result(sorted(outcomes, key=lambda outcome: outcome.rank), alternatives)
        whole = next((span for span in every if not span.crosses_lines), None)
        if not whole:
            return Match("none", reason=reasons.NO_NUMBER)
        return Match(
            "none", reason=reasons.NO_STREET, typed=self._read(whole).typed(self._words, 0)
        )

    def _read(self, span: Span) -> Reading:
        if span not in self._readings:
            self._readings[span] = Reader(self._words, span, self._places, self._streets).read()
        return self._readings[span]

    def _choose(self, option: _Option) -> Choice:
        key = option.reading.span, option.spelling.key, bool(option.doubt)
        if key not in self._choices:
            self._choices[key] = choose(self._houses, option.streets, option.reading)
        return self._choices[key]

    def _options(self, span: Span, spellings: list[Spelling], scope: Scope) -> list[_Option]:
        reading = self._read(span)
        cost = _COMMA_COST if span.crosses_lines or reading.drops_place else 0
        if span.dropped and not reading.drops_place:
            cost = _DROPPED_COST + span.dropped / 100
        return [
            _Option(each.cost + cost, reading, each, self._streets.streets(each.key, scope))
            for each in spellings
        ]

    def _spelled(self, span: Span, scope: Scope) -> list[_Option]:
        return self._options(span, self._streets.spelled_so(span.street, scope), scope)

    def _misspelt(self, every: list[Span], spelled: list[_Option]) -> list[_Option]:
        options: list[_Option] = []
        for span in self._worth_mending(every):
            if any(_is_as_good(option, span) for option in spelled):
                continue
            scope = self._read(span).place.scope
            if scope or not span.dropped or self._words[span.start].is_addressee:
                found = self._streets.misspelt(span.street, scope)
                options += self._options(span, [s for s in found if s.key != s.typed], scope)
                if any(option.cost <= 2 and not option.reading.doubt for option in options):
                    break
        return options

    def _worth_mending(self, every: list[Span]) -> list[Span]:
        return [
            span
            for span in every
            if not span.crosses_lines and not all(map(can_be_in_unit, span.street))
        ][:_MOST_MISSPELT]

    def _elsewhere(
        self, every: list[Span], real: list[Span], tried: list[_Option]
    ) -> list[_Option]:
        """Guesses that go against the postcode or the town."""
        options: list[_Option] = []
        for span in real or self._worth_mending(every)[:1]:
            place = self._read(span).place
            found = self._spelled(span, place.elsewhere) if place.elsewhere else []
            if place.elsewhere and not real:
                close = self._streets.misspelt(span.street, place.elsewhere)
                found = self._options(span, close, place.elsewhere)
            if place.scope and not found and not any(option.cost < 1 for option in tried):
                found = self._spelled(span, ())
            options += [option._replace(doubt=reasons.STREET_ELSEWHERE) for option in found]
        return options

    def _labelled(self, option: _Option) -> Match | None:
        """The match, if the text is a current label."""
        reading = option.reading
        if (
            reading.span.dropped
            or reading.span.start
            or not (reading.postcode or option.streets[0].postcode is None)
        ):
            return None
        choice, plain = self._choose(option), bare(self._text)
        likely = choice.hits[:3] if choice.fits else choice.hits
        found = [h for h in likely if h.state == "current" and bare(h.name.label or "") == plain]
        # Floor 1, door 2 is not door 12, and punctuation decides between floor 1 and door 1.
        if verbatim := [hit for hit in found if _squeezed(hit.name.label) == _squeezed(self._text)]:
            found = verbatim
        else:
            found = [hit for hit in found if _numbers(hit.name.label) == _numbers(self._text)]
        if len(found) != 1 or (reading.is_joined and not verbatim):
            return None
        typed = reading.typed(self._words, choice.way)
        return Match("exact", found[0], None, found[0].address.access_id, (), True, typed)

    def _outcomes(self, options: list[_Option], real: list[Span]) -> list[_Outcome]:
        """For each house number, its closest names first, and then their rivals."""
        by_number: dict[tuple[int, bool], list[_Option]] = {}
        for option in sorted(options, key=lambda option: option.cost):
            by_number.setdefault(_anchor(option.reading.span), []).append(option)
        outcomes = []
        for best, *others in by_number.values():
            rivals = [other for other in others if _is_rival(other, best)]
            doubt = self._doubt(best, real)
            # With a typo, two names equally close leave it open which one lacks the number.
            is_tied = best.spelling.key != best.spelling.typed and any(
                rival.cost == best.cost for rival in rivals
            )
            if is_tied or any(self._choose(rival).fits for rival in rivals):
                doubt = doubt or reasons.SEVERAL_STREETS
            outcomes.append(_Outcome(best, self._choose(best), doubt))
            outcomes += [_Outcome(r, self._choose(r), reasons.SEVERAL_STREETS) for r in rivals]
        return outcomes

    def _doubt(self, option: _Option, real: list[Span]) -> str | None:
        reading, spelling = option.reading, option.spelling
        span, place = reading.span, reading.place
        if doubt := reading.doubt or place.doubt or option.doubt:
            return doubt
        if place.elsewhere and self._streets.streets(spelling.key, place.elsewhere):
            return reasons.PLACES_DISAGREE
        if span.dropped and any(
            _anchor(other) == _anchor(span) and other.dropped < span.dropped for other in real
        ):
            return reasons.LONGER_NAME
        if spelling.key == spelling.typed:
            return None
        if span.dropped == 1 and not reading.drops_place:
            return reasons.LONGER_NAME
        if self._text.isascii() and lacks_only_rings(spelling.typed, spelling.key):
            return None
        if len(span.street[-1]) == 1 and not spelling.key.endswith((span.street[-1], "vej")):
            return reasons.OTHER_STREET  # Sekskanten B is not Sekskanten D
        # A real street's name is as likely to be in the wrong town as to be a typo.
        if self._streets.exists(key_of(span.street)):
            return reasons.STREET_ELSEWHERE
        return None if self._streets.is_slip(spelling, place.scope) else reasons.OTHER_STREET

    def _result(self, outcomes: list[_Outcome], most: int) -> Match:
        (option, choice, doubt), *others = outcomes
        if not doubt and any(
            other.choice.fits
            and not other.doubt
            and other.option.cost <= option.cost
            and other.choice.hits[0].address.id != choice.hits[0].address.id
            for other in others
        ):
            doubt = reasons.NUMBER_UNCLEAR
        typed = option.reading.typed(self._words, choice.way)
        access_id, reason = None if doubt else choice.access_id, doubt or choice.doubt
        if not reason and choice.hits[0].state != "retired":
            return Match("certain", choice.hits[0], None, access_id, (), True, typed)
        hits = distinct(hit for outcome in outcomes for hit in outcome.choice.hits)
        number = option.reading.numbers[choice.way][0]
        if not hits and not access_id:
            hits = self._houses.lettered(option.streets, number)
        guess: Hit | None = hits[0] if hits else None
        if len(hits) <= most and option.reading.place.scope and most and not option.doubt:
            hits = distinct([*hits, *self._houses.nearest(option.streets, number, most + 1)])
        grade: Grade = "uncertain" if guess else "none"
        rest = tuple(hit for hit in hits if hit is not guess)[:most]
        return Match(grade, guess, reason or reasons.RETIRED, access_id, rest, not reason, typed)


def _is_rival(other: _Option, best: _Option) -> bool:
    """After a typo or dropped words, a name that needs one typo more could be the one meant."""
    is_mended = best.spelling.key != best.spelling.typed
    is_longer = other.reading.span.dropped < best.reading.span.dropped
    reach = best.cost + (is_mended or is_longer)
    return other.cost <= reach and other.streets[0].key != best.streets[0].key


def _is_as_good(spelled: _Option, span: Span) -> bool:
    """Whether a street that is spelled right leaves nothing to gain by mending the span."""
    other = spelled.reading.span
    if _anchor(other) == _anchor(span):
        return spelled.cost < 1 or other.dropped <= span.dropped
    return not spelled.reading.doubt and other.number < span.number + span.is_number_first


def _anchor(span: Span) -> tuple[int, bool]:
    return span.number, span.is_number_first


def _squeezed(text: str | None) -> str:
    return "".join((text or "").lower().split())


def _numbers(text: str | None) -> list[str]:
    return [word for word in tokens(text or "") if word.isdecimal()]
