"""Where a text says that its address is: its postcode, town and locality, and if they agree."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import count
from typing import Literal, NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from store.addresses.match import reasons
from store.addresses.match.gazetteer import MANY_LOOKUPS, Scope
from store.addresses.match.typos import WITHOUT_RINGS
from store.addresses.table.indexes import LOCALITY_SEPARATOR
from store.addresses.text.spelling import key_of, name_key, tokens, variants
from store.register import ORIGINS
from store.sqlite.connection import Database

_LONGEST_NAME = 4  # words
_SHORT = {
    word: short
    for short, words in {
        "koebenhavn": "copenhagen cph koepenhamn kopenhagen copenhague kobenhavn kbhvn",
        "helsingoer": "elsinore",
        "c": "centrum center centre city",
        "n": "nord north",
        "s": "syd south",
        "v": "vest west",
        "oe": "oest east o",
        "nv": "nordvest",
        "noe": "nordoest no",
        "sv": "sydvest",
        "soe": "sydoest so",
        "sj": "sjaelland sjalland sjael sjaell zealand",
        "midtsj": "midtsjaelland",
        "vestj": "vestjylland",
        "j": "jylland jyll jutland",
        "f": "falster",
        "m": "mors",
        "l": "lolland",
    }.items()
    for word in words.split()
}
_DISTRICTS = frozenset("c k m n s v oe nv noe sv soe j f l".split())  # noqa: SIM905
_SUFFIXES = _DISTRICTS | frozenset(
    "sj midtsj vestj fyn sydfyn thy djurs stevns aeroe by st jyll".split()  # noqa: SIM905
)
# They fit every address, or tell too little to go by.
_EMPTY = frozenset(
    """dk dnk danmark denmark daenemark danemark dinamarca danimarca denemarken dania
    region capital of hovedstaden syddanmark midtjylland nordjylland soenderjylland sjaelland
    jylland jutland zealand fyn funen amager lolland falster bornholm southern central
    kommune municipality pr i ved null none nan na nil adresse address by postnr postnummer city zip
    tlf tel telefon mobil mail email""".split()  # noqa: SIM905
)
# In a file that holds a part of the country, these still contradict its postcodes.
_LARGE_TOWNS = """
    København Frederiksberg Aarhus Odense Aalborg Esbjerg Randers Kolding Horsens Vejle Roskilde
    Herning Hørsholm Silkeborg Helsingør Næstved Fredericia Viborg Køge Holstebro Taastrup Slagelse
    Hillerød Holbæk Sønderborg Svendborg Hjørring Ringsted Nørresundby Frederikshavn Haderslev Skive
    Birkerød Farum Skanderborg Nyborg Aabenraa Kalundborg Middelfart Korsør Grenaa Varde Rønne Ribe
    Thisted Nakskov Hobro Tønder Skagen Valby Vanløse Hvidovre Rødovre Herlev Ballerup Glostrup
    Gentofte Hellerup Kastrup Albertslund Ishøj Brøndby Vordingborg Frederikssund Viby-J
""".split()  # noqa: SIM905
_ABROAD = frozenset(
    """norge norway sverige sweden tyskland germany deutschland groenland greenland faeroeerne
    finland iceland usa""".split()  # noqa: SIM905
)


Side = Literal["before", "after", "addressee", "remark"]


class Run(NamedTuple):
    """Words in a row that are no street, number, floor, door or postcode."""

    words: tuple[str, ...]
    side: Side
    """Before the street, a name is more likely than a place. A remark is in brackets."""


class _Known(NamedTuple):
    """The postcodes in which a name is the town, and those in which it is a locality."""

    as_town: frozenset[str] = frozenset()
    as_locality: frozenset[str] = frozenset()

    @property
    def postcodes(self) -> frozenset[str]:
        return self.as_town | self.as_locality


_UNKNOWN = _Known()


class _Mention(NamedTuple):
    words: tuple[str, ...]
    key: str
    known: _Known
    is_firm: bool
    """It cannot well be part of a person's or a firm's name."""


class Place(NamedTuple):
    """Where a text's postcode and place names put its address, and any doubt that they raise."""

    scope: Scope = ()
    doubt: str | None = None
    names: frozenset[str] = frozenset()
    """The keys of the towns and localities that fit the scope."""
    is_postal: bool = False
    """A postcode or a postal town is given."""
    elsewhere: Scope = ()
    """Where the names that do not fit the scope are."""
    town: tuple[str, ...] = ()
    locality: tuple[str, ...] = ()
    has_remark: bool = False
    """Words after the street have no meaning that we know."""


