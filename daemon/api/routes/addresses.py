"""`/adresser` and `/adgangsadresser`: dwellings and entrances, by filter, text, id and point."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

from daemon.api import wire
from daemon.api.parameters import (
    DEFAULT_PAGE,
    PAGING,
    Parameter,
    Values,
    boolean,
    decimal,
    page_bounds,
    required,
    uuid,
)
from daemon.api.routes import filters
from daemon.api.routes.structures import Writer
from daemon.api.routing import Call, Many, One, Reply, Route, Routes
from store.dawa import listing
from store.dawa.finding import Finder
from store.dawa.listing import AddressDetails

FORMATS = "json", "csv", "geojson", "geojsonz"
SEARCH = {
    "q": Parameter("Words that must all be there. A final * makes one a beginning."),
    "autocomplete": boolean("Take the last word as a beginning."),
    "fuzzy": boolean("If nothing is found, give what comes closest."),
    **PAGING,
}
_SHAPING = {**filters.STRUCTURE, **filters.SRID, **filters.GEOMETRY, **filters.HIDDEN}

routes = Routes()


def _selected(
    call: Call, values: Values, entrances: bool, in_full: bool
) -> Iterable[AddressDetails]:
    wanted = filters.filter_of(call.register, values, entrances)
    if "q" not in values:
        return listing.listed(call.register, wanted, in_full, *page_bounds(values))
    completing, fuzzy = values.get("autocomplete", False), values.get("fuzzy", False)
    found = Finder(call.register, wanted).listed(values["q"], completing, fuzzy, in_full)
    return list(islice(found, *page_bounds(values)))


def _list(entrances: bool, call: Call) -> Reply:
    write = Writer(call, entrances)
    return Many(map(write, _selected(call, call.values, entrances, write.is_full)), write.columns)


def _completions(entrances: bool, call: Call) -> Reply:
    values = {"per_side": DEFAULT_PAGE, **call.values, "autocomplete": True}
    write, name = Writer(call, entrances), "adgangsadresse" if entrances else "adresse"
    found = _selected(call, values, entrances, False)
    return Many({"tekst": each.address.label, name: write.brief(each)} for each in found)


def _one(entrances: bool, call: Call) -> Reply:
    write, wanted = (
        Writer(call, entrances),
        filters.filter_of(call.register, call.values, entrances),
    )
    if found := listing.by_id(call.register, wanted, call.values["id"], write.is_full):
        return One(write(found), write.columns)
    raise wire.not_found({"id": call.values["id"]})


@routes.get(
    "/adgangsadresser/reverse",
    {"x": required(decimal("East.")), "y": required(decimal("North.")), **_SHAPING},
    formats=FORMATS,
)
def reverse(call: Call) -> Reply:
    """The entrance nearest to a point."""
    write, values = Writer(call, True), call.values
    point = filters.point_of(values["x"], values["y"], values, "x", "y")
    found = listing.nearest(
        call.register, filters.filter_of(call.register, values, True), point, write.is_full
    )
    if not found:
        raise wire.not_found({})
    return One(write(found), write.columns)


def _add(path: str, noun: str, entrances: bool) -> None:
    known = {**(filters.OF_ENTRANCES if entrances else filters.OF_DWELLINGS), **SEARCH}
    for end, handler, parameters, formats, about in (
        ("", _list, known | filters.STRUCTURE, FORMATS, f"The {noun}s that pass the filters."),
        ("/autocomplete", _completions, known, ["json"], f"The {noun}s that a text begins."),
        ("/{id}", _one, {"id": uuid("Its id."), **_SHAPING}, FORMATS, f"One {noun}."),
    ):
        routes.append(
            Route(path + end, partial(handler, entrances), parameters, formats, about=about)
        )


_add("/adresser", "dwelling", False)
_add("/adgangsadresser", "entrance", True)
