"""`/autocomplete`, which leads a user from a street to an entrance to a dwelling."""

import re
from collections.abc import Iterable

from daemon.api.parameters import DEFAULT_PAGE, PAGING, Parameter, boolean, choice, integer, uuid
from daemon.api.routes import filters
from daemon.api.routes.members import Json
from daemon.api.routes.structures import Writer, street_href
from daemon.api.routing import Call, One, Reply, Routes
from store.addresses.rows import Address, label
from store.dawa import listing
from store.dawa.finding import Finder
from store.dawa.listing import AddressDetails, Filter
from store.register.status import Status

LEVELS = STREET, ENTRANCE, DWELLING = "vejnavn", "adgangsadresse", "adresse"
MOST_SUGGESTIONS = 200
_TWO_NUMBERS = re.compile(r"\d\D+\d")

routes = Routes()


@routes.get(
    "/autocomplete",
    {
        "q": Parameter("What has been typed."),
        "caretpos": integer("Where the caret is."),
        "type": choice("What the user is to choose in the end.", *LEVELS, default=DWELLING),
        "startfra": choice("The first level to suggest from.", *LEVELS, default=STREET),
        "fuzzy": boolean("If nothing is found, suggest what comes closest."),
        "id": uuid("Give just this one, of `type`."),
        "adgangsadresseid": uuid("Suggest only this entrance's dwellings."),
        "multilinje": boolean("Break `forslagstekst` into lines."),
        "supplerendebynavn": boolean("Have the locality in the texts.", True),
        "stormodtagerpostnumre": boolean("Ignored: firms' own postcodes are not known."),
        "gældende": boolean("Leave out the provisional."),
        **filters.WITHIN,
        **filters.SRID,
        **PAGING,
    },
)
def autocomplete(call: Call) -> Reply:
    """Suggestions for an address field: streets, then entrances, then dwellings."""
    values = call.values
    first, last = values["startfra"], values["type"]
    if "adgangsadresseid" in values:
        first = last = DWELLING
    elif "id" in values:
        first = last
    wanted = _filter(call, first != DWELLING)
    if "q" not in values:
        is_asked = "id" in values and last != STREET
        asked = listing.listed(call.register, wanted, False) if is_asked else ()
        return One(_addresses(call, asked, last, True))
    finder = Finder(call.register, wanted)
    text, caret, fuzzy = values["q"], values.get("caretpos"), values.get("fuzzy", False)
    limit = min(values.get("per_side", DEFAULT_PAGE), MOST_SUGGESTIONS)
    for level in LEVELS[LEVELS.index(first) : LEVELS.index(last) + 1]:
        is_last = level == last
        if level == STREET:
            if is_last or not _TWO_NUMBERS.search(text):
                names = finder.streets(text, caret, limit, fuzzy)
                is_settled = len(names) == 1 and text.lower().startswith(names[0].lower())
                if is_last or (names and not is_settled):
                    return One(_streets(call, names, is_last))
            continue
        if level == DWELLING:
            finder.of_dwellings()
        found = finder.suggestions(text, caret, limit, fuzzy and is_last)
        if is_last or len(found) > 1:
            return One(_addresses(call, found, level, is_last))
    return One([])


def _streets(call: Call, names: list[str], is_last: bool) -> list[Json]:
    end = "" if is_last else " "
    return [
        {
            "type": STREET,
            "tekst": name + end,
            "forslagstekst": name,
            "caretpos": len(name + end),
            "data": {"navn": name, "href": street_href(call.base, name)},
        }
        for name in names
    ]


def _addresses(
    call: Call, found: Iterable[AddressDetails], level: str, is_last: bool
) -> list[Json]:
    write, suggestions = Writer(call, level == ENTRANCE), []
    for each in found:
        text, shown, caret = _texts(call, each.address, is_last)
        suggestions.append(
            {
                "data": write.brief(each),
                "stormodtagerpostnr": False,
                "type": level,
                "tekst": text,
                "forslagstekst": shown,
                "caretpos": caret,
            }
        )
    return suggestions


def _texts(call: Call, a: Address, is_last: bool) -> tuple[str, str, int]:
    """What goes into the field, what is shown, and where the caret goes."""
    house = label(a.street, a.number, a.floor, a.door, None, None, None) or ""
    town = f"{a.postcode} {a.city or ''}".rstrip()
    rest = [a.locality, town] if a.locality and call.values["supplerendebynavn"] else [town]
    whole = ", ".join([house, *rest])
    shown = "\n".join([house, *rest]) if call.values.get("multilinje") else whole
    if is_last:
        return whole, shown, len(whole)
    return ", ".join([house, "", *rest]), shown, len(house) + 2  # a gap for floor and door


def _filter(call: Call, entrances: bool) -> Filter:
    values = {name: value for name, value in call.values.items() if name != "supplerendebynavn"}
    statuses = [Status.CURRENT] if values.get("gældende") else []
    return filters.filter_of(call.register, values | {"status": statuses}, entrances)