class Places:
    """Recognises the register's towns and localities among a text's words."""

    def __init__(self, store: Database) -> None:
        self._store, self._asked = store, count()
        self.locate = lru_cache(maxsize=20_000)(self._locate)
        self._within = lru_cache(maxsize=2000)(self._names_within)
        self._known = lru_cache(maxsize=20_000)(self._look_up)
        self._localities = cache(self._localities_beginning)

    def is_place(self, words: Sequence[str]) -> bool:
        return any(self._known(key).postcodes for key in _keys(tuple(words)))

    def begins_with_place(self, words: Sequence[str], shortest: int = 1) -> bool:
        lengths = range(shortest, min(len(words), _LONGEST_NAME) + 1)
        return any(self.is_place(words[:length]) for length in lengths)

    def _locate(self, postcode: str | None, runs: tuple[Run, ...]) -> Place:
        mentions: list[_Mention] = []
        unknown: list[Run] = []
        for run in runs:
            found, left = self._mentions(run, postcode)
            mentions += found
            unknown += [Run(left, run.side)] if left else []
        firm = [mention for mention in mentions if mention.is_firm]
        # A town says more than a locality, and the last one is where the town usually stands.
        leads = sorted(firm or mentions, key=lambda mention: bool(mention.known.as_town))
        scope = frozenset([postcode] if postcode else leads[-1].known.postcodes if leads else ())
        fitting, others = [], []
        for mention in mentions:
            if shared := scope & mention.known.postcodes:
                fitting.append(mention)
                scope = shared if mention.is_firm else scope
            elif mention.is_firm:
                others.append(mention)
        towns = [mention for mention in fitting if scope & mention.known.as_town]
        localities = [mention for mention in fitting if mention not in towns]
        remarks = [word for run in unknown if run.side == "after" for word in run.words]
        doubt = None
        if not _DISTRICTS.isdisjoint(remarks) or any(
            other.known.as_town and not (towns and self._share_municipality(scope, other))
            for other in others
        ):
            doubt = reasons.PLACES_DISAGREE
        elif not _ABROAD.isdisjoint(remarks) or (remarks and not scope):
            doubt = reasons.UNKNOWN_PLACE
        named_town = towns or [other for other in others if other.known.as_town]
        return Place(
            tuple(sorted(scope)),
            doubt,
            frozenset(mention.key for mention in fitting),
            bool(postcode) or any(scope.isdisjoint(town.known.as_locality) for town in towns),
            tuple(sorted({code for other in others for code in other.known.postcodes})),
            named_town[-1].words if named_town else (),
            localities[0].words if localities else (),
            any(run.side in ("after", "remark") for run in unknown),
        )

    def _mentions(self, run: Run, postcode: str | None) -> tuple[list[_Mention], tuple[str, ...]]:
        """The places that a run names, each by as many words as it can, and the words left."""
        words, own = run.words, self._within(postcode) if postcode else {}
        if (whole := _keys(words)[0]) in own:  # most texts need no list of the country's towns
            return [_Mention(words, whole, own[whole], True)], ()
        found: list[tuple[int, int, str]] = []
        left, start = [], 0
        while start < len(words):
            end, key = self._longest_name(words, start, own, run.side == "after")
            if key:
                found.append((start, end, key))
            elif words[start] not in _EMPTY:
                left.append(start)
            start = end
        mentions = [
            _Mention(
                words[start:end],
                key,
                own.get(key) or self._known(key),
                words[end : end + 1] not in (("kommune",), ("municipality",))
                and run.side != "addressee"
                and not (left and (run.side == "before" or left[0] < start)),
            )
            for start, end, key in found
        ]
        # A district is told from a remark's "v" or "s" by standing right after its town.
        ends = {end for _, end, _ in found} | ({0} if len(words) == 1 else set())
        shortened = (
            _SHORT.get(words[place], words[place]) if place in ends else words[place]
            for place in left
            if place in ends or words[place] not in _DISTRICTS
        )
        return mentions, tuple(shortened)

    def _longest_name(
        self, words: tuple[str, ...], start: int, own: dict[str, _Known], is_after: bool
    ) -> tuple[int, str | None]:
        for end in range(min(len(words), start + _LONGEST_NAME), start, -1):
            name = words[start:end]
            if _EMPTY.issuperset(name):
                continue
            keys = _keys(name)
            key = next((key for key in keys if key in own or self._known(key).as_town), None)
            if not key and own and (is_after or name == words):
                key = self._misspelt(name, own)
            key = key or next((key for key in keys if self._known(key).as_locality), None)
            if not key and is_after and not start:
                key = self._misspelt(name, self._towns)
            if key:
                return end, key
        return start + 1, None

    def _misspelt(self, words: tuple[str, ...], names: Iterable[str]) -> str | None:
        key, last = _keys(words)[0], _SHORT.get(words[-1], words[-1])
        plain = key.translate(WITHOUT_RINGS)
        for name, edits, _ in process.extract(
            key, list(names), scorer=OSA.distance, score_cutoff=3, limit=None
        ):
            if name.translate(WITHOUT_RINGS) == plain:
                return name
            # Odense V is no typo for Odense C, nor for Odense.
            if edits <= min(len(name) // 5, 2) and (
                last not in _DISTRICTS or (name.endswith(key_of([last])) and name != key[:-1])
            ):
                return name
        return None

    def _share_municipality(self, scope: frozenset[str], other: _Mention) -> bool:
        """Valby is in København, but Odense C is not in Odense V."""
        query = "SELECT municipality_code FROM addresses WHERE postcode = ? LIMIT 1"
        codes = [self._store.value(query, [min(codes)]) for codes in (scope, other.known.as_town)]
        return codes[0] == codes[1] and other.words[-1] not in _DISTRICTS

    def _names_within(self, postcode: str) -> dict[str, _Known]:
        if next(self._asked) > MANY_LOOKUPS:
            rows = self._everywhere.get(postcode, [])
        else:
            query = "SELECT DISTINCT city, localities FROM address_streets WHERE postcode = ?"
            rows = self._store.execute(query, [postcode]).fetchall()
        here = frozenset([postcode])
        names = {key: _Known(as_locality=here) for _, each in rows for key in _locality_keys(each)}
        for city in {city for city, _ in rows if city}:
            # After its postcode, one word of a town will do, as in "1060 K" and "2800 Lyngby".
            words = [key_of([word]) for word in tokens(city)]
            names |= dict.fromkeys((*place_keys(city), *words), _Known(here))
        return {key.translate(WITHOUT_RINGS): known for key, known in names.items()} | names

    def _look_up(self, key: str) -> _Known:
        towns, localities = self._towns.get(key, ()), self._localities(key[:1]).get(key, ())
        return _Known(frozenset(towns), frozenset(localities)) if towns or localities else _UNKNOWN

    @cached_property
    def _towns(self) -> dict[str, set[str]]:
        rows = [(code, city) for code, names in self._everywhere.items() for city, _ in names]
        # A source's own list also has the towns where this file holds no address.
        for table, postcode in (origin.postcodes for origin in ORIGINS):
            if self._store.exists(table):
                rows += self._store.execute(f"SELECT {postcode}, navn FROM {table}")
        towns = _by_key((postcode, place_keys(city)) for postcode, city in set(rows))
        return {place_keys(name)[0]: {"elsewhere"} for name in _LARGE_TOWNS} | towns

    def _localities_beginning(self, letter: str) -> dict[str, set[str]]:
        """One letter's at a time, since spelling all the country's takes too long for one match."""
        named = self._by_letter.get(letter, ())
        return _by_key((postcode, place_keys(name)[:1]) for postcode, name in named)

    @cached_property
    def _by_letter(self) -> dict[str, set[tuple[str, str]]]:
        found = defaultdict(set)
        for postcode, rows in self._everywhere.items():
            for name in (n for _, names in rows if names for n in names.split(LOCALITY_SEPARATOR)):
                found[name_key(name[:2])[:1]].add((postcode, name))
        return found

    @cached_property
    def _everywhere(self) -> dict[str, list[tuple[str | None, str | None]]]:
        """Each postcode's town and localities."""
        found = defaultdict(list)
        # The + keeps SQLite from an index, since it reads the table quicker in its own order.
        query = "SELECT DISTINCT +postcode, +city, localities FROM address_streets"
        for postcode, city, localities in self._store.execute(query):
            found[postcode].append((city, localities))
        return found


@lru_cache(maxsize=20_000)
def place_keys(name: str | None) -> tuple[str, ...]:
    """Odense C is also just Odense, and Viby Sjælland just Viby."""
    words = tokens(name or "")
    short = [_SHORT.get(word, word) for word in words]
    keys = [key_of(short), key_of(words)]
    if len(words) > 1 and short[-1] in _SUFFIXES:
        keys.append(key_of(short[:-1]))
        if short[-1] == "k":
            keys.append(key_of([*short[:-1], "c"]))
    return tuple(filter(None, dict.fromkeys(keys)))


@lru_cache(maxsize=20_000)
def _keys(words: tuple[str, ...]) -> list[str]:
    short = tuple(_SHORT.get(word, word) for word in words)
    return list(variants(short) | variants(words))


def _locality_keys(localities: str | None) -> Iterator[str]:
    for name in localities.split(LOCALITY_SEPARATOR) if localities else ():
        yield from place_keys(name)[:1]


def _by_key(rows: Iterable[tuple[str | None, Iterable[str]]]) -> dict[str, set[str]]:
    postcodes = defaultdict(set)
    for postcode, keys in rows:
        for key in keys if postcode else ():
            postcodes[key].add(str(postcode))
    return dict(postcodes)
