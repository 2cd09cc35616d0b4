"""The streets that typed words can mean, the likeliest first."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, product
from typing import Any, NamedTuple, TypeVar

from store.addresses.rows import BARE
from store.addresses.search.area import Area
from store.addresses.search.words import Term, Terms, bag
from store.addresses.text.spelling import key_of, name_key, tokens
from store.sqlite.connection import Database
from store.tables import as_json

T = TypeVar("T")

BATCH = 40
"""So many are ranked at a time. To rank all that match "s" would take too long."""
_COLUMNS = "street, postcode, ' ' || street_words || ' ', ' ' || place_words || ' '"
_ALL = "address_streets AS s CROSS JOIN address_streets_fts AS w ON w.rowid = s.id"
_MATCHING = "address_streets_fts(?1) AS w CROSS JOIN address_streets AS s ON s.id = w.rowid"
_PLAIN = str.maketrans("æøå", "aoa")
_DANISH = {"a": "aæå", "o": "oø"}
_ALPHABET = dict(zip("æøåäöéèüó", "{|}{|eeyo", strict=True)) | dict.fromkeys(" .,-", "")
_ENOUGH_NAMES = 20  # to fill a page with one address from each
_SHORTEST_MISSPELT = 4
_MOST_GUESSES = 20
_LAST = "\uffff"


class Street(NamedTuple):
    """One street in one postcode, with the words that it is found by."""

    name: str
    postcode: str | None
    words: str
    """A bag of its name's words."""
    place: str
    """A bag of its postcode, its town and all its localities."""


class _Keys(NamedTuple):
    stored: list[str]
    plain: list[str]
    """The same, without Danish letters."""


@lru_cache(maxsize=32768)
def alphabetical(name: str) -> str:
    """A key that sorts names as Danish does."""
    return _sortable(name)


def in_danish_order(names: Sequence[str]) -> list[str]:
    """Names sorted by `alphabetical`. The keys are made as one text, which is far quicker."""
    keys = _sortable("\0".join(names)).split("\0")
    if len(keys) != len(names):
        return sorted(names, key=_sortable)
    return [names[place] for place in sorted(range(len(names)), key=keys.__getitem__)]


def _sortable(text: str) -> str:
    text = text.lower()
    for letter, stand_in in _ALPHABET.items():
        text = text.replace(letter, stand_in)
    return text


@lru_cache(maxsize=32768)
def _spaced(name: str) -> str:
    return " ".join(name.lower().replace(".", " ").replace("-", " ").split())


def closeness(name: str, has: str, words: Terms) -> int:
    """How far a street's name is from the typed words.

    It is 0 for the whole name, 1 for its beginning, 2 for another spelling of that, and then more.
    """
    own = [word for word in words if not word.is_number and word.fits(has)]
    typed, spaced = " ".join([word.typed for word in own]), _spaced(name)
    if own and spaced.startswith(typed):
        return int(spaced != typed)
    if own and tokens(name) == [word.text for word in own]:
        return 0
    first = has[: has.index(" ", 1) + 1]
    if any(word.fits(first) for word in own) or name_key(name).startswith(_key(own) or " "):
        return 2
    places = [has.find(needle) for word in own for needle in word.needles]
    # Terms that were added to the bag as synonyms lie beyond the name's own.
    return 3 + min(max(places), len(name)) if places else 99


