"""Lists of areas, roads, parcels and places: how one is declared, filtered and searched.

A `Kind` declares a list. Its rows have DAWA's flat field names, whichever source they come from.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple

import shapely
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Levenshtein

from store.addresses.search.words import Terms, as_typed, bag, synonyms
from store.dawa.connection import RegisterConnection
from store.dawa.finding import MOST_HITS
from store.dawa.shapes import Shapes
from store.register.geometry import Point
from store.tables import Row, as_json

Filters = Mapping[str, Collection[Any]]
"""The values that each field may have. For a field that is a list, one of them must be in it."""
Field = Callable[["Item"], Any]
_FIRST_PAGE, _LARGEST_PAGE = 250, 4000
_GUESSES = 100
_QUICKLY_RANKED = 20_000
_NO_FILTERS: Filters = {}


class Source(NamedTuple):
    """How one of the two sources gives a list's rows."""

    table: str
    """The table without which there is no list."""
    rows: Sequence[str] | Callable[[RegisterConnection, Filters], Iterable[Row]]
    """Queries that begin with the key, or a function that gives at least the rows that pass the
    filters, in key order. The function must itself apply a filter on `shape`."""
    shapes: Shapes | None = None


@dataclass(frozen=True, eq=False)
class Kind:
    """One of DAWA's lists."""

    key: tuple[str, ...]
    dar: Source
    dawa: Source
    fields: Mapping[str, Field] = field(default_factory=dict)
    """Those that are computed when they are asked for, unless the row has them."""
    tests: Mapping[str, Callable[["Item", Collection[Any]], object]] = field(default_factory=dict)
    """For filters that do more, or less, than compare a field."""
    narrow: Callable[[RegisterConnection, Filters], Filters] | None = None
    """Further filters that follow from a request's, and that an index can serve."""
    is_small: bool = False
    """Its rows and their outlines are kept in memory."""
    searched: Sequence[str] = ("navn",)
    """The fields that `q` matches. The first is the name."""
    searched_last: str | None = None
    """One more, which is too slow to index. The last word may match it."""
    ranks_by_name: bool = False
    compact: tuple[str, Callable[[Any], Row]] | None = None
    """A field from which a function makes the row again. The index of words then holds that."""
    search: Callable[["Catalogue", Terms, Filters], Iterable["Item"]] | None = None
    """For a list that is too long to index. It may leave out rows that the filters would."""
    guess: Callable[["Catalogue", str, Filters], Iterable["Item"]] | None = None
    """What `fuzzy` gives, if not the most similar names."""

    @cached_property
    def key_of(self) -> Callable[[Row], Any]:
        return itemgetter(*self.key)

    def source(self, register: RegisterConnection) -> Source:
        return self.dawa if register.reader.origin.source == "dawa" else self.dar


class Item(dict[str, Any]):
    """A row that computes its other fields on demand. An unknown field is null.

    All have `geometry` and `outline`, in EPSG:25832.
    """

    __slots__ = "kind", "register"

    kind: Kind
    register: RegisterConnection

    @classmethod
    def of(cls, row: Row, kind: Kind, register: RegisterConnection) -> "Item":
        item = cls(row)  # twice as quick as an `__init__` of its own
        item.kind, item.register = kind, register
        return item

    def __missing__(self, name: str) -> Any:
        compute = self.kind.fields.get(name) or _OF_SHAPES.get(name)
        self[name] = value = compute(self) if compute else None
        return value


def _shapes(item: Item) -> Shapes | None:
    shapes = item.kind.source(item.register).shapes
    return shapes if shapes and shapes.exist(item.register) else None


def _outline(item: Item) -> Any:
    register, kind = item.register, item.kind
    if not (shapes := _shapes(item)):
        return None
    if not kind.is_small:
        return shapes.outline(register, item)
    return register.cached((kind, "outline", item["shape"]), lambda: shapes.outline(register, item))


_OF_SHAPES: dict[str, Field] = {
    "geometry": lambda item: (shapes := _shapes(item)) and shapes.shape(item.register, item),
    "outline": _outline,
}


class Names(NamedTuple):
    """A list's words, for searching. A bag is one row's words as text."""

    rows: list[Any]
    """A small list's rows. Of others, their keys or their `compact` fields."""
    names: list[str]
    bags: list[str]

    def fitting(self, words: Terms) -> Sequence[int]:
        """The places of the rows that have every word."""
        places: Sequence[int] = range(len(self.bags)) if words else ()
        for word in sorted(words, key=lambda word: -len(word.text)):
            needle, bags = word.needles[0], self.bags
            places = [place for place in places if needle in bags[place]]
        return places


