"""The routes that every list of areas, roads, parcels or places has, made from its declaration."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache
from typing import Any, Literal

from daemon.api import wire
from daemon.api.parameters import (
    DEFAULT_PAGE,
    PAGING,
    Parameters,
    Values,
    boolean,
    decimal,
    page_bounds,
    paged,
    required,
)
from daemon.api.routes import filters
from daemon.api.routes.addresses import FORMATS, SEARCH
from daemon.api.routes.members import BOX, MEMBERS, Json, Member, geometry, href, structure, text
from daemon.api.routes.structures import structure_of
from daemon.api.routing import Call, Many, One, Reply, Route
from store.dawa import areas, cadastre
from store.dawa.catalogue import Catalogue, Filters, Item, Kind
from store.dawa.geojson import as_multi

_SHAPING = {**filters.STRUCTURE, **filters.SRID}
_POINT = {"x": decimal("East."), "y": decimal("North.")}


@dataclass(frozen=True, eq=False)
class Resource:
    """One list of the API. Its structures are written as `members` describes."""

    href: str
    """The URL of one row. It also names the list's path, and the fields of its key."""
    noun: str
    kind: Kind
    _: KW_ONLY
    filters: Parameters
    """Each is a filter on the field of its name. Those of the key also read the path."""
    options: Parameters = field(default_factory=dict)
    """Other parameters, which a single row takes too."""
    nested: str
    flat: str
    mini: str | None = None
    members: Mapping[str, Member] = field(default_factory=dict)
    label: str = "{navn}"
    """The member `betegnelse`."""
    completion: str | None = None
    """The structure of an autocompletion. Without one, the list has no search.

    It may end in an object, as `tekst vejnavn{navn href}` does.
    """
    suggestion: str | None = None
    """The member `tekst`, if that is not the label."""
    at_point: Literal["inside", "nearest"] | None = None
    """What `x` and `y` select."""
    has_reverse: bool = False
    has_neighbours: bool = False
    has_large_shapes: bool = False
    keeps_single_shapes: bool = False
    """A polygon is not written as a MultiPolygon of one."""
    implied: Callable[[Values], Filters] = lambda _: {}
    """Filters that follow from the options, or from their absence."""
    kind_for: Callable[[Values], Kind | None] = lambda _: None
    shape_field: Callable[[Values], str] = lambda _: "geometry"

    @property
    def path(self) -> str:
        return self.href.partition("/{")[0]

    @property
    def keys(self) -> list[str]:
        return [part.strip("{+}") for part in self.href.split("/")[2:]]


@cache
def _writer(resource: Resource, names: str) -> Member:
    own = {"href": href(resource.href), "betegnelse": text(resource.label)}
    own["tekst"] = text(resource.suggestion or resource.label)
    own |= resource.members
    if "{" not in names:
        return structure(names, own)
    start, _, inner = names.rstrip("}").partition("{")
    return structure(start, own | {start.split()[-1]: structure(inner, own)})


