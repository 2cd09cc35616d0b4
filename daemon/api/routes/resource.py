"""What the lists of places have in common: search, autocompletion, structures and keys."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

from daemon.api import wire
from daemon.api.parameters import DEFAULT_PAGE, Parameters, lacking, paged
from daemon.api.routes import filters
from daemon.api.routes.addresses import FORMATS, SEARCH
from daemon.api.routes.structures import Json, feature, structure_of
from daemon.api.routing import Call, Many, One, Reply, Route
from store.addresses.search.words import as_typed
from store.dawa.places import Names

T = TypeVar("T")

_BOUNDARIES = "boundaries and centre lines"
_SHAPING = {**filters.STRUCTURE, **filters.SRID}


class Resource(ABC, Generic[T]):
    """A list with search and autocompletion, and its members by key."""

    path: ClassVar[str]
    noun: ClassVar[str]
    singular: ClassVar[str]
    keys: ClassVar[Parameters]
    known: ClassVar[Parameters]
    flat_columns: ClassVar[Sequence[str]]
    mini_columns: ClassVar[Sequence[str]]

    def __init__(self, call: Call) -> None:
        self.call, self.register = call, call.register
        self.values, self.base = call.values, call.base

    @abstractmethod
    def every(self) -> Iterable[T]: ...

    @abstractmethod
    def by_key(self) -> T | None: ...

    @abstractmethod
    def passes(self, item: T) -> bool: ...

    @abstractmethod
    def searchable(self, item: T) -> Sequence[str | None]: ...

    @abstractmethod
    def nested(self, item: T) -> Json: ...

    @abstractmethod
    def fields(self, item: T) -> Json:
        """What the flat and mini structures are taken from. Those that it leaves out are null."""

    @abstractmethod
    def completion(self, item: T) -> tuple[str | None, Json]: ...

    def candidates(self) -> Iterable[T]:
        """At least those that pass, in order."""
        return self.every()

    def guesses(self, text: str) -> Iterable[T]:
        return ()

    def is_among(self, **own: Any) -> bool:
        return all(value in self.values.get(name, [value]) for name, value in own.items())

    def as_list(self) -> Reply:
        return Many(map(self._written, paged(self._found(), self.values)), self._columns())

    def as_completions(self) -> Reply:
        self.values = {"per_side": DEFAULT_PAGE, **self.values, "autocomplete": True}
        found = map(self.completion, paged(self._found(), self.values))
        return Many({"tekst": text, self.singular: members} for text, members in found)

    def as_one(self) -> Reply:
        if (item := self.by_key()) is None:
            raise wire.not_found({name: self.call.keys[name] for name in self.keys})
        return One(self._written(item), self._columns())

    def picked(self, item: T, names: Iterable[str]) -> Json:
        fields = self.fields(item)
        return {name: fields.get(name) for name in names}

    def _found(self) -> Iterable[T]:
        if not (text := self.values.get("q")):
            return filter(self.passes, self.register.timed(self.candidates()))
        names = self.register.cached(
            type(self), lambda: Names.of(self.register.timed(self.every()), self.searchable)
        )
        found = names.fitting(as_typed(text, self.values.get("autocomplete", False)), self.passes)
        if found or not self.values.get("fuzzy"):
            return found
        return list(filter(self.passes, self.guesses(text)))

    def _columns(self) -> Sequence[str]:
        return self.mini_columns if structure_of(self.call) == "mini" else self.flat_columns

    def _written(self, item: T) -> Json:
        is_nested = structure_of(self.call) == "nestet"
        members = self.nested(item) if is_nested else self.picked(item, self._columns())
        return feature(members) if self.call.format.is_geojson else members


def _no_boundaries(_: object) -> Reply:
    raise wire.bad_parameters(f"This needs {_BOUNDARIES}, which this server does not have")


def routes_of(kind: type[Resource[Any]]) -> Iterator[Route]:
    """The four routes of a kind of place: its list, autocompletion, reverse, and one by key."""
    known = {**SEARCH, **kind.known, **_SHAPING, **lacking(_BOUNDARIES, "cirkel polygon x y")}
    # A street's name may have a slash in it.
    key = "/".join("{navn:path}" if name == "navn" else f"{{{name}}}" for name in kind.keys)
    hidden = {name: p for name, p in kind.known.items() if name == "medtagnedlagte"}
    of_one = {**kind.keys, **_SHAPING, **hidden}

    def route(end: str, answer: Callable[[Any], Reply], about: str, *how: Any) -> Route:
        return replace(Route(kind.path + end, lambda call: answer(kind(call)), *how), about=about)

    yield route("", kind.as_list, f"Each {kind.noun} that passes the filters.", known, FORMATS)
    yield route(
        "/autocomplete", kind.as_completions, f"Each {kind.noun} that a text begins.", known
    )
    yield route("/reverse", _no_boundaries, f"Refused, since it needs {_BOUNDARIES}.", {}, FORMATS)
    yield route(f"/{key}", kind.as_one, f"One {kind.noun}.", of_one, FORMATS)