class Catalogue:
    """Reads one list for one request. If the list is not loaded, it is empty."""

    def __init__(self, register: RegisterConnection, kind: Kind) -> None:
        self.register, self.kind, self.source = register, kind, kind.source(register)

    def require_shapes(self) -> Shapes:
        """The list's shapes. Raises NotLoaded if there are none."""
        shapes = self.source.shapes
        assert shapes, "only lists with shapes take parameters that need them"
        if not shapes.exist(self.register):
            raise self.register.not_loaded(shapes.table)
        return shapes

    def require(self) -> "Catalogue":
        """Raise NotLoaded unless the list is there."""
        if not self.register.has(self.source.table):
            raise self.register.not_loaded(self.source.table)
        return self

    def one(self, **fields: Any) -> Item | None:
        """The first row with these values."""
        return next(self.select({name: [value] for name, value in fields.items()}), None)

    def select(self, filters: Filters = _NO_FILTERS) -> Iterator[Item]:
        """The rows that pass, in key order."""
        return self.passing(self.items(self._candidates(filters)), filters)

    def items(self, rows: Iterable[Row]) -> Iterator[Item]:
        register = self.register
        for count, row in enumerate(rows):
            if count % 8 == 7:  # a test or a computed field may be slow
                register.check_time()
            yield Item.of(row, self.kind, register)

    def passing(self, items: Iterable[Item], filters: Filters) -> Iterator[Item]:
        tests, wanted = self.kind.tests, [(n, {*v}) for n, v in filters.items() if n != "shape"]

        def passes(item: Item) -> bool:
            for name, values in wanted:
                if name in tests:
                    is_among = tests[name](item, values)
                elif isinstance(own := item[name], list):
                    is_among = not values.isdisjoint(own)
                else:
                    is_among = own in values
                if not is_among:
                    return False
            return True

        return filter(passes, items) if wanted else iter(items)

    def touching(self, shape: shapely.Geometry, reach: float, filters: Filters) -> Iterator[Item]:
        shapes = self.require_shapes()
        found = self.select({**filters, "shape": shapes.touching(self.register, shape, reach)})
        if shapes.is_exact:
            return found
        return (item for item in found if shapely.dwithin(shape, item["geometry"], reach))

    def containing(self, point: Point, filters: Filters = _NO_FILTERS) -> Iterator[Item]:
        shapes = self.require_shapes()
        found = self.select({**filters, "shape": shapes.containing(self.register, point)})
        if shapes.is_exact:
            return found
        return (item for item in found if shapely.contains_xy(item["geometry"], *point))

    def nearest(self, point: Point, count: int, filters: Filters = _NO_FILTERS) -> list[Item]:
        """The nearest rows that pass, in that order."""
        shapes, asked = self.require_shapes(), count
        while True:
            keys = shapes.nearest(self.register, point, asked)
            found = list(self.select({**filters, "shape": keys}))
            if shapes.is_exact:
                places = {key: place for place, key in enumerate(keys)}
                found.sort(key=lambda item: places[item["shape"]])
            else:
                found = [item for item in found if item["geometry"]]
                found.sort(key=lambda item: shapely.Point(point).distance(item["geometry"]))
            if len(found) >= count or len(keys) < asked:
                return found[:count]
            asked *= 4

    def search(self, text: str, completing: bool, fuzzy: bool, filters: Filters) -> Iterator[Item]:
        """The rows that pass and have every word of a text, the best first."""
        words, kind = as_typed(text, completing), self.kind
        found = kind.search(self, words, filters) if kind.search else self.fitting(words, text)
        found = self.passing(found, filters)
        if first := next(found, None):
            return islice(chain([first], found), MOST_HITS)
        if not (fuzzy and words):
            return iter(())
        guesses = kind.guess(self, text, filters) if kind.guess else self._similar(text)
        return self.passing(guesses, filters)

    def fitting(self, words: Terms, text: str = "") -> Iterator[Item]:
        """The rows that have every word, by the index of their words."""
        names, last = self.names(), self.kind.searched_last
        needles, typed = [word.needles[0] for word in words], text.lower()
        whole = [f" {word.text} " for word in words]

        def by_share(place: int) -> Any:
            own = names.bags[place]
            return -sum(map(own.count, needles)) / math.log2(own.count(" "))

        def by_name(place: int) -> Any:
            name = names.names[place]
            has, edits = bag(name).__contains__, Levenshtein.distance(name.lower(), typed)
            return not all(map(has, whole)), not all(map(has, needles)), edits

        rank = by_name if self.kind.ranks_by_name else by_share
        places = names.fitting(words)
        if len(places) > _QUICKLY_RANKED:
            self.register.take_time()
        found = self._at(sorted(places, key=rank))
        if not last:
            return found
        others = self._at(sorted({*names.fitting(words[:-1])} - {*places}, key=rank))
        return chain(found, (item for item in others if words[-1].fits(bag(item[last]))))

    def names(self) -> Names:
        def read() -> Names:
            names, kind = Names([], [], []), self.kind
            if not kind.is_small:
                self.register.take_time()
            for row in self.register.timed(self._candidates({})):
                item = Item.of(row, kind, self.register)
                texts = [str(item[name] or "") for name in kind.searched]
                texts += [text.lstrip("0") for text in texts if text.startswith("0")]
                if kind.compact:
                    names.rows.append(item[kind.compact[0]])
                else:
                    names.rows.append(row if kind.is_small else tuple(row[n] for n in kind.key))
                names.names.append(texts[0])
                names.bags.append(f" {' '.join(synonyms(*texts))} ")
            return names

        return self.register.cached((self.kind, Names), read)

    def _similar(self, text: str) -> Iterator[Item]:
        found = process.extract(
            text, self.names().names, scorer=fuzz.ratio, processor=str.lower, limit=_GUESSES
        )
        return self._at(place for _, _, place in found)

    def _at(self, places: Iterable[int]) -> Iterator[Item]:
        rows, kind = map(self.names().rows.__getitem__, places), self.kind
        if kind.compact or kind.is_small:
            return self.items(map(kind.compact[1], rows) if kind.compact else rows)
        keys = ({n: [v] for n, v in zip(kind.key, key, strict=True)} for key in rows)
        return self.items(chain.from_iterable(map(self._read, keys)))

    def _candidates(self, filters: Filters) -> Iterable[Row]:
        if not self.register.has(self.source.table):
            return ()
        if self.kind.narrow:
            filters = {**filters, **self.kind.narrow(self.register, filters)}
        if not self.kind.is_small:
            return self._read(filters)
        rows = self._kept()
        for name in ["shape"] if "shape" in filters else filters:
            if rows and name in rows[0]:
                places = self._places(name)
                found = {place for value in filters[name] for place in places.get(value, ())}
                return [rows[place] for place in sorted(found)]
        return rows

    def _kept(self) -> list[Row]:
        def in_order(row: Row) -> list[Any]:
            return [f"{row[n]:0>12}" if f"{row[n]}".isdecimal() else row[n] for n in self.kind.key]

        return self.register.cached(self.kind, lambda: sorted(self._read({}), key=in_order))

    def _places(self, name: str) -> Mapping[Any, list[int]]:
        def read() -> Mapping[Any, list[int]]:
            places = defaultdict(list)
            for place, row in enumerate(self._kept()):
                places[row[name]].append(place)
            return places

        return self.register.cached((self.kind, "by", name), read)

    def _read(self, filters: Filters) -> Iterable[Row]:
        if callable(rows := self.source.rows):
            return rows(self.register, filters)
        queries = self.register.cached((self.kind, "queries"), lambda: self._described(rows))
        each = [self._pages(query, columns, filters) for query, columns in queries]
        return each[0] if len(each) == 1 else heapq.merge(*each, key=self.kind.key_of)

    def _described(self, queries: Sequence[str]) -> list[tuple[str, list[str]]]:
        """The queries that have rows, each with the names of its columns."""
        fitted, run = map(self.register.reader.fit, queries), self.register.store.execute
        tried = ((query, run(f"SELECT * FROM ({query}) LIMIT 1")) for query in fitted)
        return [
            (query, [c[0] for c in rows.description]) for query, rows in tried if rows.fetchall()
        ]

    def _pages(self, query: str, columns: list[str], filters: Filters) -> Iterator[Row]:
        """A query's rows, a page at a time, so that no cursor stays open for a slow client."""
        conditions, values = [f"{name} NOTNULL" for name in self.kind.key], []
        for name, wanted in filters.items():
            if name in columns and None not in wanted:
                is_one = len(wanted) == 1
                # An equality lets SQLite enter a LEFT JOIN from the right, and IN does not.
                several = f"IN (SELECT value FROM json_each(?)) AND {name} = {name}"
                among = "= ?" if is_one else several
                conditions.append(f"{name} {among}")
                values.append(next(iter(wanted)) if is_one else as_json(list(wanted)))
        # With a +, SQLite sorts what a filter's index gives, and does not walk all the keys.
        is_narrow = not filters.keys().isdisjoint(("shape", "featureid", "bfenummer"))
        key = ", ".join(f"+{name}" if is_narrow else name for name in self.kind.key)
        select, size = f"SELECT * FROM ({query}) WHERE {' AND '.join(conditions)}", _FIRST_PAGE
        after, last = "", ()
        while True:
            sql = f"{select} {after} ORDER BY {key} LIMIT {size}"
            page = self.register.store.execute(sql, [*values, *last]).fetchall()
            yield from (dict(zip(columns, row, strict=True)) for row in page)
            if len(page) < size:
                return
            last, size = page[-1][: len(self.kind.key)], min(4 * size, _LARGEST_PAGE)
            after = f"AND ({key}) > ({', '.join('?' * len(last))})"


def related(kind: Kind, name: str | None = None, **by: str) -> Field:
    """A field that is a row of a small list, or its field `name`. `by` maps its fields to ours."""

    def find(item: Item) -> Any:
        found = look_up(item.register, kind, **{theirs: item[ours] for theirs, ours in by.items()})
        return found[name] if found and name else found

    return find


def look_up(register: RegisterConnection, kind: Kind, **fields: Any) -> Item | None:
    """`Catalogue.one` for a small list. The connection keeps the row, with all that it computes."""
    key, kept = (kind, *fields.items()), register.own_memory
    found: Item | None = kept.get(key)
    if found is None and key not in kept and None not in fields.values():
        found = kept[key] = Catalogue(register, kind).one(**fields)
    return found