class _Answer:
    """Answers one request for one resource."""

    def __init__(self, resource: Resource, call: Call) -> None:
        self._resource, self._call, self._values = resource, call, call.values
        kind = resource.kind_for(call.values) or resource.kind
        self._rows = Catalogue(call.register, kind).require()
        self._filters = dict(resource.implied(call.values))
        for name in resource.filters.keys() & call.values.keys() - {"regex"}:
            value = call.values[name]
            self._filters[name] = value if isinstance(value, list) else [value]
        if "regionskode" in self._filters and kind is not cadastre.PARCELS:
            Catalogue(call.register, areas.REGIONS).require()

    def as_list(self) -> Reply:
        return self._many(self._found())

    def as_completions(self) -> Reply:
        self._values = {"per_side": DEFAULT_PAGE, **self._values, "autocomplete": True}
        write = _writer(self._resource, self._resource.completion or "")
        return Many(write(self._call, item) for item in paged(self._found(), self._values))

    def as_one(self) -> Reply:
        write, columns = self._writing()
        return One(write(self._by_key()), columns)

    def as_reverse(self) -> Reply:
        write, columns = self._writing()
        if not (item := next(iter(self._at_point()), None)):
            raise wire.not_found({})
        return One(write(item), columns)

    def as_neighbours(self) -> Reply:
        item, reach, key_of = self._by_key(), self._values.get("afstand", 0), self._rows.kind.key_of
        self._rows.require_shapes()
        shape, live = item["geometry"], self._resource.implied({})
        near = self._rows.touching(shape, reach, live) if shape else ()
        return self._many(other for other in near if key_of(other) != key_of(item))

    def _by_key(self) -> Item:
        if not (item := next(self._rows.select(self._filters), None)):
            raise wire.not_found(self._call.keys)
        return item

    def _at_point(self) -> Iterable[Item]:
        values = self._values
        if missing := _POINT.keys() - values.keys():
            raise wire.bad_parameters([(n, f"Parameteren {n} skal angives") for n in missing])
        point = filters.point_of(values["x"], values["y"], values, "x", "y")
        if values.get("nærmeste"):
            return self._rows.nearest(point, page_bounds(values)[1] or 1, self._filters)
        if self._resource.at_point == "nearest":
            return self._rows.nearest(point, 1, self._filters)
        return self._rows.containing(point, self._filters)

    def _found(self) -> Iterable[Item]:
        values, rows = self._values, self._rows
        shapes = filters.shapes_of(values)
        choices = [rows.touching(shape.geometry, shape.reach, self._filters) for shape in shapes]
        if "x" in values or "y" in values:
            choices.insert(0, iter(self._at_point()))
        if words := values.get("q"):
            completing, fuzzy = values.get("autocomplete", False), values.get("fuzzy", False)
            choices.insert(0, rows.search(words, completing, fuzzy, self._filters))
        found, *others = choices or [rows.select(self._filters)]
        for other in others:
            found = self._also_among(found, other)
        if pattern := values.get("regex"):
            return (item for item in found if pattern.search(item["navn"] or ""))
        return found

    def _also_among(self, items: Iterable[Item], others: Iterable[Item]) -> Iterator[Item]:
        key_of = self._rows.kind.key_of
        keys = set(map(key_of, others))
        return (item for item in items if key_of(item) in keys)

    def _many(self, items: Iterable[Item]) -> Reply:
        write, columns = self._writing()
        is_bulky = self._call.format.is_geojson and self._resource.has_large_shapes
        values = map(write, paged(items, self._values))
        return Many(values, columns, 1 if is_bulky else wire.ROWS_PER_PIECE)

    def _writing(self) -> tuple[Callable[[Item], Json], list[str]]:
        """What writes a row in the structure and format that were asked for, and its columns."""
        resource, call = self._resource, self._call
        own = {"nestet": resource.nested, "flad": resource.flat, "mini": resource.mini}
        if not (names := own[structure_of(call)]):
            raise wire.bad_format(call.format.name)
        members = _writer(resource, names)
        if call.format.is_geojson and self._rows.source.shapes:
            self._rows.require_shapes()
            if resource.has_large_shapes:
                call.register.take_time()

        def write(item: Item) -> Json:
            call.register.check_time()
            return self._feature(item, members(call, item)) if is_feature else members(call, item)

        is_feature = call.format.is_geojson
        if call.format.name != "csv":
            return write, []
        return write, [word.partition("=")[0] for word in names.split()]

    def _feature(self, item: Item, properties: Json) -> Json:
        shape = item[self._resource.shape_field(self._values)] if self._rows.source.shapes else None
        if shape and not self._resource.keeps_single_shapes:
            shape = as_multi(shape)
        feature = {"type": "Feature", "geometry": geometry(shape, self._call.format.srid)}
        feature["properties"] = properties
        if properties.get("bbox_xmin"):
            feature["bbox"] = MEMBERS["bbox"](self._call, item)
            for name in BOX.split():
                del properties[name]
        return feature


def routes_of(resource: Resource) -> Iterator[Route]:
    """The list, one row by key, and what it has of autocompletion, reverse and neighbours."""
    noun, of_one = resource.noun, {**_SHAPING, **resource.options}
    known = {**(SEARCH if resource.completion else PAGING), **resource.filters, **of_one}
    if resource.kind.dar.shapes:
        known |= filters.SHAPES
    if resource.at_point:
        known |= {**_POINT, "nærmeste": boolean("Give the nearest, even from outside it.")}
    keys = {name: replace(resource.filters[name], many=False) for name in resource.keys}
    # A name may have a slash in it.
    key = "/".join(f"{{{name}:path}}" if name.endswith("navn") else f"{{{name}}}" for name in keys)

    def route(end: str, answer: Callable[[_Answer], Reply], about: str, *how: Any) -> Route:
        def handler(call: Call) -> Reply:
            return answer(_Answer(resource, call))

        return replace(Route(resource.path + end, handler, *how), about=about)

    yield route("", _Answer.as_list, f"Each {noun} that passes the filters.", known, FORMATS)
    if resource.completion:
        yield route(
            "/autocomplete", _Answer.as_completions, f"Each {noun} that a text begins.", known
        )
    if resource.has_reverse:
        point = {name: required(parameter) for name, parameter in _POINT.items()}
        yield route(
            "/reverse", _Answer.as_reverse, f"The {noun} at a point.", point | of_one, FORMATS
        )
    if resource.has_neighbours:
        near = {**keys, **of_one, **PAGING, "afstand": decimal("Metres. The default is 0.")}
        yield route(
            f"/{key}/naboer", _Answer.as_neighbours, f"Each {noun} near one.", near, FORMATS
        )
    yield route(f"/{key}", _Answer.as_one, f"One {noun}.", keys | of_one, FORMATS)