class Streets:
    """Finds the streets of an area by their words.

    `memory` caches plain data for as long as the register is unchanged.
    """

    def __init__(self, store: Database, area: Area, memory: dict[Any, Any]) -> None:
        self._store, self._area, self._memory = store, area, memory
        self._few: dict[Any, list[Street]] = {}

    def fitting(
        self, words: Terms, size: int = BATCH, *, names: bool = False, few_will_do: bool = False
    ) -> Iterator[list[Street]]:
        """The streets that have all the words, in batches that are each to be ranked.

        With `names`, only the name's words count, and a name comes once for all its towns. If
        `few_will_do`, those that begin with the words are a batch however few they are.
        """
        least = 1 if few_will_do else _ENOUGH_NAMES
        has_postcode = any(word.text.isdecimal() and not word.is_unit for word in words)
        may_begin = words and self._area.is_everywhere and not has_postcode
        first = self._beginning(words, size, names, least) if may_begin else []
        if first:
            yield first
        given = {(street.name, street.postcode) for street in first}
        others = (s for s in self._having(words, size, names) if (s.name, s.postcode) not in given)
        while batch := list(islice(others, size)):
            yield batch

    def resembling(self, words: Terms, *, however_far: bool = False) -> list[list[Street]]:
        """Streets that begin with these words run together or misspelt, in groups by typos."""
        typed = _key(words).translate(_PLAIN)
        if len(typed) < _SHORTEST_MISSPELT:
            return []
        most = len(typed) // 2 if however_far else 1 if len(typed) < 8 else 2
        close = _close(typed, self._keys(typed[:2]), most)
        if min(close.values(), default=2) > 1:
            # The typo may be in the first letters, and then the next ones are right.
            piece = typed[3:8] if len(typed) > 6 else typed[2:]
            some = self._keys_having(piece)
            close |= _close(typed, some, most)
            close |= {key: 1 for key, plain in zip(*some, strict=True) if typed in plain}
        query = f"SELECT {_COLUMNS} FROM {_ALL} WHERE key = ?1 OR short_key = ?1"
        found = (
            (key, streets)
            for key in sorted(close, key=lambda key: (close[key], len(key), key))
            if (streets := list(self._verified(self._store.execute(query, [key]), (), False)))
        )
        groups: dict[tuple[int, bool], list[Street]] = {}
        for key, streets in islice(found, _MOST_GUESSES):
            # One that has been typed to its end comes before one that goes on.
            groups.setdefault((close[key], len(key) - len(typed) > close[key]), []).extend(streets)
        return list(groups.values())

    def _beginning(self, words: Terms, size: int, names: bool, least: int) -> list[Street]:
        """A first batch of names that begin with the words, or none if there are too few.

        It spares the full-text index, which is slow when it finds many.
        """
        start = key_of([*(word.text for word in words[:-1]), f"{words[-1].text}*"])[:-1]
        columns = "street, short_name, localities, postcode, city"
        columns = "DISTINCT street, NULL, NULL, NULL, NULL" if names else columns
        rows = self._store.execute(
            f"SELECT {columns} FROM address_streets WHERE key BETWEEN ? AND ? ORDER BY key LIMIT ?",
            [start, start + _LAST if words[-1].is_prefix else start, size // 2],
        ).fetchall()
        if len(rows) < size // 2 and len({name for name, *_ in rows}) < least:
            return []
        streets = (
            (name, postcode, bag(name, short_name), bag(localities, postcode, city))
            for name, short_name, localities, postcode, city in rows
        )
        return list(self._verified(streets, words, names))

    def _having(self, words: Terms, size: int, names: bool) -> Iterator[Street]:
        if self._area.places is not None:
            return self._verified(self._at(self._area.places), words, names)
        if not words:
            return self._select(self._in_postcodes(""), words, names)
        columns = "street_words" if names else "{street_words place_words}"

        def having(some: Terms, columns: str = columns) -> str:
            return self._in_postcodes(f"{columns}: (({') AND ('.join(map(_either, some))}))")

        # Few names have a number in them, and it is typed after nearly every name.
        if names and self._area.is_everywhere and (digit := _first_digit(words)):
            match = f'street_words: "{digit}"*'
            numbered, every = cached(self._memory, match, lambda: self._with_words(match))
            if not all(word.fits(every) for word in words):
                return iter(())
            if len(few := list(self._verified(numbered, words, names))) <= size:
                return iter(few)
        # The rarest words often leave few streets, and a word like Gammel is slow to look up.
        rare = sorted(words, key=lambda word: len(word.text) * (1 + 2 * word.text.isdecimal()))[-2:]
        if len(rare[-1].text) > 2:
            if words[0] not in rare and len(words[0].text) > 2:  # those two may be the town's
                rare.append(words[0])
            if (key := (names, size, *words)) not in self._few:
                self._few[key] = list(islice(self._select(having(rare), words, names), size + 1))
            if len(self._few[key]) <= size:
                return iter(self._few[key])
        first = f"street_words: ({' OR '.join(_either(word, '^') for word in words)})"
        tiers = [f"{first} AND {having(words)}", f"({having(words)}) NOT {first}"]
        if len(words) > 1 and not names:
            in_name = having(words, "street_words")
            tiers = [in_name, *(f"({tier}) NOT ({in_name})" for tier in tiers)]
        return chain.from_iterable(self._select(match, words, names) for match in tiers)

    def _with_words(self, match: str) -> tuple[list[Street], str]:
        """The names that match, and one bag of all their words."""
        streets = list(self._select(match, (), True))
        return streets, "".join(street.words for street in streets)

    def _select(self, match: str, words: Terms, names: bool) -> Iterator[Street]:
        is_distinct = names and self._area.is_everywhere
        columns = (
            "DISTINCT street, NULL, ' ' || street_words || ' ', ''" if is_distinct else _COLUMNS
        )
        query = f"SELECT {columns} FROM {_MATCHING if match else _ALL}"
        return self._verified(self._store.execute(query, [match] if match else []), words, names)

    def _at(self, places: Iterable[tuple[str | None, str | None]]) -> Iterable[Any]:
        return self._store.execute(
            f"SELECT {_COLUMNS} FROM json_each(?) AS p CROSS JOIN {_ALL}"
            " WHERE s.key = p.value ->> 0 AND street = p.value ->> 1 AND postcode IS p.value ->> 2",
            [as_json([(name_key(name), name, postcode) for name, postcode in places if name])],
        )

    def _verified(self, rows: Iterable[Any], words: Terms, names: bool) -> Iterator[Street]:
        is_narrowed, seen = not self._area.is_everywhere, set()
        for name, postcode, own, place in rows:
            if (is_narrowed and not self._is_inside(name, postcode)) or name in seen:
                continue
            around = own if names else own + place
            for word in words:
                if not word.fits(around):
                    break
            else:
                if names:
                    seen.add(name)
                yield Street(name, postcode, own, place)

    def _in_postcodes(self, match: str) -> str:
        codes = " OR ".join(f'"{code}"' for code in self._area.postcodes if code.isalnum())
        return " AND ".join(filter(None, [match, codes and f"place_words: ({codes})"]))

    def _is_inside(self, name: str, postcode: str | None) -> bool:
        municipalities, postcodes, places = self._area
        if postcodes and postcode not in postcodes:
            return False
        if places is not None:
            return (name, postcode) in places
        return not municipalities or any(
            postcode in self._postcodes_of(municipality, code)
            for municipality in municipalities
            for code in self._roads_of(municipality).get(name, ())
        )

    def _roads_of(self, municipality: str) -> dict[str, set[str]]:
        def read() -> dict[str, set[str]]:
            roads: dict[str, set[str]] = {}
            for table in "addresses", BARE:
                # It skips through the index, from each road's first address to the next road's.
                query = (
                    f"SELECT road_code, street FROM {table}"
                    " WHERE municipality_code = ? AND road_code > ? ORDER BY road_code LIMIT 1"
                )
                code = ""
                while road := self._store.execute(query, [municipality, code]).fetchone():
                    code, name = road
                    roads.setdefault(name, set()).add(code)
            return roads

        return cached(self._memory, ("roads of", municipality), read)

    def _postcodes_of(self, municipality: str, code: str) -> Sequence[str]:
        key = "postcodes of", municipality, code
        return cached(self._memory, key, lambda: postcodes_of_road(self._store, municipality, code))

    def _keys(self, start: str) -> _Keys:
        """The streets' keys that begin with these plain letters."""

        def read() -> _Keys:
            return _Keys(*(text.split() for text in self._keys_as_text(start)))

        return cached(self._memory, ("keys", start), read) if start.isascii() else _Keys([], [])

    def _keys_having(self, piece: str) -> _Keys:
        """The keys that hold these plain letters. One long text is the quickest to search."""
        stored, plain = cached(self._memory, "keys as text", lambda: self._keys_as_text(""))
        found, end = _Keys([], []), 0
        while (place := plain.find(piece, end)) >= 0:
            start, end = plain.rfind(" ", 0, place) + 1, plain.index(" ", place)
            found.stored.append(stored[start:end])
            found.plain.append(plain[start:end])
        return found

    def _keys_as_text(self, start: str) -> tuple[str, str]:
        """The keys that begin so, each followed by a space: as stored, and in plain letters."""
        each = " UNION ALL ".join(
            f"SELECT DISTINCT {key} FROM address_streets WHERE {key} >= ?1 AND {key} < ?1 || ?2"
            for key in ("key", "short_key")
        )
        query = f"SELECT group_concat(key || ' ', '') FROM ({each})"
        starts = map("".join, product(*(_DANISH.get(letter, letter) for letter in start)))
        text = "".join(self._store.value(query, [s, _LAST]) or "" for s in starts)
        return text, text.replace("æ", "a").replace("ø", "o").replace("å", "a")


def cached(memory: dict[Any, Any], key: Any, make: Callable[[], T]) -> T:
    """What `memory` has for the key, which is made and put there if it has nothing."""
    if key not in memory:
        memory[key] = make()
    found: T = memory[key]
    return found


def postcodes_of_road(store: Database, municipality: str, code: str) -> list[str]:
    each = (
        f"SELECT DISTINCT postcode FROM {table} WHERE municipality_code = ?1 AND road_code = ?2"
        for table in ("addresses", BARE)
    )
    rows = store.execute(" UNION ".join(each), [municipality, code])
    return [postcode for (postcode,) in rows if postcode]


def _key(words: Terms) -> str:
    return key_of([word.text for word in words])


def _first_digit(words: Terms) -> str | None:
    return next((word.text[0] for word in words if word.is_number), None)


def _either(word: Term, at: str = "") -> str:
    # A needle has only letters and digits, so in quotes it can never be query syntax.
    return " OR ".join(f'{at}"{n.strip()}"{"" if n[-1] == " " else "*"}' for n in word.needles)


def _close(typed: str, keys: _Keys, most: int) -> dict[str, int]:
    """The keys with a beginning that is at most so many typos from `typed`, and how many."""
    from rapidfuzz import process  # slow to import, and most searches have no typo
    from rapidfuzz.distance import OSA, LCSseq

    size = len(typed)
    # Such a key has all but so many of the letters in order, which is far quicker to test.
    likely = process.extract(
        typed, keys.plain, scorer=LCSseq.similarity, score_cutoff=size - most, limit=None
    )
    found: dict[str, int] = {}
    for length in size, size + 1, size - 1, size + 2:
        starts = [plain[:length] for plain, _, _ in likely]
        for _, typos, place in process.extract(
            typed, starts, scorer=OSA.distance, score_cutoff=most, limit=_MOST_GUESSES * 10
        ):
            key = keys.stored[likely[place][2]]
            found[key] = min(typos, found.get(key, most))
    least = min(found.values(), default=0)
    return {key: typos for key, typos in found.items() if typos <= least + 1}
